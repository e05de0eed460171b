"""Motion tracking as an rsl-rl `VecEnv`, and settings for rsl-rl's PPO."""

from collections.abc import Sequence
from typing import Any

import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import Tensor

from pbfm.envs.tracking import Tracking, TrackingConfig
from pbfm.motions.clip import Clip
from pbfm.robot import g1


class TrackingVecEnv(VecEnv):
    """rsl-rl wants `dones` together with the next episode's first observation.

    So an episode's last step is the one that resets it. It earns nothing, and its action has no effect.
    """

    def __init__(
        self, clips: Sequence[Clip], num_envs: int, config: TrackingConfig = TrackingConfig(), seed: int = 0
    ) -> None:
        self.tracking = Tracking(config, clips, num_envs, seed)
        self.cfg, self.device, self.num_envs, self.num_actions = config, config.device, num_envs, g1.NUM_JOINTS
        self.max_episode_length = config.task.episode_steps + 1
        self._last = self.tracking.reset()
        self.episode_length_buf = self.tracking.env.age

    def get_observations(self) -> TensorDict:
        return tensor_dict(self._last.observation)

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        before, self._last = self._last, self.tracking.step(actions)
        self.episode_length_buf = self.tracking.env.age
        extras = {
            "time_outs": before.truncated,
            "final_obs": tensor_dict(before.observation),
            "log": {f"/tracking/{name}": error for name, error in self._last.errors.items()},
        }
        return self.get_observations(), self._last.reward, before.terminated | before.truncated, extras


def tensor_dict(groups: dict[str, Tensor]) -> TensorDict:
    """Observation groups as rsl-rl's models take them: images run from 0 to 1."""
    floats = {name: x / 255 if x.dtype == torch.uint8 else x for name, x in groups.items()}
    return TensorDict(floats, batch_size=len(next(iter(floats.values()))))


def ppo_config(
    actor: Sequence[str], critic: Sequence[str], hidden: Sequence[int], noise: float, **algorithm: float
) -> dict[str, Any]:
    """An `OnPolicyRunner` configuration, from each network's observation groups and the first action noise.

    An actor that sees `depth` gets a small CNN. `algorithm` overrides rsl-rl's own defaults for `PPO`.
    """
    network = {"class_name": "MLPModel", "hidden_dims": list(hidden), "obs_normalization": True}
    eyes = {"class_name": "CNNModel", "cnn_cfg": {"output_channels": [8, 8], "kernel_size": 3, "stride": [3, 2]}}
    gaussian = {"distribution_cfg": {"class_name": "GaussianDistribution", "init_std": noise}}
    return {
        "num_steps_per_env": 24,
        "save_interval": 100,
        "obs_groups": {"actor": list(actor), "critic": list(critic)},
        "algorithm": {"class_name": "PPO", **algorithm},
        "actor": network | gaussian | (eyes if "depth" in actor else {}),
        "critic": network,
    }
