"""`pbfm replay`."""

from pathlib import Path
from typing import Annotated

import tyro


def replay(
    bundle: Annotated[Path, tyro.conf.arg(metavar="BUNDLE")],
    recording: Annotated[Path, tyro.conf.arg(metavar="RECORDING")],
    /,
) -> int:
    """Show a run's events, and give its inputs to the runtime again. The status is 1 if the answers differ.

    Args:
        bundle: The folder that was deployed.
        recording: A file that `pbfm deploy` wrote.
    """
    from pbfm.sim2real.recording import Recording
    from pbfm.sim2real.replay import TOLERANCE, replay
    from pbfm.sim2real.runtime import Runtime

    recorded = Recording(recording)
    for seconds, text in recorded.notes:
        print(f"{seconds:8.2f} s  {text}")
    result = replay(Runtime(bundle), recorded)
    print(f"Over {result.steps} steps of the policy, the largest difference is {result.error:.1e}.")
    return int(not result.error <= TOLERANCE)


def main(args: list[str]) -> int:
    return tyro.cli(replay, prog="pbfm replay", args=args)
