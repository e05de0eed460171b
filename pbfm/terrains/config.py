"""Terrain settings."""

from dataclasses import dataclass

from pbfm.errors import require

FAMILY_SHARES = {
    "flat": 0.2,
    "rough": 0.1,
    "stairs_up": 0.2,
    "stairs_down": 0.2,
    "platforms": 0.1,
    "slope": 0.1,
    "boxes": 0.1,
}
"""The built-in families, and the share of robots that trains on each."""
FAMILY_NAMES = tuple(FAMILY_SHARES)
OWN_SHARE = 0.2
"""The share of a user's family. The shares of a map's families are scaled to add up to one."""
NUM_ROWS = 10
MESH_SUFFIXES = (".obj", ".ply", ".stl", ".glb")
REGISTERED = "python:"
"""How the names from `pbfm.terrains.lookup.register_family` begin."""


@dataclass(frozen=True)
class TerrainConfig:
    """The map: a column of tiles per family, a row per difficulty.

    Families are only names here. No file is read until a `TerrainMap` is built.
    """

    families: tuple[str, ...] = FAMILY_NAMES
    """Any of flat, rough, stairs_up, stairs_down, platforms, slope and boxes; a mesh file; or FILE.py:FUNCTION."""
    rows: tuple[int, ...] = tuple(range(NUM_ROWS))
    """Difficulty rows, from 0 (easiest) to 9."""
    seed: int = 0
    """Seed of the random families' shapes."""

    @property
    def count(self) -> int:
        """The number of tiles."""
        return len(self.families) * len(self.rows)

    def __post_init__(self) -> None:
        require(self.families and self.rows, "the terrain needs at least one family and one row")
        for family in self.families:
            require(
                family in FAMILY_NAMES
                or family.lower().endswith(MESH_SUFFIXES)
                or family.startswith(REGISTERED)
                or family.rpartition(":")[0].endswith(".py"),
                f"no terrain family {family!r}; choose from {', '.join(FAMILY_NAMES)}, "
                f"or name a mesh file ({', '.join(MESH_SUFFIXES)}) or a function as FILE.py:FUNCTION",
            )
        for row in self.rows:
            require(0 <= row < NUM_ROWS, f"no terrain row {row}; rows run from 0 to {NUM_ROWS - 1}")
        require(self.seed >= 0, f"the terrain seed must be 0 or more, not {self.seed}")
