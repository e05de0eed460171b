"""Recordings of a run, step by step. A bundle's reference is one too: of the training policy.

After one line of JSON, a file is a series of entries: a tag, a length, a time, then the content.
It is only appended to, so a crash costs no more than its end.
"""

import json
import logging
import queue
import struct
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from pbfm.errors import UserError, require
from pbfm.robot import g1
from pbfm.sim2real.runtime import Cue, Readings

_KIND, _VERSION = "pbfm recording", 1
_ENTRY = struct.Struct("<cId")  # tag, length of the content, seconds since the start
_READINGS, _STEP, _FIRST_STEP, _DEPTH, _NOTE = b"R", b"S", b"F", b"D", b"N"
_READINGS_SPLIT = np.cumsum([g1.NUM_JOINTS, g1.NUM_JOINTS, 4])
_SHAPE = struct.Struct("<2H")

log = logging.getLogger(__name__)


class Decision(NamedTuple):
    """What the policy was given in one step, and what it answered."""

    first: bool  # it was reset just before
    cue: Cue
    depth: np.ndarray | None
    action: np.ndarray
    target: np.ndarray


class Step(NamedTuple):
    seconds: float
    readings: Readings
    decision: Decision | None  # None while the policy is not in control


class Note(NamedTuple):
    seconds: float
    text: str


class Recorder:
    """Writes a new file from a thread of its own, so that a slow or full disk never holds up the robot."""

    def __init__(self, path: Path, fingerprint: str) -> None:
        self.path = path
        self._file = path.open("xb", buffering=0)
        self._file.write(json.dumps({"kind": _KIND, "version": _VERSION, "policy": fingerprint}).encode() + b"\n")
        self._queue: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._drain, daemon=True)
        self._thread.start()

    def step(self, seconds: float, readings: Readings, decision: Decision | None) -> None:
        entries = [(_READINGS, _floats(*readings))]
        if decision:
            if decision.depth is not None:
                entries.append((_DEPTH, _SHAPE.pack(*decision.depth.shape) + _floats(decision.depth.ravel())))
            content = _floats(decision.action, decision.target, decision.cue.packed())
            entries.append((_FIRST_STEP if decision.first else _STEP, content))
        self._put(seconds, entries)

    def note(self, seconds: float, text: str) -> None:
        self._put(seconds, [(_NOTE, text.encode())])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._queue.put(b"")
        self._thread.join()

    def _put(self, seconds: float, entries: list[tuple[bytes, bytes]]) -> None:
        if self._thread.is_alive():
            self._queue.put(b"".join(_ENTRY.pack(tag, len(content), seconds) + content for tag, content in entries))

    def _drain(self) -> None:
        with self._file:
            try:
                for data in iter(self._queue.get, b""):
                    self._file.write(data)
            except OSError as error:
                log.error("The recording %s ends here: %s", self.path, error)


class Recording:
    """A recording, read as far as its last whole entry."""

    def __init__(self, path: Path) -> None:
        require(not path.is_dir(), f"{path} is a folder; a recording is one .rec file")
        with path.open("rb") as file:
            line = file.readline(1000)
            require(line.startswith(b'{"kind": "%s"' % _KIND.encode()), f"{path} is not a pbfm recording")
            content = file.read()
        self.steps: list[Step] = []
        self.notes: list[Note] = []
        try:
            header = json.loads(line)
            version, self.fingerprint = header["version"], header["policy"]
            if version == _VERSION:
                self._parse(content)
        except (ValueError, LookupError, struct.error) as error:
            raise UserError(f"{path} is damaged after {len(self.steps)} steps: {error}") from error
        require(version == _VERSION, f"{path} has format version {version}; upgrade pbfm to read it")

    def _parse(self, data: bytes) -> None:
        depth = None
        for tag, seconds, content in _entries(data):
            if tag == _NOTE:
                self.notes.append(Note(seconds, content.decode()))
            elif tag == _READINGS:
                self.steps.append(Step(seconds, Readings(*np.split(_array(content), _READINGS_SPLIT)), None))
            elif tag == _DEPTH:
                depth = _array(content[_SHAPE.size :]).reshape(_SHAPE.unpack_from(content))
            elif tag in (_STEP, _FIRST_STEP):
                action, target, cue = np.split(_array(content), [g1.NUM_JOINTS, 2 * g1.NUM_JOINTS])
                decision = Decision(tag == _FIRST_STEP, Cue.unpacked(cue), depth, action, target)
                self.steps[-1], depth = self.steps[-1]._replace(decision=decision), None
            else:
                raise ValueError(f"unknown entry {tag!r}")


def _entries(data: bytes) -> Iterator[tuple[bytes, float, bytes]]:
    end = 0
    while end + _ENTRY.size <= len(data):
        tag, length, seconds = _ENTRY.unpack_from(data, end)
        end += _ENTRY.size + length
        if end <= len(data):
            yield tag, seconds, data[end - length : end]


def _floats(*arrays: np.ndarray) -> bytes:
    return np.concatenate(arrays).astype("<f4").tobytes()


def _array(content: bytes) -> np.ndarray:
    return np.frombuffer(content, "<f4")
