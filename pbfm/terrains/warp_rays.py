"""Rays against a mesh in a Warp kernel, so that on a GPU they never leave the device."""

import numpy as np
import torch
import trimesh
import warp as wp
from torch import Tensor


@wp.kernel(enable_backward=False)
def _cast(
    mesh: wp.uint64, origins: wp.array[wp.vec3], directions: wp.array[wp.vec3], limit: float, reach: wp.array[float]
) -> None:
    ray = wp.tid()
    length = wp.length(directions[ray])
    hit = wp.mesh_query_ray(mesh, origins[ray], directions[ray] / length, limit * length)
    reach[ray] = wp.where(hit.result, hit.t / length, limit)  # type: ignore[index, attr-defined]


class WarpRays:
    """Warp's stream takes turns with torch's default stream, so call this from that stream."""

    def __init__(self, mesh: trimesh.Trimesh, device: torch.device) -> None:
        self._mesh = wp.Mesh(
            wp.array(np.asarray(mesh.vertices), wp.vec3, device=str(device)),
            wp.array(mesh.faces.flatten(), wp.int32, device=str(device)),
        )

    def __call__(self, origins: Tensor, directions: Tensor, limit: float) -> Tensor:
        """As `Ground.cast`, for contiguous rays (n, 3)."""
        reach = origins.new_empty(len(origins))
        rays = [wp.from_torch(x, wp.vec3) for x in (origins, directions)]
        wp.launch(_cast, len(reach), [self._mesh.id, *rays, limit, wp.from_torch(reach)], device=self._mesh.device)
        return reach
