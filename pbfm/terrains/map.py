"""One connected map of terrain tiles."""

from functools import cached_property
from typing import cast

import numpy as np
import trimesh

from pbfm.terrains.config import FAMILY_NAMES, NUM_ROWS, TerrainConfig
from pbfm.terrains.families import HALF
from pbfm.terrains.lookup import find_family
from pbfm.terrains.shapes import Box, Shape

TILE = 5.0
"""A tile's side (m): its interior, and a flat rim at height zero over which robots cross to the next."""
APRON = 3.0
"""Flat ground around the map (m), wider than the camera sees."""


class TerrainMap:
    """Tiles from the origin: rows along x, families along y.

    A tile's shape depends on its family, row and the seed alone, not on which others are in the map.
    """

    def __init__(self, config: TerrainConfig) -> None:
        self.config = config
        grid = np.array([len(config.rows), len(config.families)])
        self.size = grid * TILE
        self.centres = (np.moveaxis(np.indices(grid.tolist()), 0, -1) + 0.5) * TILE  # (rows, families, 2)
        self.shapes = self._tiles()

    @cached_property
    def mesh(self) -> trimesh.Trimesh:
        return cast(trimesh.Trimesh, trimesh.util.concatenate([shape.mesh() for shape in self.shapes]))

    def _tiles(self) -> list[Shape]:
        along_x, along_y = ((-APRON, size + APRON) for size in self.size)
        if set(self.config.families) == {"flat"}:
            return [Box(along_x, along_y, 0.0)]
        rims_x, rims_y = _rims(self.centres[:, 0, 0]), _rims(self.centres[0, :, 1])
        shapes: list[Shape] = [Box(rim, along_y, 0.0) for rim in rims_x]
        shapes += [Box(along_x, rim, 0.0) for rim in rims_y]
        families = [find_family(name) for name in self.config.families]
        for i, row in enumerate(self.config.rows):
            for j, name in enumerate(self.config.families):
                rng = np.random.default_rng([self.config.seed, (*FAMILY_NAMES, name).index(name), row])
                shapes += [shape.moved(*self.centres[i, j]) for shape in families[j](row / (NUM_ROWS - 1), rng)]
        return shapes


def _rims(centres: np.ndarray) -> list[tuple[float, float]]:
    """The flat strips before, between and after the tile interiors along one axis."""
    starts, ends = [-APRON, *(centres + HALF)], [*(centres - HALF), centres[-1] + TILE / 2 + APRON]
    return list(zip(starts, ends, strict=True))
