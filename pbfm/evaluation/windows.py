"""Cutting clips into the windows that trials follow, and sampling them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from pbfm.errors import require
from pbfm.evaluation.config import WINDOW_SECONDS, EvalConfig
from pbfm.evaluation.rollouts import Trial
from pbfm.motions.clip import Clip
from pbfm.motions.library import LOOK_AHEAD, MotionLibrary
from pbfm.robot import g1
from pbfm.terrains.config import TerrainConfig

WINDOW_STEPS = WINDOW_SECONDS * g1.CONTROL_HZ
STEP_BUDGET = 1_500_000
"""By default, windows are sampled until their trials come to about this many steps."""


class Windows:
    """The sampled windows, longest first, in a library that holds nothing else."""

    def __init__(
        self,
        clips: Sequence[Clip],
        describe: Callable[[Sequence[Clip]], MotionLibrary],
        config: EvalConfig,
        per_window: int,
        whole_only: bool,
    ) -> None:
        """Each window gets `per_window` trials. With `whole_only`, clips shorter than a window are skipped."""
        lengths = [int(clip.seconds * g1.CONTROL_HZ + 1e-6) for clip in clips]
        self.skipped = [
            clip.name for clip, n in zip(clips, lengths, strict=True) if n < (WINDOW_STEPS if whole_only else 1)
        ]
        found = [
            (index, start, min(length, WINDOW_STEPS))
            for index, length in enumerate(lengths)
            for start in range(0, max(length - WINDOW_STEPS + 1, 0 if whole_only else min(length, 1)), WINDOW_STEPS)
        ]
        require(found, f"no clip is long enough; a window is {WINDOW_SECONDS} s")
        self.available = len(found)
        order = np.random.default_rng(config.seed).permutation(len(found))
        affordable = np.searchsorted(np.cumsum([found[i][2] * per_window for i in order]), STEP_BUDGET, "right")
        chosen = sorted((found[i] for i in order[: config.windows or max(1, affordable)]), key=lambda w: (-w[2], w))

        resampled = {index: clips[index].resampled() for index in {window[0] for window in chosen}}
        pieces = [
            Clip(
                clips[index].name,
                resampled[index].qpos[start : start + steps + LOOK_AHEAD + 2],
                g1.CONTROL_HZ,
            )
            for index, start, steps in chosen
        ]
        self.library = describe(pieces)
        frames = self.library.starts.tolist()
        self.steps = {frame: steps for frame, (_, _, steps) in zip(frames, chosen, strict=True)}
        self.labels = {
            frame: {
                "clip": clips[index].name,
                "start_s": start / g1.CONTROL_HZ,
                "seconds": steps / g1.CONTROL_HZ,
            }
            for frame, (index, start, steps) in zip(frames, chosen, strict=True)
        }

    def trials(self, tiles: TerrainConfig, repeats: int) -> Iterator[Trial]:
        return crossed(self.steps, tiles, repeats)

    def description(self) -> dict[str, object]:
        return {
            "windows_available": self.available,
            "windows": list(self.labels.values()),
            "skipped_clips": self.skipped,
        }


def crossed(steps: dict[int, int], tiles: TerrainConfig, repeats: int) -> Iterator[Trial]:
    """A trial from every frame of `steps`, of its length, on every tile, `repeats` times."""
    for frame, family, row in product(steps, tiles.families, tiles.rows):
        yield from (Trial(frame, steps[frame], family, row, repeat) for repeat in range(repeats))
