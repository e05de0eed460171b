"""The motors between a policy's action and the engine: limits, delay, errors and torque-speed curves."""

import torch
from torch import Tensor

from pbfm.envs.config import RandomisationConfig
from pbfm.envs.sim.protocol import Drive
from pbfm.robot import g1
from pbfm.robot.actions import ActionMap
from pbfm.sampling import Sampler
from pbfm.state import Stateful


class Motors(Stateful):
    """Every world's 29 motors."""

    saved = ("target", "errors")

    def __init__(self, robot: g1.Robot, config: RandomisationConfig, random: Sampler, count: int) -> None:
        device = random.device
        self.config, self.random = config, random
        self.actions = ActionMap(robot).to(device)
        self.kp, self.kd, self.torque, self.speed = (
            torch.tensor(x, dtype=torch.float32, device=device) for x in (robot.kp, robot.kd, robot.torque, robot.speed)
        )
        self.target = torch.zeros(count, g1.NUM_JOINTS, device=device)
        """The joint targets last sent, after limits."""
        self.errors = torch.zeros(count, 3 * g1.NUM_JOINTS + 1, device=device)  # each in [-1, 1]

    @property
    def zero_offset(self) -> Tensor:
        """What each joint's encoder reads too little (N, 29)."""
        return self.config.joint_offset * self.errors[:, : g1.NUM_JOINTS]

    def reset(self, mask: Tensor, joints: Tensor) -> None:
        """Draw new errors for the worlds in `mask`, and have them hold the pose `joints`."""
        self.errors = torch.where(mask[:, None], self.random.symmetric(*self.errors.shape), self.errors)
        self.target = torch.where(mask[:, None], joints, self.target)

    def drive(self, action: Tensor, joint_velocity: Tensor) -> Drive:
        """Send an action (N, 29). A delay of part of a step shares the step between old and new targets."""
        config = self.config
        _, kp_error, kd_error, lateness = self.errors.split(g1.NUM_JOINTS, 1)
        previous, self.target = self.target, self.actions.limited(self.actions.target(action), self.target)
        speed = (joint_velocity / self.speed).clamp(-1, 1)
        return Drive(
            target=self.target.lerp(previous, config.delay * lateness.abs()) + self.zero_offset,
            kp=self.kp * (1 + config.gains * kp_error),
            kd=self.kd * (1 + config.gains * kd_error),
            low=-self.torque * (1 + speed.clamp(max=0)),
            high=self.torque * (1 - speed.clamp(min=0)),
            extra=self.torque * self.random.symmetric(*action.shape, size=config.torque),
        )
