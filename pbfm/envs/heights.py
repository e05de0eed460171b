"""What the ground looks like around each robot: the height scan, and pelvis and foot clearance."""

from typing import NamedTuple

import torch
from torch import Tensor

from pbfm.envs.config import ScanConfig
from pbfm.robot import g1
from pbfm.robot.kinematics import Bodies
from pbfm.terrains.ground import Ground

SCAN_LIMIT = 0.5
_FOOTPRINT_POINTS, _FOOTPRINT_RADIUS = 24, 0.25
_HEEL_AND_TOE = (-0.05, 0.13)


class Heights(NamedTuple):
    floor: Tensor  # (N,) world height of the ground, averaged over a footprint under the pelvis
    feet: Tensor  # (N, 2) height of each foot link over the higher of the ground at its heel and its toe
    scan: Tensor  # (N, size) ground height less `floor`, clipped


class HeightSensor:
    """Averaging over a footprint keeps stair edges out of the pelvis clearance, and so out of B."""

    def __init__(self, config: ScanConfig, ground: Ground, device: torch.device) -> None:
        self.ground = ground
        k = torch.arange(_FOOTPRINT_POINTS) + 0.5
        sunflower = torch.polar(_FOOTPRINT_RADIUS * (k / len(k)).sqrt(), k * torch.pi * (3 - 5**0.5))
        footprint = torch.view_as_real(sunflower - sunflower.mean())
        grid = torch.cartesian_prod(
            torch.linspace(*config.x, config.shape[0]), torch.linspace(*config.y, config.shape[1])
        )
        x, y = torch.cat([footprint, grid]).T.to(device)
        self._x = torch.stack([torch.ones_like(x), x, -y])  # world x = (pelvis x, cos, sin) @ this
        self._y = torch.stack([torch.ones_like(x), y, x])
        self._sole = torch.tensor(_HEEL_AND_TOE, device=device)[:, None]

    def __call__(self, bodies: Bodies) -> Heights:
        cos, sin = bodies.heading.cos(), bodies.heading.sin()
        x = torch.stack([bodies.qpos[:, 0], cos, sin], 1) @ self._x
        y = torch.stack([bodies.qpos[:, 1], cos, sin], 1) @ self._y
        heights = self.ground.height(x, y)
        floor = heights[:, :_FOOTPRINT_POINTS].mean(1)
        scan = (heights[:, _FOOTPRINT_POINTS:] - floor[:, None]).clamp(-SCAN_LIMIT, SCAN_LIMIT)

        feet = bodies.position[:, g1.FEET]
        soles = bodies.to_world((feet[:, :, None] + self._sole * bodies.rotation[:, g1.FEET, None, :, 0]).flatten(1, 2))
        under = self.ground.height(soles[..., 0], soles[..., 1]).unflatten(1, (2, 2)).amax(2)
        return Heights(floor, bodies.qpos[:, 2:3] + feet[..., 2] - under, scan)
