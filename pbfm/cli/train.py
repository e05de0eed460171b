"""`pbfm train`."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import tyro

from pbfm.errors import require
from pbfm.training.config import TrainConfig
from pbfm.training.plan import Plan
from pbfm.training.presets import PRESETS, Preset


@dataclass(frozen=True)
class Arguments:
    """Train a policy. The defaults shown are the chosen preset's or, with --resume, the run's own."""

    out: Path
    """The run's folder."""
    config: Annotated[TrainConfig, tyro.conf.arg(name="")]
    preset: Preset | None = None
    """The defaults of all other settings: gpu if there is one, and otherwise cpu."""
    motions: tuple[Path, ...] = ()
    """Motion files and folders. The word starter, or none at all, stands for the built-in starter set."""
    fps: float | None = None
    """Frame rate of the files that store none."""
    minutes: float | None = None
    """Stop this long after this start's first step, and not at --steps."""
    resume: tyro.conf.FlagCreatePairsOff[bool] = False
    """Continue the run in --out."""
    init: str | None = None
    """Start from the networks of this policy: a run folder, a policy file or builtin."""


def main(args: list[str]) -> None:
    # These flags decide the defaults of all the others, so they are read first.
    early = argparse.ArgumentParser(prog="pbfm train", add_help=False, allow_abbrev=False)
    early.add_argument("--out", type=Path)
    early.add_argument("--preset", choices=PRESETS)
    early.add_argument("--resume", action="store_true")
    for flag in ("--init", "--device", "--steps", "--minutes"):
        early.add_argument(flag)
    first, _ = early.parse_known_args(args)
    require(not (first.resume and first.init), "give --resume or --init, not both")
    require(not (first.resume and first.preset), "give --resume or --preset, not both: a run keeps its own settings")
    require(not (first.steps and first.minutes), "give --minutes or --steps, not both")

    if first.resume and first.out:
        plan = Plan.read(first.out)
    elif {"-h", "--help"} & set(args):
        plan = Plan(PRESETS[first.preset or "cpu"])
    else:
        from pbfm.training.defaults import default_config

        plan = Plan(default_config(first.preset, first.device, first.init), init=first.init)
    default = Arguments(tyro.MISSING, plan.config, motions=tuple(map(Path, plan.motions)), fps=plan.fps)
    given = tyro.cli(Arguments, prog="pbfm train", args=args, default=default)

    from pbfm.motions.sources import absolute
    from pbfm.training.loop import train

    motions = plan.motions if given.motions == default.motions else tuple(map(absolute, given.motions))
    plan = replace(plan, config=given.config, motions=motions, fps=given.fps)
    train(plan, given.out, minutes=given.minutes, resume=given.resume)
