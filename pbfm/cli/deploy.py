"""`pbfm deploy`."""

import logging
from pathlib import Path
from typing import Annotated

import tyro

from pbfm.sim2real.config import DeployConfig


def deploy(bundle: Path, /, config: Annotated[DeployConfig, tyro.conf.arg(name="")]) -> int:
    """Run a bundle on a G1. On the remote, Y takes over, A takes the pose, R1 starts, and R2 or L2 stops.

    Args:
        bundle: A folder from `pbfm export`.
    """
    from pbfm.sim2real.deploy import deploy

    logging.basicConfig(format="%(message)s", level=logging.INFO)
    return int(not deploy(bundle, config))


def main(args: list[str]) -> int:
    return tyro.cli(deploy, prog="pbfm deploy", args=args, config=(tyro.conf.FlagCreatePairsOff,))
