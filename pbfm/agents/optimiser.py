"""Adam in the eigenbasis of each weight matrix's gradients (the SOAP optimiser).

The networks' inputs are strongly correlated: steps of history, joint angles and their targets. What decides
balance lies in their small differences, which plain Adam learns last.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from pbfm.state import Stateful

_BETA1, _EPSILON = 0.9, 1e-8
_SAMPLE_EVERY, _MEMORY = 4, 0.97
_EARLY_STEPS, _TURN_EARLY_EVERY = 100, 20


class _Frame(Stateful):
    """One weight's Adam moments, and the axes that they are kept in."""

    saved = ("mean", "square", "axes", "moments")

    def __init__(self, weight: Tensor, largest: int) -> None:
        self.mean, self.square = torch.zeros_like(weight), torch.zeros_like(weight)
        self.sides = [side for side, size in enumerate(weight.shape) if weight.ndim == 2 and 1 < size <= largest]
        self.axes = tuple(torch.eye(weight.shape[side]).to(weight) for side in self.sides)
        self.moments = tuple(torch.zeros_like(axes) for axes in self.axes)

    def into(self, matrix: Tensor) -> Tensor:
        for side, axes in zip(self.sides, self.axes, strict=True):
            matrix = matrix @ axes if side else axes.T @ matrix
        return matrix.to(self.mean.dtype).contiguous()

    def out_of(self, matrix: Tensor) -> Tensor:
        for side, axes in zip(self.sides, self.axes, strict=True):
            matrix = matrix @ axes.T if side else axes @ matrix
        return matrix.to(self.mean.dtype)

    def sample(self, gradient: Tensor) -> None:
        for side, moment in zip(self.sides, self.moments, strict=True):
            rows = gradient.T if side else gradient
            moment.addmm_(rows, rows.T, beta=_MEMORY)

    def turn(self) -> None:
        mean = self.out_of(self.mean)
        for axes, moment in zip(self.axes, self.moments, strict=True):
            # An unused input's row of zeros would lead the solver into denormal numbers.
            scaled = (moment / moment.trace()).nan_to_num(0, 0, 0) + 1e-9 * torch.eye(len(moment)).to(moment)
            axes.copy_(torch.linalg.eigh(scaled).eigenvectors)
        self.mean.copy_(self.into(mean))
        # Where a turned mean outgrew its second moment, the next steps would be far too long.
        torch.maximum(self.square, self.mean.square(), out=self.square)


class Soap(Stateful):
    """`step` only launches work on the device, so it can be captured. Call `adapt` after each.

    Under autocast, `step` rotates in the precision that the gradients were computed in.
    """

    saved = ("steps", "count", "frames")

    def __init__(
        self, weights: Iterable[nn.Parameter], rate: float, beta2: float, largest: int, decay: float = 0.0
    ) -> None:
        """Matrices are rotated on each side that is no longer than `largest`. With 0, this is Adam."""
        self.weights, self.beta2, self.decay, self.steps = list(weights), beta2, decay, 0
        self.rate, self.count = self.weights[0].new_tensor(rate), self.weights[0].new_zeros(())
        self.frames = tuple(_Frame(weight.detach(), largest) for weight in self.weights)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        # Written out, since torch's fused Adam does not compile.
        self.count.add_(1)
        unbiased = (1 - self.beta2**self.count).sqrt()
        rate = self.rate * unbiased / (1 - _BETA1**self.count)
        for weight, frame, gradient in zip(self.weights, self.frames, gradients, strict=True):
            turned = frame.into(gradient)
            frame.mean.lerp_(turned, 1 - _BETA1)
            frame.square.lerp_(turned.square(), 1 - self.beta2)
            if self.decay and weight.ndim == 2:
                weight.mul_(1 - self.decay * self.rate)
            weight.addcmul_(frame.out_of(frame.mean / frame.square.sqrt().add_(_EPSILON * unbiased)), rate, value=-1)

    @torch.no_grad()
    def adapt(self, gradients: Sequence[Tensor], turn_every: int) -> None:
        """Take in some of the gradients, and now and then turn to their eigenvectors."""
        if self.steps % _SAMPLE_EVERY == 0:
            for frame, gradient in zip(self.frames, gradients, strict=True):
                frame.sample(gradient)
        if self.steps % (turn_every if self.steps > _EARLY_STEPS else _TURN_EARLY_EVERY) == 0:
            for frame in self.frames:
                if frame.sides:
                    frame.turn()
        self.steps += 1
