"""Where a motion puts the robot's links, in the world frame, as NumPy arrays."""

import functools

import numpy as np
import torch

from pbfm.robot import g1
from pbfm.robot.kinematics import Bodies, Kinematics
from pbfm.robot.rotations import quat_about, quat_to_matrix

SOLES = [index for index, capsule in enumerate(g1.CAPSULES) if g1.LINK_NAMES.index(capsule.link) in g1.FEET]
"""Which of `g1.CAPSULES` make up the soles: two of the left foot, then two of the right."""


@functools.cache
def _kinematics() -> Kinematics:
    return Kinematics(g1.g1()).double()


@torch.inference_mode()
def _bodies(qpos: np.ndarray) -> Bodies:
    pose = torch.tensor(qpos, dtype=torch.float64)
    return _kinematics()(pose, torch.zeros_like(pose[:, 1:]))


def sample_rows(rows: np.ndarray, count: int = 300) -> np.ndarray:
    """At most `count` evenly spread rows: enough for a statistic, at a cost that ignores clip length."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]


def link_frames(qpos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Origins (T, 30, 3) and rotation matrices (T, 30, 3, 3) of `g1.LINK_NAMES`."""
    bodies, links = _bodies(qpos), slice(len(g1.LINK_NAMES))
    to_world = quat_to_matrix(quat_about(2, bodies.heading))[:, None]
    return bodies.to_world(bodies.position[:, links]).numpy(), (to_world @ bodies.rotation[:, links]).numpy()


def capsule_ends(qpos: np.ndarray) -> np.ndarray:
    """Both ends (T, C, 2, 3) of each of `g1.CAPSULES`."""
    bodies = _bodies(qpos)
    ends = _kinematics().capsule_ends(bodies)
    return bodies.to_world(ends.flatten(1, 2)).view_as(ends).numpy()


def capsule_heights(qpos: np.ndarray) -> np.ndarray:
    """Height (T, C) of the lowest point of each of `g1.CAPSULES`."""
    return capsule_ends(qpos)[..., 2].min(-1) - [capsule.radius for capsule in g1.CAPSULES]


def sole_corners(qpos: np.ndarray) -> np.ndarray:
    """The undersides (T, 2, 4, 3) of both ends of both rails of the left and the right sole."""
    ends = np.concatenate([capsule_ends(part)[:, SOLES] for part in np.array_split(qpos, len(qpos) // 1024 + 1)])
    return ends.reshape(-1, 2, 4, 3) - [0, 0, g1.CAPSULES[SOLES[0]].radius]
