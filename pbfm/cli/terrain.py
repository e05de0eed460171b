"""`pbfm terrain`."""

from pathlib import Path
from typing import Annotated

import tyro

from pbfm.terrains.config import TerrainConfig


def terrain(out: Path, config: Annotated[TerrainConfig, tyro.conf.arg(name="")]) -> None:
    """Write the terrain's mesh, and a picture under the same name.

    Args:
        out: A file ending in .obj, .ply, .stl, .glb or .png.
    """
    from pbfm.terrains.map import TerrainMap
    from pbfm.terrains.picture import write_terrain

    print(*write_terrain(TerrainMap(config), out), sep="\n")


def main(args: list[str]) -> None:
    tyro.cli(terrain, prog="pbfm terrain", args=args)
