"""`pbfm motions`: inspect, convert, fetch and retarget motion files."""

import dataclasses
from importlib.util import find_spec
from json import dumps
from pathlib import Path
from typing import Annotated, Literal

import tyro

from pbfm.errors import require
from pbfm.motions.recording import Hints, Recording

HintOptions = Annotated[Hints, tyro.conf.arg(name="")]
_NO_HINTS = Hints()


def inspect(paths: list[Path], /, json: bool = False, plot: Path | None = None, hints: HintOptions = _NO_HINTS) -> None:
    """Report each motion's form, rate, length, foot height, joint-limit excess and root jumps.

    Args:
        paths: Motion files, or folders of them.
        json: Print a JSON list instead of a table.
        plot: Also draw the motion, which must be a single one, to this image file.
    """
    from rich.console import Console

    from pbfm.motions import inspection
    from pbfm.motions.loading import read_each

    found, problems = read_each(paths, hints, lambda motion: (inspection.report(motion), motion))
    reports = [report for report, _ in found]
    if json:
        print(dumps([dataclasses.asdict(report) for report in reports], indent=2))
    elif reports:
        Console().print(inspection.table(reports))
        print("", *inspection.remarks(reports), sep="\n")
    require(not problems, problems)
    if plot:
        require(len(found) == 1, f"--plot draws one motion, not {len(found)}")
        inspection.plot(found[0][1], plot)


def convert(
    paths: list[Path],
    /,
    out: Path,
    repair: bool = False,
    clip: str | None = None,
    hints: HintOptions = _NO_HINTS,
) -> None:
    """Write motions in another form, at their own frame rates.

    Args:
        paths: Motion files, or folders of them.
        out: A .csv file for one motion in Unitree's 36 columns, or a .safetensors file for any number.
        repair: Also ground the motions and take out root jumps, as loading them for training does.
        clip: Write only the motion that `inspect` shows under this name.
    """
    from pbfm.motions import saving

    saving.convert(paths, out, hints, repair, clip)


def fetch(dataset: Literal["lafan"], /, out: Path = Path("motions/lafan")) -> None:
    """Download a set of motions from the Hugging Face Hub, show its licence, and check the files.

    Args:
        dataset: `lafan` is Unitree's retargeting of LaFAN1: 40 clips, 147 minutes, 90 MB, non-commercial.
        out: The folder to put it in.
    """
    _require_extra("fetch", "huggingface_hub")
    from pbfm.motions.download import fetch_lafan

    fetch_lafan(out)


def retarget(bvh: Path, /, out: Path, bone_map: Path | None = None) -> None:
    """Turn human motion capture into G1 motion.

    Args:
        bvh: The human motion.
        out: A .csv or .safetensors file.
        bone_map: A TOML file that describes the skeleton, if it is not LaFAN1's.
    """
    _require_extra("retarget", "mink")
    from pbfm.motions.retargeting.bone_map import LAFAN
    from pbfm.motions.retargeting.files import retarget_bvh
    from pbfm.motions.saving import check_destination, save

    check_destination(out)
    clip = retarget_bvh(bvh, bone_map or LAFAN)
    save([Recording("bvh", clip.qpos, clip.fps, clip.name)], out)


def _require_extra(extra: str, module: str) -> None:
    require(find_spec(module), f"this command needs {module}; in pbfm's source folder, run `pip install '.[{extra}]'`")


def main(args: list[str]) -> None:
    """Run `pbfm motions` with the arguments that follow it."""
    tyro.extras.subcommand_cli_from_dict(
        {"inspect": inspect, "convert": convert, "fetch": fetch, "retarget": retarget},
        prog="pbfm motions",
        description="Inspect, convert, fetch and retarget motion files.",
        args=args,
        config=(tyro.conf.FlagCreatePairsOff,),
    )
