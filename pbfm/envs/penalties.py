"""Physical penalties: what would wear or break a real robot."""

from dataclasses import astuple, fields

import torch
from torch import Tensor

from pbfm.envs.config import PenaltyConfig
from pbfm.robot import g1

PENALTY_NAMES = tuple(field.name for field in fields(PenaltyConfig))
CONTACT_THRESHOLD = 0.05
"""A link is in contact when its net force exceeds this share of the robot's weight."""


class Penalties:
    """The six weighted penalties of each world, in `PENALTY_NAMES` order."""

    def __init__(self, config: PenaltyConfig, robot: g1.Robot, device: torch.device) -> None:
        self.weight = robot.weight
        self.weights = torch.tensor(astuple(config), device=device)
        self.ankle_rolls = torch.tensor(g1.FEET, device=device) - 1
        low, high = torch.tensor(g1.JOINT_LIMITS.T, dtype=torch.float32, device=device)
        self.middle, self.free_range = (low + high) / 2, 0.95 * (high - low) / 2

    def __call__(self, action_change: Tensor, joints: Tensor, contact: Tensor, velocity: Tensor) -> Tensor:
        """`contact` and `velocity` are (N, C, 3) for `CONTACT_LINKS`, in the world frame. Returns (N, 6).

        A foot's velocity is the one after the step; another link's is the one before it hit.
        """
        force = contact.norm(dim=-1)
        inward = contact / -force.clamp(min=1e-6)[..., None]
        approach = (velocity * inward).sum(-1)
        load = force / self.weight - CONTACT_THRESHOLD

        excess = load[:, 2:].clamp(min=0)
        severity = torch.where(excess < 0.25, 2 * excess**2, excess - 0.125)
        sliding = (velocity - approach[..., None] * inward)[:, :2].norm(dim=-1)
        sideways = contact[:, :2, :2].norm(dim=-1) - contact[:, :2, 2].abs()
        terms = [
            (g1.ACTION_GAIN * action_change).square().sum(1),
            ((joints - self.middle).abs() - self.free_range).clamp(min=0).sum(1),
            (severity * (1 + approach[:, 2:].clamp(0, 2) ** 2)).sum(1).clamp(max=4),
            (sliding * (load[:, :2] > 0)).sum(1),
            joints[:, self.ankle_rolls].square().sum(1),
            ((sideways - 20) / 100).clamp(0, 1).amax(1),
        ]
        return torch.stack(terms, 1) * self.weights
