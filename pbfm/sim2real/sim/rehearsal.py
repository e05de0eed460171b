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
_PATIENCE, _ISOLATED = 60.0, "PBFM_ISOLATED"


def isolated(command: Sequence[str]) -> list[str]:
    """`command`, in a new network namespace that has nothing but loopback. Linux only."""
    return ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *command]


def isolate() -> None:
    """Start this script again in an `isolated` namespace, unless this is that start."""
    if _ISOLATED not in os.environ:
        os.execvpe("unshare", isolated([sys.executable, *sys.orig_argv[1:]]), os.environ | {_ISOLATED: "1"})


class Rehearsal:
    """The robot runs only during calls to this class. Leaving it interrupts `pbfm deploy`, as Ctrl-C would."""

    def __init__(self, robot: SimulatedG1, bundle: Path, *options: str) -> None:
        robot.reset()
        self.robot, self.log, self._serving = robot, "", robot.serve()
        self.ended = False
        """Whether `pbfm deploy` and its publisher, which share one pipe for their news, have both gone."""
        command = [sys.executable, "-m", "pbfm", "deploy", str(bundle), *options]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert self.process.stderr
        self._news = self.process.stderr
        os.set_blocking(self._news.fileno(), False)

    def until(self, condition: Callable[[], object], unless_stopped: bool = False) -> float:
        """Run until `condition` holds. Returns the seconds that it took.

        It fails after a minute or, with `unless_stopped`, as soon as `pbfm deploy` has stopped or ended.
        """
        start = time.monotonic()
        for now in self._serving:
            news = self._news.read()
            self.log, self.ended = self.log + (news or b"").decode(errors="replace"), news == b""
            if condition():
                break
            if now > start + _PATIENCE or (unless_stopped and (self.ended or "stopped:" in self.log)):
                raise RuntimeError(f"the rehearsal cannot go on. pbfm deploy said:\n{self.log}")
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

        self.until(answered, unless_stopped=True)

    def start_policy(self) -> None:
        """Do what the operator does, up to the policy's first command."""
        self.until(lambda: "ready:" in self.log, unless_stopped=True)
        self.run(0.1)
        self.press(Button.Y, "damping:")
        self.run(0.1)
        self.press(Button.A, "wait:")
        self.press(Button.R1, "run:")
        self.until(lambda: not self.robot.harnessed, unless_stopped=True)

    def cause(self, mishap: str) -> float:
        """Bring about one of `MISHAPS`. Returns the seconds until the robot was told to damp."""
        if self.robot.damping:
            raise RuntimeError(f"the robot is damping already. pbfm deploy said:\n{self.log}")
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
        self.until(lambda: self.ended or ("stopped:" in self.log and mishap not in ("interrupt", "terminate")))
        return seconds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(signal.SIGINT)
        try:
            self.until(lambda: self.ended and self.process.poll() is not None)
        finally:
            self.process.kill()
            self._news.close()
