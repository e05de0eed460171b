"""The runtime: SI readings in, joint targets in radians out. It needs neither torch nor a simulator."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

from pbfm.errors import UserError, require
from pbfm.robot import g1
from pbfm.sim2real.bundle import Bundle


def heading(quaternion: np.ndarray) -> float:
    """`pbfm.robot.rotations.heading` of one quaternion, without torch. It may be a whole turn off."""
    return 2 * math.atan2(quaternion[3], quaternion[0])


class Readings(NamedTuple):
    """What the encoders and the pelvis IMU report. Joints are in the order of `g1.JOINT_NAMES`."""

    joints: np.ndarray  # (29,) rad
    joint_velocity: np.ndarray  # (29,) rad/s
    quaternion: np.ndarray  # (4,) w, x, y, z: pelvis to the IMU's world, whose z is up
    gyro: np.ndarray  # (3,) rad/s, pelvis frame

    @classmethod
    def of_state(cls, qpos: np.ndarray, qvel: np.ndarray) -> "Readings":
        return cls(qpos[7:], qvel[6:], qpos[3:7], qvel[3:6])


class Cue(NamedTuple):
    """What the policy is told in one step: a row of a `Prompt`, with its heading in the IMU's world."""

    latent: np.ndarray  # (d,) of any length but zero
    heading: float  # rad
    velocity: np.ndarray  # (2,) m/s, forward and left
    flags: np.ndarray  # (3,) 0 or 1: `has_heading`, `has_velocity` and `relative`

    def packed(self) -> np.ndarray:
        return np.concatenate([self.latent, [self.heading], self.velocity, self.flags])

    @classmethod
    def unpacked(cls, row: np.ndarray) -> "Cue":
        return cls(row[:-6], float(row[-6]), row[-5:-3], row[-3:])


class Torso(NamedTuple):
    rotation: np.ndarray  # (3, 3) to a frame whose z is up
    height: float  # of its origin over the lower sole (m)


class Runtime:
    """One robot under a bundle's policy. Call `reset` as it takes control, then `step` every 20 ms."""

    def __init__(self, bundle: Bundle | Path | str) -> None:
        self.bundle = bundle if isinstance(bundle, Bundle) else Bundle(bundle)
        self._step, self._depth, self._poses = (_Graph(self.bundle.graph(name)) for name in ("step", "depth", "poses"))
        self.window = self._poses.shapes["qpos"][0]
        """How many states `describe` takes."""
        self.reset()

    def reset(self) -> None:
        """Forget the past. The next step counts the joints, where they are, as the last target."""
        memory = self.bundle.arrays("memory")
        self._history, self._embeddings, self._code = memory["history"], memory["embeddings"], memory["code"]
        self.steps = 0
        self.target = np.zeros(g1.NUM_JOINTS, np.float32)
        """The last joint targets (rad)."""
        self.action = np.zeros(g1.NUM_JOINTS, np.float32)
        """The last action, before scaling and limits."""
        self.velocity = np.zeros(3, np.float32)
        """The last estimate of the pelvis velocity, in its heading frame (m/s)."""

    @property
    def depth_due(self) -> bool:
        """Whether the next step takes in a depth image."""
        return self.steps % self.bundle.camera.period == 0

    def step(self, readings: Readings, cue: Cue, depth: np.ndarray | None) -> np.ndarray:
        """Joint targets (29,) in radians, for PD control with the bundle's gains.

        `depth` (18, 32) is the newest image from an `Alignment`, in metres. It may be None unless `depth_due`.
        """
        embeddings, code = self._embeddings, self._code
        if self.depth_due:
            embeddings, code = self._depth(depth=depth, embeddings=embeddings)
        previous = self.target if self.steps else readings.joints
        target, action, history, velocity = self._step(
            **readings._asdict(), **cue._asdict(), previous=previous, history=self._history, code=code
        )
        require(np.isfinite(action).all(), "the policy's action is not finite")
        self._history, self._embeddings, self._code = history, embeddings, code
        self.target, self.action, self.velocity = target, action, velocity
        self.steps += 1
        return target.copy()

    def describe(self, qpos: np.ndarray, qvel: np.ndarray) -> Cue:
        """The cue to track a motion, from its present state and the eight that follow: (9, 36) and (9, 35)."""
        latent, facing, velocity, _, _ = self._poses(qpos=qpos, qvel=qvel)
        return Cue(latent, float(facing), velocity, np.array([1.0, 1.0, 0.0]))

    def torso(self, readings: Readings) -> Torso:
        """Where the torso is, by forward kinematics."""
        qpos = np.tile(np.concatenate([np.zeros(3), readings.quaternion, readings.joints]), (self.window, 1))
        *_, rotation, height = self._poses(qpos=qpos, qvel=np.zeros_like(qpos[:, 1:]))
        return Torso(rotation, float(height))


class _Graph:
    """An ONNX graph on one core. It refuses non-finite inputs, which its limits could otherwise hide."""

    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.shapes = {given.name: tuple(given.shape) for given in self._session.get_inputs()}

    def __call__(self, **inputs: Any) -> list[np.ndarray]:
        arrays = {name: np.asarray(value, np.float32) for name, value in inputs.items()}
        for name, array in arrays.items():
            if array.shape != self.shapes[name]:
                raise UserError(f"{name} must have shape {self.shapes[name]}, not {array.shape}")
            if not math.isfinite(np.vdot(array, array)):
                raise UserError(f"{name} is not finite, or absurdly large")
        return self._session.run(None, arrays)
