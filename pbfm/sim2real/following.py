"""From the poses of a teleoperator, with their gaps and jumps, to a smooth motion for the policy to track."""

import math
from collections import deque

import numpy as np
from scipy.spatial.transform import Rotation

from pbfm.motions.clip import Clip
from pbfm.robot import g1
from pbfm.sim2real.pacing import smoothstep
from pbfm.sim2real.runtime import Cue, Runtime, heading
from pbfm.sim2real.teleoperation import PoseReceiver

BLEND = 0.6
"""Seconds over which the motion goes to standing in a dropout, comes back after it, or bridges a jump."""

# A stride is one step of a motion, wherever it is and whichever way it faces.
_TRAVEL, _TURN, _HEIGHT, _TILT, _JOINTS = slice(0, 2), 2, 3, slice(4, 6), slice(6, None)
_STANDING = np.array([0, 0, 0, g1.STANDING[2], 0, 0, *g1.STANDING[7:]])
_FASTEST = g1.CONTROL_DT * np.array([5.0, 5.0, 15.0, 5.0, 15.0, 15.0, *[30.0] * g1.NUM_JOINTS])
"""Anything faster, in m/s or rad/s, is a jump of the tracker and not a motion."""


class Follower:
    """The motion starts from standing, and takes only the changes in the sender's place and heading."""

    def __init__(self, runtime: Runtime, receiver: PoseReceiver) -> None:
        self._runtime, self._receiver = runtime, receiver
        self.begin(0.0)

    def begin(self, facing: float) -> None:
        self._position, self._facing = np.zeros(2), facing
        self._last: np.ndarray | None = None
        self._stride, self._live = _STANDING, False
        self._gap, self._elapsed = np.zeros_like(_STANDING), BLEND
        size = self._runtime.window + 2  # a frame's velocity needs the frames on both sides
        self.frames = deque([self._advance(_STANDING)] * size, maxlen=size)
        """The smooth motion's last poses."""

    def cue(self, now: float) -> Cue:
        pose = self._receiver.pose(now)
        stride = None if pose is None or self._last is None else _stride(self._last, pose)
        self._last = pose
        goal = _STANDING if stride is None else stride
        if self._live != (stride is not None):
            # The difference from the new goal fades, so that its motion shows from the first step.
            self._live, self._gap, self._elapsed = stride is not None, self._stride - goal, 0.0
        self._elapsed += g1.CONTROL_DT
        self._stride = goal + (1 - smoothstep(self._elapsed / BLEND)) * self._gap
        self.frames.append(self._advance(self._stride))
        clip = Clip("teleoperation", np.array(self.frames), g1.CONTROL_HZ)
        return self._runtime.describe(clip.qpos[1:-1], clip.qvel()[1:-1])

    def _advance(self, stride: np.ndarray) -> np.ndarray:
        self._position = self._position + _turned(stride[_TRAVEL], self._facing)
        self._facing += stride[_TURN]
        rotation = Rotation.from_rotvec([0, 0, self._facing]) * Rotation.from_rotvec([*stride[_TILT], 0])
        joints = stride[_JOINTS].clip(*g1.JOINT_LIMITS.T)
        return np.array([*self._position, stride[_HEIGHT], *rotation.as_quat(scalar_first=True), *joints])


def _stride(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """The step between two poses, or None if it is a jump."""
    poses = np.stack([before, after])
    facings = np.array([heading(pose[3:7]) for pose in poses])
    tilts = Rotation.from_rotvec(np.outer(-facings, [0, 0, 1])) * Rotation.from_quat(poses[:, 3:7], scalar_first=True)
    bodies = np.column_stack([poses[:, 2], tilts.as_rotvec()[:, :2], poses[:, 7:]])
    root = [*_turned(after[:2] - before[:2], -facings[0]), math.remainder(facings[1] - facings[0], math.tau)]
    sound = (np.abs([*root, *(bodies[1] - bodies[0])]) <= _FASTEST).all()
    return np.array([*root, *bodies[1]]) if sound else None


def _turned(vector: np.ndarray, angle: float) -> np.ndarray:
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin], [sin, cos]]) @ vector
