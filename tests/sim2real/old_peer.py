"""A mock G1 on cyclonedds 0.10.2 and Python 3.10, as on the robot. It shares no code with the package.

It sends one fixed state, answers the motion switcher, and prints what it makes of the first 50 commands.
"""

import json
import struct
import sys
import time
from dataclasses import astuple

from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import annotations, make_idl_struct
from cyclonedds.idl.types import array, float32, int16, int32, int64, sequence, uint8, uint32
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

TYPES = {"u8": uint8, "u32": uint32, "i16": int16, "i32": int32, "i64": int64, "f32": float32}
TYPES.update(bool=bool, str=str, blob=sequence[uint8])
STRUCTS = """
hg MotorCmd u8:mode f32:q f32:dq f32:tau f32:kp f32:kd u32:reserve
hg LowCmd u8:mode_pr u8:mode_machine MotorCmd:motor_cmd:35 u32:reserve:4 u32:crc
hg IMUState f32:quaternion:4 f32:gyroscope:3 f32:accelerometer:3 f32:rpy:3 i16:temperature
hg MotorState u8:mode f32:q f32:dq f32:ddq f32:tau_est i16:temperature:2 f32:vol u32:sensor:2 \
u32:motorstate u32:reserve:4
hg LowState u32:version:2 u8:mode_pr u8:mode_machine u32:tick IMUState:imu_state MotorState:motor_state:35 \
u8:wireless_remote:40 u32:reserve:4 u32:crc
api RequestIdentity i64:id i64:api_id
api RequestLease i64:id
api RequestPolicy i32:priority bool:noreply
api RequestHeader RequestIdentity:identity RequestLease:lease RequestPolicy:policy
api Request RequestHeader:header str:parameter blob:binary
api ResponseStatus i32:code
api ResponseHeader RequestIdentity:identity ResponseStatus:status
api Response ResponseHeader:header str:data blob:binary
"""
for line in STRUCTS.strip().splitlines():
    package, name, *members = line.split()
    fields = {}
    for kind, field, *length in (member.split(":") for member in members):
        fields[field] = array[TYPES[kind], int(length[0])] if length else TYPES[kind]
    TYPES[name] = annotations.final(make_idl_struct(name, f"unitree_{package}.msg.dds_.{name}_", fields))


def flat(value):
    return [x for item in value for x in flat(item)] if isinstance(value, (list, tuple, bytes)) else [value]


def taken(reader):
    return [sample for sample in reader.take() if sample.sample_info.valid_data]


def crc(layout, message):
    packed, value = struct.pack(layout, *flat(astuple(message))), 0xFFFFFFFF
    for (word,) in struct.iter_unpack("<I", packed[:-4]):
        value ^= word
        for _ in range(32):
            value = (value << 1 ^ (0x04C11DB7 if value >> 31 else 0)) & 0xFFFFFFFF
    return value


domain = Domain(1, sys.argv[1])
participant = DomainParticipant(1)
states = DataWriter(participant, Topic(participant, "rt/lowstate", TYPES["LowState"]))
commands = DataReader(participant, Topic(participant, "rt/lowcmd", TYPES["LowCmd"]))
requests = DataReader(participant, Topic(participant, "rt/api/motion_switcher/request", TYPES["Request"]))
responses = DataWriter(participant, Topic(participant, "rt/api/motion_switcher/response", TYPES["Response"]))

remote = b"\x55\x51\x10\x01" + struct.pack("<5f", 0.25, -0.5, 0.125, 9.0, 0.75) + bytes(16)
motors = [TYPES["MotorState"](1, i / 64, -i / 8, 1.0, 2.0, [30, -4], 48.0, [5, 6], 0, [7] * 4) for i in range(35)]
motors[3].motorstate = 0x20
imu = TYPES["IMUState"]([0.5, 0.5, -0.5, 0.5], [1.0, 2.0, 3.0], [0.0, 0.0, 9.75], [0.25] * 3, 41)
state = TYPES["LowState"]([1, 2], 0, 15, 77, imu, motors, remote, [9] * 4, 0)
state.crc = crc("<2I2B2xI13fh2x" + "B3x4f2hf7I" * 35 + "40B5I", state)

calls, heard, deadline = [], [], time.monotonic() + 120
while len(heard) < 50 and time.monotonic() < deadline:
    states.write(state)
    for request in taken(requests):
        calls.append(request.header.identity.api_id)
        header = TYPES["ResponseHeader"](request.header.identity, TYPES["ResponseStatus"](0))
        responses.write(TYPES["Response"](header, json.dumps({"name": "" if 1003 in calls else "ai"}), []))
    heard += taken(commands)
    time.sleep(0.005)
sound = all(command.crc == crc("<2B2x" + "B3x5fI" * 35 + "5I", command) for command in heard)
print(json.dumps({"calls": calls, "commands": len(heard), "crc": sound, "last": astuple(heard[-1])}))
