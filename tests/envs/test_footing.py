import torch

from pbfm.envs.footing import fitted
from pbfm.robot import g1
from pbfm.robot.kinematics import Kinematics


def feet(pose):
    qpos = torch.tensor(g1.STANDING).float()[None]
    qpos[:, 7:] += pose
    bodies = Kinematics(g1.g1("mode15"))(qpos, torch.zeros(1, 35))
    return bodies.position[0, g1.BOTH_FEET], bodies.rotation[0, g1.BOTH_FEET]


def test_a_foot_rises_by_its_lift_and_keeps_its_place_and_tilt():
    pose = torch.zeros(1, 29)
    (before, tilt), (after, new_tilt) = feet(pose), feet(fitted(pose, torch.tensor([[0.15, 0.0]])))
    torch.testing.assert_close(after - before, torch.tensor([[0, 0, 0.15], [0, 0, 0]]), atol=0.03, rtol=0)
    torch.testing.assert_close(new_tilt, tilt, atol=0.02, rtol=0)


def test_level_ground_changes_no_pose_and_a_hole_only_straightens_the_knee():
    poses = torch.rand(50, 29, generator=torch.Generator().manual_seed(0)) * 3 - 0.35
    assert torch.equal(fitted(poses, torch.zeros(50, 2)), poses)
    knee = fitted(torch.zeros(1, 29), torch.full((1, 2), -0.4))[0, 3] + g1.DEFAULT_POSE[3]
    assert abs(knee) < 1e-5
