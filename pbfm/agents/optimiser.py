"""Adam in the eigenbasis of each weight matrix's gradients (SOAP; Vyas et al., 2024).

The networks' inputs are strongly correlated: steps of history, joint angles and their targets. What decides
balance lies in their small differences, which Adam learns slowly and this optimiser as fast as anything else.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

_BETA1, _EPSILON = 0.9, 1e-8
_SAMPLE_EVERY, _REBASE_EVERY, _MEMORY = 4, 100, 0.97


class Soap(torch.optim.Optimizer):
    """Call `rebase` before each `step`. Only `rebase` keeps count on the host, so `step` can be captured."""

    def __init__(self, groups: Iterable[dict[str, Any]], beta2: float, largest: int) -> None:
        """Matrices are rotated on each side that is no longer than `largest`. With 0, this is Adam."""
        super().__init__(groups, {})
        self.beta2 = beta2
        for weight in self._weights():
            state = self.state[weight]
            state["step"] = weight.new_zeros(())
            state["mean"], state["square"] = torch.zeros_like(weight), torch.zeros_like(weight)
            for side, size in zip(("rows", "columns"), weight.shape if weight.ndim == 2 else (), strict=False):
                if 1 < size <= largest:
                    state[side] = torch.eye(size, dtype=weight.dtype, device=weight.device)
                    state[f"{side}_moment"] = torch.zeros_like(state[side])

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            states = [self.state[weight] for weight in weights]
            moves = [torch.zeros_like(weight) for weight in weights]
            gradients = [_into(state, weight.grad) for state, weight in zip(states, weights, strict=True)]
            means, squares, steps = ([state[slot] for state in states] for slot in ("mean", "square", "step"))
            adam(
                *(moves, gradients, means, squares, [], steps),
                **{"lr": group["lr"], "beta1": _BETA1, "beta2": self.beta2, "eps": _EPSILON, "weight_decay": 0.0},
                **{"fused": True, "amsgrad": False, "maximize": False},
            )
            torch._foreach_add_(weights, [_out_of(state, move) for state, move in zip(states, moves, strict=True)])

    @torch.no_grad()
    def rebase(self, steps: int) -> None:
        """Now and then, take in the present gradients and turn to their eigenvectors. `steps` have been made."""
        due = steps % (_REBASE_EVERY if steps > _REBASE_EVERY else 20) == 0
        for weight in self._weights() if steps % _SAMPLE_EVERY == 0 else ():
            state = self.state[weight]
            sides = [side for side in ("rows", "columns") if side in state and weight.grad is not None]
            for side in sides:
                gradient = weight.grad if side == "rows" else weight.grad.T
                state[f"{side}_moment"].addmm_(gradient, gradient.T, beta=_MEMORY)
            if due and sides:
                mean = _out_of(state, state["mean"])
                for side in sides:
                    moment = state[f"{side}_moment"]
                    # A dead unit's zero row would let the solver meet denormal numbers, and fail to converge.
                    scaled = moment / moment.trace().clamp(min=1e-30) + 1e-9 * torch.eye(len(moment)).to(moment)
                    state[side].copy_(torch.linalg.eigh(scaled.nan_to_num()).eigenvectors)
                state["mean"].copy_(_into(state, mean))
                # Where a turned mean outgrows its old second moment, the next steps would be far too long.
                torch.maximum(state["square"], state["mean"].square(), out=state["square"])

    def _weights(self) -> list[nn.Parameter]:
        return [weight for group in self.param_groups for weight in group["params"]]


def _into(state: dict[str, Tensor], matrix: Tensor) -> Tensor:
    matrix = state["rows"].T @ matrix if "rows" in state else matrix
    return matrix @ state["columns"] if "columns" in state else matrix


def _out_of(state: dict[str, Tensor], matrix: Tensor) -> Tensor:
    matrix = state["rows"] @ matrix if "rows" in state else matrix
    return matrix @ state["columns"].T if "columns" in state else matrix
