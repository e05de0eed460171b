"""The terrain as files: its mesh, and a shaded picture from above."""

from pathlib import Path

import torch
from matplotlib.colors import LightSource
from matplotlib.figure import Figure

from pbfm.errors import require
from pbfm.files import writing
from pbfm.terrains.config import MESH_SUFFIXES
from pbfm.terrains.ground import CELL, Ground
from pbfm.terrains.map import TerrainMap
from pbfm.terrains.meshes import write_mesh


def write_terrain(terrain: TerrainMap, out: Path) -> tuple[Path, Path]:
    """Write the mesh and, under the same name, a PNG. `out` may name either. Returns both paths."""
    suffixes = (*MESH_SUFFIXES, ".png")
    require(out.suffix.lower() in suffixes, f"{out}: the name must end in one of {', '.join(suffixes)}")
    mesh, picture = (out.with_suffix(".obj"), out) if out.suffix.lower() == ".png" else (out, out.with_suffix(".png"))
    sources = {Path(family).resolve() for family in terrain.config.families}
    require(mesh.resolve() not in sources, f"{mesh} is one of the map's families; name another file with --out")
    with writing(mesh) as draft:
        write_mesh(terrain.mesh, draft)

    ground = Ground(terrain.mesh, torch.device("cpu"))
    heights = ground.heights.numpy().T
    figure = Figure(figsize=(13, 8.5), layout="constrained")
    axes = figure.subplots()
    extent = tuple(terrain.mesh.bounds[:, :2].T.flatten())
    image = axes.imshow(heights, cmap="RdBu_r", vmin=-1, vmax=1, origin="lower", extent=extent)
    shade = LightSource().hillshade(heights, vert_exag=4, dx=CELL, dy=CELL)
    axes.imshow(shade, cmap="gray", vmin=0, vmax=1, alpha=0.45, origin="lower", extent=extent)
    axes.set_xticks(terrain.centres[:, 0, 0], [str(row) for row in terrain.config.rows])
    axes.set_yticks(terrain.centres[0, :, 1], [Path(name).name for name in terrain.config.families])
    axes.set_xlabel("difficulty row (tiles are 5 m wide)")
    figure.colorbar(image, label="height (m)", shrink=0.6)
    with writing(picture) as draft:
        figure.savefig(draft, dpi=110)
    return mesh, picture
