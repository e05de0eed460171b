"""A run's scalars: gathered on the device, then written to `metrics.jsonl` and TensorBoard."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorboard.summary import Writer
from torch import Tensor

METRICS_FILE = "metrics.jsonl"


class Means:
    """Running means of named scalars. Only `drain` reads them back to the host."""

    def __init__(self) -> None:
        self._sums: dict[tuple[str, ...], tuple[Tensor, Tensor | float]] = {}

    def add(self, scalars: Mapping[str, Tensor]) -> None:
        for name, value in scalars.items():
            self._add((name,), value, 1.0)

    def add_rows(self, names: Sequence[str], rows: Tensor, mask: Tensor) -> None:
        """Add the `rows` (n, len(names)) that are in `mask` (n,)."""
        self._add(tuple(names), mask.float() @ rows, mask.sum())

    def count(self, name: str, events: Tensor) -> None:
        """Add to a total, which is not divided by anything."""
        self._add((name,), events, 0.0 if (name,) in self._sums else 1.0)

    def drain(self) -> dict[str, float]:
        """The means since the last call. A scalar with no samples is left out."""
        sums, self._sums = self._sums, {}
        return {
            name: value
            for names, (total, weight) in sums.items()
            if weight > 0
            for name, value in zip(names, (total / weight).reshape(-1).tolist(), strict=True)
        }

    def _add(self, names: tuple[str, ...], total: Tensor, weight: Tensor | float) -> None:
        old_total, old_weight = self._sums.get(names, (0.0, 0.0))
        self._sums[names] = old_total + total, old_weight + weight


class MetricsLog:
    """Appends to a run's logs, first cutting them back to `steps`, where its checkpoint stands."""

    def __init__(self, folder: Path, steps: int) -> None:
        self.path = folder / METRICS_FILE
        self.path.touch()
        with self.path.open("r+b") as file:
            # A kill can leave half a line at the end.
            kept = [line for line in file if line.endswith(b"\n") and json.loads(line)["steps"] <= steps]
            file.truncate(sum(map(len, kept)))
        for events in (folder / "tensorboard").glob("events.out.tfevents.*"):
            events.unlink()
        self._board = Writer(str(folder / "tensorboard"))
        for line in kept:
            self._plot(json.loads(line))

    def write(self, scalars: Mapping[str, float]) -> None:
        line = {name: value if math.isfinite(value) else None for name, value in scalars.items()}
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")
        self._plot(line)

    def close(self) -> None:
        self._board.close()

    def _plot(self, line: Mapping[str, float | None]) -> None:
        for name, value in line.items():
            if name != "steps" and value is not None:
                self._board.add_scalar(name, value, line["steps"])
        self._board.flush()
