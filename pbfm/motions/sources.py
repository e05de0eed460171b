"""What a command's `--motions` stands for."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pbfm.motions.clip import Clip
from pbfm.motions.loading import load_clips
from pbfm.motions.starter import starter_clips

STARTER = "starter"
_STARTER_SHARE = 0.15  # of the samples, beside other clips: its four minutes would be lost among hours


def absolute(path: Path | str) -> str:
    """`path` for any working directory. The word `starter` stays, unless a file or folder has that name."""
    return STARTER if str(path) == STARTER and not Path(path).exists() else str(Path(path).resolve())


def clips_or_starter(paths: Sequence[Path | str], fps: float | None) -> list[Clip]:
    """The clips in `paths`; and the starter set, if there are none or one is the word `starter`.

    As a string, that word is a result of `absolute`, so no folder of its name is looked for again.
    """
    files = [Path(path) for path in paths if path != STARTER and absolute(path) != STARTER]
    if not files:
        return starter_clips()
    clips = load_clips(files, fps)
    if len(files) == len(paths):
        return clips
    starter = starter_clips()
    weight = _STARTER_SHARE / (1 - _STARTER_SHARE) * _mass(clips) / _mass(starter)
    return clips + [replace(clip, weight=weight) for clip in starter]


def _mass(clips: Sequence[Clip]) -> float:
    return sum(clip.weight * clip.seconds for clip in clips)
