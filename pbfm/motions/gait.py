"""Motion from a script of commands: footsteps, a pelvis that balances over them, and legs between."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded
from scipy.ndimage import convolve1d
from scipy.spatial.transform import Rotation

from pbfm.motions.geometry import link_frames
from pbfm.robot import g1

STANDING_HEIGHT = 0.77
PENDULUM_HEIGHT = 0.68
HALF_STANCE = 0.105
SWING_HEIGHT = 0.075
DOUBLE_SUPPORT = 4  # frames at the start of each step
SOLE_CENTRE, TOE = 0.035, 0.122  # ahead of the ankle (m)
SIDES = np.array([1.0, -1.0])  # left, right
HANGING = (0.15, 0.25, 0.0, 1.0)

_LINKS = g1.g1().links
_LEGS = slice(1, 1 + g1.NUM_LEG_JOINTS)
_SHOULDERS = [g1.JOINT_NAMES.index(f"{side}_shoulder_pitch_joint") for side in ("left", "right")]
_WAIST = g1.JOINT_NAMES.index("waist_yaw_joint")


class Command(NamedTuple):
    """What to do for `seconds`. Changes from one command to the next are eased over about a second."""

    seconds: float
    forward: float = 0.0  # m/s
    leftward: float = 0.0  # m/s
    turn: float = 0.0  # rad/s
    crouch: float = 0.0  # m
    waist: g1.Vector = (0.0, 0.0, 0.0)  # yaw, roll, pitch
    left: g1.Vector = HANGING  # shoulder pitch, roll, yaw; elbow
    right: g1.Vector = HANGING  # the same, as the left arm would have it in a mirror


class _Steps(NamedTuple):
    position: np.ndarray  # (T, 2, 3) of both ankles
    yaw: np.ndarray  # (T, 2)
    pitch: np.ndarray  # (T, 2)
    pressure: np.ndarray  # (T, 2): where on the floor the robot's weight rests


def perform(script: Sequence[Command], step_seconds: float) -> np.ndarray:
    """Poses `qpos` (T, 36) at `g1.CONTROL_HZ` that follow `script`, which must begin and end at rest."""
    frames = [round(command.seconds * g1.CONTROL_HZ) for command in script]
    held = np.repeat([np.hstack(command[1:]) for command in script], frames, axis=0)
    window = np.hanning(round(1.3 * g1.CONTROL_HZ))
    eased = convolve1d(held, window / window.sum(), axis=0, mode="nearest")
    velocity, (turn, crouch), waist, arms = eased[:, :2], eased[:, 2:4].T, eased[:, 4:7], eased[:, 7:]

    yaw = np.cumsum(turn) * g1.CONTROL_DT
    path = np.cumsum(_turned(velocity, yaw), axis=0) * g1.CONTROL_DT
    steps = _plan_steps(path, yaw, velocity, round(step_seconds * g1.CONTROL_HZ))

    joints = np.tile(g1.DEFAULT_POSE, (len(yaw), 1))
    joints[:, _WAIST : _WAIST + 3] = waist
    left_foot_lead = _turned(steps.position[:, 0, :2] - steps.position[:, 1, :2], -yaw)[:, 0]
    swing = convolve1d(left_foot_lead, np.full(7, 1 / 7), mode="nearest")
    for shoulder, side, arm in zip(_SHOULDERS, SIDES, np.split(arms, 2, axis=1), strict=True):
        joints[:, shoulder : shoulder + 4] = arm * [1, side, side, 1]
        joints[:, shoulder] += 0.8 * side * swing  # each arm swings against its own leg

    # Longer strides need lower hips, and a squat needs the trunk forward to keep the ankles in range.
    speed = np.linalg.norm(velocity, axis=1)
    height = STANDING_HEIGHT - crouch - 0.06 * speed
    lean = 0.06 * velocity[:, 0] + 1.8 * crouch
    pelvis = Rotation.from_euler("ZY", np.column_stack([yaw, lean])).as_quat(scalar_first=True)
    return _solve_legs(np.column_stack([_pendulum(steps.pressure), height, pelvis, joints]), steps)


def _turned(vector: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Planar vectors (..., 2) turned by `angle` (...)."""
    turned = (vector[..., 0] + 1j * vector[..., 1]) * np.exp(1j * angle)
    return np.stack([turned.real, turned.imag], -1)


def _plan_steps(path: np.ndarray, yaw: np.ndarray, velocity: np.ndarray, period: int) -> _Steps:
    """The feet take turns to step beside `path`. A foot that is already in its place stays there."""
    count = len(path)
    half_stance = HALF_STANCE + 0.15 * np.abs(velocity[:, 1])  # room for the trailing foot in a side step
    beside = np.stack([np.zeros((count, 2)), half_stance[:, None] * SIDES], -1)
    places = np.dstack([path[:, None] + _turned(beside, yaw[:, None]), np.column_stack([yaw, yaw])])

    feet = np.tile(places[0], (count, 1, 1))  # (T, 2, 3): x, y, yaw
    lift, pitch, left_load = np.zeros((count, 2)), np.zeros((count, 2)), np.full(count, 0.5)
    phase = np.linspace(0, 1, period - DOUBLE_SUPPORT + 1)
    progress = (phase - np.sin(2 * np.pi * phase) / (2 * np.pi))[:, None]
    for step, start in enumerate(range(0, count - period, period)):
        foot, swing = step % 2, slice(start + DOUBLE_SUPPORT, start + period + 1)
        middle_of_stance = min(start + period + (period + DOUBLE_SUPPORT) // 2, count - 1)
        stride = places[middle_of_stance, foot] - feet[start, foot]
        if np.abs(stride).max() < 0.015:
            continue
        feet[swing, foot] += progress * stride
        feet[swing.stop :, foot] += stride
        lift[swing, foot] = SWING_HEIGHT * np.sin(np.pi * phase) ** 2
        # The toes hang while the foot is behind the hip, as a level foot would pass the ankle's limit.
        behind = phase if velocity[start, 0] >= 0 else 1 - phase
        hang = np.sin(np.pi * np.minimum(behind / 0.8, 1)) ** 2
        pitch[swing, foot] = 0.55 * np.linalg.norm(stride[:2]) * hang
        left_load[start + DOUBLE_SUPPORT // 2 : swing.stop + DOUBLE_SUPPORT // 2] = foot

    left_load = convolve1d(left_load, np.full(DOUBLE_SUPPORT + 1, 1 / (DOUBLE_SUPPORT + 1)), mode="nearest")
    soles = feet[..., :2] + _turned(np.array([SOLE_CENTRE, 0.0]), feet[..., 2])
    pressure = soles[:, 1] + left_load[:, None] * (soles[:, 0] - soles[:, 1])
    height = g1.SOLE_DEPTH + lift + TOE * np.sin(pitch)
    return _Steps(np.dstack([feet[..., :2], height]), feet[..., 2], pitch, pressure)


def _pendulum(pressure: np.ndarray) -> np.ndarray:
    """The path c (T, 2) of a linear inverted pendulum at rest at both ends: c - (h / g) c'' = pressure."""
    stiffness = PENDULUM_HEIGHT / g1.GRAVITY * g1.CONTROL_HZ**2
    bands = np.tile([[-stiffness], [1 + 2 * stiffness], [-stiffness]], len(pressure))
    bands[1, [0, -1]] -= stiffness
    return solve_banded((1, 1), bands, pressure)


def _centre_of_pressure(position: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Where (T, 2) the floor must push to move the links as given, each taken as a point mass."""
    points = position + np.einsum("tlij,lj->tli", rotation, [link.com for link in _LINKS])
    acceleration = convolve1d(points, [1.0, -2.0, 1.0], axis=0, mode="nearest") * g1.CONTROL_HZ**2
    force = (acceleration + np.array([0, 0, g1.GRAVITY])) * [[link.mass] for link in _LINKS]
    moment = force[..., 2:] * points[..., :2] - points[..., 2:] * force[..., :2]
    return moment.sum(1) / force[..., 2:].sum(1)


def _solve_legs(qpos: np.ndarray, steps: _Steps) -> np.ndarray:
    """Newton's method on all frames at once, to put the feet and the centre of pressure on `steps`."""
    axes = np.array([link.axis for link in _LINKS[_LEGS]])
    goal = Rotation.from_euler("ZY", np.column_stack([steps.yaw.ravel(), steps.pitch.ravel()])).as_matrix()
    legs = qpos[:, 7 : 7 + g1.NUM_LEG_JOINTS]
    legs[:] = [-0.5, 0.0, 0.0, 1.0, -0.5, 0.0] * 2  # knees bent the right way
    for moves_pelvis in (False, False, True, True, True, False, False):
        position, rotation = link_frames(qpos)
        if moves_pelvis:  # the pendulum left out the swinging limbs, so make it correct for them
            shift = _pendulum(steps.pressure - _centre_of_pressure(position, rotation))
            qpos[:, :2] += shift
            position[..., :2] += shift[:, None]
        ankle, foot = position[:, g1.FEET], rotation[:, g1.FEET]
        twist = np.cross(foot, goal.reshape(foot.shape), axis=-2).sum(-1) / 2
        error = np.concatenate([steps.position - ankle, twist], -1)  # (T, 2, 6)
        axis = np.einsum("tlij,lj->tli", rotation[:, _LEGS], axes).reshape(-1, 2, 6, 3)
        arm = ankle[:, :, None] - position[:, _LEGS].reshape(axis.shape)
        jacobian = np.concatenate([np.cross(axis, arm), axis], -1).mT  # (T, 2, 6, 6)
        legs += np.linalg.solve(jacobian, error[..., None]).reshape(legs.shape)
    return qpos
