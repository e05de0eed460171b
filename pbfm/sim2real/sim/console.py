"""The simulated G1 in a terminal: typed lines work its remote, and it reports how it is doing."""

import math
import os
import select
import sys

import numpy as np

from pbfm.errors import UserError
from pbfm.sim2real.runtime import heading
from pbfm.sim2real.sim.robot import USAGE, SimulatedG1

_REPORT_SECONDS = 1.0


def serve_with_console(robot: SimulatedG1) -> None:
    """Run until interrupted. The status is printed only when it changes."""
    print(f"A simulated G1 is on loopback. Its remote: {USAGE}", flush=True)
    inputs, due, last = [sys.stdin], 0.0, ""
    for now in robot.serve():
        if select.select(inputs, [], [], 0)[0]:
            typed = os.read(sys.stdin.fileno(), 4096).decode(errors="replace")
            inputs = inputs if typed else []
            for line in typed.splitlines():
                try:
                    robot.obey(line)
                except UserError as error:
                    print(error, flush=True)
        if now > due:
            due, status = now + _REPORT_SECONDS, _status(robot)
            if status != last:
                print(last := status, flush=True)


def _status(robot: SimulatedG1) -> str:
    qpos, speed = robot.world.qpos, np.linalg.norm(robot.world.qvel[:2])
    motors = "limp" if robot.motors is None else "damping" if robot.damping else "driven"
    facing = math.degrees(math.remainder(heading(qpos[3:7]), math.tau))
    place = "in the harness" if robot.harnessed else f"pelvis at {qpos[2]:.2f} m, {speed:.1f} m/s, facing {facing:.0f}°"
    return f"{'built-in controller' if robot.built_in else motors}, {place}"
