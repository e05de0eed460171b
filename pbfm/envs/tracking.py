"""Motion tracking as a plain reinforcement-learning problem, which the Gymnasium and rsl-rl faces share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pbfm.devices import checked_device
from pbfm.envs.config import EnvConfig
from pbfm.envs.env import Observation, VectorEnv
from pbfm.envs.sim.engines import Engine
from pbfm.envs.task import ERROR_NAMES, REWARD_NAMES, TaskStep, TrainingTask
from pbfm.envs.task_config import TaskConfig
from pbfm.errors import require
from pbfm.motions.clip import Clip
from pbfm.motions.library import MotionLibrary
from pbfm.robot import g1
from pbfm.settings import non_negative

_SHOWN_FRAMES = slice(1, None, 3)  # of the look-ahead window: 40, 100 and 160 ms ahead


@dataclass(frozen=True)
class TrackingConfig:
    """The training task with nothing in it but tracking."""

    env: EnvConfig = EnvConfig()
    task: TaskConfig = TaskConfig(guided=1.0, strict=1.0, goals=0.0, intents=0.0, dropped=0.0, perturbed=0.0)
    penalty_scale: float = 0.02
    """The reward is the match reward, from 0 to 1, less this much of the physical penalties."""
    sim: Engine = "mujoco"
    """The physics engine."""
    device: str = "cpu"
    """cpu, cuda or cuda:N."""

    def __post_init__(self) -> None:
        non_negative(self, "penalty_scale")


class Transition(NamedTuple):
    """N worlds after a step. One that has ended ignores its next action, and starts again with no reward."""

    observation: dict[str, Tensor]
    reward: Tensor
    terminated: Tensor  # it fell, lagged or diverged
    truncated: Tensor  # it ran out of time
    errors: dict[str, Tensor]


class ActorInputs:
    """The observation groups that a real robot has. Call it once per step."""

    def __init__(self) -> None:
        self._depth: Tensor | int = 0

    def __call__(self, observation: Observation, window: Tensor, instructions: Tensor) -> dict[str, Tensor]:
        """`window` and `instructions` are as in `TaskStep`. Depth is blank until an episode's first frame arrives."""
        held = self._depth * (observation.age > 0).byte()[:, None, None]
        self._depth = torch.where(observation.depth_arrived[:, None, None], observation.depth, held)
        return {
            "proprioception": observation.sensed.flatten(1),
            "command": torch.cat([window[:, _SHOWN_FRAMES].flatten(1), instructions], 1),
            "depth": self._depth[:, None],
        }


class Tracking:
    """`count` robots that each follow a clip."""

    def __init__(self, config: TrackingConfig, clips: Sequence[Clip], count: int, seed: int) -> None:
        require(count > 0, f"the number of environments must be more than 0, not {count}")
        device = checked_device(config.device)
        self.config, self._inputs = config, ActorInputs()
        self.env = VectorEnv(config.env, count, seed=seed, device=device, engine=config.sim)
        self.library = MotionLibrary(clips, self.env.robot, config.env.features, device)

    def reset(self) -> Transition:
        """Start every world anew, at the bottom of the terrain curriculum."""
        self.task = TrainingTask(self.config.task, self.env, self.library)
        return self._transition(self.task.reset())

    def step(self, action: Tensor) -> Transition:
        """Actions (N, 29) are clipped to [-1, 1]."""
        shape = (self.env.count, g1.NUM_JOINTS)
        require(action.shape == shape, f"actions must have the shape {shape}, not {tuple(action.shape)}")
        return self._transition(self.task.step(action.clamp(-1, 1)))

    def _transition(self, step: TaskStep) -> Transition:
        seen = step.observation
        # A diverged world has restarted unasked. Ending it again gives every episode the same kind of end.
        self.task.done = step.done | seen.diverged
        terminated = step.lost | seen.diverged
        rewards = dict(zip(REWARD_NAMES, step.rewards.T, strict=True))
        privileged = torch.cat([seen.features, seen.heights.scan, seen.foot_contact, step.guide], 1)
        return Transition(
            observation=self._inputs(seen, step.window, step.instructions) | {"privileged": privileged},
            reward=(rewards["match"] + self.config.penalty_scale * rewards["auxiliary"]) * (seen.age > 0),
            terminated=terminated,
            truncated=step.done & ~terminated,
            errors=dict(zip(ERROR_NAMES, step.errors.T, strict=True)),
        )
