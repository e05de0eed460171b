"""Saving and restoring everything that a run needs in order to go on exactly where it stopped."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn


class Stateful:
    """An object whose changing state is the attributes named in `saved`.

    Each is a number, a tensor, a generator, a module or another `Stateful`, or a tuple of any but numbers.
    """

    saved: ClassVar[tuple[str, ...]] = ()

    def state(self) -> dict[str, Tensor]:
        """The state as named tensors, which may share memory with the live ones."""
        return {key: x for name in self.saved for key, x in _tensors(getattr(self, name), name)}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Take over a result of `state()`. Tensors are written in place."""
        for name in self.saved:
            if isinstance(value := getattr(self, name), int | float):
                setattr(self, name, type(value)(state[name].item()))
            else:
                _restore(value, name, state)


def section(state: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """The entries under `name.`, without that prefix."""
    return {key.removeprefix(f"{name}."): x for key, x in state.items() if key.startswith(f"{name}.")}


def _tensors(value: Any, name: str) -> Iterator[tuple[str, Tensor]]:
    match value:
        case Stateful():
            yield from ((f"{name}.{key}", x) for key, x in value.state().items())
        case nn.Module():
            yield from value.state_dict(prefix=f"{name}.").items()
        case torch.Generator():
            yield name, value.get_state()
        case Tensor():
            yield name, value
        case tuple():
            for index, part in enumerate(value):
                yield from _tensors(part, f"{name}.{index}")
        case _:
            yield name, torch.tensor(value, dtype=torch.float64)


def _restore(value: Any, name: str, state: Mapping[str, Tensor]) -> None:
    match value:
        case Stateful():
            value.restore(section(state, name))
        case nn.Module():
            value.load_state_dict(section(state, name))
        case torch.Generator():
            value.set_state(state[name])
        case Tensor():
            # A buffer that is not yet full may have saved its first rows alone.
            (value[: len(state[name])] if value.ndim else value).copy_(state[name])
        case _:
            for index, part in enumerate(value):
                _restore(part, f"{name}.{index}", state)
