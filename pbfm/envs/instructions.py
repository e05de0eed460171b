"""Explicit root instructions: where to face and how fast to travel, each with a flag of its own."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

INSTRUCTION_SIZE = 6
HEADING_FLAG, VELOCITY_FLAG = 2, 5
_PEAK_WIDTH = 0.2
_FULL_LEAD_SPEED = 0.2


def encode_instructions(heading_error: Tensor, has_heading: Tensor, velocity: Tensor, has_velocity: Tensor) -> Tensor:
    """The networks' input (N, 6). The flags tell "face ahead" and "stop" from "unspecified".

    `heading_error` (N,) is the target less the robot's heading. `velocity` (N, 2) is in its heading frame.
    """
    one = torch.ones_like(heading_error)
    turn = torch.stack([1 - heading_error.cos(), heading_error.sin(), one], 1)
    travel = torch.cat([velocity, one[:, None]], 1)
    return torch.cat([turn * has_heading[:, None], travel * has_velocity[:, None]], 1)


def heading_reward(heading_error: Tensor, peak: float = 0.0) -> Tensor:
    """0 at best. `peak` is the height of a narrow bell about that."""
    miss = heading_error.cos() - 1
    return miss + peak * (2 * miss / _PEAK_WIDTH**2).expm1()


def lead(velocity: Tensor, speed: float) -> Tensor:
    """An offset (N, 2) of `speed` along `velocity`, which fades as the request becomes one to stand."""
    return speed * normalize(velocity, dim=-1, eps=_FULL_LEAD_SPEED)


def velocity_reward(velocity_error: Tensor) -> Tensor:
    """The negative Huber loss of the planar error (N, 2), in units of 0.5 m/s."""
    size = velocity_error.norm(dim=-1) / 0.5
    return torch.where(size <= 1, -0.5 * size**2, 0.5 - size)
