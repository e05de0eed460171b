"""Messages and progress bars, on standard error."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn, track

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def progress_bar(title: str, total: float, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """A bar with an ETA, on terminals only. Yields the function that sets how much of `total` is done."""
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    with Progress(*columns, console=console, refresh_per_second=2, disable=not (shown and console.is_terminal)) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)


@contextmanager
def progress_count(title: str, total: int, things: str) -> Iterator[Callable[[int], None]]:
    """A `progress_bar` that, off a terminal, prints a line such as "3 of 8 trials" each time."""
    with progress_bar(title, total) as show:
        yield show if console.is_terminal else lambda done: console.print(f"{done} of {total} {things}")


def tracked[T](items: Sequence[T], title: str) -> Iterable[T]:
    """`items`, with a bar on terminals that goes when they are done."""
    return track(items, title, console=console, transient=True, disable=not console.is_terminal)
