"""A motion as a reader finds it, before the order of its quaternion and joints is settled."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pbfm.errors import UserError, require
from pbfm.motions.recording import QuaternionOrder, checked_fps
from pbfm.robot import g1

MAX_BYTES = 2**30
"""The most that one file may hold, packed or unpacked. All of LaFAN, 147 minutes, is 90 MB as text."""


@dataclass(frozen=True, eq=False)
class Raw:
    """Metres and radians, z up. Arrays are finite and have one row per frame."""

    form: str
    position: np.ndarray  # (T, 3)
    quaternion: np.ndarray  # (T, 4)
    angles: np.ndarray  # (T, J)
    fps: float | None = None
    name: str = ""  # within a file that can hold several
    quaternion_order: QuaternionOrder | None = None  # if the file states it
    usual_quaternion_order: QuaternionOrder | None = None  # if only the form's custom does
    joint_names: Sequence[str] | None = None
    bodies: np.ndarray | None = None  # (T, B, 3): the origins of any links, in any order
    bodies_are_local: bool = False  # in the pelvis frame rather than the world's
    lines: Sequence[int] | None = None  # of each frame, in a text file
    notes: tuple[str, ...] = ()
    weight: float = 1.0

    def where(self, frame: int) -> str:
        """How a message names a frame."""
        return f"frame {frame}" if self.lines is None else f"line {self.lines[frame]}"


def check_size(size: int, what: str) -> None:
    require(size <= MAX_BYTES, f"{what} takes {size / 2**30:.2f} GiB, over the limit of 1 GiB; split it")


def check_file(path: Path) -> None:
    """Refuse a file that no reader could use, whatever its kind."""
    require(path.is_file(), "no such file or folder")
    check_size(path.stat().st_size, "the file")
    try:
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        raise UserError(error.strerror) from error
    require(start, "the file is empty")
    require(not start.startswith(b"version https://git-lfs"), "this is a Git LFS pointer; run `git lfs pull`")


def numbers(data: Mapping[str, Any], key: str, *shape: int | None) -> np.ndarray:
    """`data[key]` as a finite float array of `shape`, in which `None` is any length."""
    require(key in data, f"{key!r} is missing; found {listed(data)}")
    value = data[key]
    check_size(_count(value) * 8, repr(key))
    try:
        array = np.asarray(value).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise UserError(f"{key!r} is not a rectangular array of numbers") from None
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    expected = ", ".join("any" if n is None else str(n) for n in shape)
    require(fits, f"{key!r} has shape {array.shape}; expected ({expected})")
    require(array.size, f"{key!r} is empty")
    if not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0])
        raise UserError(f"frame {index[0]}: {key!r} holds {array[index]}, which is not finite")
    return array


def _count(value: Any) -> int:
    """How many numbers nested lists hold. A small pickle can name one long list many times."""
    lengths: list[int] = []
    while isinstance(value, list | tuple) and value and len(lengths) < 8:
        lengths.append(len(value))
        value = value[0]
    return math.prod(lengths) * (1 if isinstance(value, list | tuple) else np.size(value))


def names(data: Mapping[str, Any], key: str) -> list[str] | None:
    """`data[key]` as a list of strings, or `None` if it is absent or empty."""
    values = _flat(data, key)
    require(all(isinstance(value, str | bytes) for value in values), f"{key!r} is not a list of names")
    return [value if isinstance(value, str) else value.decode("latin1") for value in values] or None


def g1_bodies(bodies: np.ndarray, body_names: list[str] | None) -> np.ndarray | None:
    """Those of `bodies` (T, B, 3) that may be links of the G1, or `None` if too few are to be evidence."""
    if body_names is not None:
        bodies = bodies[:, [name in g1.LINK_NAMES for name in body_names]]
    return bodies if bodies.shape[1] >= 4 else None


def stored_fps(data: Mapping[str, Any]) -> float | None:
    values = _flat(data, "fps")
    require(len(values) <= 1, f"'fps' holds {len(values)} values; expected one")
    return checked_fps(values[0]) if values else None


def _flat(data: Mapping[str, Any], key: str) -> list:
    value = data.get(key)
    if value is None or isinstance(value, list | tuple):
        return list(value or [])
    return np.ravel(value).tolist()


def listed(items: Any, most: int = 8) -> str:
    """The first few of `items`, for a message."""
    words = [str(item)[:40] for item in items]
    return ", ".join(words[:most]) + ", ..." * (len(words) > most) or "nothing"
