from dataclasses import replace

import pytest
import torch

from pbfm.envs.config import EnvConfig
from pbfm.envs.env import VectorEnv
from pbfm.envs.sim import engines
from pbfm.errors import UserError
from pbfm.terrains.config import TerrainConfig
from pbfm.training import validation
from tests.small_runs import small, trained

FLAT = EnvConfig(terrain=TerrainConfig(("flat",), (0,)))


def test_an_unknown_engine_is_named_beside_the_known_ones():
    with pytest.raises(UserError, match=r"'bullet'.*mujoco, warp, isaaclab"):
        VectorEnv(FLAT, 1, engine="bullet")


def test_an_engine_that_is_not_installed_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(engines, "find_spec", lambda module: None)
    with pytest.raises(UserError, match=r"needs mujoco_warp.*extra `warp`"):
        VectorEnv(FLAT, 1, engine="warp")


@pytest.mark.skipif(bool(engines.missing("isaaclab")), reason=engines.missing("isaaclab"))
def test_training_on_isaac_lab_goes_on_after_a_validation():
    trainer = trained(replace(small(), sim="isaaclab", num_envs=2), 1)
    assert validation.score(trainer)["evaluation/upright_s"] > 0
    trainer.iterate()
    assert trainer.drain_metrics()["diverged_worlds"] == 0


@pytest.mark.skipif(bool(engines.missing("isaaclab")), reason=engines.missing("isaaclab"))
def test_a_replaced_isaac_lab_scene_refuses_to_step():
    old, new = (VectorEnv(FLAT, 1, engine="isaaclab") for _ in range(2))
    with pytest.raises(UserError, match="one environment per process"):
        old.step(torch.zeros(1, 29))
    assert new.sim.state()["qpos"].shape == (1, 36)
