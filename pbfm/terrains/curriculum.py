"""Which tile each world starts its next episode on."""

import torch
from torch import Tensor

from pbfm.sampling import Sampler
from pbfm.state import Stateful
from pbfm.terrains.config import FAMILY_SHARES, OWN_SHARE
from pbfm.terrains.map import TILE, TerrainMap

DEMOTION = 0.3
"""A whole episode's time earns one row, and a failure costs this. Clips, too, make robots fall."""


class Curriculum(Stateful):
    """Each world keeps one family and earns its harder rows. With none open, it starts on flat ground, if any."""

    saved = ("level",)

    def __init__(self, terrain: TerrainMap, count: int, device: torch.device, open_rows: int = 0) -> None:
        families = terrain.config.families
        self.centres = torch.tensor(terrain.centres, dtype=torch.float32, device=device)
        shares = torch.tensor([FAMILY_SHARES.get(family, OWN_SHARE) for family in families]).cumsum(0)
        spread = (torch.arange(count) + 0.5) * (5**0.5 - 1) / 2 % 1  # any range of worlds has the shares
        self.family = torch.searchsorted(shares / shares[-1], spread).to(device)
        self.flat = families.index("flat") if "flat" in families else None
        self.lowest = 0.0 if self.flat is None else -1.0
        self.level = torch.full((count,), open_rows - 1.0, device=device).clamp(self.lowest, len(self.centres) - 1)
        """The hardest row open to each world; below zero, flat ground only."""

    def record(self, lasted: Tensor, failed: Tensor) -> None:
        """`lasted` (N,) is the share of the time limit that each episode has run, if it has just ended."""
        self.level = (self.level + lasted - DEMOTION * failed).clamp(self.lowest, len(self.centres) - 1)

    def draw(self, random: Sampler) -> Tensor:
        """A world position (N, 2) for each world: anywhere on a tile of a row that is open to it."""
        row = random.below(self.level.clamp(min=0).long() + 1)
        family = self.family if self.flat is None else torch.where(self.level < 0, self.flat, self.family)
        return self.centres[row, family] + random.symmetric(len(row), 2, size=TILE / 2)
