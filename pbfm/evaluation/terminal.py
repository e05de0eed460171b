"""A summary's main table, for the terminal."""

from pathlib import Path

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Column, Table

from pbfm.evaluation import wording
from pbfm.evaluation.results import REPORT_FILE, Summary
from pbfm.evaluation.wording import LABELS

_MAIN_GROUP = ("by_force", "by_goal", "by_task", "by_terrain")
_COLUMNS = 5


def print_summary(summary: Summary, out: Path | str) -> None:
    key = next(key for key in _MAIN_GROUP if key in summary)
    groups = summary[key] | {"all": summary}
    shown = wording.measures(groups)[:_COLUMNS]
    # In a narrow terminal, names wrap and figures stay whole.
    figures = (
        Column(title, justify="right", min_width=7, max_width=8)
        for title in ("Trials", *(LABELS[name][0] for name in shown))
    )
    table = Table(Column(wording.group_title(key), overflow="fold"), *figures, box=SIMPLE_HEAD, padding=0)
    for label, group in groups.items():
        table.add_row(
            label,
            str(group["trials"]),
            *(wording.figure(name, group[name], "compared" in summary) if name in group else "" for name in shown),
        )
    console = Console(markup=False, highlight=False)
    console.print(summary["controller"], table, sep="\n")
    if "half_failure_force_n" in summary:
        forces = "; ".join(f"{name}, {force}" for name, force in wording.half_failure_forces(summary).items())
        console.print(f"Half the trials fall or fail when pushed: {forces}.", soft_wrap=True)
    if "windows" in summary:
        console.print(wording.sampling_note(summary), soft_wrap=True)
    for warning in wording.warnings(summary):
        console.print(warning, soft_wrap=True)
    console.print(f"Report: {Path(out, REPORT_FILE)}", soft_wrap=True)
