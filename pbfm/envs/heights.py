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
        self._x, self._y = torch.cat([footprint, grid]).T.contiguous().to(device)
        self._sole = torch.tensor(_HEEL_AND_TOE, device=device)

    def __call__(self, bodies: Bodies) -> Heights:
        feet, toes = bodies.position[:, g1.BOTH_FEET], bodies.rotation[:, g1.BOTH_FEET, :2, 0]
        soles = (feet[..., :2, None] + toes[..., None] * self._sole).transpose(1, 2).flatten(2)  # (N, xy, 4)
        x = torch.cat([soles[:, 0], self._x.expand(len(soles), -1)], 1)
        y = torch.cat([soles[:, 1], self._y.expand(len(soles), -1)], 1)
        cos, sin = bodies.heading.cos()[:, None], bodies.heading.sin()[:, None]
        heights = self.ground.height(
            torch.addcmul(bodies.qpos[:, :1], cos, x).addcmul_(sin, y, value=-1),
            torch.addcmul(bodies.qpos[:, 1:2], sin, x).addcmul_(cos, y),
        )
        under, footprint, grid = heights.tensor_split((4, 4 + _FOOTPRINT_POINTS), 1)
        floor = footprint.mean(1)
        clearance = bodies.qpos[:, 2:3] + feet[..., 2] - torch.maximum(under[:, ::2], under[:, 1::2])
        return Heights(floor, clearance, (grid - floor[:, None]).clamp(-SCAN_LIMIT, SCAN_LIMIT))
