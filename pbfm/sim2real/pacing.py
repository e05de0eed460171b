"""Loops at a fixed rate, and gradual changes."""

import time
from collections.abc import Iterator


def ticks(period: float) -> Iterator[float]:
    """Sleep until each tick, and yield its time on `time.monotonic`. Missed ticks are dropped, not made up for."""
    due = time.monotonic()
    while True:
        yield due
        due += period
        now = time.monotonic()
        if now > due + period:
            due = now
        time.sleep(max(0.0, due - now))


def smoothstep(share: float) -> float:
    """From 0 to 1 as `share` goes from 0 to 1, starting and ending at rest."""
    share = min(max(share, 0.0), 1.0)
    return share * share * (3 - 2 * share)
