"""Scripted rehearsals: the real `pbfm deploy`, as a second process, against a simulated G1 whose remote we hold."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from pbfm.sim2real.sim.robot import FAULTS, SimulatedG1
from pbfm.sim2real.unitree.remote import Button

_SIGNALS = {
    "interrupt": ("policy", signal.SIGINT),
    "terminate": ("policy", signal.SIGTERM),
    "policy killed": ("policy", signal.SIGKILL),
    "policy hangs": ("policy", signal.SIGSTOP),
    "publisher killed": ("publisher", signal.SIGKILL),
    "publisher hangs": ("publisher", signal.SIGSTOP),
}
MISHAPS = ("stop button", *FAULTS, *_SIGNALS)
"""All that `Rehearsal.cause` can bring about."""
_PATIENCE = 60.0


def isolated(command: Sequence[str]) -> list[str]:
    """`command`, in a new network namespace that has nothing but loopback. Linux only."""
    return ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *command]


class Rehearsal:
    """The robot runs only during calls to this class. Leaving it interrupts `pbfm deploy`, as Ctrl-C would."""

    def __init__(self, robot: SimulatedG1, bundle: Path, *options: str) -> None:
        robot.reset()
        self.robot, self.log, self._serving = robot, "", robot.serve()
        command = [sys.executable, "-m", "pbfm", "deploy", str(bundle), *options]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert self.process.stderr
        self._news = self.process.stderr
        os.set_blocking(self._news.fileno(), False)

    def until(self, condition: Callable[[], object]) -> float:
        """Run until `condition` holds. Returns the seconds that it took."""
        start = time.monotonic()
        for now in self._serving:
            self.log += (self._news.read() or b"").decode(errors="replace")
            if condition():
                break
            if now > start + _PATIENCE:
                raise TimeoutError(f"the rehearsal is stuck. pbfm deploy said:\n{self.log}")
        return time.monotonic() - start

    def run(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() >= end)

    def press(self, button: Button, answer: str) -> None:
        """Press a button, again if need be, until `pbfm deploy` says `answer`."""
        before, due = len(self.log), 0.0

        def answered() -> bool:
            nonlocal due
            if time.monotonic() > due:
                self.robot.press(button)
                due = time.monotonic() + 1.0
            return answer in self.log[before:]

        self.until(answered)

    def start_policy(self) -> None:
        """Do what the operator does, up to the policy's first command."""
        self.until(lambda: "ready:" in self.log)
        self.run(0.1)
        self.press(Button.Y, "damping:")
        self.run(0.1)
        self.press(Button.A, "wait:")
        self.press(Button.R1, "run:")
        self.until(lambda: not self.robot.harnessed)

    def cause(self, mishap: str) -> float:
        """Bring about one of `MISHAPS`. Returns the seconds until the robot is told to damp."""
        if mishap in _SIGNALS:
            name, number = _SIGNALS[mishap]
            publisher = int(re.findall(r"publisher is process (\d+)", self.log)[0])
            os.kill(self.process.pid if name == "policy" else publisher, number)
        elif mishap == "stop button":
            self.robot.press(Button.R2)
        else:
            self.robot.obey(f"fault {mishap}")
        seconds = self.until(lambda: self.robot.damping)
        self.robot.fault = None
        self.process.send_signal(signal.SIGCONT)
        return seconds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(signal.SIGINT)
        try:
            self.until(lambda: self.process.poll() is not None)
            # The publisher holds the same pipe, so its end is the end of both processes.
            self.log += self.process.communicate(timeout=_PATIENCE)[1].decode(errors="replace")
        finally:
            self.process.kill()
