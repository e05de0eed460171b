"""A summary as one self-contained HTML page."""

import io
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pbfm.evaluation.published import FIGURES, NOTES

LABELS = {
    "recovery_rate": ("RR@5s", "{:.1%}"),
    "upright_recovery_rate": ("RR@5s, no fall", "{:.1%}"),
    "success_rate": ("Reached", "{:.1%}"),
    "reward": ("Reward", "{:.3f}"),
    "fall_rate": ("Falls", "{:.1%}"),
    "joint_mae_rad": ("Joint error (rad)", "{:.3f}"),
    "velocity_error_mps": ("Velocity error (m/s)", "{:.3f}"),
    "heading_error_deg": ("Heading error (°)", "{:.1f}"),
    "foot_slip_mps": ("Foot slip (m/s)", "{:.3f}"),
    "height_error_m": ("Height error (m)", "{:.3f}"),
    "start_mae_rad": ("Joint error at the start (rad)", "{:.3f}"),
    "upright_s": ("Upright (s)", "{:.2f}"),
    "estimator_error_mps": ("Estimator error (m/s)", "{:.3f}"),
    "recovery_s": ("Recovery (s)", "{:.2f}"),
    "impulse_ns": ("Impulse (N s)", "{:.1f}"),
}
"""Each measure's heading and format, most important first."""
_PLOTTED_MEASURES, _PLOTTED_GROUPS = 4, 50
_STYLE = """
body{font:15px/1.5 system-ui,sans-serif;color:#1c2430;max-width:1250px;margin:2em auto;padding:0 1em}
table{border-collapse:collapse;margin:1em 0;font-variant-numeric:tabular-nums}
th,td{padding:.3em .7em;text-align:right;border-bottom:1px solid #dde2e8;vertical-align:top}
th:first-child,td:first-child{text-align:left;min-width:8em;overflow-wrap:anywhere}
small{display:block;color:#66707d;white-space:nowrap}img{max-width:100%}p{max-width:75ch}
.warning{background:#fff1d6;padding:.6em 1em}
"""

Groups = Mapping[str, Mapping[str, Any]]


def write_report(path: Path, summary: Mapping[str, Any]) -> None:
    protocol = summary["protocol"]
    title = f"{protocol.capitalize()}: {summary['controller']}"
    body = [f"<h1>{escape(title)}</h1>"]
    if not summary["complete"]:
        body.append('<p class="warning">This evaluation was cut short. These are the trials that finished.</p>')
    body.append(_results_table("", {summary["controller"]: summary} | FIGURES.get(protocol, {})))
    body += [f"<p>{escape(note)}</p>" for note in NOTES[protocol]]
    body.append(
        "<p>Under each figure is its 95% interval: Wilson's for a rate, and for a mean one that treats all trials of a "
        f"{escape(summary['cluster'])} as one cluster, and so needs two of them.</p>"
    )
    for key in summary["groups"]:
        name = key.removeprefix("by_")
        if len(summary[key]) > 1 or key == "by_force":
            body += [f"<h2>By {escape(name)}</h2>", _plot(summary[key]), _results_table(name, summary[key])]
    if "half_failure_force_n" in summary:
        body += [
            "<h2>The force at which half the trials fall or fail</h2>",
            _text_table(("Pushed", "Force (N)"), half_failure_forces(summary).items()),
        ]
    if scores := summary.get("reward_by_prompt"):
        best = sum(summary["best_on_own_reward"].values())
        body += [
            "<h2>Every prompt on every reward</h2>",
            f"<p>{best} of {len(scores)} prompts beat all others on their own reward.</p>",
            _matrix(scores),
        ]
    body += ["<h2>What was run</h2>", _text_table(("Setting", "Value"), summary["settings"].items())]
    if windows := summary.get("windows"):
        body.append(f"<p>{escape(sampling_note(summary))}</p>")
        body.append(_text_table(("Clip", "From (s)", "Length (s)"), (window.values() for window in windows)))
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    path.write_text("\n".join([head, *body, "</html>\n"]), encoding="utf-8")


def sampling_note(summary: Mapping[str, Any]) -> str:
    note = f"{len(summary['windows'])} of {summary['windows_available']} windows were sampled."
    return note + (f" Skipped as too short: {', '.join(skipped)}." if (skipped := summary["skipped_clips"]) else "")


def half_failure_forces(summary: Mapping[str, Any]) -> dict[str, str]:
    beyond = f"above {summary['settings']['search_force']:g}"
    return {way: beyond if force is None else f"{force:.0f}" for way, force in summary["half_failure_force_n"].items()}


def measures(groups: Groups) -> list[str]:
    """Those that any group has, in the order of `LABELS`."""
    return [key for key in LABELS if any(key in group for group in groups.values())]


def _results_table(name: str, groups: Groups) -> str:
    def cell(group: Mapping[str, Any], key: str) -> str:
        show, interval = LABELS[key][1].format, group.get("intervals", {}).get(key)
        return (
            ""
            if key not in group
            else show(group[key]) + (f"<small>{' to '.join(map(show, interval))}</small>" if interval else "")
        )

    keys = measures(groups)
    rows = (
        [escape(label), str(group.get("trials", "")), *(cell(group, key) for key in keys)]
        for label, group in groups.items()
    )
    return _table([name.capitalize(), "Trials", *(LABELS[key][0] for key in keys)], rows)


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
    keys = measures(groups)[:_PLOTTED_MEASURES]
    if len(groups) > _PLOTTED_GROUPS or not keys:
        return ""
    figure = Figure(figsize=(11, 0.9 + 0.26 * len(groups)), layout="constrained")
    for axes, key in zip(figure.subplots(1, len(keys), sharey=True, squeeze=False)[0], keys, strict=True):
        axes.barh(range(len(groups)), [group.get(key, np.nan) for group in groups.values()], color="#7aa7d9")
        for place, group in enumerate(groups.values()):
            axes.plot(group["intervals"].get(key) or (np.nan, np.nan), (place, place), color="#1c2430")
        axes.set_yticks(range(len(groups)), [name[-40:] for name in groups], parse_math=False)
        axes.set(title=LABELS[key][0], ylim=(len(groups) - 0.5, -0.5))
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
