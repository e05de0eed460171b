"""The safety state machine. It is told the time and the robot's state, and does no input or output itself."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from pbfm.errors import UserError, require
from pbfm.robot import g1
from pbfm.sim2real.bundle import Bundle
from pbfm.sim2real.config import Limits
from pbfm.sim2real.cues import DEAD_ZONE
from pbfm.sim2real.pacing import smoothstep
from pbfm.sim2real.runtime import Readings
from pbfm.sim2real.stopping import DAMPING
from pbfm.sim2real.unitree.remote import Button, Remote

STOP_BUTTONS = Button.R2 | Button.L2
OPERATOR_STOP = "the operator pressed stop"
_RAMP_SPEED, _SHORTEST_RAMP = 0.6, 1.0  # the mean speed of the joint with furthest to go (rad/s), and seconds
_RANGE_SLACK, _POSE_SLACK = 0.5, 0.5  # rad


class RobotState(NamedTuple):
    readings: Readings
    remote: Remote | None
    motor_faults: Mapping[str, int]  # by joint
    mode_machine: int
    received: float  # on `time.monotonic`


class Phase(StrEnum):
    DAMPING = "damping"
    RAMP = "ramp"
    WAIT = "wait"
    RUN = "run"
    STOPPED = "stopped"


_ADVICE = {
    Phase.DAMPING: "press A to move to the standing pose",
    Phase.RAMP: "moving to the standing pose",
    Phase.WAIT: "lower the robot onto its feet, then press R1 to start the policy",
    Phase.RUN: "the sticks steer; R2 or L2 stops",
    Phase.STOPPED: "end the program with Ctrl-C, and start it again",
}


def state_fault(state: RobotState, bundle: Bundle) -> str | None:
    """What is wrong with one state, if anything. No tilt is: lying down is a skill."""
    readings = state.readings
    if state.mode_machine != bundle.mode_machine:
        wanted = f"{bundle.mode_machine} ({bundle.variant})"
        return f"the robot's mode_machine is {state.mode_machine}, but the bundle was trained for {wanted}"
    if state.motor_faults:
        return "motor fault: " + ", ".join(f"{joint} ({code:#x})" for joint, code in state.motor_faults.items())
    if not np.isfinite(np.concatenate([*readings, state.remote or ()])).all():
        return "a reading of the robot is not finite"
    if abs(np.linalg.norm(readings.quaternion) - 1) > 0.1:
        return f"the IMU's quaternion is not a rotation: {readings.quaternion}"
    excess = np.abs(readings.joints - readings.joints.clip(*g1.JOINT_LIMITS.T))
    if excess.max() > _RANGE_SLACK:
        return f"{g1.JOINT_NAMES[excess.argmax()]} reads {excess.max():.2f} rad beyond its range"
    return None


class Supervisor:
    """Damping, ramp, wait and run follow on the operator's buttons. Any fault leads to a stop that nothing undoes."""

    def __init__(self, bundle: Bundle, limits: Limits, check: Callable[[], None], tell: Callable[[str], None]) -> None:
        """`check` is called on R1, and raises a `UserError` if the policy may not start. `tell` gets the news."""
        self._bundle, self._limits, self._check, self._tell = bundle, limits, check, tell
        self._held = ~0  # a button counts only once it has been seen up
        self._remote_heard: float | None = None
        self._ramp_from, self._ramp_start, self._ramp_seconds = g1.STANDING[7:], 0.0, _SHORTEST_RAMP
        self.pressed = Button(0)
        """The buttons that went down in the last update."""
        self.cause: str | None = None
        """Of the stop."""
        self._enter(Phase.DAMPING)

    def stop(self, cause: str) -> None:
        if self.phase != Phase.STOPPED:
            self.cause = cause
            self._enter(Phase.STOPPED)

    def update(self, now: float, state: RobotState, depth_received: float) -> None:
        if state.remote or self._remote_heard is None:
            self._remote_heard = now
        buttons = state.remote.buttons if state.remote else Button(0)
        self.pressed, self._held = Button(buttons & ~self._held), int(buttons) if state.remote else ~0
        gaps = {"state": state.received, "depth": depth_received, "remote": self._remote_heard}
        for name, last in gaps.items():
            if now - last > getattr(self._limits, name):
                self.stop(f"no {name} signal for {now - last:.2f} s")
        if cause := OPERATOR_STOP if buttons & STOP_BUTTONS else state_fault(state, self._bundle):
            self.stop(cause)

        distance = np.abs(state.readings.joints - g1.STANDING[7:])
        if self.phase == Phase.DAMPING and Button.A in self.pressed:
            self._ramp_from, self._ramp_start = state.readings.joints, now
            self._ramp_seconds = max(_SHORTEST_RAMP, distance.max() / _RAMP_SPEED)
            self._enter(Phase.RAMP)
        elif self.phase == Phase.RAMP and now >= self._ramp_start + self._ramp_seconds:
            self._enter(Phase.WAIT)
        elif self.phase == Phase.WAIT and Button.R1 in self.pressed:
            self._start(distance, state.remote or Remote())
        elif idle := self.pressed & ~(STOP_BUTTONS | Button.B * (self.phase == Phase.RUN)):
            self._tell(f"{idle.name} does nothing now: {_ADVICE[self.phase]}")

    def motors(self, now: float, policy: Callable[[], np.ndarray]) -> np.ndarray:
        """Targets, kp and kd (3, 29). `policy` is asked for its targets only in a run."""
        if self.phase in (Phase.DAMPING, Phase.STOPPED):
            return DAMPING
        if self.phase == Phase.RUN:
            target = policy()
        else:
            share = smoothstep((now - self._ramp_start) / self._ramp_seconds)
            target = self._ramp_from + share * (g1.STANDING[7:] - self._ramp_from)
        return np.stack([target, self._bundle.kp, self._bundle.kd])

    def _start(self, distance: np.ndarray, remote: Remote) -> None:
        try:
            centred = max(map(abs, (remote.left_x, remote.left_y, remote.right_x))) <= DEAD_ZONE
            require(centred, "a stick is off centre, and the robot would walk off at once")
            if distance.max() > _POSE_SLACK:
                raise UserError(f"{g1.JOINT_NAMES[distance.argmax()]} is {distance.max():.2f} rad from the pose")
            self._check()
        except UserError as error:
            self._tell(f"not started: {error}")
        else:
            self._enter(Phase.RUN)

    def _enter(self, phase: Phase) -> None:
        self.phase = phase
        self._tell(f"{phase}: {self.cause}; {_ADVICE[phase]}" if self.cause else f"{phase}: {_ADVICE[phase]}")
