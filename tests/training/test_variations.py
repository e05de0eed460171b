import numpy as np
import torch

from pbfm.motions.starter import starter_clips
from pbfm.robot import g1
from pbfm.robot.kinematics import Kinematics
from pbfm.training.variations import training_clips


def feet(clip):
    poses = torch.from_numpy(clip.qpos).float()
    bodies = Kinematics(g1.g1())(poses, torch.zeros_like(poses[:, 1:]))
    return bodies.to_world(bodies.position[:, g1.FEET]).numpy()


def test_variations_move_arms_and_knees_within_limits_and_leave_the_footsteps():
    clips = starter_clips()[:8]
    for clip, varied in zip(clips, training_clips(clips, False, 1.0, g1.g1()), strict=True):
        change = np.abs(varied.qpos - clip.qpos)[:, 7:]
        assert change[:, 15:].max() > 0.3
        assert change[:, 3].max() > 0.02
        assert ((varied.qpos[:, 7:] >= g1.JOINT_LIMITS[:, 0]) & (varied.qpos[:, 7:] <= g1.JOINT_LIMITS[:, 1])).all()
        assert np.abs(feet(varied)[..., 2].min(1) - feet(clip)[..., 2].min(1)).max() < 0.01
        assert np.abs(feet(varied) - feet(clip)).mean() < 0.015


def test_with_both_off_the_clips_are_untouched():
    clips = starter_clips()[:2]
    assert training_clips(clips, False, 0.0, g1.g1()) == clips
