"""What a reader finds in a file, and what the user can tell it."""

import math
import tomllib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from pbfm.errors import UserError, require

if TYPE_CHECKING:  # the command line reads `Hints` before it loads anything heavy
    import numpy as np

HINTS_FILE = "motions.toml"
_RANGES = {"fps": (1.0, 2000.0), "weight": (0.001, 1000.0)}

QuaternionOrder = Literal["xyzw", "wxyz"]
JointOrder = Literal["mujoco", "isaaclab", "no_wrists", "unitree23"]


def _checked(key: str, value: object) -> float:
    low, high = _RANGES[key]
    number = float(value) if isinstance(value, int | float) and not isinstance(value, bool) else math.nan
    require(low <= number <= high, f"{key} is {value!r}; expected a number from {low:g} to {high:g}")
    return number


def checked_fps(value: object) -> float:
    """`value` as a frame rate."""
    return _checked("fps", value)


def checked_weight(value: object) -> float:
    return _checked("weight", value)


@dataclass(frozen=True)
class Hints:
    """Facts that some files do not store. A folder's motions.toml takes the same keys."""

    fps: float | None = None
    """Frame rate of files that store none."""
    quaternion: QuaternionOrder | None = None
    """Order of the root quaternion in files that do not show it."""
    joints: JointOrder | None = None
    """Order of the joints in files that do not name them."""

    def __post_init__(self) -> None:
        if self.fps is not None:
            checked_fps(self.fps)
        for key, kind in (("quaternion", QuaternionOrder), ("joints", JointOrder)):
            value, valid = getattr(self, key), get_args(kind)
            require(value in (None, *valid), f"{key} is {value!r}; expected one of {', '.join(valid)}")

    def with_file(self, path: Path) -> tuple["Hints", float]:
        """These hints with those of a `motions.toml`, which must not contradict them; and its `weight`."""
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            weight = checked_weight(table.pop("weight", 1.0))
            valid = [*(field.name for field in fields(self)), "weight"]
            for key, value in table.items():
                require(key in valid, f"unknown key {key!r}; expected {', '.join(valid)}")
                given = getattr(self, key)
                require(given in (None, value), f"{key} is {value} here, but --{key} is {given}; drop one")
            return replace(self, **table), weight
        except (OSError, ValueError) as error:
            raise UserError(f"{path}: {error}") from error


def how_to_give(key: str, example: str) -> str:
    """The end of a message about a fact that a file leaves open."""
    value = example if example.isdigit() else f'"{example}"'
    where = "" if key == "fps" else " to `pbfm motions inspect` or `convert`"
    return f"give it as `--{key} {example}`{where}, or as `{key} = {value}` in a {HINTS_FILE} beside the file"


@dataclass(frozen=True, eq=False)
class Recording:
    """A motion as its file has it, in our conventions: `qpos` (T, 36), not yet grounded or mended."""

    form: str
    qpos: "np.ndarray"
    fps: float | None
    name: str = ""
    """Readers set this only for files that can hold several motions; loading completes it."""
    notes: tuple[str, ...] = ()
    """Whatever the reader inferred rather than read."""
    weight: float = 1.0
    """A packed motion's own, times that of the folder's `motions.toml`: see `Clip.weight`."""

    def known_fps(self) -> float:
        """The frame rate, for work that cannot do without it."""
        if self.fps is None:
            raise UserError(f"the file does not store its frame rate; {how_to_give('fps', '30')}")
        return self.fps
