"""Where episodes begin: poses from flat-ground clips, or lying down, set onto the terrain."""

from typing import NamedTuple

import torch
from torch import Tensor

from pbfm.robot import g1
from pbfm.robot.kinematics import Kinematics
from pbfm.robot.rotations import heading, quat_about, quat_multiply, rotate_xy
from pbfm.terrains.ground import Ground

_POINTS_PER_CAPSULE = 9  # closer together than a sole rail is thick, so that no stair corner fits between


class Start(NamedTuple):
    qpos: Tensor  # (N, 36)
    qvel: Tensor  # (N, 35)

    @classmethod
    def standing(cls, count: int, device: torch.device) -> "Start":
        qpos = torch.tensor(g1.STANDING, dtype=torch.float32, device=device).repeat(count, 1)
        return cls(qpos, torch.zeros_like(qpos[:, 1:]))


def lying_down(start: Start, mask: Tensor, direction: Tensor) -> Start:
    """Tip the robots in `mask` (N,) over towards `direction` (N,) rad, at rest. `place` puts them down."""
    tip = quat_multiply(quat_about(1, torch.full_like(direction, torch.pi / 2)), quat_about(2, -direction))
    qpos = start.qpos.clone()
    qpos[:, 2], qpos[:, 3:7] = 0.0, tip
    return Start(torch.where(mask[:, None], qpos, start.qpos), start.qvel * ~mask[:, None])


def place(start: Start, position: Tensor, facing: Tensor, kinematics: Kinematics, ground: Ground) -> Start:
    """Move flat-ground states to world `position` (N, 2) and heading `facing` (N,), clear of the terrain.

    A robot keeps the gap that it had over its floor, now over whatever it would touch first.
    """
    turn = facing - heading(start.qpos[:, 3:7])
    qpos, qvel = start.qpos.clone(), start.qvel.clone()
    qpos[:, :2] = position
    qpos[:, 3:7] = quat_multiply(quat_about(2, turn), qpos[:, 3:7])
    qvel[:, :2] = rotate_xy(qvel[:, :2], turn)

    bodies = kinematics(qpos, qvel)
    ends = bodies.to_world(kinematics.capsule_ends(bodies).flatten(1, 2)).unflatten(1, (-1, 2))
    along = torch.linspace(0, 1, _POINTS_PER_CAPSULE, device=qpos.device)[:, None]
    x, y, z = ends[:, :, :1].lerp(ends[:, :, 1:], along).unbind(-1)  # (N, capsules, points) each
    radius = kinematics.capsule_radius[:, None]
    corners = [ground.height(x + dx, y + dy) for dx in (-radius, radius) for dy in (-radius, radius)]
    underside = z - radius
    gap = (underside - torch.stack(corners).amax(0)).amin((1, 2))
    qpos[:, 2] += underside.amin((1, 2)).clamp(min=0) - gap
    return Start(qpos, qvel)
