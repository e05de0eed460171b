"""What a bundle is checked against: the training policy and its prompts, in torch, in the training simulator."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pbfm.agents.policy import Pilot, Policy
from pbfm.envs.env import VectorEnv
from pbfm.envs.frames import MAX_DEPTH, encode_depth
from pbfm.envs.resets import Start
from pbfm.motions.clip import Clip
from pbfm.prompts.motion import library_prompt, policy_library, track
from pbfm.prompts.prompt import Prompt
from pbfm.robot import g1
from pbfm.sim2real.recording import Decision, Recorder
from pbfm.sim2real.runtime import Cue, Readings, Runtime
from pbfm.terrains.config import TerrainConfig


def cue_table(prompt: Prompt) -> np.ndarray:
    """A prompt's rows as packed `Cue`s (T, d + 6)."""
    flags = torch.stack([prompt.has_heading, prompt.has_velocity, prompt.relative], 1)
    columns = (column.float().numpy() for column in (prompt.latent, prompt.heading, prompt.velocity, flags))
    return np.array([Cue(*row).packed() for row in zip(*columns, strict=True)], np.float32)


@torch.inference_mode()
def write_reference(policy: Policy, clip: Clip, steps: int, path: Path) -> None:
    """Record `steps` steps on rough boxes, in three episodes that between them use every kind of instruction."""
    # Noise on the gravity direction has no counterpart in a quaternion, so the readings are exact.
    exact = replace(policy.env.randomisation, sensors=0, joint_offset=0)
    env = VectorEnv(replace(policy.env, terrain=TerrainConfig(("boxes",), (3,)), randomisation=exact), 1)
    standing = Start.standing(1, env.device)
    centre = standing.qpos.new_tensor(env.terrain.centres[0])
    tracking, pilot = track(policy, clip), Pilot(policy, 1)
    steered = tracking.steered(heading=1.0, velocity=(0.4, -0.2))
    episodes = (tracking, steered, tracking.without(heading=True, velocity=True))
    with Recorder(path, policy.fingerprint) as recorder:
        for episode, prompt in enumerate(episodes):
            env.set_starts(standing, centre, torch.tensor([2.0 * episode]))
            seen, cues, length = env.reset(), cue_table(prompt), steps // len(episodes)
            while not seen.depth_arrived:  # the runtime takes in an image at its first step
                seen = env.reset()
            for step in range(length):
                row = min(step, len(prompt) - 1)
                depth = _clear_of_ties(seen.depth * (MAX_DEPTH / 255))
                instructions = prompt.at(torch.tensor([row])).instructions(seen.bodies.heading)
                action = pilot.act(replace(seen, depth=encode_depth(depth)), prompt.latent[row, None], instructions)
                readings = Readings.of_state(seen.bodies.qpos[0].numpy(), seen.bodies.qvel[0].numpy())
                image = depth[0].numpy() if seen.depth_arrived else None

                seen = env.step(action)
                if seen.diverged:
                    break
                answer = action[0].numpy(), env.motors.target[0].numpy()
                decision = Decision(step == 0, Cue.unpacked(cues[row]), image, *answer)
                recorder.step((episode * length + step) * g1.CONTROL_DT, readings, decision)


def _clear_of_ties(depth: Tensor) -> Tensor:
    """Nearly the same image, with no pixel so close to halfway between two bytes that rounding errors decide."""
    while not torch.equal(encode_depth(depth * (1 - 2e-6)), encode_depth(depth * (1 + 2e-6))):
        depth = depth * (1 - 1e-4)
    return depth


def cue_error(policy: Policy, clip: Clip, runtime: Runtime) -> float:
    """The largest difference between the runtime's cues for a clip and those of training."""
    library = policy_library(policy, [clip])
    qpos, qvel, window = library.qpos.numpy(), library.qvel.numpy(), runtime.window
    frames = range(0, len(qpos) - window, window)
    ours = np.array([runtime.describe(qpos[t : t + window], qvel[t : t + window]).packed() for t in frames])
    return float(np.abs(ours - cue_table(library_prompt(policy, library))[frames]).max())
