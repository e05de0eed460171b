"""What a command's `--motions` stands for."""

from collections.abc import Sequence
from pathlib import Path

from pbfm.motions.clip import Clip
from pbfm.motions.loading import load_clips
from pbfm.motions.starter import starter_clips


def clips_or_starter(paths: Sequence[Path | str], fps: float | None) -> list[Clip]:
    """The clips in `paths` or, if there are none, the starter set."""
    return load_clips([Path(path) for path in paths], fps) if paths else starter_clips()
