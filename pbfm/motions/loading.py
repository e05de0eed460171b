"""From the paths that a user names to clips."""

import pickle
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from pbfm.errors import require
from pbfm.motions.clip import Clip
from pbfm.motions.recording import HINTS_FILE, Hints, Recording
from pbfm.motions.repair import repair


class _Arrays(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        allowed = module.startswith("numpy") and name in ("ndarray", "dtype", "_reconstruct", "scalar")
        require(allowed, f"the pickle refers to {module}.{name}, which is not allowed")
        return super().find_class(module.replace("numpy.core", "numpy._core"), name)


def _read(path: Path, hints: Hints) -> Recording:
    if path.suffix == ".pkl":
        with path.open("rb") as file:
            data = _Arrays(file).load()
        rows, fps = np.hstack([data["root_pos"], data["root_rot"], data["dof_pos"]]), float(data["fps"])
    elif path.read_bytes().startswith(b"Frame"):
        soma = np.loadtxt(path, delimiter=",", skiprows=1)
        quat = Rotation.from_euler("xyz", soma[:, 4:7], degrees=True).as_quat()
        rows, fps = np.hstack([soma[:, 1:4] / 100, quat, np.radians(soma[:, 7:])]), 120.0
    else:
        rows, fps = np.loadtxt(path, delimiter=","), hints.fps or 0.0
    rows[:, 3:7] = Rotation.from_quat(rows[:, 3:7]).as_quat(scalar_first=True)
    return Recording("", rows.astype(np.float64), fps or None, path.stem)


def load_clips(paths: Sequence[Path], fps: float | None = None) -> list[Clip]:
    """Read motion files and folders into grounded clips at their source rates."""
    clips = []
    for path in paths:
        for file in sorted([*path.rglob("*.csv"), *path.rglob("*.pkl")]) if path.is_dir() else [path]:
            toml = file.with_name(HINTS_FILE)
            recording = _read(file, Hints(fps).with_file(toml) if toml.exists() else Hints(fps))
            for index, piece in enumerate(repair(recording.qpos, recording.fps).pieces):
                clips.append(
                    Clip(recording.name + f"#{index + 1}" * (index > 0), piece, recording.known_fps())
                )
    return clips
