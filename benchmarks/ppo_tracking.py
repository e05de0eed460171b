"""A baseline: rsl-rl's PPO, trained only to track, in our environment and scored by our tracking protocol.

python benchmarks/ppo_tracking.py --minutes 60 --out runs/ppo [--motions PATH...] [--eval-motions PATH...]

Compare it with `pbfm train` and `pbfm eval tracking` on the same motions, for as many minutes.
"""

import time
from collections.abc import Callable
from pathlib import Path

import torch
import tyro
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict
from torch import Tensor

from pbfm.envs.env import Observation
from pbfm.envs.instructions import encode_instructions
from pbfm.envs.rsl import TrackingVecEnv, ppo_config, tensor_dict
from pbfm.envs.tracking import ActorInputs, TrackingConfig
from pbfm.evaluation.config import EvalConfig
from pbfm.evaluation.controller import Cue
from pbfm.evaluation.tracking import evaluate_tracking
from pbfm.motions.library import MotionLibrary
from pbfm.motions.sources import clips_or_starter
from pbfm.robot import g1
from pbfm.robot.actions import ActionMap

_REPORT_SECONDS = 60


class PPOController:
    """A trained rsl-rl actor as a `Controller`."""

    name = "PPO, tracking only"

    def __init__(self, actor: Callable[[TensorDict], Tensor], config: TrackingConfig) -> None:
        self.actor, self.sensors, self.device = actor, config.env, torch.device(config.device)
        self.robot = g1.g1(config.env.variant)
        self.actions = ActionMap(self.robot).to(self.device)

    def prepare(self, library: MotionLibrary, count: int) -> None:
        self.library, self.inputs = library, ActorInputs()

    def act(self, observation: Observation, cue: Cue) -> Tensor:
        one = torch.ones_like(cue.frame)
        instructions = encode_instructions(cue.heading_error, one, cue.velocity, one)
        groups = self.inputs(observation, self.library.window(cue.frame, one), instructions)
        return self.actions.target(self.actor(tensor_dict(groups)).clamp(-1, 1))


def train(env: TrackingVecEnv, minutes: float) -> PPOController:
    sensed = ["proprioception", "command"]
    config = ppo_config(
        [*sensed, "depth"], [*sensed, "privileged"], [256, 192, 128], noise=0.1, gamma=0.97, entropy_coef=0.001
    )
    runner = OnPolicyRunner(env, config, device=env.device)
    start, reported, steps = time.monotonic(), 0.0, 0
    while (elapsed := time.monotonic() - start) < 60 * minutes:
        runner.learn(1)
        steps += config["num_steps_per_env"] * env.num_envs
        if elapsed > reported + _REPORT_SECONDS:
            reported, age = elapsed, env.episode_length_buf.float().mean() * g1.CONTROL_DT
            print(f"{elapsed / 60:.0f} min, {steps:,} steps: episodes are {age:.1f} s old on average", flush=True)
    print(f"trained for {steps:,} steps")
    return PPOController(runner.get_inference_policy(), env.cfg)


def main(
    minutes: float,
    out: Path,
    motions: tuple[Path, ...] = (),
    eval_motions: tuple[Path, ...] = (),
    fps: float | None = None,
    num_envs: int = 256,
    seed: int = 0,
    tracking: TrackingConfig = TrackingConfig(),
    evaluation: EvalConfig = EvalConfig(),
) -> None:
    """Train, then write what `pbfm eval tracking` would to `out`.

    Args:
        minutes: How long to train.
        out: The evaluation's folder.
        motions: To train on; by default, the starter set.
        eval_motions: To score on; by default, those trained on.
        fps: The frame rate of files that store none.
        num_envs: Robots in training.
        seed: Of training.
    """
    torch.manual_seed(seed)
    clips = clips_or_starter(motions, fps)
    scored = clips_or_starter(eval_motions, fps) if eval_motions else clips
    controller = train(TrackingVecEnv(clips, num_envs, tracking, seed), minutes)
    summary = evaluate_tracking(controller, scored, out, evaluation)
    for key in ("trials", "fall_rate", "joint_mae_rad", "velocity_error_mps", "heading_error_deg", "foot_slip_mps"):
        print(f"{key}: {summary[key]}")


if __name__ == "__main__":
    tyro.cli(main)
