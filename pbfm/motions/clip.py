"""One motion of the G1, whatever file or generator it came from."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from pbfm.robot import g1


@dataclass(frozen=True, eq=False)
class Clip:
    """Poses `qpos` (T, 36) over a floor at height zero, `fps` times a second. See `pbfm.robot.g1`."""

    name: str
    qpos: np.ndarray
    fps: float
    weight: float = 1.0
    """How often training draws each of its frames, relative to those of other clips."""

    @classmethod
    def still(cls, name: str, qpos: np.ndarray) -> "Clip":
        """One pose (36), held."""
        return cls(name, np.stack([qpos, qpos]), g1.CONTROL_HZ)

    @property
    def seconds(self) -> float:
        return (len(self.qpos) - 1) / self.fps

    def resampled(self, fps: float = g1.CONTROL_HZ) -> "Clip":
        """The same motion at another frame rate."""
        if fps == self.fps:
            return self
        last = len(self.qpos) - 1
        at = np.minimum(np.arange(int(self.seconds * fps + 1e-6) + 1) * self.fps / fps, last)
        before = np.minimum(at.astype(int), last - 1)
        share = (at - before)[:, None]
        qpos = (1 - share) * self.qpos[before] + share * self.qpos[before + 1]
        qpos[:, 3:7] = Slerp(np.arange(last + 1), self._rotations())(at).as_quat(scalar_first=True)
        return replace(self, qpos=qpos, fps=fps)

    def mirrored(self) -> "Clip":
        """The motion with left and right exchanged."""
        root = self.qpos[:, :7] * [1, -1, 1, 1, -1, 1, -1]
        joints = self.qpos[:, 7:][:, g1.MIRROR_ORDER] * g1.MIRROR_SIGN
        return replace(self, name=f"{self.name} (mirrored)", qpos=np.hstack([root, joints]))

    def qvel(self) -> np.ndarray:
        """Velocities (T, 35), by central differences (one-sided at the ends)."""
        rotations = self._rotations()
        turns = (rotations[:-1].inv() * rotations[1:]).as_rotvec()
        turns = np.vstack([turns[:1], turns, turns[-1:]])
        rates = np.gradient(self.qpos, axis=0)
        return np.hstack([rates[:, :3], (turns[:-1] + turns[1:]) / 2, rates[:, 7:]]) * self.fps

    def _rotations(self) -> Rotation:
        return Rotation.from_quat(self.qpos[:, 3:7], scalar_first=True)
