"""Saving and restoring everything that a run needs in order to go on exactly where it stopped."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn


class Stateful:
    """An object whose changing state is the attributes named in `saved`.

    Each is a tensor, a tuple of them, a number, a generator, a module, an optimiser or another `Stateful`.
    """

    saved: ClassVar[tuple[str, ...]] = ()

    def state(self) -> dict[str, Tensor]:
        """The state as named tensors, which may share memory with the live ones."""
        return {f"{name}{key}": x for name in self.saved for key, x in _tensors(getattr(self, name))}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Take over a result of `state()`. Tensors are written in place."""
        for name in self.saved:
            match value := getattr(self, name):
                case Stateful():
                    value.restore(section(state, name))
                case nn.Module():
                    value.load_state_dict(section(state, name))
                case torch.optim.Optimizer():
                    slots: dict[int, dict[str, Tensor]] = {}
                    for key, tensor in section(state, name).items():
                        index, slot = key.split(".")
                        slots.setdefault(int(index), {})[slot] = tensor.clone()
                    value.load_state_dict({**value.state_dict(), "state": slots})
                case torch.Generator():
                    value.set_state(state[name])
                case Tensor():
                    # A buffer that is not yet full may have saved its first rows alone.
                    (value[: len(state[name])] if value.ndim else value).copy_(state[name])
                case tuple():
                    for index, tensor in enumerate(value):
                        tensor.copy_(state[f"{name}.{index}"])
                case _:
                    setattr(self, name, type(value)(state[name].item()))


def section(state: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """The entries under `name.`, without that prefix."""
    return {key.removeprefix(f"{name}."): x for key, x in state.items() if key.startswith(f"{name}.")}


def _tensors(value: Any) -> Iterator[tuple[str, Tensor]]:
    match value:
        case Stateful():
            yield from ((f".{key}", x) for key, x in value.state().items())
        case nn.Module():
            yield from ((f".{key}", x) for key, x in value.state_dict().items())
        case torch.optim.Optimizer():
            for index, slots in value.state_dict()["state"].items():
                yield from ((f".{index}.{slot}", x) for slot, x in slots.items())
        case torch.Generator():
            yield "", value.get_state()
        case Tensor():
            yield "", value
        case tuple():
            yield from ((f".{index}", x) for index, x in enumerate(value))
        case _:
            yield "", torch.tensor(value, dtype=torch.float64)
