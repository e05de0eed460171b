"""Building blocks of the networks."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from pbfm.distributed import averaged


def project(vector: Tensor) -> Tensor:
    """Onto the latent sphere, whose radius is the square root of its dimension."""
    return nn.functional.normalize(vector, dim=-1) * vector.shape[-1] ** 0.5


def unprojected(latent: Tensor) -> Tensor:
    """What a latent was before any projection, if its first value was then 1. It at most doubles.

    A reward's latent averages hundreds of unlike states. Projection would blow the little that they share up
    into a pose that no robot can hold, and shrink an unusual pose towards the usual one.
    """
    return latent / latent[..., :1].clamp(min=0.5)


class Output(nn.Linear):
    """A last layer, always in fp32: eight bits of precision would drown a TD error or jitter a joint."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.to(self.weight.dtype))


def mlp(
    inputs: int,
    widths: Sequence[int],
    outputs: int,
    activation: Callable[[], nn.Module],
    first: Sequence[nn.Module] = (),
) -> nn.Sequential:
    """Linear layers and activations. `first`, if given, takes the place of the first activation."""
    layers: list[nn.Module] = []
    for index, (before, after) in enumerate(pairwise([inputs, *widths])):
        layers += [nn.Linear(before, after), *(first if first and index == 0 else [activation()])]
    return nn.Sequential(*layers, Output(widths[-1], outputs))


def initialise(module: nn.Module, gain: float = 1.0) -> None:
    """Orthogonal weights and zero biases in every linear layer."""
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight, gain)
            nn.init.zeros_(layer.bias)


class PlainValue(nn.Module):
    """An MLP on (observation, z, action)."""

    def __init__(self, sizes: Sequence[int], widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.layers = mlp(sum(sizes), widths, outputs, nn.SiLU, [nn.LayerNorm(widths[0]), nn.SiLU()])
        initialise(self, 2**0.5)
        initialise(self.layers[-1], 0.01)

    def forward(self, observation: Tensor, latent: Tensor, action: Tensor) -> Tensor:
        return self.layers(torch.cat([observation, latent, action], -1))


class PlainActor(nn.Module):
    """An MLP on (observation, z, depth feature). A linear map of z carries the pose, and leaves it the balance."""

    def __init__(self, sizes: Sequence[int], widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.layers, self.pose = mlp(sum(sizes), widths, outputs, nn.SiLU), Output(sizes[1], outputs)
        initialise(self.layers)
        initialise(self.layers[-1], 0.01)
        initialise(self.pose, 0.01)

    def forward(self, observation: Tensor, latent: Tensor, code: Tensor) -> Tensor:
        return self.layers(torch.cat([observation, latent, code], -1)) + self.pose(latent)


def _layer(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, outputs), nn.Mish())


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = _layer(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layer(x)


def _branch(inputs: int, width: int, depth: int) -> nn.Sequential:
    return nn.Sequential(
        _layer(inputs, width), *(_Residual(width) for _ in range(depth - 2)), _layer(width, width // 2)
    )


def _top(width: int, depth: int, outputs: int) -> list[nn.Module]:
    return [*(_Residual(width) for _ in range(depth)), nn.LayerNorm(width), Output(width, outputs)]


class PublishedValue(nn.Module):
    """Branches on (observation, z) and on (observation, action), joined by residual blocks."""

    def __init__(self, sizes: Sequence[int], widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        (observation, latent, action), width, depth = sizes, widths[0] // 2 * 2, len(widths)
        self.with_latent = _branch(observation + latent, width, depth)
        self.with_action = _branch(observation + action, width, depth)
        self.top = nn.Sequential(*_top(width, depth, outputs))
        initialise(self, 2**0.5)

    def forward(self, observation: Tensor, latent: Tensor, action: Tensor) -> Tensor:
        halves = (
            self.with_latent(torch.cat([observation, latent], -1)),
            self.with_action(torch.cat([observation, action], -1)),
        )
        return self.top(torch.cat(halves, -1))


class PublishedActor(nn.Module):
    """Branches on the observation with and without z, joined with the depth feature by residual blocks."""

    def __init__(self, sizes: Sequence[int], widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        (observation, latent, code), width = sizes, widths[0] // 2 * 2
        self.alone = _branch(observation, width, 2)
        self.with_latent = _branch(observation + latent, width, 2)
        self.top = nn.Sequential(_layer(width + code, width), *_top(width, len(widths), outputs))
        initialise(self)

    def forward(self, observation: Tensor, latent: Tensor, code: Tensor) -> Tensor:
        halves = self.alone(observation), self.with_latent(torch.cat([observation, latent], -1))
        return self.top(torch.cat([*halves, code], -1))


class Normaliser(nn.Module):
    """Standardises features by running moments. The first batches are averaged, so there is no start-up bias."""

    def __init__(self, size: int, momentum: float, floor: float) -> None:
        super().__init__()
        self.momentum, self.floor = momentum, floor
        self.count = nn.Buffer(torch.zeros((), dtype=torch.long))
        self.mean, self.variance = nn.Buffer(torch.zeros(size)), nn.Buffer(torch.ones(size))

    @property
    def deviation(self) -> Tensor:
        return (self.variance + self.floor**2).sqrt()

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.deviation

    def update(self, batch: Tensor) -> None:
        """Take in this process's `batch` (n, size), and every other's."""
        self.count.add_(1)
        rate, offset = (1 / self.count).clamp(min=self.momentum), batch - self.mean
        shift, square = averaged([offset.mean(0), offset.square().mean(0)])
        self.variance.lerp_((square - rate * shift.square()).clamp(min=0), rate)
        self.mean.add_(rate * shift)
