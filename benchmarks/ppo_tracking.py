"""A baseline: rsl-rl's PPO, trained only to track, in our environment and scored by our tracking protocol.

python benchmarks/ppo_tracking.py --minutes 60 --out runs/ppo [--motions PATH...] [--eval-motions PATH...]

Compare it with `pbfm train` and `pbfm eval tracking` on the same motions, for as many minutes.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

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
from pbfm.robot import features, g1
from pbfm.robot.actions import ActionMap

_REPORT_SECONDS = 60
_UPPER_BODY_SCALE = 0.3  # noise in the arms only hides what the legs' noise did
# Under rsl-rl's own KL limit, of 0.01, the learning rate sinks to its floor here and little is learnt.
_PPO = {
    "gamma": 0.97,
    "entropy_coef": 0.001,
    "desired_kl": 0.04,
    "num_learning_epochs": 3,
    "use_clipped_value_loss": False,
}


def full_action(offset: Tensor, command: Tensor, actions: ActionMap) -> Tensor:
    """As is usual for trackers, PPO gives offsets from the clip's coming pose, in units of `Robot.action_scale`."""
    legs, upper_body = offset.tensor_split([g1.NUM_LEG_JOINTS], 1)
    offset = torch.cat([legs, _UPPER_BODY_SCALE * upper_body], 1)
    return command[:, features.JOINTS] / actions.scale + offset / g1.ACTION_GAIN


class OffsetEnv(TrackingVecEnv):
    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        return super().step(full_action(actions, self._last.observation["command"], self.tracking.env.motors.actions))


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
        action = full_action(self.actor(tensor_dict(groups)), groups["command"], self.actions)
        return self.actions.target(action.clamp(-1, 1))


def train(env: TrackingVecEnv, minutes: float, stages: int) -> Iterator[PPOController]:
    """The policy after each of `stages` equal parts of the time. The clock stops while the caller has it."""
    sensed = ["proprioception", "command"]
    config = ppo_config([*sensed, "depth"], [*sensed, "privileged"], [256, 192, 128], noise=0.6, **_PPO)
    runner = OnPolicyRunner(env, config, device=env.device)
    elapsed, reported, steps = 0.0, 0.0, 0
    for stage in range(1, stages + 1):
        while elapsed < 60 * minutes * stage / stages:
            start = time.monotonic()
            runner.learn(1)
            elapsed += time.monotonic() - start
            steps += config["num_steps_per_env"] * env.num_envs
            if elapsed > reported + _REPORT_SECONDS:
                reported, age = elapsed, env.episode_length_buf.float().mean() * g1.CONTROL_DT
                progress = f"episodes are {age:.1f} s old on average, learning rate {runner.alg.learning_rate:.0e}"
                print(f"{elapsed / 60:.0f} min, {steps:,} steps: {progress}", flush=True)
        print(f"trained for {steps:,} steps")
        yield PPOController(runner.get_inference_policy(), env.cfg)


def main(
    minutes: float,
    out: Path,
    motions: tuple[Path, ...] = (),
    eval_motions: tuple[Path, ...] = (),
    fps: float | None = None,
    num_envs: int = 256,
    seed: int = 0,
    stages: int = 1,
    tracking: TrackingConfig = TrackingConfig(penalty_scale=0.01),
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
        stages: How many times to score it, at equal intervals.
    """
    torch.manual_seed(seed)
    clips = clips_or_starter(motions, fps)
    scored = clips_or_starter(eval_motions, fps) if eval_motions else clips
    for controller in train(OffsetEnv(clips, num_envs, tracking, seed), minutes, stages):
        summary = evaluate_tracking(controller, scored, out, evaluation)
        for key in ("trials", "fall_rate", "joint_mae_rad", "velocity_error_mps", "heading_error_deg", "foot_slip_mps"):
            print(f"{key}: {summary[key]}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
