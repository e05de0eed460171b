"""The paired difference between two evaluations of the same trials."""

import csv
import json
from itertools import zip_longest
from pathlib import Path

from pbfm.errors import UserError, require
from pbfm.evaluation.results import SUMMARY_FILE, TRIALS_FILE, Results, Summary, clear, publish

_MAY_DIFFER = ("blind", "sim")
_NEEDED = {"protocol", "controller", "settings", "measures", "groups", "cluster"}


def compare(first: Path, second: Path, out: Path) -> Summary:
    """Write the mean of `second` less `first`, trial by trial, with intervals that respect grouping by clip."""
    require(
        out.resolve() not in (first.resolve(), second.resolve()),
        f"{out} holds one of the two; choose another --out",
    )
    a, b = _summary(first), _summary(second)
    require(
        a["protocol"] == b["protocol"],
        f"{first} is a {a['protocol']} evaluation, and {second} a {b['protocol']} one",
    )
    differing = [
        f"{name} ({value} and {other})"
        for name, value in a["settings"].items()
        if value != (other := b["settings"].get(name)) and name not in _MAY_DIFFER
    ]
    require(not differing, f"the trials are not paired: the two evaluations differ in {', '.join(differing)}")

    # Sim-to-sim's sweeps are summarised, and have no rows.
    groups = {key: column for key, column in a["groups"].items() if key != "by_condition"}
    results = Results(a["measures"], groups, a["cluster"], paired=True)
    results.about |= {"protocol": "comparison", "controller": f"{b['controller']} minus {a['controller']}"}
    results.about |= {
        "settings": a["settings"] | {"first": str(first), "second": str(second)},
        "complete": True,
        "compared": {"first": a, "second": b},
    }
    results.about |= {key: a[key] for key in ("windows", "windows_available", "skipped_clips") if key in a}
    with (
        (first / TRIALS_FILE).open(newline="", encoding="utf-8") as one,
        (second / TRIALS_FILE).open(newline="", encoding="utf-8") as two,
    ):
        missing: dict[str, str] = {}
        for line, (x, y) in enumerate(zip_longest(csv.DictReader(one), csv.DictReader(two), fillvalue=missing), 2):
            label = {name: value for name, value in x.items() if name not in a["measures"]}
            same = label and all(y.get(name) == value for name, value in label.items())
            require(same, f"the trials are not paired: line {line} of {TRIALS_FILE} is of another trial in each")
            results.add(label | {name: float(y[name]) - float(x[name]) for name in a["measures"]})
    clear(out)
    publish(out, results.summary())
    return results.summary()


def _summary(folder: Path) -> Summary:
    try:
        summary = json.loads((folder / SUMMARY_FILE).read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{folder} holds no evaluation: {error}") from error
    usable = isinstance(summary, dict) and summary.get("complete") and summary.keys() >= _NEEDED
    require(
        usable and (folder / TRIALS_FILE).is_file(), f"{folder} holds no complete evaluation with its {TRIALS_FILE}"
    )
    return summary
