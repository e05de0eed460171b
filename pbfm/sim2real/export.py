"""Writing a policy as a bundle, unless the bundle would act differently."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save
from scipy.spatial.transform import Rotation

from pbfm.agents.policy import LATEST_FILE, Policy, policy_file
from pbfm.envs import camera
from pbfm.envs.frames import MAX_DEPTH
from pbfm.errors import UserError, require
from pbfm.manifest import write_manifest
from pbfm.motions.clip import Clip
from pbfm.motions.starter import starter_clip
from pbfm.prompts.inference import reward, steer
from pbfm.prompts.motion import track
from pbfm.prompts.prompt import Prompt
from pbfm.prompts.rewards import TASKS
from pbfm.robot import g1
from pbfm.sim2real.bundle import ARRAYS_FILE, REFERENCE_FILE
from pbfm.sim2real.graphs import DepthGraph, PosesGraph, StepGraph
from pbfm.sim2real.reference import cue_error, cue_table, write_reference
from pbfm.sim2real.replay import TOLERANCE, Replay, replay_reference
from pbfm.sim2real.runtime import Runtime

# The velocities (m/s) whose latents are stored for the remote's sticks. They are also the sticks' range.
_FORWARD, _LEFTWARD = (-0.4, -0.2, 0.0, 0.2, 0.4, 0.6, 0.8), (-0.25, 0.0, 0.25)


def export(
    source: str | Path,
    out: Path,
    clips: Sequence[Clip] = (),
    prompts: Mapping[str, Prompt] | None = None,
    reference_steps: int = 1500,
) -> Replay:
    """Write the bundle of a `POLICY` to the new folder `out`, and return how well it replays the training policy.

    Its named prompts are the reward library's, one to track each of `clips`, and `prompts`.
    """
    file = policy_file(source)
    free = not out.exists() or (out.is_dir() and not any(out.iterdir()))
    require(free, f"{out} exists already; remove it, or name another folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        folder = Path(scratch, "bundle")
        folder.mkdir()
        # Everything comes from the copy, since a run may replace its policy at any time.
        policy = Policy.load(shutil.copyfile(file, folder / LATEST_FILE))
        require(not policy.env.camera.blind, f"{source} was trained blind, and a real camera would mislead it")
        clip = starter_clip("slalom")
        _write(policy, _named_prompts(policy, clips, prompts or {}), folder)
        write_reference(policy, clip, reference_steps, folder / REFERENCE_FILE)
        write_manifest(folder, _description(policy))

        runtime = Runtime(folder)
        result = replay_reference(runtime)
        for what, error in (("actions", result.error), ("latents", cue_error(policy, clip, runtime))):
            message = f"the bundle's {what} differ from the training policy's by {error:.1e}, more than {TOLERANCE:g}"
            require(error <= TOLERANCE, f"{message}, so it was not written")
        folder.replace(out)
    return result


def motion_prompt_name(clip: Clip) -> str:
    """The clip's own name, unless a reward has it: then the robot would do one when asked for the other."""
    return f"{clip.name}.motion" if clip.name in TASKS else clip.name


def _named_prompts(policy: Policy, clips: Sequence[Clip], given: Mapping[str, Prompt]) -> dict[str, Prompt]:
    prompts = {}
    for name in TASKS:
        with suppress(UserError):  # no state of this policy earns the reward
            prompts[name] = reward(policy, name)
    for name, prompt in given.items():
        require(prompt.policy == policy.fingerprint, f"the prompt {name} was made by another policy")
    motions = {motion_prompt_name(clip): track(policy, clip) for clip in clips}
    return prompts | motions | dict(given)


@torch.no_grad()
def _write(policy: Policy, prompts: Mapping[str, Prompt], folder: Path) -> None:
    step, depth = StepGraph(policy), DepthGraph(policy)
    gaits = [torch.cat([steer(policy, velocity=(x, y)).latent[:1] for y in _LEFTWARD]) for x in _FORWARD]
    arrays = {
        "camera.rays": camera.pixel_rays(policy.env.camera),
        "camera.mount_rotation": Rotation.from_euler("xyz", camera.MOUNT_ANGLES_DEG, degrees=True).as_matrix(),
        "memory.history": step.examples["history"],
        "memory.embeddings": depth.examples["embeddings"],
        "memory.code": step.examples["code"],
        "steering.forward": _FORWARD,
        "steering.leftward": _LEFTWARD,
        "steering.latents": torch.stack(gaits),
        **{f"prompts.{name}": cue_table(prompt) for name, prompt in prompts.items()},
    }
    (folder / ARRAYS_FILE).write_bytes(save({name: np.ascontiguousarray(x) for name, x in arrays.items()}))
    for name, graph in (("step", step), ("depth", depth), ("poses", PosesGraph(policy))):
        (folder / f"{name}.onnx").write_bytes(graph.to_onnx())


def _description(policy: Policy) -> dict[str, object]:
    robot = g1.g1(policy.env.variant)
    gains = zip(g1.JOINT_NAMES, robot.kp.tolist(), robot.kd.tolist(), strict=True)
    return {
        "policy": policy.fingerprint,
        "control_hz": g1.CONTROL_HZ,
        "robot": {
            "variant": robot.variant,
            "mode_machine": robot.mode_machine,
            "joints": {name: {"kp": kp, "kd": kd} for name, kp, kd in gains},
        },
        "camera": {
            **asdict(policy.env.camera),
            "mount_position": camera.MOUNT_POSITION,
            "mount_angles_deg": camera.MOUNT_ANGLES_DEG,
            "max_depth": MAX_DEPTH,
        },
    }
