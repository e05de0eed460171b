"""Making updates while the physics steps. The two share nothing, so the result is that of taking turns."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch


class Overlap:
    """Updates get a thread of their own if `threaded`, and on a GPU also a stream."""

    def __init__(self, device: torch.device, threaded: bool) -> None:
        self._streams = torch.get_device_module(device)
        self._learning = self._streams.Stream()
        self._thread = ThreadPoolExecutor(1) if threaded else None

    def __call__[T](self, learn: Callable[[], None], collect: Callable[[], T]) -> T:
        """Do both, and return what was collected."""
        main = self._streams.current_stream()
        self._learning.wait_stream(main)
        if self._thread:
            learning = self._thread.submit(self._on_stream, learn)
            collected = collect()
            learning.result()
        else:
            self._on_stream(learn)
            collected = collect()
        main.wait_stream(self._learning)
        return collected

    def _on_stream(self, learn: Callable[[], None]) -> None:
        with self._streams.stream(self._learning):
            learn()


@contextmanager
def split_threads(device: str) -> Iterator[bool]:
    """Share torch's threads between physics and the learner, and say whether the learner gets any.

    On a CPU each gets half, since neither is made of operations large enough to use them all well.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(max(threads // 2, 1) if device == "cpu" else threads)
    try:
        yield device != "cpu" or threads > 1
    finally:
        torch.set_num_threads(threads)
