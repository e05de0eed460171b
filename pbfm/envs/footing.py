"""Fitting a flat-ground pose to the ground under each foot. Only training signals use it: B never sees the result."""

import torch
from torch import Tensor

from pbfm.robot import g1

_KNEES = slice(3, 10, 6)
_LEG_LENGTH = 0.636  # m, from hip to ankle with a straight knee
_SHORTEST = 0.3  # of that length: the knee is then near its limit


def fitted(pose: Tensor, lift: Tensor) -> Tensor:
    """Joint angles (N, 29), given less the default pose, with each leg `lift` (N, 2) metres shorter.

    Hip and ankle each undo half of the knee's bend, so that a foot keeps its tilt and nearly its place.
    """
    length = ((pose[:, _KNEES] + g1.DEFAULT_POSE[_KNEES.start]) / 2).cos().clamp(min=_SHORTEST)
    half = (length - lift / _LEG_LENGTH).clamp(_SHORTEST, 1).acos() - length.acos()
    still = torch.zeros_like(half)
    legs = torch.stack([-half, still, still, 2 * half, -half, still], 2).flatten(1)
    return pose + torch.nn.functional.pad(legs, (0, g1.NUM_JOINTS - g1.NUM_LEG_JOINTS))
