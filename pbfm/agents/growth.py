"""Fitting saved networks into larger ones, which then compute what the saved ones did."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from pbfm.agents.depth import STRIPS, DepthEncoder
from pbfm.agents.layers import Output
from pbfm.agents.objective import Objective
from pbfm.state import section

_TWIN_NOISE = 0.05
_GATES = 3


def grown(saved: Mapping[str, Tensor], objective: Objective) -> dict[str, Tensor]:
    """`saved`, with the twins, hidden widths and depth encoder of `objective`. Other misfits are left to fail."""
    tensors = dict(saved)
    if objective.model.twins == 2:
        tensors = _second_twins(saved) | tensors
    encoder = section(saved, "actor.encoder")
    added = max(objective.model.depth_code - encoder["gru.weight_hh"].shape[1], 0)
    for prefix, module in objective.named_modules():
        if isinstance(module, DepthEncoder):
            part = _encoder(encoder, module)
        elif prefix.endswith((".layers", ".estimator")):
            part = _widened(section(tensors, prefix), module, added if prefix.startswith("actor.") else 0)
        else:
            continue
        tensors |= {f"{prefix}.{name}": x for name, x in part.items()}
    return tensors


def _second_twins(saved: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Noisy copies of the first twins. Exact ones would get the same gradients for ever."""
    return {
        name.replace(".twins.0.", ".twins.1."): x * (1 + _TWIN_NOISE * torch.randn_like(x))
        for name, x in saved.items()
        if ".twins.0." in name
    }


def _widened(saved: Mapping[str, Tensor], layers: nn.Module, added_inputs: int) -> dict[str, Tensor]:
    """An `mlp`'s state. New units copy old ones, and nothing reads them yet, nor the inputs added at the end."""
    state, shapes = dict(saved), {name: x.shape for name, x in layers.state_dict().items()}
    for name in state.keys() & shapes.keys():
        layer, shape, x = layers.get_submodule(name.split(".")[0]), shapes[name], state[name]
        if not isinstance(layer, Output):
            x = x[torch.arange(max(shape[0], len(x))) % len(x)]
        if x.ndim == 2:
            x = nn.functional.pad(x, (0, added_inputs if name == "0.weight" else max(shape[1] - x.shape[1], 0)))
        state[name] = x
    return state


def _encoder(saved: Mapping[str, Tensor], encoder: DepthEncoder) -> dict[str, Tensor]:
    """New units keep their random weights, and old ones do not read them yet."""
    state, fresh = dict(saved), encoder.state_dict()
    for name in state.keys() & fresh.keys():
        if state[name].ndim == fresh[name].ndim <= 2:
            # A GRU stacks its gates' rows, and the light CNN's second layer reads strip after strip.
            blocks = _GATES if name.startswith("gru.") else 1, STRIPS if name == "cnn.2.weight" else 1
            old, new = (
                x.reshape(len(x), -1).unflatten(1, (blocks[1], -1)).unflatten(0, (blocks[0], -1))
                for x in (state[name], fresh[name].to("cpu", copy=True))
            )
            if old.shape[1] <= new.shape[1] and old.shape[3] <= new.shape[3]:
                new[:, : old.shape[1]] = nn.functional.pad(old, (0, new.shape[3] - old.shape[3]))
                state[name] = new.view_as(fresh[name])
    return state
