"""The sizes of MuJoCo Warp's buffers, and a count of the times that they ran out."""

import torch
from mujoco_warp import OverflowType
from torch import Tensor

CONTACTS = 96
"""Per world. The worlds share one pool, which also holds the pairs of shapes that might touch."""
CONSTRAINTS = 384
"""Rows for each world: four per contact, and one per joint that has friction or is at its stop."""

_KINDS = {
    "contact_overflow": OverflowType.BROADPHASE
    | OverflowType.NARROWPHASE
    | OverflowType.CCD
    | OverflowType.CONTACT_MATCH,
    "constraint_overflow": OverflowType.NEFC | OverflowType.NJMAX_NNZ,
    "height_field_overflow": OverflowType.HFIELD,
}


class Overflows:
    """Counts, by kind, the control steps of single worlds in which the solver raised an overflow flag."""

    def __init__(self, flags: Tensor) -> None:
        """`flags` (N,) is a view of the solver's `Data.overflow`."""
        self._flags = flags
        self._masks = torch.tensor([int(mask) for mask in _KINDS.values()], device=flags.device)[:, None]
        self._totals = torch.zeros(len(_KINDS), dtype=torch.long, device=flags.device)

    def collect(self) -> None:
        """Call after each control step."""
        self._totals += (self._flags & self._masks).count_nonzero(1)
        self._flags.zero_()

    def take(self) -> dict[str, Tensor]:
        totals, self._totals = self._totals, torch.zeros_like(self._totals)
        return dict(zip(_KINDS, totals, strict=True))
