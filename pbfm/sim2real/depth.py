"""From a camera's depth frames to the policy's rays, and the check of that camera on a flat floor."""

from typing import NamedTuple, Protocol

import numpy as np

from pbfm.errors import require
from pbfm.sim2real.bundle import CameraModel
from pbfm.sim2real.runtime import Torso

WIDTH, HEIGHT, FPS = 480, 270, 60
"""The D435i's stream."""

_LEAST_SEEN, _LEAST_FLAT, _FLATNESS = 0.5, 0.8, 0.04
_ANGLE_DEG, _HEIGHT_M = 3.0, 0.05


class Pinhole(NamedTuple):
    """Intrinsics in pixels. Columns run right and rows down, and whole numbers are the centres of pixels."""

    width: int
    height: int
    fx: float
    fy: float
    ppx: float
    ppy: float


class Image(NamedTuple):
    depth: np.ndarray  # (18, 32) along the optical axis (m)
    received: float  # on `time.monotonic`


class DepthSource(Protocol):
    def newest(self) -> Image | None:
        """The last image to have arrived, if any has."""


class Alignment:
    """Gives each of the policy's rays the nearest pixel of a camera."""

    def __init__(self, model: CameraModel, lens: Pinhole) -> None:
        self._far = model.max_depth
        columns = np.rint(lens.ppx - lens.fx * model.rays[..., 1]).astype(int)
        rows = np.rint(lens.ppy - lens.fy * model.rays[..., 2]).astype(int)
        self.pixels = rows.clip(0, lens.height - 1), columns.clip(0, lens.width - 1)
        # The bottom ray is at the very edge of a D435i's view, and lenses differ. The edge pixel is then nearer
        # the truth than no reading, which would show the policy a pit at its feet.
        missed = max(np.abs(rows - self.pixels[0]).max() / lens.fy, np.abs(columns - self.pixels[1]).max() / lens.fx)
        require(missed < 0.03, f"the camera's view is too narrow for this policy: {lens}")

    def __call__(self, frame: np.ndarray, units: float) -> np.ndarray:
        """Metres (18, 32), from a `frame` that counts in `units` metres and is 0 where it has no reading."""
        counts = frame[self.pixels]
        return np.where(counts > 0, np.minimum(counts * units, self._far), self._far).astype(np.float32)


def check_floor(model: CameraModel, depth: np.ndarray, torso: Torso) -> str:
    """Compare an image with the level floor that the robot stands on, by its IMU and joints.

    Returns the errors in words, or raises a `UserError` if one is beyond what the policy was trained for.
    """
    seen = depth < model.max_depth
    require(seen.mean() >= _LEAST_SEEN, f"the camera has a reading for only {seen.mean():.0%} of the policy's rays")
    points = (model.rays * depth[..., None])[seen]
    flat = np.ones(len(points), bool)
    for _ in range(5):  # each fit leaves out the points that were furthest from the last: hands, knees, noise
        centre = points[flat].mean(0)
        normal = np.linalg.svd(points[flat] - centre, full_matrices=False).Vh[2]
        distance = np.abs((points - centre) @ normal)
        flat = distance <= np.quantile(distance, 0.7)
    share = np.mean(distance < _FLATNESS)
    require(share >= _LEAST_FLAT, f"the floor ahead is not flat and clear: {share:.0%} of it lies in one plane")

    normal *= -np.sign(normal @ centre)
    up = (torso.rotation @ model.mount_rotation)[2]
    pitch, roll = np.degrees(_tilt(normal) - _tilt(up))
    height = -normal @ centre - (torso.height + torso.rotation[2] @ model.mount_position)
    words = f"the camera is off by {pitch:+.1f}° in pitch, {roll:+.1f}° in roll and {100 * height:+.1f} cm in height"
    pitch_limit = max(model.pitch_error_deg, _ANGLE_DEG)
    require(
        abs(pitch) <= pitch_limit and abs(roll) <= _ANGLE_DEG and abs(height) <= _HEIGHT_M,
        f"{words}, beyond {pitch_limit:g}°, {_ANGLE_DEG:g}° and {100 * _HEIGHT_M:g} cm. "
        "Are both feet on a level floor, and is the head in its place?",
    )
    return words


def _tilt(up: np.ndarray) -> np.ndarray:
    """The pitch (down) and roll of a camera, from the vertical in its frame."""
    return np.array([np.arctan2(-up[0], up[2]), np.arcsin(up[1].clip(-1, 1))])
