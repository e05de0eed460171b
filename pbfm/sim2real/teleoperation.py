"""The teleoperation socket: one UDP datagram per timestamped pose of the G1."""

import math
import socket
import struct
import time
from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pbfm.errors import UserError, require
from pbfm.robot import g1
from pbfm.sim2real.config import TELEOPERATION_ADDRESS

FRAME = struct.Struct("<4sd36f")
"""`MAGIC`, seconds on the sender's own clock, and `qpos` over a floor at height zero."""
MAGIC = b"G1Q1"
BUFFER = 0.08
"""Poses are played this long after they were due, so that uneven arrivals do not become uneven motion (s).

A frame that takes this much longer on its way than the quickest has missed its turn, and is dropped as late.
"""
_LONGEST_GAP = 0.2  # seconds between two frames that are still interpolated, and that a clock may leap ahead
_NEW_SENDER = 1.0  # seconds with no good frame, after which any clock is accepted
_CLOCK_DRIFT = 5e-3
_RANGE_SLACK, _HEIGHTS, _FARTHEST = 0.5, (-0.1, 2.0), 1e4
_FRAMES_PER_POLL = 256


class _Socket:
    def __init__(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        require(host and port.isdecimal() and int(port) < 2**16, f"an address is HOST:PORT, not {address!r}")
        self.address = (host, int(port))
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._socket.close()


class PoseSender(_Socket):
    """Sends poses to `pbfm deploy --teleop`."""

    def __init__(self, address: str = TELEOPERATION_ADDRESS) -> None:
        super().__init__(address)

    def send(self, qpos: ArrayLike, seconds: float | None = None) -> None:
        """Send a pose (36) that was measured at `seconds`, or now."""
        pose = np.asarray(qpos, float)
        if fault := _fault(pose):
            raise UserError(f"the pose cannot be sent: {fault}")
        self._socket.sendto(FRAME.pack(MAGIC, time.monotonic() if seconds is None else seconds, *pose), self.address)

    def stream(self, poses: Iterable[ArrayLike], fps: float) -> None:
        """Send poses in real time."""
        start = time.monotonic()
        for index, pose in enumerate(poses):
            due = start + index / fps
            time.sleep(max(0.0, due - time.monotonic()))
            self.send(pose, due)


class PoseReceiver(_Socket):
    """Gives the sender's pose at any time. The two clocks need not agree, only run at the same rate."""

    def __init__(self, address: str = TELEOPERATION_ADDRESS) -> None:
        super().__init__(address)
        try:
            self._socket.bind(self.address)
        except OSError as error:
            self._socket.close()
            raise UserError(f"cannot listen for teleoperation on {address}: {error}") from error
        self._socket.setblocking(False)
        self.address = self._socket.getsockname()
        self.counts = Counter(accepted=0, malformed=0, late=0)
        self._frames: deque[tuple[float, np.ndarray]] = deque(maxlen=4 * _FRAMES_PER_POLL)
        self._offset, self._accepted = 0.0, -math.inf  # our clock less the sender's; when the last good frame came

    def poll(self, now: float) -> None:
        """Take in the frames that have arrived, but never so many that a flood holds up the robot."""
        with suppress(BlockingIOError):
            for _ in range(_FRAMES_PER_POLL):
                self.counts[self._take(self._socket.recv(FRAME.size + 1), now)] += 1

    def pose(self, now: float) -> np.ndarray | None:
        """The pose (36) to play now, or None in a dropout."""
        wanted = now - self._offset - BUFFER
        for (after, second), (before, first) in pairwise(reversed(self._frames)):
            if before <= wanted:
                if wanted > after or after - before > _LONGEST_GAP:
                    return None
                return first + (wanted - before) / (after - before) * (second - first)
        return None

    def _take(self, data: bytes, now: float) -> str:
        if len(data) != FRAME.size:
            return "malformed"
        magic, seconds, *values = FRAME.unpack(data)
        pose = np.array(values)
        if magic != MAGIC or not math.isfinite(seconds) or _fault(pose):
            return "malformed"
        if now - self._accepted > _NEW_SENDER:
            self._frames.clear()
            self._offset = now - seconds
        else:
            last_seconds, last_pose = self._frames[-1]
            if seconds <= last_seconds or not -_LONGEST_GAP <= now - seconds - self._offset <= BUFFER:
                return "late"
            self._offset = min(now - seconds, self._offset + _CLOCK_DRIFT * (now - self._accepted))
            pose[3:7] *= math.copysign(1, pose[3:7] @ last_pose[3:7])  # so that interpolation goes the short way
        self._frames.append((seconds, pose))
        self._accepted = now
        return "accepted"


def _fault(pose: np.ndarray) -> str | None:
    if pose.shape != (36,):
        return f"it has shape {pose.shape}, and not the 36 values of position, quaternion and joints"
    if not np.abs(pose).max() < _FARTHEST:
        return "a value is not finite, or far too large"
    if abs(np.linalg.norm(pose[3:7]) - 1) > 0.1:
        return "its quaternion does not have length 1"
    if not _HEIGHTS[0] < pose[2] < _HEIGHTS[1]:
        return f"its pelvis is {pose[2]:.3g} m above the floor"
    if np.abs(pose[7:] - pose[7:].clip(*g1.JOINT_LIMITS.T)).max() > _RANGE_SLACK:
        return "a joint is far beyond its range; are the angles in radians, and in the G1's order?"
    return None
