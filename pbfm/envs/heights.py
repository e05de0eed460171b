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
_COMING = 2


class Heights(NamedTuple):
    floor: Tensor  # (N,) world height of the ground, averaged over a footprint under the pelvis
    feet: Tensor  # (N, 2) height of each foot link over the highest ground at its heel, at its toe and in its path
    scan: Tensor  # (N, size) ground height less `floor`, clipped: the grid, then the points ahead of each foot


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
        # Each foot's points: heel, toe, the toe's coming places, and then its part of the scan.
        (heel, toe), coming = _HEEL_AND_TOE, torch.linspace(0, config.foresight, _COMING + 1).tolist()
        points = [(heel, 0, 0), *((toe, time, 0) for time in coming), *((0, 0, x) for x in config.from_feet)]
        self._along_sole, self._time, self._ahead = torch.tensor(points, device=device).T

    def __call__(self, bodies: Bodies) -> Heights:
        feet, toes = bodies.position[:, g1.BOTH_FEET], bodies.rotation[:, g1.BOTH_FEET, :2, 0]
        velocity = bodies.linear_velocity[:, g1.BOTH_FEET, :2]
        near = feet[..., :2, None] + toes[..., None] * self._along_sole + velocity[..., None] * self._time
        x = torch.cat([(near[:, :, 0] + self._ahead).flatten(1), self._x.expand(len(feet), -1)], 1)
        y = torch.cat([near[:, :, 1].flatten(1), self._y.expand(len(feet), -1)], 1)
        cos, sin = bodies.heading.cos()[:, None], bodies.heading.sin()[:, None]
        heights = self.ground.height(
            torch.addcmul(bodies.qpos[:, :1], cos, x).addcmul_(sin, y, value=-1),
            torch.addcmul(bodies.qpos[:, 1:2], sin, x).addcmul_(cos, y),
        )
        by_feet, by_pelvis = heights.tensor_split([-len(self._x)], 1)
        footprint, grid = by_pelvis.tensor_split([_FOOTPRINT_POINTS], 1)
        under, ahead = by_feet.unflatten(1, (2, -1)).tensor_split([2 + _COMING], 2)
        floor = footprint.mean(1)
        scan = torch.cat([grid, ahead.flatten(1)], 1) - floor[:, None]
        return Heights(floor, bodies.qpos[:, 2:3] + feet[..., 2] - under.amax(2), scan.clamp(-SCAN_LIMIT, SCAN_LIMIT))
