"""From a policy's action to joint targets, with the limits that training and the robot both apply."""

import torch
from torch import Tensor, nn

from pbfm.robot import g1


class ActionMap(nn.Module):
    """Converts between actions (..., 29), nominally in [-1, 1], and joint targets in radians."""

    def __init__(self, robot: g1.Robot) -> None:
        super().__init__()
        rows = (
            g1.DEFAULT_POSE,
            robot.action_scale * g1.ACTION_GAIN,
            robot.target_slew,
            *robot.target_limits.T,
        )
        self.pose, self.scale, self.slew, self.low, self.high = (
            nn.Buffer(torch.tensor(row, dtype=torch.float32), persistent=False) for row in rows
        )

    def target(self, action: Tensor) -> Tensor:
        return self.pose + self.scale * action

    def action(self, target: Tensor) -> Tensor:
        return (target - self.pose) / self.scale

    def limited(self, target: Tensor, previous: Tensor) -> Tensor:
        """The nearest target that is in range, and within one step's slew of the `previous` one."""
        return target.clamp(self.low, self.high).clamp(previous - self.slew, previous + self.slew)
