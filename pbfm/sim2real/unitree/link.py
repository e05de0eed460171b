"""What deployment hears from a G1, and its one request: that the built-in controller let go."""

import json
import time
from typing import Any

import numpy as np

from pbfm.errors import UserError, require
from pbfm.robot import g1
from pbfm.sim2real.bundle import CameraModel
from pbfm.sim2real.depth import Image
from pbfm.sim2real.runtime import Readings
from pbfm.sim2real.safety import RobotState
from pbfm.sim2real.unitree import messages
from pbfm.sim2real.unitree.bus import COMMAND, DEPTH, REQUEST, RESPONSE, STATE, Bus, take
from pbfm.sim2real.unitree.remote import Remote

_PATIENCE, _RETRY, _LISTEN = 15.0, 1.0, 0.25
"""Seconds for the built-in controller to let go, between requests to it, and to listen for another controller."""


class StateReceiver:
    """The robot's newest state. A message with a wrong CRC, or with the tick of the last, is not a new one."""

    def __init__(self, bus: Bus) -> None:
        self._reader = bus.reader(STATE)
        self._tick: int | None = None
        self._newest: RobotState | None = None
        self.corrupt = 0

    def newest(self) -> RobotState | None:
        if (state := take(self._reader)) is None:
            return self._newest
        if state.crc != messages.state_crc(state):
            self.corrupt += 1
        elif state.tick != self._tick:
            motors, imu = state.motor_state[: g1.NUM_JOINTS], state.imu_state
            values = [motor.q for motor in motors], [motor.dq for motor in motors], imu.quaternion, imu.gyroscope
            faults = {name: m.motorstate for name, m in zip(g1.JOINT_NAMES, motors, strict=True) if m.motorstate}
            remote = Remote.decode(bytes(state.wireless_remote))
            self._tick = state.tick
            self._newest = RobotState(
                Readings(*map(np.array, values)), remote, faults, state.mode_machine, time.monotonic()
            )
        return self._newest


class SimulatedCamera:
    """The `DepthSource` of the simulated G1."""

    def __init__(self, bus: Bus, model: CameraModel) -> None:
        self._reader, self._shape = bus.reader(DEPTH), model.rays.shape[:2]
        self._newest: Image | None = None

    def newest(self) -> Image | None:
        if image := take(self._reader):
            self._newest = Image(np.array(image.metres, np.float32).reshape(self._shape), time.monotonic())
        return self._newest


class MotionSwitcher:
    """The robot's service that runs its built-in controller."""

    def __init__(self, bus: Bus) -> None:
        self._bus, self._requests, self._responses = bus, bus.writer(REQUEST), bus.reader(RESPONSE)

    def release(self) -> None:
        """Return once the robot confirms that no controller of its own runs, and no other is heard."""
        deadline, commands = time.monotonic() + _PATIENCE, self._bus.reader(COMMAND)
        pause = 0.0
        while mode := self._mode(deadline):
            require(time.monotonic() < deadline, f"the built-in controller ({mode}) did not let go")
            time.sleep(pause)
            self._call(messages.RELEASE_MODE, deadline)
            pause = _RETRY
        take(commands)
        time.sleep(_LISTEN)
        require(take(commands) is None, f"another program is sending motor commands on {COMMAND}; end it first")

    def _mode(self, deadline: float) -> str:
        response = self._call(messages.CHECK_MODE, deadline)
        code = response.header.status.code
        require(code == 0, f"the robot's motion switcher answered with error {code}")
        return json.loads(response.data)["name"]

    def _call(self, api: int, deadline: float) -> Any:
        """Both calls are safe to repeat, so a lost request is sent again."""
        identity = messages.Identity(time.monotonic_ns(), api)
        header = messages.RequestHeader(identity, messages.Lease(0), messages.RequestPolicy(0, False))
        while True:
            self._requests.write(messages.Request(header, "{}", []))
            for _ in range(100):
                time.sleep(0.01)
                if (response := take(self._responses)) and response.header.identity == identity:
                    return response
            if time.monotonic() > deadline:
                raise UserError("the robot's motion switcher does not answer, so its own controller may still run")
