"""A playback as an MP4, a GIF, or a sheet of stills."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageDraw

from pbfm.errors import require
from pbfm.files import writing
from pbfm.progress import progress_bar
from pbfm.robot import g1
from pbfm.viewer.figure import DARK, Figure
from pbfm.viewer.raytracer import RayTracer
from pbfm.viewer.stage import FRAME_HZ, STEPS_PER_FRAME, Playback, depth_picture, ground_mesh

_PALETTE = ["-filter_complex", "split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none"]
_ENCODINGS: dict[str, dict[str, object]] = {
    ".mp4": {"codec": "libx264", "quality": 6},
    ".gif": {"codec": "gif", "pix_fmt_out": "pal8", "quality": None, "output_params": _PALETTE},
}
SIZES = {".mp4": (640, 480), ".gif": (400, 304), ".png": (320, 320)}
_SHEET_COLUMNS, _SHEET_ROWS = 5, 3
_MARGIN = 8


def write_video(playback: Playback, figure: Figure, out: Path, seconds: float) -> None:
    """Play on for `seconds`. An .mp4 or .gif gets 25 frames a second; a .png gets 15 stills, evenly spaced."""
    suffix = out.suffix.lower()
    require(suffix in SIZES, f"{out}: the name must end in one of {', '.join(SIZES)}")
    require(0 < seconds <= 3600, f"a video must last more than 0 and at most 3600 s, not {seconds}")
    tracer, steps = RayTracer(figure, ground_mesh(playback.terrain), SIZES[suffix]), round(seconds * g1.CONTROL_HZ)
    with writing(out) as draft:
        if suffix == ".png":
            shown = np.linspace(0, steps, _SHEET_COLUMNS * _SHEET_ROWS).round().astype(int).tolist()
            _sheet(list(_pictures(playback, tracer, shown))).save(draft)
        else:
            _encode(_pictures(playback, tracer, range(0, max(steps, 1), STEPS_PER_FRAME)), draft, suffix)


def _sheet(stills: list[np.ndarray]) -> Image.Image:
    rows = [np.hstack(stills[first : first + _SHEET_COLUMNS]) for first in range(0, len(stills), _SHEET_COLUMNS)]
    return Image.fromarray(np.vstack(rows))


def _encode(pictures: Iterable[np.ndarray], out: Path, suffix: str) -> None:
    writer = imageio_ffmpeg.write_frames(
        str(out.resolve()), SIZES[suffix], fps=FRAME_HZ, ffmpeg_log_level="error", **_ENCODINGS[suffix]
    )
    with closing(writer):
        writer.send(None)
        for picture in pictures:
            writer.send(picture)


def _pictures(playback: Playback, tracer: RayTracer, steps: Sequence[int]) -> Iterator[np.ndarray]:
    """The picture at each of `steps`, with a caption and the robot's depth image."""
    now = 0
    with progress_bar("rendering", len(steps)) as show:
        for done, step in enumerate(steps, 1):
            for _ in range(step - now):
                playback.step()
            now, moment = step, playback.moment()
            image = Image.fromarray(tracer.picture(moment))
            if moment.depth is not None:
                inset = Image.fromarray(depth_picture(moment.depth, image.width // 160))
                image.paste(inset, (_MARGIN, image.height - inset.height - _MARGIN))
            text = f"{playback.title}\n{moment.caption}"
            ImageDraw.Draw(image).text((_MARGIN, _MARGIN // 2), text, DARK, font_size=8 + image.width // 100)
            show(done)
            yield np.asarray(image)
