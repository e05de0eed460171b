"""Repairs made on import: jumps of the root are taken out, and the motion is set on the floor."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation

from pbfm.errors import require
from pbfm.motions.formats.raw import listed
from pbfm.motions.geometry import SOLES, capsule_heights, sample_rows

JUMP_METRES = 0.05
JUMP_RADIANS = 0.5
"""A step of the root is a jump if it differs by this much from the steps around it, at 30 fps or more."""
MENDABLE_HEIGHT = 0.15
SHORTEST_PIECE = 10
"""Frames. Anything shorter that a jump cuts off is dropped."""
FLOOR_TOLERANCE = 0.005


@dataclass(frozen=True, eq=False)
class Repair:
    """A motion after repair, and what was done to it."""

    pieces: list[np.ndarray]
    """Continuous stretches of `qpos`: one, unless a jump in mid-clip could not be mended."""
    jumps: list[int]
    """Frames of the source, from 0, that the root arrives at by a jump."""
    floor_shift: float
    """What was added to the height of the longest piece (m)."""
    dropped: int
    """How many frames were left out."""

    def notes(self) -> list[str]:
        """The repairs in words."""
        remarks = {
            f"grounded: {'raised' if self.floor_shift > 0 else 'lowered'} by "
            f"{abs(self.floor_shift) * 100:.1f} cm": self.floor_shift,
            f"root jump taken out at frame {listed(self.jumps)}": self.jumps,
            f"dropped {self.dropped} of the frames": self.dropped,
            f"cut into {len(self.pieces)} clips": len(self.pieces) > 1,
        }
        return [remark for remark, applies in remarks.items() if applies]


def repair(qpos: np.ndarray, fps: float | None) -> Repair:
    """Take the jumps out of `qpos` (T, 36) and ground it.

    A jump in place or heading is undone exactly, by moving the rest of the motion. No such move undoes
    the others: a small one in height is spread over a second, and at any other the motion is cut.
    """
    rotations = Rotation.from_quat(qpos[:, 3:7], scalar_first=True)
    steps = np.hstack([np.diff(qpos[:, :3], axis=0), (rotations[1:] * rotations[:-1].inv()).as_rotvec()])
    usual = np.column_stack([median_filter(column, size=7, mode="mirror") for column in steps.T])
    # Between sparser frames, real accelerations leave larger differences.
    slack = 1.0 if fps is None else max(1.0, 30 / fps) ** 2
    excess = (steps - usual) / np.repeat([JUMP_METRES, JUMP_RADIANS], 3) / slack
    jumps = np.flatnonzero(np.linalg.norm(excess.reshape(-1, 2, 3), axis=-1).max(-1) > 1) + 1

    qpos, cuts = qpos.copy(), []
    for frame in jumps:
        at_end = min(frame, len(qpos) - frame) < SHORTEST_PIECE
        rise = steps[frame - 1, 2] - usual[frame - 1, 2]
        if at_end or abs(rise) > MENDABLE_HEIGHT or np.linalg.norm(excess[frame - 1, 3:5]) > 1:
            cuts.append(frame)
        else:
            _rejoin(qpos, int(frame), usual[frame - 1], steps[frame - 1])
            after = (np.arange(len(qpos)) - frame + 0.5) / (fps or 30)  # seconds since the jump
            qpos[:, 2] -= rise * np.sign(after) * np.maximum(0.5 - np.abs(after), 0)
    pieces = [piece for piece in np.split(qpos, cuts) if len(piece) >= SHORTEST_PIECE or not cuts]
    require(pieces, f"the root jumps at frame {listed(jumps)}, which leaves no continuous motion")

    shifts = [_floor_shift(piece) for piece in pieces]
    for piece, shift in zip(pieces, shifts, strict=True):
        piece[:, 2] += shift
    lengths = [len(piece) for piece in pieces]
    return Repair(pieces, jumps.tolist(), shifts[np.argmax(lengths)], len(qpos) - sum(lengths))


def _rejoin(qpos: np.ndarray, frame: int, usual: np.ndarray, actual: np.ndarray) -> None:
    """Slide and turn `qpos[frame:]` in place, so that the root arrives there by its usual step."""
    yaw = usual[5] - actual[5]
    turn = Rotation.from_euler("z", yaw if abs(yaw) > JUMP_RADIANS else 0.0)
    rest = qpos[frame:]
    travel = turn.apply(rest[:, :3] - rest[0, :3])
    rest[:, :2] = qpos[frame - 1, :2] + usual[:2] + travel[:, :2]
    rest[:, 3:7] = (turn * Rotation.from_quat(rest[:, 3:7], scalar_first=True)).as_quat(scalar_first=True)


def _floor_shift(qpos: np.ndarray) -> float:
    """The change of height that brings the robot's lowest point to the floor while it is supported."""
    heights = capsule_heights(sample_rows(qpos))
    lowest = heights.min(1)
    # Retargeting holds feet to the floor more closely than backs and knees, so trust them where they serve.
    on_feet = heights[:, SOLES].min(1) == lowest
    lowest = lowest[on_feet] if on_feet.mean() > 0.1 else lowest
    height = float(np.quantile(lowest, 1 / 3))  # up to two thirds of the frames may be in flight
    return -height if abs(height) > FLOOR_TOLERANCE else 0.0
