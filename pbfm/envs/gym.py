"""Motion tracking as Gymnasium environments. Importing this module registers `pbfm/G1Tracking-v0`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from torch import Tensor

from pbfm.envs.tracking import Tracking, TrackingConfig
from pbfm.errors import require
from pbfm.motions.sources import clips_or_starter
from pbfm.robot import g1

type Arrays = dict[str, np.ndarray]


class TrackingVectorEnv(gymnasium.vector.VectorEnv):
    """`num_envs` robots in one batched simulation."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        motions: Sequence[Path | str] | Path | str = (),
        fps: float | None = None,
        config: TrackingConfig = TrackingConfig(),
    ) -> None:
        """`motions` are files or folders; by default, the starter set. `fps` is for files that store none."""
        require(num_envs > 0, f"the number of environments must be more than 0, not {num_envs}")
        self.num_envs, self.config = num_envs, config
        paths = [motions] if isinstance(motions, Path | str) else motions
        self._clips = clips_or_starter(list(map(Path, paths)), fps)
        self._tracking: Tracking | None = None
        sample = Tracking(config, self._clips[:1], 1, 0).reset().observation
        self.single_observation_space = spaces.Dict({name: _space(x[0]) for name, x in sample.items()})
        self.single_action_space = spaces.Box(-1, 1, (g1.NUM_JOINTS,))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Arrays, Arrays]:
        """A seed builds the simulation anew, since it also decides the robots' masses and friction."""
        require(not options, f"reset takes no options, but was given {options}")
        super().reset(seed=seed)
        if seed is not None or self._tracking is None:
            self._tracking = Tracking(self.config, self._clips, self.num_envs, int(self.np_random.integers(2**62)))
        first = self._tracking.reset()
        return _arrays(first.observation), self._info(first.errors)

    def step(self, actions: np.ndarray) -> tuple[Arrays, np.ndarray, np.ndarray, np.ndarray, Arrays]:
        if self._tracking is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        require(np.isfinite(actions).all(), "the actions are not finite")
        step = self._tracking.step(torch.tensor(actions, dtype=torch.float32, device=self.config.device))
        reward, terminated, truncated = (x.cpu().numpy() for x in (step.reward, step.terminated, step.truncated))
        return _arrays(step.observation), reward, terminated, truncated, self._info(step.errors)

    def _info(self, errors: dict[str, Tensor]) -> Arrays:
        """Gymnasium pairs each entry with a mask of the environments that have it."""
        return _arrays(errors) | {f"_{name}": np.ones(self.num_envs, bool) for name in errors}


class TrackingEnv(gymnasium.Env):
    """One robot. It takes the settings of `TrackingVectorEnv`."""

    def __init__(self, **settings: Any) -> None:
        self._batch = TrackingVectorEnv(1, **settings)
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space
        self._ended = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Arrays, Arrays]:
        super().reset(seed=seed)
        if self._ended and seed is None and not options:
            # The batch restarts by itself, and that way keeps its place in the terrain curriculum.
            observation, *_, info = self._batch.step(np.zeros((1, g1.NUM_JOINTS)))
        else:
            observation, info = self._batch.reset(seed=seed, options=options)
        self._ended = False
        return _first(observation), _first(info)

    def step(self, action: np.ndarray) -> tuple[Arrays, float, bool, bool, Arrays]:
        if self._ended:
            raise gymnasium.error.ResetNeeded("the episode has ended: call reset")
        observation, reward, terminated, truncated, info = self._batch.step(np.asarray(action)[None])
        self._ended = (terminated | truncated).item()
        return _first(observation), reward.item(), terminated.item(), truncated.item(), _first(info)


def _space(sample: Tensor) -> spaces.Box:
    if sample.dtype == torch.uint8:
        return spaces.Box(0, 255, sample.shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, sample.shape)


def _arrays(tensors: dict[str, Tensor]) -> Arrays:
    """Copies, so that a caller who changes them cannot change the environment."""
    return {name: x.cpu().numpy().copy() for name, x in tensors.items()}


def _first(batch: Arrays) -> Arrays:
    return {name: x[0] for name, x in batch.items() if not name.startswith("_")}


gymnasium.register(
    "pbfm/G1Tracking-v0",
    entry_point=f"{__name__}:TrackingEnv",
    vector_entry_point=f"{__name__}:TrackingVectorEnv",
)
