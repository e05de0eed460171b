"""A MuJoCo G1 behind the real one's DDS topics, in real time and on loopback alone."""

import json
import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from pbfm.errors import UserError, require
from pbfm.robot import g1
from pbfm.sim2real.bundle import Bundle
from pbfm.sim2real.pacing import ticks
from pbfm.sim2real.sim.scoring import Motion, Tile
from pbfm.sim2real.sim.world import TIME_STEP, World, tile_model
from pbfm.sim2real.unitree import messages
from pbfm.sim2real.unitree.bus import COMMAND, DEPTH, REQUEST, RESPONSE, STATE, Bus, take
from pbfm.sim2real.unitree.remote import Button, Remote

PERIOD, DEPTH_PERIOD = 0.004, 0.02
"""Seconds between states, and between images."""
FAULTS = {
    "state": "no state is sent",
    "frozen": "the same tick is sent again and again",
    "crc": "states have a wrong CRC",
    "depth": "no depth is sent",
    "remote": "the remote's bytes are all zero",
    "motor": "the left knee reports a fault",
    "nan": "the gyro reads NaN",
    "overflow": "joint velocities overflow the policy, which raises an exception",
}
USAGE = (
    f"type {', '.join(Button.__members__)}, sticks FORWARD LEFT TURN (each -1 to 1), fault {'|'.join(FAULTS)}, "
    "clear, or reset to hang the robot up again"
)
_PRESS, _MOST_BEHIND = 0.2, 0.1  # seconds that a button stays down, and that physics will make up for
_HELD = 1e6  # inertia of the pelvis in the harness (kg, and kg m²)
_KNEE = g1.JOINT_NAMES.index("left_knee_joint")


class SimulatedG1:
    """It starts in a harness, held in its pose by a built-in controller. The harness lets go as the policy starts."""

    def __init__(self, bundle: Bundle, terrain: str = "flat", row: int = 0) -> None:
        """The `bundle` gives the variant, and the rays of the camera."""
        self.world = World(bundle, tile_model(bundle.variant, terrain, row))
        standing = Motion(g1.STANDING[None], np.zeros((1, 35)))
        self._start = Tile(bundle.variant, terrain, row).place(standing, np.zeros(2), 0.0)
        self._bundle, self.mode_machine = bundle, bundle.mode_machine
        self.bus = bus = Bus(None)
        self._states, self._images, self._responses = bus.writer(STATE), bus.writer(DEPTH), bus.writer(RESPONSE)
        self._commands, self._requests = bus.reader(COMMAND), bus.reader(REQUEST)
        self._tick, self._image_due = 0, 0.0
        self.reset()

    def reset(self) -> None:
        """Back in the harness, with the built-in controller running and no fault."""
        self.world.reset(*self._start)
        self.world.model.dof_armature[:6] = _HELD
        self.world.drive(g1.STANDING[7:], self._bundle.kp, self._bundle.kd)
        self.remote, self._pressed_until, self._starting = Remote(), 0.0, False
        take(self._commands)
        self.built_in = True
        self.fault: str | None = None
        self.motors: np.ndarray | None = None
        """The last command heard: targets, kp and kd (3, 29)."""
        self.rejected = 0
        """Commands with a wrong CRC or mode, or that came while the built-in controller ran."""

    @property
    def harnessed(self) -> bool:
        return bool(self.world.model.dof_armature[0])

    @property
    def damping(self) -> bool:
        return self.motors is not None and not self.motors[1].any() and bool(self.motors[2].all())

    def press(self, button: Button) -> None:
        self.remote, self._pressed_until = self.remote._replace(buttons=button), time.monotonic() + _PRESS
        self._starting = button == Button.R1

    def steer(self, forward: float, left: float, turn_left: float) -> None:
        """Hold the sticks, each from -1 to 1."""
        self.remote = self.remote._replace(left_y=forward, left_x=-left, right_x=-turn_left)

    def obey(self, line: str) -> None:
        """Do as one line of text says. See `USAGE`."""
        match line.lower().split():
            case [name] if name.upper() in Button.__members__:
                self.press(Button[name.upper()])
            case ["sticks", *values]:
                try:
                    forward, left, turn = map(float, values)
                except ValueError as error:
                    raise UserError(f"sticks takes three numbers, not {values}") from error
                require(all(abs(x) <= 1 for x in (forward, left, turn)), "a stick goes from -1 to 1")
                self.steer(forward, left, turn)
            case ["fault", name] if name in FAULTS:
                self.fault = name
            case ["clear"]:
                self.fault = None
            case ["reset"]:
                self.reset()
            case _:
                raise UserError(f"not understood; {USAGE}")

    def serve(self) -> Iterator[float]:
        """Run for as long as this is iterated. Yields the time of each state."""
        simulated = time.monotonic()
        for _ in ticks(PERIOD):
            now = time.monotonic()
            simulated = max(simulated, now - _MOST_BEHIND)
            substeps = round((now - simulated) / TIME_STEP)
            self.world.advance(substeps)
            simulated += substeps * TIME_STEP
            if now > self._pressed_until:
                self.remote = self.remote._replace(buttons=Button(0))
            if command := take(self._commands):
                self._apply(command)
            if request := take(self._requests):
                self._answer(request)
            if self.fault != "state":
                self._states.write(self._state())
            if self.fault != "depth" and now >= self._image_due:
                self._image_due = now + DEPTH_PERIOD - PERIOD / 2
                self._images.write(messages.SimulatedDepth(self.world.depth(whole=False).ravel().tolist()))
            yield now

    def _apply(self, command: Any) -> None:
        sound = command.crc == messages.command_crc(command) and command.mode_pr == messages.PITCH_AND_ROLL
        if self.built_in or not sound or command.mode_machine != self.mode_machine:
            self.rejected += 1
            return
        slots = command.motor_cmd[: g1.NUM_JOINTS]
        motors = np.array([(slot.q, slot.kp * slot.mode, slot.kd * slot.mode) for slot in slots]).T
        posed = self.motors is not None and np.allclose(self.motors[0], g1.STANDING[7:])
        if self._starting and posed and motors[1].any() and not np.allclose(motors[0], g1.STANDING[7:]):
            self.world.model.dof_armature[:6] = 0
        self.motors = motors
        self.world.drive(*motors)

    def _answer(self, request: Any) -> None:
        identity = request.header.identity
        if identity.api_id == messages.RELEASE_MODE:
            self.built_in = False
            self.world.drive(*np.zeros((3, g1.NUM_JOINTS)))
        data = json.dumps({"form": "0", "name": "ai" if self.built_in else ""})
        self._responses.write(messages.Response(messages.ResponseHeader(identity, messages.Status(0)), data, []))

    def _state(self) -> Any:
        joints, speeds, quaternion, gyro = (x.tolist() for x in self.world.readings)
        gyro = [math.nan] * 3 if self.fault == "nan" else gyro
        speeds = [3e38] * g1.NUM_JOINTS if self.fault == "overflow" else speeds
        spare = [0.0] * (messages.SLOTS - g1.NUM_JOINTS)
        motors = [
            messages.MotorState(1, q, dq, 0.0, 0.0, [0, 0], 0.0, [0, 0], 0, [0] * 4)
            for q, dq in zip(joints + spare, speeds + spare, strict=True)
        ]
        motors[_KNEE].motorstate = int(self.fault == "motor")
        self._tick += self.fault != "frozen"
        imu = messages.IMUState(quaternion, gyro, [0.0] * 3, [0.0] * 3, 0)
        remote = bytes(40) if self.fault == "remote" else self.remote.encode()
        modes = messages.PITCH_AND_ROLL, self.mode_machine
        state = messages.LowState([0, 0], *modes, self._tick, imu, motors, remote, [0] * 4, 0)
        state.crc = messages.state_crc(state) ^ (self.fault == "crc")
        return state
