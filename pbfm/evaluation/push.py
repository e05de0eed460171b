"""The push protocol: RR@5s by force, and the force at which half the trials fail."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from pbfm.evaluation.config import EvalConfig, PushConfig
from pbfm.evaluation.controller import Controller, described, library_for
from pbfm.evaluation.metrics import RECOVERY_MEASURES, recovery_metrics
from pbfm.evaluation.results import SEARCH_FILE, Results, Summary, append_rows, trial_rows
from pbfm.evaluation.rollouts import Rollouts, Shove, Trial
from pbfm.evaluation.statistics import Row, halfway_force
from pbfm.evaluation.windows import Windows
from pbfm.motions.clip import Clip
from pbfm.progress import progress_count
from pbfm.robot import g1
from pbfm.terrains.config import TerrainConfig

DIRECTIONS = {"forward": 0.0, "left": 90.0, "backward": 180.0, "right": 270.0}
"""Which way the robot is pushed."""


class _PushResults(Results):
    def summary(self) -> Summary:
        summary = super().summary()
        for group in summary["by_force"].values():
            group["ci95"] = group["intervals"]["recovery_rate"]
        return summary


def evaluate_push(
    controller: Controller,
    clips: Sequence[Clip],
    out: Path | str,
    config: EvalConfig = EvalConfig(),
    push: PushConfig = PushConfig(),
) -> Summary:
    """Write `summary.json`, `trials.csv`, `search.csv` and `report.html` to `out`, and return the summary."""
    tiles, forces = config.tiles("flat"), tuple(dict.fromkeys(push.forces))
    per_window = tiles.count * config.trials * len(forces)
    windows = Windows(clips, partial(library_for, controller), config, per_window, whole_only=True)
    count = len(windows.steps) * per_window
    directions = DIRECTIONS if push.direction is None else {f"{push.direction:g} deg": push.direction}
    searched = len(directions) * push.search_trials * bool(push.search_force)
    rollouts = Rollouts(controller, windows.library, tiles, max(count, searched), config)
    shove = Shove(g1.LINK_NAMES.index(push.body), push.time, push.duration)

    def label(trial: Trial) -> Row:
        degrees = math.degrees(trial.direction) % 360
        nearest = list(DIRECTIONS)[round(degrees / 90) % 4]
        force = int(trial.force) if trial.force % 1 == 0 else trial.force
        return windows.labels[trial.frame] | {
            "force_n": force,
            "direction_deg": round(degrees, 2),
            "direction": nearest,
        }

    def run(trials: Iterable[Trial]) -> Iterator[list[Row]]:
        for batch, trajectory in rollouts.run(trials, shove=shove):
            yield trial_rows(batch, label, recovery_metrics(trajectory, push.release))

    results = _PushResults(
        RECOVERY_MEASURES, {"by_force": "force_n", "by_terrain": "terrain", "by_direction": "direction"}
    )
    results.about |= {
        "protocol": "push",
        **described(controller),
        "settings": config.described(tiles) | asdict(push),
    }
    results.about |= windows.description()
    with results.recording(Path(out), count) as record:
        for rows in run(_pushed(windows.trials(tiles, config.trials), forces, push.direction, config.seed)):
            record(rows)
        if searched:
            sweep = _sweep(windows, tiles, directions.values(), push, config.seed)
            results.about["half_failure_force_n"] = _search(run(sweep), list(directions), push, Path(out))
    return results.summary()


def _pushed(trials: Iterable[Trial], forces: Sequence[float], direction: float | None, seed: int) -> Iterator[Trial]:
    """Each trial at every force, from one direction."""
    rng = np.random.default_rng([seed, 1])
    for trial in trials:
        angle = math.radians(rng.uniform(0, 360) if direction is None else direction)
        yield from (trial._replace(force=float(force), direction=angle) for force in forces)


def _sweep(
    windows: Windows, tiles: TerrainConfig, directions: Iterable[float], push: PushConfig, seed: int
) -> Iterator[Trial]:
    """For each direction in turn, evenly spaced forces on random windows and tiles."""
    rng, frames = np.random.default_rng([seed, 2]), list(windows.steps)
    for direction, (repeat, force) in product(
        directions, enumerate(np.linspace(0, push.search_force, push.search_trials))
    ):
        frame, family, row = int(rng.choice(frames)), str(rng.choice(tiles.families)), int(rng.choice(tiles.rows))
        yield Trial(frame, windows.steps[frame], family, row, repeat, round(float(force), 1), math.radians(direction))


def _search(batches: Iterable[list[Row]], directions: list[str], push: PushConfig, out: Path) -> Summary:
    """By direction, the force at which half the trials fall or fail to recover. None: above the search."""
    forces, failed = [], []
    with progress_count("searching", len(directions) * push.search_trials, "trials of the force search") as show:
        for rows in batches:
            append_rows(out / SEARCH_FILE, rows)
            forces += [row["force_n"] for row in rows]
            failed += [not row["upright_recovered"] for row in rows]
            show(len(forces))
    size = push.search_trials
    return {
        name: halfway_force(forces[i * size : (i + 1) * size], failed[i * size : (i + 1) * size])
        for i, name in enumerate(directions)
    }
