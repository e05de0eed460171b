import mujoco
import numpy as np
import pytest
import torch

from pbfm.robot import g1
from pbfm.robot.actions import ActionMap
from pbfm.robot.model import robot_spec


@pytest.mark.parametrize(
    ("joint", "published"),  # kp, kd, torque, speed, armature, action scale
    [
        ("right_hip_pitch", (99.098, 6.3088, 139, 20, 0.025102, 0.35066)),
        ("left_knee", (99.098, 6.3088, 139, 20, 0.025102, 0.35066)),
        ("left_hip_yaw", (40.179, 2.5579, 88, 32, 0.010178, 0.54755)),
        ("right_ankle_roll", (28.501, 1.8145, 50, 37, 0.007219, 0.43858)),
        ("waist_yaw", (300, 5, 88, 32, 0.010178, 0.07333)),
        ("waist_pitch", (300, 5, 50, 37, 0.007219, 0.04167)),
        ("right_wrist_roll", (14.251, 0.9072, 25, 37, 0.003610, 0.43858)),
        ("left_wrist_pitch", (8.611, 0.5482, 13.4, 27, 0.002181, 0.38904)),
    ],
)
def test_motors_are_the_published_ones(joint, published):
    robot = g1.g1()
    ours = np.array([robot.kp, robot.kd, robot.torque, robot.speed, robot.armature, robot.action_scale])
    np.testing.assert_allclose(ours[:, g1.JOINT_NAMES.index(f"{joint}_joint")], published, rtol=1e-4)


def test_the_later_hardware_has_heavier_and_longer_wrists():
    new, old = (robot_spec(g1.g1(variant)).compile() for variant in ("mode15", "rev1"))
    assert new.body_mass.sum() - old.body_mass.sum() == pytest.approx(2 * (0.684 - 0.48405))
    assert np.abs(new.body_pos - old.body_pos).sum() == pytest.approx(2 * (0.051 - 0.046))


def test_the_standing_pose_rests_on_the_floor_and_touches_nothing_else():
    spec = robot_spec(g1.g1())
    floor = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(1, 1, 1), conaffinity=0, margin=0.003)
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos = g1.STANDING
    mujoco.mj_forward(model, data)
    assert set(data.contact.geom1) == {floor.id}
    assert sorted(model.geom_bodyid[data.contact.geom2] - 1) == sorted(g1.FEET * 4)
    assert np.abs(data.contact.dist).max() < 0.002


def test_targets_keep_within_range_and_slew():
    actions, knee = ActionMap(g1.g1()), g1.JOINT_NAMES.index("left_knee_joint")
    action = torch.full((29,), 0.1)
    assert actions.target(action)[knee] == pytest.approx(0.3 + 0.35066 * 0.5, abs=1e-5)
    torch.testing.assert_close(actions.action(actions.target(action)), action)
    targets = [actions.pose]
    for _ in range(20):
        targets.append(actions.limited(torch.full((29,), -9.0), targets[-1]))
    assert targets[1][knee] == pytest.approx(0.3 - 0.5 * 20 * 0.02)
    assert targets[-1][knee] == pytest.approx(g1.JOINT_LIMITS[knee, 0] - 0.35066, abs=1e-5)
