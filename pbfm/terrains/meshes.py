"""Mesh files as terrain. A mesh is rebuilt from boxes and a height field, for contacts and camera alike."""

from pathlib import Path

import numpy as np
import trimesh
from scipy import ndimage

from pbfm.errors import UserError, require
from pbfm.progress import console
from pbfm.terrains.config import NUM_ROWS
from pbfm.terrains.families import HALF
from pbfm.terrains.ground import CELL
from pbfm.terrains.shapes import HeightField, Shape, blocks

MAX_BYTES = 2**28
WIDTHS = (0.1, 200.0)
"""Of a mesh (m). Outside them, its unit is unlikely to be the metre."""
MAX_GAP = 0.03
"""Air under a surface is filled in up to this height (m). More is an overhang."""

_EDGES = np.linspace(-HALF, HALF, round(2 * HALF / CELL) + 1)
_DOWN = np.array([0.0, 0.0, -1.0])
_GLTF_TO_Z_UP = trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))  # glTF has y up


def write_mesh(mesh: trimesh.Trimesh, path: Path) -> None:
    (mesh.copy().apply_transform(_GLTF_TO_Z_UP.T) if path.suffix.lower() == ".glb" else mesh).export(path)


def read_mesh(path: Path) -> trimesh.Trimesh:
    """All the triangles of a file, with z up."""
    require(path.is_file(), f"{path}: no such file")
    require(path.stat().st_size <= MAX_BYTES, f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        mesh = trimesh.load_scene(path, skip_materials=True, process=False).to_mesh()
    except Exception as error:  # trimesh's parsers raise whatever a damaged file leads them into
        raise UserError(f"{path} cannot be read as a mesh: {error!r}") from error
    require(len(mesh.faces), f"{path} holds no triangles")
    require(mesh.faces.max() < len(mesh.vertices), f"{path} has a triangle whose corner is missing")
    require(np.isfinite(mesh.vertices).all(), f"{path} has coordinates that are not finite")
    return mesh.apply_transform(_GLTF_TO_Z_UP) if path.suffix.lower() == ".glb" else mesh


class MeshFamily:
    """A `Family` that shows a mesh's upper surface, on a floor at the file's height zero.

    A mesh that fits a tile is centred on each. A larger one is cut into parts, which the rows show in turn.
    Each part moves up or down, so that the median height of its edge meets the rim.
    """

    def __init__(self, path: Path) -> None:
        self.mesh = mesh = read_mesh(path)
        width = mesh.extents[:2].max()
        require(
            WIDTHS[0] <= width <= WIDTHS[1],
            f"{path} is {width:g} units wide; expected metres, from {WIDTHS[0]:g} to {WIDTHS[1]:g}",
        )
        # Rays are cast in single precision, and the raster's cells start at the mesh's corner.
        corner = -np.minimum(np.round(mesh.extents[:2] / 2 / CELL) * CELL, HALF)
        mesh.apply_translation([*(corner - mesh.bounds[0, :2]), 0])
        seen = self._face_below(self._from_sky(mesh.triangles_center[:: len(mesh.faces) // 5000 + 1]))
        if mesh.face_normals[seen[seen >= 0], 2].sum() < 0:
            mesh.faces = mesh.faces[:, ::-1].copy()
        self._refuse_overhangs(path)

        spare = np.maximum(mesh.extents[:2] - 2 * HALF, 0)
        x, y = (np.linspace(0, more, int(np.ceil(more / (2 * HALF) - 1e-3)) + 1) for more in spare)
        self.centres = np.round(_grid(x, y).reshape(-1, 2) / CELL) * CELL
        if len(self.centres) > 1:
            console.print(
                f"{path} is wider than a tile's {2 * HALF:g} m, so it is cut into {len(self.centres)} parts. "
                f"Rows 0 to {NUM_ROWS - 1} show {min(len(self.centres), NUM_ROWS)} of them."
            )

    def __call__(self, difficulty: float, rng: np.random.Generator) -> list[Shape]:
        """Boxes where the surface is level, so that steps keep their upright sides; a height field elsewhere."""
        centre = self.centres[round(difficulty * (len(self.centres) - 1))]
        middles = _EDGES[:-1] + CELL / 2
        cells, level = self._surface(centre + _grid(middles, middles))
        rim = np.median(np.concatenate([cells[0], cells[-1], cells[:, 0], cells[:, -1]]))
        shapes = blocks(np.where(level, cells - rim, np.nan).round(3), _EDGES, _EDGES)
        if level.all():
            return shapes
        nodes = _EDGES[::2] * (1 - 1e-5)
        heights, _ = self._surface(centre + _grid(nodes, nodes))
        # Where boxes cover all the ground around a node, it sinks out of sight beneath them.
        boxed, lowest = (ndimage.minimum_filter(np.pad(x, (0, 1), "edge"), 4)[::2, ::2] for x in (level, cells))
        return [*shapes, HeightField((-HALF, HALF), (-HALF, HALF), np.where(boxed, lowest - CELL, heights) - rim)]

    def _surface(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The height of the ground at `points` (..., 2), and whether it is level there."""
        origins = self._from_sky(points.reshape(-1, 2))
        face = self._face_below(origins)
        normal = np.where(face[:, None] >= 0, self.mesh.face_normals[face], -_DOWN)
        offset = self.mesh.triangles[face, 0] * (face[:, None] >= 0) - origins * [1, 1, 0]
        heights = (normal * offset).sum(1) / normal[:, 2]
        return heights.reshape(points.shape[:-1]), (np.hypot(*normal.T[:2]) < 1e-4).reshape(points.shape[:-1])

    def _refuse_overhangs(self, path: Path) -> None:
        """Terrain is solid below its surface, so look for air under the faces that look down."""
        mesh = self.mesh
        shade = mesh.area_faces * (-mesh.face_normals[:, 2]).clip(0)
        if shade.sum() > CELL**2:
            points = trimesh.sample.sample_surface(mesh, 5000, face_weight=shade, seed=0)[0] + MAX_GAP * _DOWN
            face = self._face_below(points)
            floor = max(0.0, mesh.bounds[0, 2])
            air = points[np.where(face >= 0, mesh.face_normals[face, 2] > 0, points[:, 2] > floor)]
            require(
                len(air) == 0,
                f"{path} has an overhang, such as a ceiling or a table, {air[:, 2].max(initial=0) + MAX_GAP:.2f} m up. "
                "Terrain has one height at each place: remove it or fill it in, and check which axis is up",
            )

    def _from_sky(self, points: np.ndarray) -> np.ndarray:
        return np.column_stack([points[:, :2], np.full(len(points), self.mesh.bounds[1, 2] + 1)])

    def _face_below(self, points: np.ndarray) -> np.ndarray:
        """The first triangle under each point (n, 3), or -1."""
        return self.mesh.ray.intersects_first(points, np.tile(_DOWN, (len(points), 1)))


def _grid(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(x, y, indexing="ij"), -1)
