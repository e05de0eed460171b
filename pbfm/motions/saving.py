"""Writes motions, in the form that the file's name asks for."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pbfm.errors import require
from pbfm.files import writing
from pbfm.motions.clip import Clip
from pbfm.motions.formats.csv import write_csv
from pbfm.motions.formats.packed import write_packed
from pbfm.motions.formats.raw import listed
from pbfm.motions.loading import read_each, repaired_clips
from pbfm.motions.recording import HINTS_FILE, Hints, Recording
from pbfm.progress import console


def check_destination(path: Path) -> None:
    require(
        path.suffix in (".csv", ".safetensors"),
        f"{path}: expected a name ending in .csv (Unitree's form) or .safetensors (packed)",
    )


def save(recordings: Sequence[Recording], path: Path) -> None:
    """Write one motion as Unitree CSV, or any number packed, and say what was written."""
    check_destination(path)
    summary = f"Wrote {path}: {sum(len(recording.qpos) for recording in recordings):,} frames"
    with writing(path) as draft:
        if path.suffix == ".safetensors":
            write_packed(draft, [Clip(item.name, item.qpos, item.known_fps(), item.weight) for item in recordings])
        else:
            require(
                len(recordings) == 1,
                f"a CSV file holds one motion, not {len(recordings)} ({listed(r.name for r in recordings)}); "
                "pick one with --clip, or write a .safetensors file",
            )
            write_csv(draft, recordings[0].qpos)
            if fps := recordings[0].fps:
                summary += f" at {fps:g} fps. CSV stores no rate, so put `fps = {fps:g}` in its {HINTS_FILE}"
    console.print(f"{summary}.")


def convert(paths: Sequence[Path], out: Path, hints: Hints, repair: bool, clip: str | None) -> None:
    """Write the motions under `paths`, or only the one called `clip`, to `out` at their own rates."""
    check_destination(out)
    require(out.resolve() not in [path.resolve() for path in paths], f"{out} is the source; name another file")

    def prepared(recording: Recording) -> list[Recording]:
        if repair:
            clips, notes = repaired_clips(recording)
            return [replace(recording, name=c.name, qpos=c.qpos, notes=tuple(notes)) for c in clips]
        return [recording if out.suffix == ".csv" else replace(recording, fps=recording.known_fps())]

    groups, problems = read_each(paths, hints, prepared)
    require(not problems, problems)
    recordings = [recording for group in groups for recording in group]
    chosen = [recording for recording in recordings if clip in (None, recording.name, recording.name.rsplit("#", 1)[0])]
    require(chosen, f"no motion is called {clip!r}; there are {listed(r.name for r in recordings)}")
    for recording in chosen:
        if recording.notes:
            console.print(f"{recording.name}: {'; '.join(recording.notes)}")
    save(chosen, out)
