"""`pbfm simulate`."""

from pathlib import Path

import tyro


def simulate(bundle: Path, /, terrain: str = "flat", row: int = 0) -> None:
    """Serve a simulated G1 on loopback, for `pbfm deploy` to run on. Lines typed here work its remote.

    Args:
        bundle: A folder from `pbfm export`. It gives the robot's variant and the camera's rays.
        terrain: The family of the robot's tile.
        row: Its difficulty, from 0 to 9.
    """
    from pbfm.sim2real.bundle import Bundle
    from pbfm.sim2real.sim.console import serve_with_console
    from pbfm.sim2real.sim.robot import SimulatedG1

    serve_with_console(SimulatedG1(Bundle(bundle), terrain, row))


def main(args: list[str]) -> None:
    tyro.cli(simulate, prog="pbfm simulate", args=args)
