"""A bundle: one folder with all that the robot needs to run a policy. Opening it checks it, and runs no code."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from pbfm.errors import require
from pbfm.manifest import read_manifest
from pbfm.robot import g1

ARRAYS_FILE, REFERENCE_FILE = "arrays.safetensors", "reference.rec"


class CameraModel(NamedTuple):
    """The depth camera that the policy was trained with. Its frame has x ahead, y left and z up."""

    rays: np.ndarray  # (18, 32, 3) in the camera's frame, each with x = 1; top row first
    mount_rotation: np.ndarray  # (3, 3) from the camera's frame to the torso's
    period: int  # control steps between the images that the policy takes in
    mount_position: list[float]  # in the torso's frame (m)
    max_depth: float  # what a pixel with no reading is given (m)
    pitch_error_deg: float  # the largest error in the mount's pitch that training covered


class Bundle:
    """An intact bundle. Arrays with a value per joint are in the order of `g1.JOINT_NAMES`."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        manifest = read_manifest(self.folder)
        self.fingerprint: str = manifest["policy"]
        self.variant: g1.Variant = manifest["robot"]["variant"]
        self.mode_machine: int = manifest["robot"]["mode_machine"]
        camera = manifest["camera"] | self.arrays("camera")
        self.camera = CameraModel(*(camera[name] for name in CameraModel._fields))

        joints = manifest["robot"]["joints"]
        require(tuple(joints) == g1.JOINT_NAMES, f"{folder} is for other joints than the G1's 29, or another order")
        self.kp, self.kd = (np.array([joints[name][gain] for name in g1.JOINT_NAMES]) for gain in ("kp", "kd"))

    def graph(self, name: str) -> bytes:
        return (self.folder / f"{name}.onnx").read_bytes()

    def arrays(self, group: str) -> dict[str, np.ndarray]:
        """The arrays of `camera`, `memory`, `prompts` or `steering`, by name."""
        prefix = f"{group}."
        return {name.removeprefix(prefix): x for name, x in self._arrays.items() if name.startswith(prefix)}

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return load_file(self.folder / ARRAYS_FILE)
