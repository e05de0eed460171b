"""Variations on the training clips, so that a policy meets more bodies than the few that were captured."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.interpolate import PchipInterpolator

from pbfm.motions.clip import Clip
from pbfm.robot import g1
from pbfm.robot.kinematics import Kinematics

_KNOT_SECONDS = 3.0
_ARM_LOW, _ARM_HIGH = np.array([[-0.9, 0.0, -0.5, -0.7, -1.4, -0.5, -0.5], [0.5, 0.6, 0.5, 0.7, 0.5, 0.5, 0.5]])
"""Offsets of the left arm's joints (rad). The shoulder only rolls outwards, away from the trunk."""
_WAIST = np.array([0.25, 0.1, 0.1])
_FAR, _FAR_SHARE = 3.0, 0.25
"""Some offsets are this many times as large. A policy that has never held its arms overhead falls when it does."""
_KNEE_LOW, _KNEE_HIGH = -0.5, 0.3
_UPRIGHT = (0.55, 0.7)  # pelvis heights (m) between which variation fades in: on the floor, limbs bear weight


def training_clips(clips: Sequence[Clip], mirror: bool, share: float, robot: g1.Robot) -> list[Clip]:
    """The clips and perhaps their mirror images, varied for a `share` of their time. Always the same."""
    clips = [*clips, *(clip.mirrored() for clip in clips if mirror)]
    if not share:
        return clips
    kinematics, rng = Kinematics(robot), np.random.default_rng(0)
    qpos = np.concatenate([clip.qpos for clip in clips])
    height = _lower_foot(qpos, kinematics)
    parts = np.split(qpos, np.cumsum([len(clip.qpos) for clip in clips])[:-1])
    for clip, part in zip(clips, parts, strict=True):
        part[:, 7:] += _drift(clip, share, rng)
    qpos[:, 2] += height - _lower_foot(qpos, kinematics)  # the lower foot keeps its height
    return [replace(clip, qpos=part) for clip, part in zip(clips, parts, strict=True)]


def _drift(clip: Clip, share: float, rng: np.random.Generator) -> np.ndarray:
    """Offsets (T, 29) by which arms and waist leave their paths, and both knees bend or straighten."""
    knots = int(clip.seconds / _KNOT_SECONDS) + 2
    left, right = np.zeros((2, knots, g1.NUM_JOINTS))
    for side in (left, right):
        side[:, 12:15] = rng.uniform(-_WAIST, _WAIST, (knots, 3)) / 2
        side[:, 15:22] = rng.uniform(_ARM_LOW, _ARM_HIGH, (knots, 7))
        side *= np.where(rng.random((knots, 1)) < _FAR_SHARE, _FAR, 1.0)
    offsets = (left + right[:, g1.MIRROR_ORDER] * g1.MIRROR_SIGN) * (rng.random((knots, 1)) < share)
    offsets[:, [3, 9]] = rng.uniform(_KNEE_LOW, _KNEE_HIGH, (knots, 1)) * (rng.random((knots, 1)) < share)
    drift = PchipInterpolator(np.arange(knots) * _KNOT_SECONDS, offsets)(np.arange(len(clip.qpos)) / clip.fps)

    joints = clip.qpos[:, 7:]
    drift *= np.interp(clip.qpos[:, 2:3], _UPRIGHT, (0, 1))
    low, high = np.minimum(g1.JOINT_LIMITS[:, 0] + 0.1, joints), np.maximum(g1.JOINT_LIMITS[:, 1] - 0.1, joints)
    drift = np.clip(joints + drift, low, high) - joints
    drift[:, [0, 6]] = drift[:, [4, 10]] = -drift[:, [3, 9]] / 2  # so that the foot stays level, and under the hip
    return np.clip(joints + drift, low, high) - joints


def _lower_foot(qpos: np.ndarray, kinematics: Kinematics) -> np.ndarray:
    """Its height over the pelvis, softened so that it has no kink where the feet change over."""
    chunks = map(torch.Tensor.float, torch.from_numpy(qpos).split(2048))
    feet = torch.cat([kinematics(poses, torch.zeros_like(poses[:, 1:])).position[:, g1.FEET, 2] for poses in chunks])
    return (feet * (-feet / 0.02).softmax(1)).sum(1).numpy()
