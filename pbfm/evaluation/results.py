"""An evaluation's folder: a CSV row per trial as soon as it ends, then the summary and the report."""

import csv
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from torch import Tensor

from pbfm.evaluation.report import write_report
from pbfm.evaluation.rollouts import Trial
from pbfm.evaluation.statistics import Row, Tally
from pbfm.progress import progress_count

SUMMARY_FILE, TRIALS_FILE, SEARCH_FILE, REPORT_FILE = "summary.json", "trials.csv", "search.csv", "report.html"
type Summary = dict[str, Any]


def trial_rows(trials: Sequence[Trial], label: Callable[[Trial], Row], measured: Mapping[str, Tensor]) -> list[Row]:
    """What identifies each trial, then what was `measured` (N,) in it."""
    values = zip(*(column.double().tolist() for column in measured.values()), strict=True)
    return [
        {**label(trial), "terrain": trial.family, "row": trial.row, "repeat": trial.repeat}
        | {name: round(value, 6) for name, value in zip(measured, row, strict=True)}
        for trial, row in zip(trials, values, strict=True)
    ]


def append_rows(path: Path, rows: Sequence[Row]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with path.open("a", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        if file.tell() == 0:
            writer.writerow(rows[0])
        for row in rows:
            writer.writerow(
                f"'{x}" if isinstance(x, str) and x.startswith(tuple("=+-@\t\r")) else x for x in row.values()
            )


def clear(out: Path) -> None:
    """Make way for new results. Any that are there move to the first free `previous-N` folder."""
    out.mkdir(parents=True, exist_ok=True)
    old = [out / name for name in (SUMMARY_FILE, TRIALS_FILE, SEARCH_FILE, REPORT_FILE) if (out / name).exists()]
    if old:
        folder = next(path for n in range(1, 10**6) if not (path := out / f"previous-{n}").exists())
        folder.mkdir()
        for path in old:
            path.rename(folder / path.name)


def publish(out: Path, summary: Summary) -> None:
    (out / SUMMARY_FILE).write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n", encoding="utf-8")
    write_report(out / REPORT_FILE, summary)


class Results:
    """Tallies trials overall, and by each of `groups`, which maps a summary key to a column."""

    def __init__(
        self, columns: Sequence[str], groups: Mapping[str, str], cluster: str = "clip", paired: bool = False
    ) -> None:
        self.groups = groups
        self.about: Summary = {"measures": list(columns), "groups": dict(groups), "cluster": cluster}
        """Goes into the summary as it is."""
        self.about |= {"pbfm": version("pbfm"), "date": date.today().isoformat()}
        self._finished = 0
        self._overall = Tally(columns, cluster, paired)
        self._grouped: dict[str, dict[str, Tally]] = {
            key: defaultdict(lambda: Tally(columns, cluster, paired)) for key in groups
        }

    def add(self, row: Row) -> None:
        """A push's 0 N control is reported under its own force, and flatters no other figure."""
        self._finished += 1
        control = float(row.get("force_n", 1)) == 0
        if not control:
            self._overall.add(row)
        for key, column in self.groups.items():
            if not control or column == "force_n":
                self._grouped[key][str(row[column])].add(row)

    def summary(self) -> Summary:
        grouped = {
            key: {name: tally.summary() for name, tally in tallies.items()} for key, tallies in self._grouped.items()
        }
        return self._overall.summary() | grouped | self.about

    @contextmanager
    def recording(self, out: Path, expected: int) -> Iterator[Callable[[Sequence[Row]], None]]:
        """Yields the function that takes finished trials. However the block ends, they are all reported."""
        clear(out)
        with progress_count("evaluating", expected, "trials") as show:

            def record(rows: Sequence[Row]) -> None:
                append_rows(out / TRIALS_FILE, rows)
                for row in rows:
                    self.add(row)
                show(self._finished)

            self.about["complete"] = False
            try:
                yield record
                self.about["complete"] = True
            finally:
                if self._finished:
                    publish(out, self.summary())
