"""`pbfm teleop`."""

from pathlib import Path

import tyro

from pbfm.errors import require
from pbfm.sim2real.config import TELEOPERATION_ADDRESS


def teleop(motions: tuple[Path, ...], /, to: str = TELEOPERATION_ADDRESS, fps: float | None = None) -> None:
    """Stream motions in real time to `pbfm deploy --teleop`.

    Args:
        motions: Motion files and folders, in any form that `pbfm motions inspect` reads.
        to: HOST:PORT of the teleoperation socket.
        fps: Frame rate of the files that store none.
    """
    from pbfm.motions.sources import clips_or_starter
    from pbfm.sim2real.teleoperation import PoseSender

    require(motions, "give a motion file, a folder, or the word starter")
    with PoseSender(to) as sender:
        for clip in clips_or_starter(motions, fps):
            print(f"{clip.name}: {clip.seconds:.1f} s", flush=True)
            resampled = clip.resampled()
            sender.stream(resampled.qpos, resampled.fps)


def main(args: list[str]) -> None:
    tyro.cli(teleop, prog="pbfm teleop", args=args)
