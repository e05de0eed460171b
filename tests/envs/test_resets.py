import mujoco
import numpy as np
import pytest
import torch

from pbfm.envs.resets import Start, lying_down
from pbfm.robot import features, g1
from pbfm.terrains.config import FAMILY_NAMES

N = 24


def deepest_contact(env, qpos):
    """How far (m) any robot reaches into the terrain, by MuJoCo."""
    model, depths = env.sim.model, [0.0]
    data = mujoco.MjData(model)
    for data.qpos[:] in qpos:
        mujoco.mj_fwdPosition(model, data)
        depths += list(-data.contact.dist[(model.geom_bodyid[data.contact.geom] == 0).any(1)])
    return max(depths)


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_robots_start_clear_of_the_terrain_and_do_not_sink_as_they_lie(standing, family):
    env = standing(N, family)
    assert deepest_contact(env, env.start_qpos) < 0.005
    direction, facing = env.random.symmetric(2, N, size=torch.pi)
    lying = lying_down(Start(env.start_qpos, env.start_qvel), torch.ones(N, dtype=torch.bool), direction)
    env.set_starts(lying, env.start_qpos[:, :2], facing)
    assert deepest_contact(env, env.start_qpos) < 0.005
    assert env.reset().features[:, features.GRAVITY][:, 2].abs().max() < 1e-5

    for _ in range(50):
        seen = env.step(env.action)
    assert (seen.age == 50).all()
    assert deepest_contact(env, seen.bodies.qpos) < 0.015
    points = seen.bodies.to_world(env.kinematics.capsule_ends(seen.bodies).flatten(1, 2))
    clearance = points[..., 2] - env.ground.height(points[..., 0], points[..., 1])
    assert clearance.min() > 0 and clearance.amin(1).median() < 0.06


def test_placing_keeps_the_motion_and_its_height_over_the_ground(standing):
    env = standing(1, "stairs_down")
    qpos, qvel = torch.tensor(g1.STANDING).float()[None], torch.zeros(1, 35)
    qpos[0, 2], qvel[0, 0], qvel[0, 5] = 1.0, 2.0, 3.0
    env.set_starts(Start(qpos, qvel), torch.tensor([[2.5, 2.4]]), torch.tensor([torch.pi / 2]))
    np.testing.assert_allclose(env.start_qpos[0, :7], [2.5, 2.4, 2, 0.5**0.5, 0, 0, 0.5**0.5], atol=1e-5)
    np.testing.assert_allclose(env.start_qvel[0, :6], [0, 2, 0, 0, 0, 3], atol=1e-5)
