"""A summary as one self-contained HTML page."""

import io
from base64 import b64encode
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pbfm.evaluation import wording
from pbfm.evaluation.published import FIGURES, NOTES
from pbfm.evaluation.wording import LABELS, Groups, measures

_PLOTTED_MEASURES, _PLOTTED_GROUPS = 4, 50
_STYLE = """
body{font:15px/1.5 system-ui,sans-serif;color:#1c2430;max-width:1250px;margin:2em auto;padding:0 1em}
table{border-collapse:collapse;margin:1em 0;font-variant-numeric:tabular-nums}
th,td{padding:.3em .7em;text-align:right;border-bottom:1px solid #dde2e8;vertical-align:top}
th:first-child,td:first-child{text-align:left;min-width:8em;overflow-wrap:anywhere}
small{display:block;color:#66707d;white-space:nowrap}img{max-width:100%}p{max-width:75ch}
.warning{background:#fff1d6;padding:.6em 1em}
"""

_INTERVALS = (
    "Under each figure is its 95% interval. A rate's is Wilson's. A mean's treats all trials of a {} as one cluster, "
    "and so needs two of them. A difference of rates has that or Agresti and Min's, whichever reaches further."
)


def write_report(path: Path, summary: Mapping[str, Any]) -> None:
    title = f"{summary['protocol'].capitalize()}: {summary['controller']}"
    body = [f"<h1>{escape(title)}</h1>", *(f'<p class="warning">{escape(x)}</p>' for x in wording.warnings(summary))]
    sides = list(summary["compared"].values()) if "compared" in summary else []
    body += _overview(summary, sides)
    for key in summary["groups"]:
        if len(groups := summary[key]) > 1 or key == "by_force":
            name = wording.group_title(key)
            body += [
                f"<h2>By {escape(name)}</h2>",
                _plot(groups),
                _results_table(name, groups, groups if sides else ()),
            ]
    if searched := [side for side in sides or [summary] if "half_failure_force_n" in side]:
        body += _half_failure(searched)
    if scores := summary.get("reward_by_prompt"):
        best = sum(summary["best_on_own_reward"].values())
        body += [
            "<h2>Every prompt on every reward</h2>",
            _paragraph(f"{best} of {len(scores)} prompts beat all others on their own reward."),
            _matrix(scores),
        ]
    body += _what_was_run(summary, sides or [summary])
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    path.write_text("\n".join([head, *body, "</html>\n"]), encoding="utf-8")


def _overview(summary: Mapping[str, Any], sides: Sequence[Mapping[str, Any]]) -> list[str]:
    """The overall figures, and how to read them. `sides` are the two evaluations of a comparison, or none."""
    protocol = (sides[0] if sides else summary)["protocol"]
    if sides:
        rows = {f"{n}. {side['controller']}": side for n, side in enumerate(sides, 1)} | {"2 minus 1": summary}
        notes = [*NOTES["comparison"], NOTES[protocol][0]]
    else:
        rows, notes = {summary["controller"]: summary} | FIGURES.get(protocol, {}), list(NOTES[protocol])
    if protocol == "push":
        notes.insert(0, wording.push_note(summary["settings"]))
    lead = [f"<p><b>{escape(wording.verdict(summary))}</b></p>"] if "failures" in summary else []
    notes.append(_INTERVALS.format(summary["cluster"]))
    return [*lead, _results_table("", rows, ["2 minus 1"] if sides else ()), *map(_paragraph, notes)]


def _half_failure(sides: Sequence[Mapping[str, Any]]) -> list[str]:
    forces, settings = [wording.half_failure_forces(side) for side in sides], sides[0]["settings"]
    return [
        "<h2>The force at which half the trials fall or fail</h2>",
        _paragraph(
            f"Where a rising fit crosses one half, over {settings['search_trials']} trials per direction at evenly "
            f"spaced forces up to {settings['search_force']:g} N."
        ),
        _text_table(
            ["Pushed", *(side["controller"] for side in sides)],
            ([way, *(found[way] for found in forces)] for way in forces[0]),
        ),
    ]


def _what_was_run(summary: Mapping[str, Any], sides: Sequence[Mapping[str, Any]]) -> list[str]:
    robots = [(f"{side['controller']}: {key}", x) for side in sides for key, x in side.get("robot", {}).items()]
    body = [
        "<h2>What was run</h2>",
        _paragraph(f"Written by pbfm {summary['pbfm']} on {summary['date']}. Units are SI."),
        _text_table(("Setting", "Value"), [*summary["settings"].items(), *robots]),
    ]
    if windows := summary.get("windows"):
        body.append(_paragraph(wording.sampling_note(summary)))
        body.append(_text_table(("Clip", "From (s)", "Length (s)"), (window.values() for window in windows)))
    return body


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _results_table(name: str, groups: Groups, differences: Container[str]) -> str:
    def cell(label: str, key: str) -> str:
        group, show = groups[label], partial(wording.figure, key, signed=label in differences)
        interval = group.get("intervals", {}).get(key)
        below = f"<small>{' to '.join(map(show, interval))}</small>" if interval else ""
        return show(group[key]) + below if key in group else ""

    keys = measures(groups)
    rows = (
        [escape(label), str(groups[label].get("trials", "")), *(cell(label, key) for key in keys)] for label in groups
    )
    return _table([name[:1].upper() + name[1:], "Trials", *(LABELS[key][0] for key in keys)], rows)


def _text_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    def text(cell: object) -> str:
        return ", ".join(map(str, cell)) if isinstance(cell, list | tuple) else "default" if cell is None else str(cell)

    return _table(header, ([escape(text(cell)) for cell in row] for row in rows))


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """`rows` are HTML already."""
    lines = [
        "".join(f"<th>{escape(cell)}</th>" for cell in header),
        *("".join(f"<td>{cell}</td>" for cell in row) for row in rows),
    ]
    return "<table>" + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _plot(groups: Groups) -> str:
    keys = [key for key in measures(groups) if key != "impulse_ns"][:_PLOTTED_MEASURES]
    if len(groups) > _PLOTTED_GROUPS or not keys:
        return ""
    figure = Figure(figsize=(11, 0.9 + 0.26 * len(groups)), layout="constrained")
    for axes, key in zip(figure.subplots(1, len(keys), sharey=True, squeeze=False)[0], keys, strict=True):
        axes.barh(range(len(groups)), [group.get(key, np.nan) for group in groups.values()], color="#7aa7d9")
        for place, group in enumerate(groups.values()):
            axes.plot(group["intervals"].get(key) or (np.nan, np.nan), (place, place), color="#1c2430")
        axes.set_yticks(range(len(groups)), [name[-40:] for name in groups], parse_math=False)
        axes.set(title=LABELS[key][0], ylim=(len(groups) - 0.5, -0.5))
        if key.endswith("_rate"):
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.set_xlim(-1 if axes.dataLim.xmin < 0 else 0, 1)
        axes.spines[["top", "right"]].set_visible(False)
    return _image(figure, "The first columns of the table below, as bars with their intervals")


def _matrix(scores: Groups) -> str:
    side = 3 + 0.18 * len(scores)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow([list(row.values()) for row in scores.values()], cmap="Blues"), shrink=0.6)
    axes.set_xticks(range(len(scores)), list(scores), rotation=90, parse_math=False)
    axes.set_yticks(range(len(scores)), list(scores), parse_math=False)
    axes.set(xlabel="reward", ylabel="prompt")
    return _image(figure, "Mean reward of each prompt under each reward")


def _image(figure: Figure, description: str) -> str:
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{b64encode(buffer.getvalue()).decode()}">'
