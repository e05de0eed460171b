"""From the paths that a user names to clips."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pbfm.errors import UserError, require
from pbfm.motions.clip import Clip
from pbfm.motions.formats.csv import read_csv
from pbfm.motions.formats.npz import read_npz
from pbfm.motions.formats.packed import read_packed
from pbfm.motions.formats.pickles import read_pickle
from pbfm.motions.formats.raw import check_file, listed
from pbfm.motions.recognition import recognise
from pbfm.motions.recording import HINTS_FILE, Hints, Recording
from pbfm.motions.repair import repair
from pbfm.progress import console, tracked

_READERS = {".csv": read_csv, ".npz": read_npz, ".pkl": read_pickle, ".safetensors": read_packed}
_ONLY_IF_NAMED = {".tsv": read_csv, ".txt": read_csv, ".pickle": read_pickle, ".joblib": read_pickle}


def load_clips(paths: Sequence[Path], fps: float | None = None) -> list[Clip]:
    """Read files and folders into clips at their source rates, grounded and free of root jumps.

    Args:
        paths: Taken in the order given. A folder stands for the motion files below it, sorted.
        fps: The frame rate of files that store none.

    Raises:
        UserError: One, for all the files that cannot be used.
    """
    results, problems = read_each(paths, Hints(fps), repaired_clips)
    require(not problems, problems)
    changed = [clips[0].name for clips, notes in results if notes]
    if changed:
        console.print(
            f"Repaired or inferred something in {len(changed)} of {len(results)} motions "
            f"({listed(changed, 3)}); `pbfm motions inspect` says what."
        )
    return [clip for clips, _ in results for clip in clips]


def repaired_clips(recording: Recording) -> tuple[list[Clip], list[str]]:
    """The clips that one recording gives, and notes on all that was inferred or changed."""
    fps = recording.known_fps()
    done = repair(recording.qpos, fps)
    clips = [
        Clip(f"{recording.name}#{number}" if len(done.pieces) > 1 else recording.name, piece, fps, recording.weight)
        for number, piece in enumerate(done.pieces, 1)
    ]
    return clips, [*recording.notes, *done.notes()]


def read_each[T](paths: Sequence[Path], hints: Hints, use: Callable[[Recording], T]) -> tuple[list[T], str]:
    """Apply `use` to every motion under `paths`. Returns the results, and a message about all failures."""
    files, failures = _find_files(paths)
    results: list[T] = []
    for (file, top), name in tracked(list(zip(files.items(), _names(list(files)), strict=True)), "Reading"):
        try:
            local, weight = _local_hints(hints, file, top)
            results += [use(replace(found, weight=weight * found.weight)) for found in read_file(file, local, name)]
        except UserError as error:
            failures[str(error)].append(file)
    lines = [f"{', '.join(map(str, sources))}: {cause}" for cause, sources in failures.items()]
    count = sum(map(len, failures.values()))
    return results, "\n  ".join([f"{count} motion files cannot be used:"] * (count > 1) + lines)


def read_file(path: Path, hints: Hints, name: str) -> list[Recording]:
    """The motions in one file, unrepaired. One alone is called `name`; several, `name/their own name`."""
    suffix = path.suffix.lower()
    require(suffix != ".bvh", "this is human motion; turn it into the G1's with `pbfm motions retarget`")
    reader = (_READERS | _ONLY_IF_NAMED).get(suffix)
    check_file(path)
    if reader is None:
        raise UserError(f"unknown kind of file; expected {listed(_READERS)}")
    motions = reader(path, hints)
    if len(motions) == 1:
        return [replace(recognise(motions[0], hints), name=name)]
    recordings = []
    for raw in motions:
        try:
            recordings.append(replace(recognise(raw, hints), name=f"{name}/{raw.name}"))
        except UserError as error:
            raise UserError(f"motion {raw.name!r}: {error}") from error
    return recordings


def _find_files(paths: Sequence[Path]) -> tuple[dict[Path, Path], defaultdict[str, list[Path]]]:
    """Each file once, with the folder that it was found under; and the paths that gave none, by cause."""
    require(paths, "no motion file or folder was given")
    found: dict[Path, tuple[Path, Path]] = {}
    failures = defaultdict(list)
    for path in map(Path, paths):
        if not path.is_dir():
            found.setdefault(path.resolve(), (path, path.parent))
            continue
        below = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in _READERS
            and not file.is_dir()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        for file in below:
            found.setdefault(file.resolve(), (file, path))
        if not below:
            failures[f"no motion files ({listed(_READERS)}) in this folder"].append(path)
    return dict(found.values()), failures


def _names(files: list[Path]) -> list[str]:
    """Each file's stem or, where several share one, as much of the path's end as tells them apart."""
    namesakes = defaultdict(list)
    for file in files:
        namesakes[file.stem].append(file)
    names: dict[Path, str] = {}
    for stem, group in namesakes.items():
        depth, ends = 0, [stem] * len(group)
        while len(set(ends)) < len(group):
            depth += 1
            ends = ["/".join(file.absolute().parts[-depth:]) for file in group]
        names.update(zip(group, ends, strict=True))
    return [names[file] for file in files]


def _local_hints(hints: Hints, file: Path, top: Path) -> tuple[Hints, float]:
    """`hints` with those of the nearest `motions.toml` between `file` and `top`, and its weight."""
    for folder in file.parents[: len(file.relative_to(top).parts)]:
        if (folder / HINTS_FILE).is_file():
            return hints.with_file(folder / HINTS_FILE)
    return hints, 1.0
