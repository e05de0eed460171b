"""The match reward: how close a robot is to the body state that its clip asks for."""

from dataclasses import astuple, fields

import torch
from torch import Tensor

from pbfm.envs.task_config import MatchConfig
from pbfm.robot import features, g1

_TERM_SIZES = {
    "legs": g1.NUM_LEG_JOINTS,
    "upper_body": g1.NUM_JOINTS - g1.NUM_LEG_JOINTS,
    "tilt": 3,
    "height": 1,
    "velocity": 3,
    "spin": 3,
    "foot_position": 4,
    "foot_height": 2,
}
_NEED_PHASE = ("legs", "foot_position", "foot_height")
_WIDER = 4
ERROR_SIZE = sum(_TERM_SIZES.values())


class Match:
    """Compares body features with a target's. Feet are measured from the ground under them."""

    def __init__(self, config: MatchConfig, device: torch.device) -> None:
        names = [field.name for field in fields(config)]
        weights, widths = torch.tensor(astuple(config), device=device).T
        term = torch.tensor(
            [names.index(name) for name, size in _TERM_SIZES.items() for _ in range(size)], device=device
        )
        self.weights, self.widths = weights / weights.sum(), widths[term]
        self.terms = torch.nn.functional.one_hot(term).float()
        self.phase_free = 1 - self.terms[:, [names.index(name) for name in _NEED_PHASE]].sum(1)

    def errors(self, state: Tensor, foot_heights: Tensor, target: Tensor, has_phase: Tensor) -> Tensor:
        """Target less state (N, ERROR_SIZE), in widths. Where a target has no gait phase, legs are free."""
        error = target - state
        feet = error[:, features.FOOT_POSITION].unflatten(1, (2, 3))
        parts = [
            error[:, features.JOINTS],
            error[:, features.GRAVITY],
            error[:, features.CLEARANCE, None],
            error[:, features.ROOT_VELOCITY],
            error[:, features.GYRO] / features.GYRO_SCALE,
            feet[..., :2].flatten(1),
            features.feet_over_floor(target) - foot_heights,
        ]
        return torch.cat(parts, 1) / self.widths * torch.where(has_phase[:, None], 1.0, self.phase_free)

    def reward(self, errors: Tensor, wide: float = 0.0) -> Tensor:
        """From 0 to 1, (N,). The share `wide` of it comes from wider terms."""
        exponent = -(errors.square() @ self.terms)
        near, far = (x.clamp(min=-30).exp() for x in (exponent, exponent / _WIDER**2))
        return near.lerp(far, wide) @ self.weights
