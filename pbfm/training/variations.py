"""Variations on the training clips, so that a policy meets more bodies than the few that were captured."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.interpolate import PchipInterpolator
from scipy.special import softmax

from pbfm.motions.clip import Clip
from pbfm.robot import g1
from pbfm.robot.kinematics import Kinematics
from pbfm.training.config import CollectionConfig

_KNOT_SECONDS = 3.0
_ARM_LOW, _ARM_HIGH = np.array([[-0.9, 0.0, -0.5, -0.7, -1.4, -0.5, -0.5], [0.5, 0.6, 0.5, 0.7, 0.5, 0.5, 0.5]])
"""Offsets of the left arm's joints (rad). The shoulder only rolls outwards, away from the trunk."""
_WAIST = np.array([0.25, 0.1, 0.1])
_FAR, _FAR_SHARE = 3.0, 0.25
"""Some offsets are this many times as large. A policy that has never held its arms overhead falls when it does."""
_KNEE_LOW, _KNEE_HIGH = -0.5, 0.3
_CROUCH, _STRADDLE, _RARE_SHARE = 1.3, 0.25, 0.15
"""Now and then both knees bend by up to this much more, or both hips roll outwards by up to this (rad)."""
_UPRIGHT = (0.55, 0.7)  # pelvis heights (m) between which variation fades in: on the floor, limbs bear weight


def training_clips(clips: Sequence[Clip], config: CollectionConfig, kinematics: Kinematics) -> list[Clip]:
    """The clips and perhaps their mirror images, at each tempo, and varied for part of their time. Always the same."""
    clips = [*clips, *(clip.mirrored() for clip in clips if config.mirror)]
    clips = [replace(clip, fps=clip.fps * tempo) for tempo in config.tempos for clip in clips]
    if not config.varied:
        return clips
    rng = np.random.default_rng(0)
    qpos = np.concatenate([clip.qpos for clip in clips])
    before = _feet(qpos, kinematics)
    qpos[:, 7:] += np.concatenate([_drift(clip, config.varied, rng) for clip in clips])
    edges = np.cumsum([len(clip.qpos) for clip in clips])[:-1]
    parts = zip(*(np.split(x, edges) for x in (qpos, before, _feet(qpos, kinematics))), strict=True)
    return [replace(clip, qpos=_planted(*part)) for clip, part in zip(clips, parts, strict=True)]


def _drift(clip: Clip, share: float, rng: np.random.Generator) -> np.ndarray:
    """Offsets (T, 29) by which arms and waist leave their paths, both knees bend or straighten, and feet part."""
    knots = int(clip.seconds / _KNOT_SECONDS) + 2
    left, right = np.zeros((2, knots, g1.NUM_JOINTS))
    for side in (left, right):
        side[:, 12:15] = rng.uniform(-_WAIST, _WAIST, (knots, 3)) / 2
        side[:, 15:22] = rng.uniform(_ARM_LOW, _ARM_HIGH, (knots, 7))
        side *= np.where(rng.random((knots, 1)) < _FAR_SHARE, _FAR, 1.0)
    offsets = (left + right[:, g1.MIRROR_ORDER] * g1.MIRROR_SIGN) * (rng.random((knots, 1)) < share)
    offsets[:, [3, 9]] = rng.uniform(_KNEE_LOW, _KNEE_HIGH, (knots, 1)) * (rng.random((knots, 1)) < share)
    crouch, straddle = rng.random((2, knots, 1)) * (rng.random((2, knots, 1)) < share * _RARE_SHARE)
    offsets[:, [3, 9]] += _CROUCH * crouch
    offsets[:, [1, 7, 5, 11]] = _STRADDLE * straddle * [1, -1, -1, 1]
    drift = PchipInterpolator(np.arange(knots) * _KNOT_SECONDS, offsets)(np.arange(len(clip.qpos)) / clip.fps)

    joints = clip.qpos[:, 7:]
    drift *= np.interp(clip.qpos[:, 2:3], _UPRIGHT, (0, 1))
    low, high = np.minimum(g1.JOINT_LIMITS[:, 0] + 0.1, joints), np.maximum(g1.JOINT_LIMITS[:, 1] - 0.1, joints)
    drift = np.clip(joints + drift, low, high) - joints
    drift[:, [0, 6]] = drift[:, [4, 10]] = -drift[:, [3, 9]] / 2  # so that the foot stays level, and under the hip
    return np.clip(joints + drift, low, high) - joints


def _feet(qpos: np.ndarray, kinematics: Kinematics) -> np.ndarray:
    """Where they are from the pelvis, along the world's axes (T, 2, 3)."""
    chunks = (poses.to(kinematics.axes) for poses in torch.from_numpy(qpos).split(4096))
    posed = (kinematics(poses, torch.zeros_like(poses[:, 1:])) for poses in chunks)
    return torch.cat([bodies.turn_to_world(bodies.position[:, g1.BOTH_FEET]) for bodies in posed]).cpu().numpy()


def _planted(qpos: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Move the root so that the lower foot keeps its height and its velocity, once the feet have gone to `after`.

    Bent legs thus take shorter steps. Which foot is the lower is softened, so that the change-over has no kink.
    """
    was_lower, lower = (softmax(-feet[..., 2:] / 0.02, axis=1) for feet in (before, after))
    moved = (before - after)[..., :2]
    travel = (lower * np.diff(moved, axis=0, prepend=moved[:1])).sum(1).cumsum(0)
    rise = (was_lower * before - lower * after).sum(1)[:, 2:]
    return np.hstack([qpos[:, :3] + np.hstack([travel, rise]), qpos[:, 3:]])
