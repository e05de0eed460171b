"""Depth frames as a policy gets them: their size, their encoding as bytes, and the stacks that they form."""

import math

import torch
from torch import Tensor

from pbfm.envs.config import CameraConfig
from pbfm.state import Stateful

ROWS, COLUMNS = 18, 32
STACK = 8
STACK_STEPS = 5
"""Control steps between the frames of a stack."""
MAX_DEPTH = 2.5


def _blur_matrix(size: int) -> Tensor:
    padded = torch.eye(size)[[1, *range(size), size - 2]]
    side = math.exp(-0.5)
    return (side * padded[:-2] + padded[1:-1] + side * padded[2:]) / (1 + 2 * side)


BLUR = _blur_matrix(ROWS), _blur_matrix(COLUMNS)


def encode_depth(depth: Tensor, blur: tuple[Tensor, ...] = BLUR) -> Tensor:
    """Blur depth images (..., 18, 32) in metres (3x3 Gaussian, reflected edges) and store them as bytes.

    Off the CPU, `blur` is the default's copy on that device.
    """
    down, across = blur
    # The ONNX exporter fails on a clamp between an integer and a float.
    return (down @ (depth.clamp(0.0, MAX_DEPTH) @ across.T) * (255 / MAX_DEPTH)).round().to(torch.uint8)


class FrameRing(Stateful):
    """Each world's latest depth frames, each stored once under its number."""

    saved = ("frames",)

    def __init__(self, config: CameraConfig, steps: int, count: int, device: torch.device) -> None:
        """Hold enough frames to rebuild any stack of the last `steps` control steps."""
        self.size = self.capacity(config, steps)
        self.frames = torch.zeros(self.size + 1, count, ROWS, COLUMNS, dtype=torch.uint8, device=device)
        self._ages = torch.arange(STACK - 1, -1, -1, device=device) * (STACK_STEPS // config.period)

    @staticmethod
    def capacity(config: CameraConfig, steps: int) -> int:
        return (steps + STACK * STACK_STEPS) // config.period + 2

    def stack(self, world: Tensor, newest: Tensor, first: Tensor) -> Tensor:
        """Stacks (n, 8, 18, 32), oldest first, ending at frame `newest`. Those before `first` are blank."""
        number = newest[:, None] - self._ages
        slot = torch.where(number >= first[:, None], number % self.size, self.size)
        index = slot * self.frames.shape[1] + world[:, None]
        return self.frames.flatten(0, 1).index_select(0, index.flatten()).unflatten(0, index.shape)
