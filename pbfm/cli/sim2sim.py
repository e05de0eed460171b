"""`pbfm sim2sim`."""

from pathlib import Path
from typing import Annotated

import tyro

from pbfm.sim2real.config import Sim2SimConfig


def sim2sim(
    bundle: Path,
    /,
    out: Path,
    config: Annotated[Sim2SimConfig, tyro.conf.arg(name="")],
    motions: tuple[Path, ...] = (),
    fps: float | None = None,
) -> int:
    """Track clips with the robot's runtime in plain MuJoCo. The status is 1 if a threshold fails.

    Args:
        bundle: A folder from `pbfm export`.
        out: The folder for summary.json, trials.csv and report.html.
        motions: Motion files and folders. Without any, the built-in starter set.
        fps: Frame rate of the files that store none.
    """
    from pbfm.evaluation.terminal import print_summary
    from pbfm.evaluation.wording import verdict
    from pbfm.motions.sources import clips_or_starter
    from pbfm.sim2real.sim.sim2sim import sim2sim

    summary = sim2sim(bundle, clips_or_starter(motions, fps), out, config)
    print_summary(summary, out)
    for name, sweep in summary["by_condition"].items():
        print(f"{name:>14}: {sweep['fall_rate']:4.0%} falls, {sweep['joint_mae_rad']:.3f} rad joint error")
    print(verdict(summary))
    return int(bool(summary["failures"]))


def main(args: list[str]) -> int:
    return tyro.cli(sim2sim, prog="pbfm sim2sim", args=args)
