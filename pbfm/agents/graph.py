"""Running thousands of small operations, such as a whole update with its optimiser, as one graph."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_flatten, tree_unflatten


class Graphed[In, Out]:
    """Wraps a function of nested tensors of fixed shapes, which may change other tensors in place.

    Every call has the effect of one call of the function. With a compiler `backend`, the first traces it below
    autograd, and the second compiles the trace. On CUDA the third is captured, and later ones replay that.
    A result is valid until the next call.
    """

    def __init__(
        self,
        function: Callable[[In], Out],
        device: torch.device,
        backend: str | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        """`generator` is the one that the function draws from, if it draws."""
        self.function, self.device, self.backend, self.generator = function, device, backend, generator
        self.calls = 0
        self._flat: Callable[..., list[Any]] = self._call
        self._captured: torch.cuda.CUDAGraph | None = None

    def __call__(self, argument: In) -> Out:
        if self.backend is None and self.device.type != "cuda":
            return self.function(argument)
        leaves, self._in_structure = tree_flatten(argument)
        self.calls += 1
        if self.calls == 1:
            # A graph is specialised to its inputs' strides and places, so every call goes through these copies.
            self._inputs = [x if x is None else x.clone(memory_format=torch.contiguous_format) for x in leaves]
        for copy, leaf in zip(self._inputs, leaves, strict=True):
            if copy is not None:
                copy.copy_(leaf)
        if self.calls == 3 and self.device.type == "cuda":
            self._capture()

        if self._captured:
            self._captured.replay()
        elif self.calls == 1 and self.backend:
            trace = make_fx(self._call)(*self._inputs)
            self._flat = torch.no_grad()(torch.compile(trace, backend=self.backend, fullgraph=True, dynamic=False))
        else:
            self._outputs = self._flat(*self._inputs)
        return tree_unflatten(self._outputs, self._out_structure)

    def _call(self, *leaves: Tensor) -> list[Any]:
        self._outputs, self._out_structure = tree_flatten(self.function(tree_unflatten(leaves, self._in_structure)))
        return self._outputs

    def _capture(self) -> None:
        self._captured = torch.cuda.CUDAGraph()
        if self.generator is not None:
            self._captured.register_generator_state(self.generator)
        # Other threads may go on using the device meanwhile.
        with torch.cuda.graph(self._captured, capture_error_mode="thread_local"):
            self._outputs = self._flat(*self._inputs)
