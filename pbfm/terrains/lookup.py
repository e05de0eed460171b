"""From a family's name to its function: a built-in one, a mesh file, or the user's own code."""

import runpy
import sys
from pathlib import Path

import numpy as np

from pbfm.errors import require
from pbfm.terrains.config import MESH_SUFFIXES, REGISTERED
from pbfm.terrains.families import FAMILIES, HALF, Family
from pbfm.terrains.meshes import MeshFamily
from pbfm.terrains.shapes import BEDROCK, Box, HeightField, Shape, blocks

MAX_SHAPES = 500
"""In one tile. The built-in families have up to about 60."""
MAX_HEIGHT = 5.0
MIN_SPACING = 0.1
"""Of a height field's nodes (m). MuJoCo keeps 50 contacts per pair of shapes, and a torso would cover more."""

_registered: dict[str, Family] = {}


def register_family(name: str, family: Family) -> str:
    """Make a function usable as a family in this process. Returns the name to put in `TerrainConfig`."""
    _registered[REGISTERED + name] = family
    return REGISTERED + name


def find_family(name: str) -> Family:
    """The family that `TerrainConfig` calls `name`. A user's has its shapes checked, and its gaps floored."""
    if name in FAMILIES:
        return FAMILIES[name]
    if name.startswith(REGISTERED):
        require(name in _registered, f"the terrain family {name} needs a call of `register_family` in this process")
        family = _registered[name]
    elif name.lower().endswith(MESH_SUFFIXES):
        family = MeshFamily(Path(name))
    else:
        family = _from_script(name)
    return lambda difficulty, rng: _floored(_checked(family(difficulty, rng), f"the terrain family {name}"))


def _from_script(name: str) -> Family:
    # The name may have come from a stranger's policy or run. Only the command line shows that the user chose it.
    require(
        any(name in (word, word.partition("=")[2]) for word in sys.argv[1:]),
        f"the terrain family {name} is code, which runs only if you name it on the command line. "
        "If you trust it, name it again (to train, with --env.terrain.families); from Python, use `register_family`",
    )
    script, _, function = name.rpartition(":")
    require(Path(script).is_file(), f"{script}: no such file")
    names = runpy.run_path(script)
    require(callable(names.get(function)), f"{script} has no function called {function!r}")
    return names[function]


def _checked(shapes: list[Shape], source: str) -> list[Shape]:
    require(
        isinstance(shapes, list) and all(isinstance(shape, Shape) for shape in shapes),
        f"{source} must return a list of Box and HeightField",
    )
    require(len(shapes) <= MAX_SHAPES, f"{source} needs {len(shapes)} shapes in one tile; the limit is {MAX_SHAPES}")
    return [_checked_shape(shape, source) for shape in shapes]


def _checked_shape(shape: Shape, source: str) -> Shape:
    for low, high in (shape.x, shape.y):
        require(
            -HALF - 1e-6 <= low < high <= HALF + 1e-6,
            f"{source} has a shape from {low:g} to {high:g} m; expected a rising range within ±{HALF:g} m",
        )
    heights = np.asarray(shape.top if isinstance(shape, Box) else shape.heights, float)
    require(
        ((heights > BEDROCK) & (heights <= MAX_HEIGHT)).all(),
        f"{source} has heights from {heights.min(initial=0):g} to {heights.max(initial=0):g} m; "
        f"expected them above {BEDROCK:g} m and up to {MAX_HEIGHT:g} m",
    )
    if isinstance(shape, Box):
        return shape
    require(heights.ndim == 2 and min(heights.shape) > 1, f"{source} has a height field of shape {heights.shape}")
    spacing = (np.ptp([shape.x, shape.y], axis=1) / (np.array(heights.shape) - 1)).min()
    require(
        spacing > MIN_SPACING - 1e-6,
        f"{source} has a height field with nodes {spacing:.3g} m apart; expected {MIN_SPACING:g} m or more",
    )
    # MuJoCo refuses a level height field.
    return HeightField(shape.x, shape.y, heights) if np.ptp(heights) > 1e-6 else Box(shape.x, shape.y, heights[0, 0])


def _floored(shapes: list[Shape]) -> list[Shape]:
    """`shapes`, and level ground wherever they leave the tile open."""
    spans = np.array([(shape.x, shape.y) for shape in shapes]).reshape(-1, 2, 2).round(6)
    x, y = (np.union1d(spans[:, axis], (-HALF, HALF)) for axis in range(2))
    floor = np.zeros((len(x) - 1, len(y) - 1))
    for along_x, along_y in spans:
        floor[slice(*x.searchsorted(along_x)), slice(*y.searchsorted(along_y))] = np.nan
    return shapes + blocks(floor, x, y)
