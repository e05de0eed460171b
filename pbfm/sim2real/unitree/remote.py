"""The remote control, as the 40 bytes of it in the robot's state."""

import struct
from enum import IntFlag
from typing import NamedTuple

_LAYOUT = struct.Struct("<2sH3f4xf16x")
_HEADER = b"\x55\x51"


class Button(IntFlag):
    """Those that deployment uses."""

    R1 = 1 << 0
    R2 = 1 << 4
    L2 = 1 << 5
    A = 1 << 8
    B = 1 << 9
    Y = 1 << 11


class Remote(NamedTuple):
    """Sticks run from -1 to 1, with x to the right and y ahead."""

    buttons: Button = Button(0)
    left_x: float = 0.0
    right_x: float = 0.0
    right_y: float = 0.0
    left_y: float = 0.0

    @classmethod
    def decode(cls, data: bytes) -> "Remote | None":
        """None if the robot hears no remote."""
        _, buttons, *sticks = _LAYOUT.unpack(data)
        return cls(Button(buttons & sum(Button)), *sticks) if any(data) else None

    def encode(self) -> bytes:
        return _LAYOUT.pack(_HEADER, *self)
