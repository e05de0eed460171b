"""Causes every mishap in the real `pbfm deploy`, on the simulated G1, and times it until the robot is told to damp.

python benchmarks/damping.py [BUNDLE]
"""

import sys
import tempfile
from pathlib import Path

from pbfm.sim2real.bundle import Bundle
from pbfm.sim2real.config import Limits
from pbfm.sim2real.sim.rehearsal import MISHAPS, Rehearsal, isolate
from pbfm.sim2real.sim.robot import SimulatedG1
from pbfm.sim2real.unitree.bus import COMMAND

RIDDEN_OUT = dict.fromkeys(("state", "frozen", "crc"), Limits.state) | {"depth": Limits.depth, "remote": Limits.remote}
RIDDEN_OUT |= dict.fromkeys(("policy hangs", "publisher hangs"), Limits.command)


def main(folder: Path | str = Path(__file__).parents[1] / "tests/sim2real/bundle_v1") -> None:
    bundle = Bundle(folder)
    robot = SimulatedG1(bundle)
    print(f"{'mishap':18}{'limit (ms)':>11}{'to damping (ms)':>17}  cause given")
    with tempfile.TemporaryDirectory() as scratch:
        for mishap in MISHAPS:
            with Rehearsal(robot, bundle.folder, "--drive", "--recordings", scratch) as run:
                run.start_policy()
                seconds = run.cause(mishap)
            cause = run.log.partition("stopped: ")[2].partition("\n")[0]
            print(f"{mishap:18}{1000 * RIDDEN_OUT.get(mishap, 0):11.0f}{1000 * seconds:17.0f}  {cause}", flush=True)
        with Rehearsal(robot, bundle.folder, "--drive", "--recordings", scratch) as run:
            run.start_policy()
            commands = robot.bus.reader(COMMAND, kept=2000)
            run.run(1.0)
            stamps = [command.sample_info.source_timestamp for command in commands.take(2000)]
    print(f"Commands were sent at {1e9 * (len(stamps) - 1) / (stamps[-1] - stamps[0]):.0f} Hz.")


if __name__ == "__main__":
    isolate()
    main(*sys.argv[1:])
