"""An outside check on each engine: a policy that others trained, in another simulator, must walk in it."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from examples.outside_walker import OutsideWalker, steady
from pbfm.envs.config import NOMINAL
from pbfm.envs.env import VectorEnv
from pbfm.envs.resets import Start
from pbfm.evaluation.controller import Cue
from pbfm.motions.library import MotionLibrary
from pbfm.robot import g1
from pbfm.terrains.config import TerrainConfig

SPEED, SECONDS = 0.6, 4


def test_an_outside_policy_walks(engine):
    package = find_spec("holosoma_inference")
    if package is None:
        pytest.skip("needs `pip install --no-deps holosoma-inference==0.1.3`")
    walker = OutsideWalker(Path(package.origin).parent / "models/loco/g1_29dof/fastsac_g1_29dof.onnx")
    config = replace(walker.sensors, terrain=TerrainConfig(("flat",), (0,)), randomisation=NOMINAL)
    env = VectorEnv(config, 2, engine=engine, robot=walker.robot)
    library = MotionLibrary([steady(SPEED)], walker.robot, config.features, "cpu")
    walker.prepare(library, 2)

    origin, facing = torch.ones(2, 2), torch.tensor([0.0, torch.pi / 2])
    env.set_starts(Start(library.qpos[:2], torch.zeros(2, 35)), origin, facing)
    seen = env.reset()
    for _ in range(SECONDS * g1.CONTROL_HZ):
        cue = Cue(torch.zeros(2, dtype=torch.long), facing - seen.bodies.heading, torch.tensor([[SPEED, 0.0]] * 2))
        seen = env.step(env.motors.actions.action(walker.act(seen, cue)))
        assert seen.bodies.qpos[:, 2].min() > 0.6

    travelled = seen.bodies.qpos[:, :2] - origin
    print(f"{engine}: {travelled[0, 0]:.3f} m in {SECONDS} s")
    torch.testing.assert_close(travelled, SPEED * SECONDS * torch.eye(2), atol=SPEED * SECONDS / 3, rtol=0)
