"""Progress and remarks. They go to standard error, so that standard output can be piped."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")

_console = Console(stderr=True)


def progress(items: Sequence[T], description: str) -> Iterable[T]:
    return track(items, description, console=_console, transient=True, disable=not _console.is_terminal)


def tell(message: str) -> None:
    _console.print(message, markup=False, highlight=False, soft_wrap=True)
