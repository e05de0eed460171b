"""The 29-joint G1: links, motors, collision shapes and hardware variants. Imports no torch or simulator.

Conventions for the whole package:

- Joints and links are in `JOINT_NAMES` and `LINK_NAMES` order. Joint j moves link j + 1.
- Quaternions are w, x, y, z.
- `qpos` (36): pelvis position, pelvis quaternion, joint angles.
- `qvel` (35): pelvis linear velocity (world frame), angular velocity (pelvis frame), joint velocities.
"""

import functools
import tomllib
from dataclasses import dataclass, replace
from importlib import resources
from typing import Literal, NamedTuple

import numpy as np

CONTROL_HZ = 50
CONTROL_DT = 1 / CONTROL_HZ
GRAVITY = 9.81
ACTION_GAIN = 5.0
"""An action a in [-1, 1] asks for the joint target `DEFAULT_POSE + action_scale * ACTION_GAIN * a`."""

Variant = Literal["mode15", "rev1"]
"""`mode15` is the current hardware (`mode_machine` 15); `rev1` is revision 1.0 (`mode_machine` 5)."""

type Vector = tuple[float, ...]


@dataclass(frozen=True)
class Link:
    """A rigid link and the hinge that moves it. `position` and `rotation` are in the parent's frame."""

    name: str
    mass: float
    com: Vector
    inertia: Vector
    inertia_rotation: Vector
    parent: str = ""
    joint: str = ""
    axis: Vector = (0.0, 0.0, 0.0)
    limits: Vector = (0.0, 0.0)
    position: Vector = (0.0, 0.0, 0.0)
    rotation: Vector = (1.0, 0.0, 0.0, 0.0)


class Motor(NamedTuple):
    """PD gains (N m/rad, N m s/rad), peak torque (N m), no-load speed (rad/s), rotor inertia (kg m²)."""

    kp: float
    kd: float
    torque: float
    speed: float
    armature: float


class Capsule(NamedTuple):
    """A collision shape: all points within `radius` of the segment `start`-`end`, in its link's frame."""

    link: str
    start: Vector
    end: Vector
    radius: float


_TABLE = tomllib.loads(resources.files(__package__).joinpath("g1.toml").read_text(encoding="utf-8"))
_LINKS = tuple(Link(name, **fields) for name, fields in _TABLE.items())

LINK_NAMES = tuple(link.name for link in _LINKS)
JOINT_NAMES = tuple(link.joint for link in _LINKS[1:])
PARENTS = (-1, *(LINK_NAMES.index(link.parent) for link in _LINKS[1:]))
NUM_JOINTS = len(JOINT_NAMES)
NUM_LEG_JOINTS = 12
JOINT_LIMITS = np.array([link.limits for link in _LINKS[1:]])

DEFAULT_HEIGHT = 0.8
DEFAULT_POSE = np.array([-0.1, 0.0, 0.0, 0.3, -0.2, 0.0] * 2 + [0.0] * 17)
_ARMS_DOWN = np.array([0.0] * 15 + [0.1, 0.25, 0.0, 1.1, 0.0, 0.0, 0.0] + [0.1, -0.25, 0.0, 1.1, 0.0, 0.0, 0.0])
STANDING = np.array([0.0, 0.0, 0.784, 1.0, 0.0, 0.0, 0.0, *(DEFAULT_POSE + _ARMS_DOWN)])
"""The `qpos` of a robot at rest on the floor, with its arms clear of its hips."""

TORSO = LINK_NAMES.index("torso_link")
FEET = [LINK_NAMES.index(f"{side}_ankle_roll_link") for side in ("left", "right")]
BOTH_FEET = slice(FEET[0], FEET[1] + 1, FEET[1] - FEET[0])
"""`FEET` as a slice. A list would be copied to the device each time that it indexes a tensor."""
HANDS = [LINK_NAMES.index(f"{side}_wrist_yaw_link") for side in ("left", "right")]
HEAD_OFFSET = (0.0, 0.0, 0.35)
"""The virtual head, in the torso's frame."""
SOLE_DEPTH = 0.035
"""How far the sole lies below the origin of a foot link (m)."""


def other_side(name: str) -> str:
    return name.replace("left", "right") if "left" in name else name.replace("right", "left")


MIRROR_ORDER = np.array([JOINT_NAMES.index(other_side(name)) for name in JOINT_NAMES])
MIRROR_SIGN = np.array([1.0 if link.axis[1] else -1.0 for link in _LINKS[1:]])
"""The left-right mirror image of joint angles q is `q[..., MIRROR_ORDER] * MIRROR_SIGN`."""

# Each sole is two rails: four contacts on level ground, and a stair edge cannot pass between heel and toe.
_LEFT_CAPSULES = (
    Capsule("left_hip_roll_link", (0.02, 0.0, -0.01), (0.02, 0.0, -0.08), 0.055),
    Capsule("left_hip_yaw_link", (-0.005, 0.0, -0.04), (-0.06, 0.0, -0.165), 0.052),
    Capsule("left_knee_link", (0.01, 0.0, -0.01), (0.01, 0.0, -0.24), 0.042),
    Capsule("left_ankle_roll_link", (-0.048, 0.022, -0.023), (0.122, 0.024, -0.023), 0.012),
    Capsule("left_ankle_roll_link", (-0.048, -0.022, -0.023), (0.122, -0.024, -0.023), 0.012),
    Capsule("left_shoulder_yaw_link", (0.0, 0.0, 0.07), (0.005, 0.0, -0.075), 0.036),
    Capsule("left_elbow_link", (0.0, 0.0, -0.01), (0.15, 0.0, -0.01), 0.033),
    Capsule("left_wrist_yaw_link", (0.02, 0.0, 0.0), (0.14, -0.012, 0.0), 0.03),
)
CAPSULES = (
    Capsule("pelvis", (0.0, -0.015, -0.075), (0.0, 0.015, -0.075), 0.068),
    Capsule("torso_link", (0.005, 0.0, 0.09), (0.005, 0.0, 0.21), 0.088),
    Capsule("torso_link", (0.0, 0.0, 0.38), (0.0, 0.0, 0.425), 0.06),
    *_LEFT_CAPSULES,
    *(
        Capsule(other_side(link), (a[0], -a[1], a[2]), (b[0], -b[1], b[2]), radius)
        for link, a, b, radius in _LEFT_CAPSULES
    ),
)

_LARGE = Motor(99.098, 6.3088, 139.0, 20.0, 0.025102)
_MEDIUM = Motor(40.179, 2.5579, 88.0, 32.0, 0.010178)
_ANKLE = Motor(28.501, 1.8145, 50.0, 37.0, 0.007219)
_ARM = Motor(14.251, 0.9072, 25.0, 37.0, 0.003610)
_WAIST = (_MEDIUM._replace(kp=300.0, kd=5.0), *[_ANKLE._replace(kp=300.0, kd=5.0)] * 2)


@dataclass(frozen=True, eq=False)
class Robot:
    """One hardware variant. Arrays have one value per joint."""

    variant: Variant
    mode_machine: int
    links: tuple[Link, ...]
    kp: np.ndarray
    kd: np.ndarray
    torque: np.ndarray
    speed: np.ndarray
    armature: np.ndarray

    @property
    def weight(self) -> float:
        """The whole robot's weight (N)."""
        return GRAVITY * sum(link.mass for link in self.links)

    @property
    def action_scale(self) -> np.ndarray:
        """The target offset (rad) that gives a quarter of peak torque."""
        return 0.25 * self.torque / self.kp

    @property
    def target_limits(self) -> np.ndarray:
        """Bounds (29, 2) on joint targets: at most a quarter of peak torque ever presses on a joint's stop.

        Clipping to the bare joint range would leave the soft ankles too weak to lift the heel.
        """
        return JOINT_LIMITS + self.action_scale[:, None] * [-1, 1]

    @property
    def target_slew(self) -> np.ndarray:
        """The most that a joint target may change in one control step (rad)."""
        return 0.5 * self.speed * CONTROL_DT


def _with_later_wrist(link: Link) -> Link:
    if link.name.endswith("wrist_pitch_link"):
        return replace(link, mass=0.684)
    if link.name.endswith("wrist_yaw_link"):
        return replace(link, position=(0.051, 0.0, 0.0))
    return link


@functools.cache
def g1(variant: Variant = "mode15") -> Robot:
    """Describe one variant of the G1."""
    mode_machine, links, hip_pitch, wrist = {
        "mode15": (15, map(_with_later_wrist, _LINKS), _LARGE, Motor(8.611, 0.5482, 13.4, 27.0, 0.002181)),
        "rev1": (5, iter(_LINKS), _MEDIUM, Motor(16.778, 1.0681, 5.0, 22.0, 0.00425)),
    }[variant]
    leg = (hip_pitch, _LARGE, _MEDIUM, _LARGE, _ANKLE, _ANKLE)
    arm = (*[_ARM] * 5, wrist, wrist)
    return Robot(variant, mode_machine, tuple(links), *np.array([*leg, *leg, *_WAIST, *arm, *arm]).T)
