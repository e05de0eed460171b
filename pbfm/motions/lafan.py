"""Unitree's retargeting of LaFAN1 to the G1: how to tell its 40 clips."""

import hashlib
import tomllib
from importlib import resources

import numpy as np

FPS = 30.0
DIGESTS: dict[str, str] = tomllib.loads(resources.files(__package__).joinpath("lafan.toml").read_text(encoding="utf-8"))
"""The `digest` of each clip, by name."""


def digest(position: np.ndarray, joints: np.ndarray) -> str:
    """A hash of a motion's numbers, to six decimals, which does not depend on how the text was laid out."""
    millionths = np.rint(np.hstack([position, joints]) * 1e6).astype("<i8")
    return hashlib.sha256(millionths.tobytes()).hexdigest()[:32]


def identify(position: np.ndarray, joints: np.ndarray) -> str | None:
    """The name of the LaFAN clip with these root positions (T, 3) and joint angles (T, 29), if any."""
    found = digest(position, joints)
    return next((name for name, known in DIGESTS.items() if known == found), None)
