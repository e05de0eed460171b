"""The two shapes that terrain is made of. Collision, rays and pictures all come from these."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import trimesh

BEDROCK = -1.5
"""Every shape is solid down to this height (m)."""


@dataclass(frozen=True, eq=False)
class _Patch:
    x: tuple[float, float]
    y: tuple[float, float]

    def moved(self, dx: float, dy: float) -> Self:
        return replace(self, x=(self.x[0] + dx, self.x[1] + dx), y=(self.y[0] + dy, self.y[1] + dy))


@dataclass(frozen=True, eq=False)
class Box(_Patch):
    """A block with a level top and vertical sides, spanning the ranges `x` and `y` (m)."""

    top: float

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and highest corner (2, 3)."""
        return np.array([self.x, self.y, (BEDROCK, self.top)]).T

    def mesh(self) -> trimesh.Trimesh:
        return trimesh.Trimesh(
            self.bounds[0] + _CUBE.vertices * np.diff(self.bounds, axis=0), _CUBE.faces, process=False
        )


@dataclass(frozen=True, eq=False)
class HeightField(_Patch):
    """A surface through `heights[i, j]` (m) on a regular grid, i along the range `x` and j along `y`."""

    heights: np.ndarray

    def mesh(self) -> trimesh.Trimesh:
        nx, ny = self.heights.shape
        x, y = np.meshgrid(np.linspace(*self.x, nx), np.linspace(*self.y, ny), indexing="ij")
        index = np.arange(nx * ny).reshape(nx, ny)
        a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
        faces = np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)  # cut along the diagonal that MuJoCo uses
        surface = np.stack([x, y, self.heights], -1).reshape(-1, 3)

        # Walls down to bedrock, so that the camera cannot see under an edge that stands proud.
        top = np.concatenate([index[:-1, 0], index[-1, :-1], index[:0:-1, -1], index[0, :0:-1]])
        foot = len(surface) + np.arange(len(top))
        walls = np.stack([top, foot, np.roll(foot, -1), top, np.roll(foot, -1), np.roll(top, -1)], -1).reshape(-1, 3)
        vertices = np.vstack([surface, surface[top] * [1, 1, 0] + [0, 0, BEDROCK]])
        return trimesh.Trimesh(vertices, np.vstack([faces, walls]), process=False)


Shape = Box | HeightField

_CUBE = trimesh.creation.box(bounds=[[0, 0, 0], [1, 1, 1]])


def blocks(cells: np.ndarray, x: np.ndarray, y: np.ndarray) -> list[Shape]:
    """Cover a grid of heights with few boxes, since physics slows with their number.

    `x` and `y` are the edges of the cells. Cells that hold NaN stay uncovered.
    """
    shapes: list[Shape] = []
    todo = ~np.isnan(cells)
    for i, j in np.ndindex(cells.shape):
        if todo[i, j]:
            level = todo & (cells == cells[i, j])
            width = np.cumprod(level[i, j:]).sum()
            length = np.cumprod(level[i:, j : j + width].all(1)).sum()
            todo[i : i + length, j : j + width] = False
            shapes.append(Box((x[i], x[i + length]), (y[j], y[j + width]), float(cells[i, j])))
    return shapes
