"""Rates and means with 95% intervals, gathered a row at a time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri, stdtrit

type Row = Mapping[str, Any]
type Interval = tuple[float, float]

RATE_NAMES = {
    "fell": "fall_rate",
    "diverged": "diverged_rate",
    "recovered": "recovery_rate",
    "upright_recovered": "upright_recovery_rate",
    "reached": "success_rate",
}
"""The yes-or-no columns of a trial, and what their rates are called."""


def wilson(successes: float, trials: float) -> Interval:
    z, rate = float(ndtri(0.975)), successes / trials
    centre = rate + z * z / (2 * trials)
    half = z * math.sqrt(rate * (1 - rate) / trials + z * z / (4 * trials**2))
    return max(0.0, (centre - half) / (1 + z * z / trials)), min(1.0, (centre + half) / (1 + z * z / trials))


def paired_interval(net: float, changed: float, trials: float) -> Interval:
    """Agresti and Min's, for a difference of rates: `changed` trials differ, `net` more one way than the other."""
    total = trials + 2
    half = float(ndtri(0.975)) * math.sqrt(changed + 1 - net**2 / total) / total
    return net / total - half, net / total + half


def clustered_interval(clusters: Iterable[Sequence[float]], signed: bool) -> Interval | None:
    """For a mean over (sum, count) clusters, whose members need not be independent. One cluster gives none.

    Unless the values are `signed`, or some cluster is negative, the interval stops at zero.
    """
    sums, counts = np.array(list(clusters)).T
    if len(sums) < 2:
        return None
    mean = sums.sum() / counts.sum()
    error = math.sqrt(len(sums) / (len(sums) - 1) * np.square(sums - mean * counts).sum()) / counts.sum()
    half = stdtrit(len(sums) - 1, 0.975) * error
    return float(mean - half if signed or sums.min() < 0 else max(0, mean - half)), float(mean + half)


def halfway_force(forces: Sequence[float], failed: Sequence[bool]) -> float | None:
    """Where the best rising fit of failure against force crosses one half; None if it never does."""
    levels, index, counts = np.unique(forces, return_inverse=True, return_counts=True)
    fit = isotonic_regression(np.bincount(index, failed) / counts, weights=counts).x
    if fit[-1] < 0.5:
        return None
    below, above = int((fit < 0.5).sum()), int((fit <= 0.5).sum())
    return float(levels[0] if above == 0 else (levels[max(below - 1, 0)] + levels[min(above, len(fit) - 1)]) / 2)


class Tally:
    """Summarises trials in memory that depends on the number of clips alone. NaN values are left out."""

    def __init__(self, columns: Sequence[str], cluster: str = "clip", paired: bool = False) -> None:
        """With `paired`, rows are differences."""
        self.cluster, self.paired, self.trials = cluster, paired, 0
        self._changed = dict.fromkeys(columns, 0)
        self._sums: dict[str, defaultdict[Any, list[float]]] = {name: defaultdict(lambda: [0.0, 0]) for name in columns}

    def add(self, row: Row) -> None:
        self.trials += 1
        for name, clusters in self._sums.items():
            if not math.isnan(row[name]):
                cluster = clusters[row[self.cluster]]
                cluster[0] += row[name]
                cluster[1] += 1
                self._changed[name] += row[name] != 0

    def summary(self) -> dict[str, Any]:
        """`trials`, each rate and mean, and their `intervals`."""
        values: dict[str, Any] = {"trials": self.trials}
        intervals = {}
        for name, clusters in self._sums.items():
            if clusters:
                total, count = map(sum, zip(*clusters.values(), strict=True))
                key = RATE_NAMES.get(name, name)
                values[key], intervals[key] = total / count, self._interval(name, total, count)
        return values | {"intervals": intervals}

    def _interval(self, name: str, total: float, count: float) -> Interval | None:
        if name in RATE_NAMES and not self.paired:
            return wilson(total, count)
        clustered = clustered_interval(self._sums[name].values(), self.paired)
        if name not in RATE_NAMES:
            return clustered
        # Clips that agree exactly have no spread, however few their trials.
        ends = *paired_interval(total, self._changed[name], count), *(clustered or ())
        return max(-1.0, min(ends)), min(1.0, max(ends))
