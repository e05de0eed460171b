"""The seven terrain families.

A family is a function of difficulty (0 to 1) and a random generator. It returns the shapes that fill a
tile's interior, the square of half-width `HALF` about the origin, whose surroundings are at height zero.
Whatever the shapes leave uncovered is level with those surroundings.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from pbfm.terrains.shapes import Box, HeightField, Shape, blocks

HALF = 2.0
GRID = 0.2
TREAD = 0.3
RISERS = 5
_CELLS = round(2 * HALF / GRID)

type Family = Callable[[float, np.random.Generator], list[Shape]]


def flat(difficulty: float, rng: np.random.Generator) -> list[Shape]:
    """Level ground."""
    return [_square(HALF, 0.0)]


def rough(difficulty: float, rng: np.random.Generator) -> list[Shape]:
    """Two octaves of smooth noise, 2 to 6 cm from trough to crest."""
    nodes = _CELLS + 1
    noise = ndimage.zoom(rng.random((nodes // 2, nodes // 2)), nodes / (nodes // 2), order=3, mode="nearest")
    noise = (noise + 0.25 * rng.random((nodes, nodes)))[1:-1, 1:-1]
    return _field(np.pad((noise - noise.min()) / np.ptp(noise) * (0.02 + 0.04 * difficulty), 1))


def stairs_down(difficulty: float, rng: np.random.Generator) -> list[Shape]:
    """A pyramid of five 10 to 20 cm risers: from its centre, every way leads down."""
    riser = 0.1 + 0.1 * difficulty
    return [_square(HALF - step * TREAD, (step + 1) * riser) for step in range(RISERS)]


def stairs_up(difficulty: float, rng: np.random.Generator) -> list[Shape]:
    """A pit of five 10 to 20 cm risers: from its centre, every way leads up."""
    riser = 0.1 + 0.1 * difficulty
    shapes = [_square(HALF - (RISERS - 1) * TREAD, -RISERS * riser)]
    for step in range(RISERS - 1):
        outer, top = HALF - step * TREAD, -(step + 1) * riser
        whole = (-outer, outer)
        for side in ((-outer, TREAD - outer), (outer - TREAD, outer)):
            shapes += [Box(side, whole, top), Box((TREAD - outer, outer - TREAD), side, top)]
    return shapes


def platforms(difficulty: float, rng: np.random.Generator) -> list[Shape]:
    """A grid of 0.8 m slabs up to 3 to 10 cm above or below zero, around a raised centre."""
    most = 0.03 + 0.07 * difficulty
    slabs = rng.uniform(-most, most, (5, 5))
    for i, j in np.ndindex(5, 4):
        if abs(slabs[i, j + 1] - slabs[i, j]) < 0.025:
            slabs[i, j + 1] = slabs[i, j]
    return _blocks(_with_centre(np.kron(slabs, np.ones((4, 4))), most))


def slope(difficulty: float, rng: np.random.Generator) -> list[Shape]:
    """A hollow with a level floor, and sides of gradient 0 to 0.2."""
    tent = 1 - np.abs(np.linspace(-1, 1, _CELLS + 1))
    depth = np.minimum(np.outer(tent, tent), (1 - 0.6 / HALF) ** 2)
    return _field(-0.2 * difficulty * HALF * depth)


def boxes(difficulty: float, rng: np.random.Generator) -> list[Shape]:
    """Overlapping blocks and holes of up to 5 to 15 cm, around a clear centre."""
    most = 0.05 + 0.1 * difficulty
    cells = np.zeros((_CELLS, _CELLS))
    for _ in range(50):
        (i, j), (length, width) = 4 * rng.integers(5, size=2), rng.integers(2, 6, size=2)
        cells[i : i + length, j : j + width] = most * rng.choice([-1, -0.5, 0.5, 1])
    return _blocks(_with_centre(cells, 0.0))


FAMILIES: dict[str, Family] = {
    family.__name__: family for family in (flat, rough, stairs_up, stairs_down, platforms, slope, boxes)
}


def _square(half: float, top: float) -> Shape:
    return Box((-half, half), (-half, half), top)


def _field(heights: np.ndarray) -> list[Shape]:
    return [HeightField((-HALF, HALF), (-HALF, HALF), heights) if heights.any() else _square(HALF, 0.0)]


def _with_centre(cells: np.ndarray, height: float) -> np.ndarray:
    centre = slice(_CELLS // 2 - 3, _CELLS // 2 + 3)
    cells[centre, centre] = height
    return cells


def _blocks(cells: np.ndarray) -> list[Shape]:
    edges = np.arange(_CELLS + 1) * GRID - HALF
    return blocks(cells, edges, edges)
