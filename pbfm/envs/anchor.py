"""The anchor: an action that would hold a clip's pose, towards which training pulls the actor."""

import torch
from torch import Tensor

from pbfm.robot import g1
from pbfm.robot.actions import ActionMap
from pbfm.robot.kinematics import Bodies


class Anchor:
    """The arms' motors are so soft that their own weight bends them by up to 0.3 rad, so targets lead by as much."""

    def __init__(self, robot: g1.Robot, actions: ActionMap) -> None:
        self.actions = actions
        tensor, self.upper = actions.pose.new_tensor, slice(1 + g1.NUM_LEG_JOINTS, len(robot.links))
        links, joints = robot.links[self.upper], slice(g1.NUM_LEG_JOINTS, g1.NUM_JOINTS)
        self.centres, self.axes = tensor([link.com for link in links]), tensor([link.axis for link in links])
        moved = torch.tensor([[_carries(j, i) for i in range(len(robot.links))] for j in range(len(robot.links))])
        weights = g1.GRAVITY * tensor([link.mass for link in links])
        # Row j: the weight of each link that joint j carries, over that joint's stiffness.
        self.load = moved[self.upper, self.upper].to(weights) * weights / tensor(robot.kp[joints])[:, None]

    def __call__(self, pose: Tensor, bodies: Bodies) -> Tensor:
        """The action (N, 29) for joint angles `pose` (N, 29), given less the default pose."""
        position, rotation = bodies.position[:, self.upper, :2], bodies.rotation[:, self.upper, :2]
        centres = position + (rotation * self.centres[:, None]).sum(-1)
        axes = (rotation * self.axes[:, None]).sum(-1)
        lever = self.load @ centres - self.load.sum(1, keepdim=True) * position
        sag = axes[..., 0] * lever[..., 1] - axes[..., 1] * lever[..., 0]
        return ((pose + torch.nn.functional.pad(sag, (g1.NUM_LEG_JOINTS, 0))) / self.actions.scale).clamp(-1, 1)


def _carries(link: int, other: int) -> bool:
    return other == link or (other > link and _carries(link, g1.PARENTS[other]))
