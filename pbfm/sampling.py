"""A seeded source of random tensors."""

import torch
from torch import Tensor

from pbfm.state import Stateful


class Sampler(Stateful):
    """A private random stream, so that one part's draws never shift another's."""

    saved = ("generator",)

    def __init__(self, seed: int, device: torch.device) -> None:
        self.device = device
        self.generator = torch.Generator(device).manual_seed(seed)

    def uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
        return torch.empty(shape, device=self.device).uniform_(low, high, generator=self.generator)

    def symmetric(self, *shape: int, size: float = 1.0) -> Tensor:
        """Uniform between -`size` and `size`."""
        return self.uniform(*shape, low=-size, high=size)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self.device, generator=self.generator)

    def chance(self, probability: float, *shape: int) -> Tensor:
        return self.uniform(*shape) < probability

    def below(self, limit: Tensor) -> Tensor:
        """An integer from 0 up to, but not including, each element of `limit`."""
        return torch.randint(2**62, limit.shape, device=self.device, generator=self.generator) % limit

    def weighted(self, weights: Tensor, count: int) -> Tensor:
        """`count` indices, each drawn in proportion to `weights`."""
        total = weights.double().cumsum(0)
        return torch.searchsorted(total, self.uniform(count).double() * total[-1], right=True)
