"""The tracking protocol: follow flat-ground clips over terrain."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pbfm.evaluation.config import EvalConfig
from pbfm.evaluation.controller import Controller, described, library_for
from pbfm.evaluation.metrics import TRACKING_MEASURES, tracking_metrics
from pbfm.evaluation.results import Results, Summary, trial_rows
from pbfm.evaluation.rollouts import Rollouts
from pbfm.evaluation.windows import Windows
from pbfm.motions.clip import Clip


def evaluate_tracking(
    controller: Controller, clips: Sequence[Clip], out: Path | str, config: EvalConfig = EvalConfig()
) -> Summary:
    """Write `summary.json`, `trials.csv` and `report.html` to `out`, and return the summary."""
    tiles = config.tiles("all")
    per_window = tiles.count * config.trials
    windows = Windows(clips, partial(library_for, controller), config, per_window, whole_only=False)
    count = len(windows.steps) * per_window
    rollouts = Rollouts(controller, windows.library, tiles, count, config)

    results = Results(TRACKING_MEASURES, {"by_terrain": "terrain", "by_row": "row", "by_clip": "clip"})
    results.about |= {"protocol": "tracking", **described(controller), "settings": config.described(tiles)}
    results.about |= windows.description()
    with results.recording(Path(out), count) as record:
        for trials, trajectory in rollouts.run(windows.trials(tiles, config.trials)):
            record(trial_rows(trials, lambda trial: windows.labels[trial.frame], tracking_metrics(trajectory)))
    return results.summary()
