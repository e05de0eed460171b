"""The orders in which other projects store the G1's joints and root quaternion."""

import numpy as np

from pbfm.robot import g1

QUATERNION_ORDERS = {"xyzw": [3, 0, 1, 2], "wxyz": [0, 1, 2, 3]}
"""The columns that hold w, x, y and z."""


def _without(*parts: str) -> list[int]:
    return [j for j, name in enumerate(g1.JOINT_NAMES) if not any(part in name for part in parts)]


def breadth_first(joints: list[int]) -> list[int]:
    """The order in which Isaac Lab lists a robot that has only `joints`."""

    def depth(link: int) -> int:
        return 0 if link == 0 else (link - 1 in joints) + depth(g1.PARENTS[link])

    return sorted(joints, key=lambda joint: depth(joint + 1))


JOINT_ORDERS = {
    "mujoco": _without(),
    "isaaclab": breadth_first(_without()),
    "no_wrists": _without("wrist"),
    "unitree23": _without("waist_roll", "waist_pitch", "wrist_pitch", "wrist_yaw"),
}
"""Which of `g1.JOINT_NAMES` each column holds."""


def all_joints(angles: np.ndarray, order: list[int]) -> np.ndarray:
    """Columns in `order` as all 29 joints (T, 29). The joints that are absent stay at zero."""
    joints = np.zeros((len(angles), g1.NUM_JOINTS))
    joints[:, order] = angles
    return joints
