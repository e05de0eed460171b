"""Questions about the terrain's surface: its height under points, and where rays meet it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import torch
import trimesh
from embreex import mesh_construction, rtcore_scene
from torch import Tensor

CELL = 0.05
"""Side of the height raster's cells (m). The built-in families' steps all lie on cell edges."""
_RAYS_PER_THREAD = 12_000  # fewer take less time than handing them over


class EmbreeRays:
    """Rays against a mesh on the CPU, with as many threads as torch has."""

    def __init__(self, mesh: trimesh.Trimesh) -> None:
        self._scene = rtcore_scene.EmbreeScene(robust=True)
        mesh_construction.TriangleMesh(self._scene, mesh.vertices.astype(np.float32), mesh.faces.astype(np.int32))
        ray = np.ones((1, 3), np.float32)
        self._cast(ray, ray, 1.0)  # the first cast builds the scene, which threads must not race to do
        self._pool = ThreadPoolExecutor(torch.get_num_threads())

    def __call__(self, origins: Tensor, directions: Tensor, limit: float) -> Tensor:
        """As `Ground.cast`, for contiguous rays (n, 3)."""
        parts = max(1, min(torch.get_num_threads(), len(origins) // _RAYS_PER_THREAD))
        on_host = [x.to("cpu", non_blocking=True) for x in (origins, directions)]  # so, into pinned memory
        if origins.is_cuda:
            torch.cuda.current_stream(origins.device).synchronize()
        rays = (np.array_split(x.numpy(), parts) for x in on_host)
        reach = (self._pool.map if parts > 1 else map)(self._cast, *rays, [limit] * parts)
        return torch.from_numpy(np.concatenate(list(reach))).to(directions.device)

    def _cast(self, origins: np.ndarray, directions: np.ndarray, limit: float) -> np.ndarray:
        """On one thread, without the interpreter lock."""
        return self._scene.run(origins, directions, dists=np.full(len(origins), limit, np.float32), query="DISTANCE")


class Ground:
    """The surface of a terrain mesh. Rays are cast by Warp on a GPU that has it, as both GPU engines do."""

    def __init__(self, mesh: trimesh.Trimesh, device: torch.device) -> None:
        self._rays: Callable[[Tensor, Tensor, float], Tensor]
        if device.type == "cuda" and find_spec("warp"):
            from pbfm.terrains.warp_rays import WarpRays

            self._rays = WarpRays(mesh, device)
        else:
            self._rays = EmbreeRays(mesh)

        low, high = mesh.bounds
        self.corner = (float(low[0]), float(low[1]))
        nx, ny = np.round((high - low)[:2] / CELL).astype(int)
        sky = float(high[2]) + 1
        x, y = (start + CELL * (torch.arange(n) + 0.5) for start, n in zip(self.corner, (nx, ny), strict=True))
        origins = torch.cartesian_prod(x, y, torch.tensor([sky])).to(device)
        down = torch.tensor([0.0, 0.0, -1.0], device=device).expand_as(origins)
        self.heights = (sky - self.cast(origins, down, sky - float(low[2]))).view(nx, ny)

    def height(self, x: Tensor, y: Tensor) -> Tensor:
        """Ground height (m) at world positions of any shape. Beyond the map, that of its edge."""
        nx, ny = self.heights.shape
        i = ((x - self.corner[0]) / CELL).int().clamp(0, nx - 1)
        j = ((y - self.corner[1]) / CELL).int().clamp(0, ny - 1)
        return self.heights.flatten().index_select(0, (i * ny + j).flatten()).view_as(x)

    def cast(self, origins: Tensor, directions: Tensor, limit: float) -> Tensor:
        """Where rays (..., 3) first meet the mesh, in lengths of `directions`; `limit` if not by then."""
        start, along = (rays.reshape(-1, 3).contiguous() for rays in (origins, directions))
        return self._rays(start, along, limit).view(directions.shape[:-1])
