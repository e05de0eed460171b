from dataclasses import replace

import numpy as np
import pytest
import torch

from pbfm.motions.starter import starter_clips
from pbfm.robot import g1
from pbfm.robot.kinematics import Kinematics
from pbfm.training.config import CollectionConfig
from pbfm.training.variations import training_clips

PLAIN = CollectionConfig(mirror=False, varied=0)


def feet(clip):
    poses = torch.from_numpy(clip.qpos).float()
    bodies = Kinematics(g1.g1())(poses, torch.zeros_like(poses[:, 1:]))
    return bodies.to_world(bodies.position[:, g1.FEET]).numpy()


def sliding(clip):
    """The mean speed of a foot that is clearly the lower."""
    track = feet(clip)
    standing = (track[..., 2] < track[:, ::-1, 2] - 0.03)[1:]
    return np.linalg.norm(np.diff(track[..., :2], axis=0), axis=2)[standing] * clip.fps


def test_variations_move_arms_and_legs_within_limits_and_keep_the_standing_foot_planted():
    clips = starter_clips()[:16]
    varied = training_clips(clips, replace(PLAIN, varied=1), Kinematics(g1.g1()))
    for old, new in zip(clips, varied, strict=True):
        change = np.abs(new.qpos - old.qpos)[:, 7:]
        assert change[:, 15:].max() > 0.3
        assert change[:, 3].max() > 0.02
        assert ((new.qpos[:, 7:] >= g1.JOINT_LIMITS[:, 0]) & (new.qpos[:, 7:] <= g1.JOINT_LIMITS[:, 1])).all()
        assert np.abs(feet(new)[..., 2].min(1) - feet(old)[..., 2].min(1)).max() < 0.01
    assert max((old.qpos - new.qpos)[:, 2].max() for old, new in zip(clips, varied, strict=True)) > 0.12
    assert np.concatenate([sliding(clip) for clip in varied]).mean() < 0.02


def test_each_tempo_gives_the_same_poses_at_that_speed():
    (clip,) = starter_clips()[1:2]
    same, slow = training_clips([clip], replace(PLAIN, tempos=(1, 0.5)), Kinematics(g1.g1()))
    assert (same.seconds, slow.seconds) == pytest.approx((clip.seconds, 2 * clip.seconds))
    assert np.array_equal(same.qpos, clip.qpos)
    assert slow.qvel() == pytest.approx(clip.qvel() / 2)
