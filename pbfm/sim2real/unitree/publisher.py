"""The process that sends motor commands at 500 Hz. It damps for good if the policy's process falls silent."""

import functools
import gc
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from typing import Self

import numpy as np

from pbfm.errors import require
from pbfm.sim2real.pacing import ticks
from pbfm.sim2real.stopping import DAMPING, ENDING_SIGNALS
from pbfm.sim2real.unitree.bus import COMMAND, Bus
from pbfm.sim2real.unitree.messages import low_command

PERIOD = 0.002
LINGER = 0.3
"""Seconds of damping that are sent after the policy's process has gone."""
_READY, _LARGEST = b"ready", 4096
_PATIENCE = 5.0


class Publisher:
    """The policy process's end of it. Nothing reaches the robot before the first `send`."""

    def __init__(self, bus: Bus, interface: str | None, mode_machine: int, timeout: float) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            arguments = map(str, (theirs.fileno(), mode_machine, timeout, interface or ""))
            # In a session of its own, so that Ctrl-C, Ctrl-Z and a closed terminal pass it by.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *arguments], pass_fds=[theirs.fileno()], start_new_session=True
            )
        require(self._socket.recv(_LARGEST) == _READY, "the command publisher did not start")
        self._socket.setblocking(False)
        self._spare, self._damping = bus.writer(COMMAND), low_command(mode_machine, DAMPING)
        self._timeout, self._heard, self._sent = timeout, 0.0, False
        self.failure: str | None = None
        """Why the publisher no longer obeys, once it does not."""

    def send(self, motors: np.ndarray) -> None:
        """Have targets, kp and kd (3, 29) repeated until the next call. After a `failure`, damp from here."""
        now = time.monotonic()
        if not self._sent:
            self._sent, self._heard = True, now
        try:
            with suppress(BlockingIOError):  # each command is answered: with `_READY`, or with why it was refused
                while (answer := self._socket.recv(_LARGEST)) == _READY:
                    self._heard = now
                self.failure = self.failure or answer.decode() or "the command publisher has died"
            self._socket.send(motors.astype(np.float64).tobytes())
        except OSError as error:
            self.failure = self.failure or f"the command publisher has died ({error.strerror})"
        if not self.failure and now - self._heard > self._timeout and motors[1].any():
            self.failure = "the command publisher hangs"
            self.process.kill()  # or it might wake, and repeat an old command
        if self.failure:
            self._spare.write(self._damping)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._socket.close()
        if self._sent:
            self._spare.write(self._damping)
        try:
            self.process.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            self.process.kill()


class _Relay:
    """The publisher's end: the command that stands."""

    def __init__(self, policy: socket.socket, timeout: float) -> None:
        self._policy, self._timeout, self._heard = policy, timeout, 0.0
        self.motors: np.ndarray | None = None
        self.failure: str | None = None
        self.closed = False

    def fail(self, cause: str) -> None:
        self.failure = self.failure or cause
        if self.motors is not None:
            self.motors = DAMPING

    def poll(self, now: float) -> None:
        try:
            while data := self._policy.recv(_LARGEST):
                self.motors, self._heard = np.frombuffer(data).reshape(DAMPING.shape), now
                if self.failure or not np.abs(self.motors).max() < 1e4:
                    self.fail("a motor command was not finite")
                self._policy.send(self.failure.encode() if self.failure else _READY)
            self.closed = True
        except BlockingIOError:
            pass
        except ConnectionError:
            self.closed = True
        if self.closed or (self.motors is not None and self.motors[1].any() and now - self._heard > self._timeout):
            self.fail(f"the policy's process sent no command for {self._timeout:g} s")


def _serve(policy: socket.socket, mode_machine: int, timeout: float, interface: str | None) -> None:
    bus, relay = Bus(interface), _Relay(policy, timeout)
    writer, damping = bus.writer(COMMAND), low_command(mode_machine, DAMPING)
    for number in ENDING_SIGNALS:
        signal.signal(number, lambda *_: relay.fail("the command publisher got a signal"))
    gc.freeze()  # so that no collection has to walk all that start-up loaded
    policy.send(_READY)
    policy.setblocking(False)
    standing, command = None, None
    try:
        for now in ticks(PERIOD):
            relay.poll(now)
            if relay.closed:
                break
            if relay.motors is not None:
                if relay.motors is not standing:
                    standing, command = relay.motors, low_command(mode_machine, relay.motors)
                    command.serialize = functools.cache(command.serialize)  # most of the cost, and it is sent ten times
                writer.write(command)
    finally:
        if relay.motors is not None:
            for _ in zip(range(round(LINGER / PERIOD)), ticks(PERIOD), strict=False):
                writer.write(damping)


if __name__ == "__main__":
    _descriptor, _mode, _seconds, _interface = sys.argv[1:]
    _serve(socket.socket(fileno=int(_descriptor)), int(_mode), float(_seconds), _interface or None)
