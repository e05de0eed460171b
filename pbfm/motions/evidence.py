"""Measures of how unlike a real G1 motion one reading of a file is. Lower is more plausible."""

import numpy as np

from pbfm.motions.geometry import SOLES, capsule_ends, link_frames, sample_rows
from pbfm.robot import g1

_RADII = np.array([capsule.radius for capsule in g1.CAPSULES])[:, None]


def limit_excess(joints: np.ndarray) -> np.ndarray:
    """How far (T, 29) each joint is outside its range (rad)."""
    low, high = g1.JOINT_LIMITS.T
    return np.maximum(np.maximum(low - joints, joints - high), 0)


def body_distances(qpos: np.ndarray, bodies: np.ndarray) -> np.ndarray:
    """How far (B,), on average, each stored body (T, B, 3) stays from the link that follows it best (m).

    Going by the nearest link needs neither the names of the bodies nor their order.
    """
    links, _ = link_frames(qpos)
    return np.linalg.norm(bodies[:, :, None] - links[:, None], axis=-1).mean(0).min(-1)


def joint_doubt(joints: np.ndarray) -> float:
    """Real motion keeps within the joint limits, and uses its left and right sides much alike."""
    mean, spread = joints.mean(0), joints.std(0)
    lopsided = np.abs(mean - mean[g1.MIRROR_ORDER] * g1.MIRROR_SIGN) + np.abs(spread - spread[g1.MIRROR_ORDER])
    return _doubt((limit_excess(joints).sum(1).mean(), 0.01), (lopsided.mean(), 0.02))


def root_doubt(qpos: np.ndarray) -> float:
    """Real motion is mostly upright, and rests on the floor with a level foot that does not slide."""
    frames = sample_rows(np.arange(len(qpos) - 1), 64)
    now, after = np.split(capsule_ends(qpos[np.concatenate([frames, frames + 1])]), 2)
    lowest = (now[..., 2] - _RADII).min((1, 2))
    level = np.median(lowest)
    sole_slope = np.ptp(now[:, SOLES, :, 2].reshape(-1, 2, 4), axis=-1).min(-1)
    travel = np.linalg.norm(after - now, axis=-1)
    slide = travel[:, SOLES].min((1, 2)).mean() / (travel.mean() + 1e-6)
    tilt = np.square(qpos[frames, 4:6]).sum(1)  # 0 upright, 1 upside down
    return _doubt(
        (tilt.mean(), 0.05),
        (abs(level), 0.2),  # weak evidence, as whole clips do float and sink
        (np.abs(lowest - level).mean(), 0.003),
        (np.median(sole_slope), 0.002),
        (slide, 0.05),
    )


def _doubt(*cues: tuple[float, float]) -> float:
    """Combines (value, noise) pairs so that halving any one value, above its noise, counts the same."""
    return float(sum(np.log(value + noise) for value, noise in cues))
