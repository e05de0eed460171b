"""Pictures of a moment, traced with Embree, so that they need no display and no OpenGL."""

from functools import partial
from typing import NamedTuple

import numpy as np
import trimesh
from embreex import mesh_construction, rtcore_scene

from pbfm.viewer.figure import GHOST, GHOST_OPACITY, Figure, joined
from pbfm.viewer.stage import EYE, GROUND, Moment

_floats = partial(np.array, dtype=np.float32)
_SKY = _floats((222, 232, 243))
_SUN = _floats((0.48, -0.36, 0.8))
_HALF_HEIGHT = 0.36  # of the image, one metre from the eye
_SQUARE = 0.5  # side of the floor's pattern (m)
_FOG = (4.0, 10.0)  # where it begins, and where it hides everything (m)
_SUBPIXELS = _floats([(-0.375, -0.125), (0.125, -0.375), (0.375, 0.125), (-0.125, 0.375)])
_EDGE = 10  # neighbouring pixels that differ by more are traced again, four times each


class Hits(NamedTuple):
    """Where some of a set of rays meet a solid."""

    rays: np.ndarray  # their indices
    distance: np.ndarray
    face: np.ndarray
    light: np.ndarray  # the brightness of the surface there, from 0 to 1


class Solid:
    """Triangles that unit rays can be cast at."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        vertices = vertices.astype(np.float32)
        self._scene = rtcore_scene.EmbreeScene(robust=True)
        mesh_construction.TriangleMesh(self._scene, vertices, faces.astype(np.int32))
        self.centre = (vertices.min(0) + vertices.max(0)) / 2
        self.radius = np.sqrt(_dot(vertices - self.centre, vertices - self.centre).max())

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> Hits:
        """Either argument is (n, 3), or (3) for all rays. Only those that pass near the solid are traced."""
        offset = self.centre - origins
        near = np.flatnonzero(_dot(offset, offset) - _dot(offset, directions) ** 2 < self.radius**2)
        starts, along = (np.tile(x, (len(near), 1)) if x.ndim == 1 else x.take(near, 0) for x in (origins, directions))
        found = self._scene.run(starts, along, output=1)
        hit = np.flatnonzero(found["primID"] >= 0)
        normal = found["Ng"].take(hit, 0)
        facing = _dot(normal, along.take(hit, 0))
        size = np.sqrt(_dot(normal, normal)) + 1e-20
        sun = (-np.sign(facing) * (normal @ _SUN) / size).clip(0)
        return Hits(near[hit], found["tfar"][hit], found["primID"][hit], 0.42 + 0.46 * sun + 0.17 * abs(facing) / size)


class RayTracer:
    """A camera that follows the robot, from a fixed direction."""

    def __init__(self, figure: Figure, ground: trimesh.Trimesh, size: tuple[int, int]) -> None:
        """`size` is the width and height in pixels."""
        self.figure, self.size, self.ground = figure, size, Solid(ground.vertices, ground.faces)
        self._faces = joined([part.mesh for part in figure.parts]).faces
        self._colours = _floats([part.colour for part in figure.parts for _ in part.mesh.faces])
        ahead = -EYE / np.linalg.norm(EYE)
        right = np.cross(ahead, (0, 0, 1)) / np.linalg.norm(ahead[:2])
        self._ahead = ahead.astype(np.float32)
        self._per_pixel = _floats([right, np.cross(ahead, right)]) * (2 * _HALF_HEIGHT / size[1])
        self._pixels = _floats(np.indices(size).T.reshape(-1, 2) - (np.array(size) - 1) / 2)
        self._rays = self._through(self._pixels)

    def picture(self, moment: Moment) -> np.ndarray:
        """(height, width, 3) uint8."""
        eye = (moment.focus + EYE).astype(np.float32)
        robot, ghost = self._posed(moment.qpos), None if moment.reference is None else self._posed(moment.reference)
        image = self._trace(eye, self._rays, robot, ghost)

        red = image[:, 0].reshape(self.size[::-1])
        edges = np.flatnonzero(sum(abs(slope) for slope in np.gradient(red)) > _EDGE / 2)
        finer = self._through((self._pixels[edges] + _SUBPIXELS[:, None]).reshape(-1, 2))
        image[edges] = self._trace(eye, finer, robot, ghost).reshape(len(_SUBPIXELS), -1, 3).mean(0)
        return image.clip(0, 255).astype(np.uint8).reshape(*self.size[::-1], 3)

    def _through(self, pixels: np.ndarray) -> np.ndarray:
        rays = self._ahead + pixels @ self._per_pixel
        return rays / np.sqrt(_dot(rays, rays))[:, None]

    def _posed(self, qpos: np.ndarray) -> Solid:
        placed = zip(self.figure.parts, *self.figure.placed(qpos), strict=True)
        return Solid(
            np.vstack([np.asarray(part.mesh.vertices) @ turn.T + at for part, at, turn in placed]), self._faces
        )

    def _trace(self, eye: np.ndarray, rays: np.ndarray, robot: Solid, ghost: Solid | None) -> np.ndarray:
        """The colour (n, 3) along each ray. The robot is drawn over its ghost, so that neither blotches the other."""
        depth, light = np.full(len(rays), np.inf, np.float32), np.zeros(len(rays), np.float32)
        floor = self.ground.cast(eye, rays)
        points = eye + rays.take(floor.rays, 0) * (floor.distance[:, None] - 1e-3)
        squares = np.sin(points[:, 0] * (np.pi / _SQUARE) + 0.5) * np.sin(points[:, 1] * (np.pi / _SQUARE) + 0.5)
        depth[floor.rays] = floor.distance
        light[floor.rays] = floor.light * (1 + 0.035 * (20 * squares).clip(-1, 1) + 0.15 * points[:, 2].clip(-1, 1))
        light[floor.rays[robot.cast(points, _SUN).rays]] *= 0.66
        fog = ((depth - _FOG[0]) / (_FOG[1] - _FOG[0])).clip(0, 1)
        image = np.stack([light * (1 - fog), fog], 1) @ _floats([GROUND, _SKY])

        def visible(solid: Solid) -> Hits:
            hits = solid.cast(eye, rays)
            return Hits(*(field[hits.distance < depth[hits.rays]] for field in hits))

        if ghost:
            seen = visible(ghost)
            image[seen.rays] += GHOST_OPACITY * (seen.light[:, None] * GHOST - image[seen.rays])
        seen = visible(robot)
        image[seen.rays] = seen.light[:, None] * self._colours[seen.face]
        return image


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)
