import pytest
import torch

from pbfm.envs.config import NOMINAL, EnvConfig
from pbfm.envs.env import VectorEnv
from pbfm.envs.resets import Start
from pbfm.robot import g1
from pbfm.terrains.config import TerrainConfig


@pytest.fixture(scope="session")
def standing():
    """Builds an environment, nominal unless told otherwise, whose robots start upright all over one hard tile."""

    def build(count, family="flat", seed=0, stay_on_tile=False, **settings):
        config = EnvConfig(**{"terrain": TerrainConfig((family,), (9,)), "randomisation": NOMINAL, **settings})
        env = VectorEnv(config, count, seed=seed, stay_on_tile=stay_on_tile)
        start = Start(torch.tensor(g1.STANDING).float().repeat(count, 1), torch.zeros(count, 35))
        env.set_starts(start, env.random.uniform(count, 2, low=0.5, high=4.5), env.random.symmetric(count, size=3))
        return env

    return build
