"""Making updates while the physics steps. The two share nothing, so the result is that of taking turns."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

T = TypeVar("T")


class Overlap:
    """On a GPU, updates go to a stream of their own. On a CPU they get a thread, if `threaded`."""

    def __init__(self, device: torch.device, threaded: bool) -> None:
        self._streams = torch.get_device_module(device)
        self._learning = self._streams.Stream()
        self._thread = ThreadPoolExecutor(1) if threaded else None

    def __call__(self, learn: Callable[[], None], collect: Callable[[], T]) -> T:
        """Do both, and return what was collected."""
        if self._thread:
            learning = self._thread.submit(learn)
            collected = collect()
            learning.result()
            return collected
        main = self._streams.current_stream()
        self._learning.wait_stream(main)
        with self._streams.stream(self._learning):
            learn()
        collected = collect()
        main.wait_stream(self._learning)
        return collected


@contextmanager
def split_threads(device: str) -> Iterator[bool]:
    """Give physics and a CPU learner half of torch's threads each, and say whether that was done.

    Neither is made of operations large enough to use all the threads well.
    """
    threads = torch.get_num_threads()
    split = device == "cpu" and threads > 1
    torch.set_num_threads(threads // 2 if split else threads)
    try:
        yield split
    finally:
        torch.set_num_threads(threads)
