"""What the browser and the video both draw: one moment, and the ground around it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import trimesh
from matplotlib import colormaps

from pbfm.robot import g1
from pbfm.terrains.map import TerrainMap
from pbfm.viewer.figure import joined

FRAME_HZ = 25
STEPS_PER_FRAME = g1.CONTROL_HZ // FRAME_HZ
GROUND, PUSH = (176, 186, 176), (228, 60, 48)
EYE = np.array([1.25, -2.35, 0.6])
"""Where the camera starts, from the point that it looks at (m)."""
_LOOK_HEIGHT = 0.62
_COPIES = range(-2, 3)


@dataclass(frozen=True)
class Moment:
    """One robot at one time, in the world frame."""

    seconds: float
    qpos: np.ndarray  # (36)
    floor: float = 0.0  # the height of the ground under it (m)
    speed: float = 0.0  # planar (m/s)
    reference: np.ndarray | None = None  # (36) the pose that it is asked for, set where the robot is
    depth: np.ndarray | None = None  # (18, 32) uint8, as the policy is given it
    push: np.ndarray | None = None  # (3) N

    @property
    def focus(self) -> np.ndarray:
        """The point that the camera looks at."""
        return np.array([*self.qpos[:2], self.floor + _LOOK_HEIGHT])

    @property
    def caption(self) -> str:
        return f"{self.seconds:.2f} s, {self.speed:.2f} m/s, pelvis at {self.qpos[2] - self.floor:.2f} m"


class Playback(Protocol):
    """A source of moments."""

    title: str
    robot: g1.Robot
    terrain: TerrainMap

    def step(self) -> None:
        """Advance 20 ms."""

    def moment(self) -> Moment:
        """The present."""


def ground_mesh(terrain: TerrainMap) -> trimesh.Trimesh:
    """The map among copies of itself. A robot that leaves it re-enters opposite, and so seems to walk on."""
    vertices = terrain.mesh.vertices.clip((0, 0, -np.inf), (*terrain.size, np.inf))
    copies = (vertices + np.append(terrain.size * (x, y), 0) for x in _COPIES for y in _COPIES)
    return joined([trimesh.Trimesh(copy, terrain.mesh.faces, process=False) for copy in copies])


def depth_picture(depth: np.ndarray, scale: int) -> np.ndarray:
    """A depth frame in colour, near being bright, with each pixel `scale` wide."""
    return colormaps["viridis_r"](depth, bytes=True)[..., :3].repeat(scale, 0).repeat(scale, 1)
