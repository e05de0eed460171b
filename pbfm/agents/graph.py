"""Running a whole update, gradients and optimiser included, as one compiled graph."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_flatten, tree_unflatten

In = TypeVar("In")
Out = TypeVar("Out")


class Graphed(Generic[In, Out]):
    """Wraps a function of nested tensors of fixed shapes, which may change other tensors in place.

    Every call has the effect of one call of the function. The first traces it below autograd, the second
    compiles the trace, and on CUDA the third captures that. A result is valid until the next call.
    """

    def __init__(self, function: Callable[[In], Out], backend: str = "inductor") -> None:
        self.function, self.backend = function, backend
        self.calls = 0
        self._captured: torch.cuda.CUDAGraph | None = None

    def __call__(self, argument: In) -> Out:
        leaves, structure = tree_flatten(argument)
        self.calls += 1
        if self.calls == 1:
            # A trace is specialised to its inputs' strides, so every call goes through these copies.
            self._inputs = [x if x is None else x.clone(memory_format=torch.contiguous_format) for x in leaves]
            self._trace(structure)
            return tree_unflatten(self._outputs, self._structure)
        for copy, leaf in zip(self._inputs, leaves, strict=True):
            if copy is not None:
                copy.copy_(leaf)
        if self.calls == 3 and self._outputs[0].is_cuda:
            self._captured = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._captured, capture_error_mode="thread_local"):
                self._run()
        if self._captured:
            self._captured.replay()
        else:
            self._run()
        return tree_unflatten(self._outputs, self._structure)

    def _trace(self, structure: Any) -> None:
        def flat(*leaves: Tensor) -> list[Tensor]:
            self._outputs, self._structure = tree_flatten(self.function(tree_unflatten(leaves, structure)))
            return self._outputs

        graph = make_fx(flat)(*self._inputs)
        self._compiled = torch.compile(graph, backend=self.backend, fullgraph=True, dynamic=False)

    @torch.no_grad()
    def _run(self) -> None:
        self._outputs = self._compiled(*self._inputs)
