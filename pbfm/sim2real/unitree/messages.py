"""Unitree's DDS messages and their checksum.

Every unsigned 8-bit field is a `byte`. The robot's Cyclone DDS 0.10.2 announces its `uint8` as that type, and
crashes on the separate `uint8` type that later versions announce.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from cyclonedds.idl import annotations, make_idl_struct
from cyclonedds.idl.types import array, byte, float32, int16, int32, int64, sequence, uint32

from pbfm.robot import g1

SLOTS = 35
"""Motors in a message. The first 29 are the joints, in the order of `g1.JOINT_NAMES`."""
PITCH_AND_ROLL = 0
"""The `mode_pr` in which ankles and waist are commanded as joints, and not as their parallel motors."""
CHECK_MODE, RELEASE_MODE = 1001, 1003
"""Calls of the motion switcher, which runs the built-in controller."""


def message(package: str, name: str, /, **fields: Any) -> Any:
    """The class of a final struct with these fields, in order."""
    return annotations.final(make_idl_struct(name, f"{package}.msg.dds_.{name}_", fields))


def _many(kind: Any, length: int | None = None) -> Any:
    return array.__class_getitem__((kind, length)) if length else sequence.__class_getitem__(kind)


def _floats(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, float32)


MotorCmd = message("unitree_hg", "MotorCmd", mode=byte, **_floats("q", "dq", "tau", "kp", "kd"), reserve=uint32)
LowCmd = message(
    "unitree_hg",
    "LowCmd",
    mode_pr=byte,
    mode_machine=byte,
    motor_cmd=_many(MotorCmd, SLOTS),
    reserve=_many(uint32, 4),
    crc=uint32,
)
IMUState = message(
    "unitree_hg",
    "IMUState",
    quaternion=_many(float32, 4),
    gyroscope=_many(float32, 3),
    accelerometer=_many(float32, 3),
    rpy=_many(float32, 3),
    temperature=int16,
)
MotorState = message(
    "unitree_hg",
    "MotorState",
    mode=byte,
    **_floats("q", "dq", "ddq", "tau_est"),
    temperature=_many(int16, 2),
    vol=float32,
    sensor=_many(uint32, 2),
    motorstate=uint32,
    reserve=_many(uint32, 4),
)
LowState = message(
    "unitree_hg",
    "LowState",
    version=_many(uint32, 2),
    mode_pr=byte,
    mode_machine=byte,
    tick=uint32,
    imu_state=IMUState,
    motor_state=_many(MotorState, SLOTS),
    wireless_remote=_many(byte, 40),
    reserve=_many(uint32, 4),
    crc=uint32,
)

Identity = message("unitree_api", "RequestIdentity", id=int64, api_id=int64)
Lease = message("unitree_api", "RequestLease", id=int64)
RequestPolicy = message("unitree_api", "RequestPolicy", priority=int32, noreply=bool)
RequestHeader = message("unitree_api", "RequestHeader", identity=Identity, lease=Lease, policy=RequestPolicy)
Request = message("unitree_api", "Request", header=RequestHeader, parameter=str, binary=_many(byte))
Status = message("unitree_api", "ResponseStatus", code=int32)
ResponseHeader = message("unitree_api", "ResponseHeader", identity=Identity, status=Status)
Response = message("unitree_api", "Response", header=ResponseHeader, data=str, binary=_many(byte))

SimulatedDepth = message("pbfm", "Depth", metres=_many(float32))
"""Our own: the simulated G1's camera, after its `Alignment`."""

_COMMAND_LAYOUT = struct.Struct("<2B2x" + "B3x5fI" * SLOTS + "4I")
_STATE_LAYOUT = struct.Struct("<2I2B2xI13fh2x" + "B3x4f2hf7I" * SLOTS + "40B4I")
_REVERSED_BITS = bytes(int(f"{value:08b}"[::-1], 2) for value in range(256))


def command_crc(command: Any) -> int:
    motors = (x for m in command.motor_cmd for x in (m.mode, m.q, m.dq, m.tau, m.kp, m.kd, m.reserve))
    return _crc(_COMMAND_LAYOUT.pack(command.mode_pr, command.mode_machine, *motors, *command.reserve))


def state_crc(state: Any) -> int:
    return _crc(_STATE_LAYOUT.pack(*_state_values(state)))


def _state_values(state: Any) -> Iterator[float]:
    imu = state.imu_state
    yield from (*state.version, state.mode_pr, state.mode_machine, state.tick)
    yield from (*imu.quaternion, *imu.gyroscope, *imu.accelerometer, *imu.rpy, imu.temperature)
    for m in state.motor_state:
        yield from (m.mode, m.q, m.dq, m.ddq, m.tau_est, *m.temperature, m.vol, *m.sensor, m.motorstate, *m.reserve)
    yield from (*state.wireless_remote, *state.reserve)


def _crc(c_struct: bytes) -> int:
    """Unitree's CRC takes each word of the C struct top bit first. That is zlib's, mirrored and not inverted."""
    mirrored = np.frombuffer(c_struct, "<u4").byteswap().tobytes().translate(_REVERSED_BITS)
    return int(f"{zlib.crc32(mirrored) ^ 0xFFFFFFFF:032b}"[::-1], 2)


def low_command(mode_machine: int, motors: np.ndarray) -> Any:
    """The message for PD control, where `motors` (3, 29) holds targets, kp and kd."""
    slots = [MotorCmd(1, q, 0.0, 0.0, kp, kd, 0) for q, kp, kd in motors.T.tolist()]
    slots += [MotorCmd(0, 0.0, 0.0, 0.0, 0.0, 0.0, 0)] * (SLOTS - g1.NUM_JOINTS)
    command = LowCmd(PITCH_AND_ROLL, mode_machine, slots, [0] * 4, 0)
    command.crc = command_crc(command)
    return command
