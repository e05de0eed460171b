"""Where a motion puts the robot's links, in the world frame, as NumPy arrays."""

import functools

import numpy as np
import torch

from pbfm.robot import g1
from pbfm.robot.kinematics import Bodies, Kinematics


@functools.cache
def _kinematics() -> Kinematics:
    return Kinematics(g1.g1()).double()


def _bodies(qpos: np.ndarray) -> Bodies:
    pose = torch.tensor(qpos, dtype=torch.float64)
    return _kinematics()(pose, torch.zeros_like(pose[:, 1:]))


def sample_rows(rows: np.ndarray, count: int = 300) -> np.ndarray:
    """At most `count` evenly spread rows: enough for a statistic, at a cost that ignores clip length."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]


def link_positions(qpos: np.ndarray) -> np.ndarray:
    """Origins (T, 30, 3) of `g1.LINK_NAMES`."""
    bodies = _bodies(qpos)
    return bodies.to_world(bodies.position[:, : len(g1.LINK_NAMES)]).numpy()


def capsule_ends(qpos: np.ndarray) -> np.ndarray:
    """Both ends (T, C, 2, 3) of each of `g1.CAPSULES`."""
    bodies = _bodies(qpos)
    ends = _kinematics().capsule_ends(bodies)
    return bodies.to_world(ends.flatten(1, 2)).view_as(ends).numpy()


def capsule_heights(qpos: np.ndarray) -> np.ndarray:
    """Height (T, C) of the lowest point of each of `g1.CAPSULES`."""
    return capsule_ends(qpos)[..., 2].min(-1) - [capsule.radius for capsule in g1.CAPSULES]
