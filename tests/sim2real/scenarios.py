"""Rehearsals for `test_deploy.py`, which runs this module in a network namespace and judges what it prints."""

import json
import socket
import sys
import traceback
from functools import partial
from pathlib import Path

import numpy as np

from pbfm.robot import g1
from pbfm.sim2real.bundle import Bundle
from pbfm.sim2real.sim.rehearsal import Rehearsal
from pbfm.sim2real.sim.robot import SimulatedG1
from pbfm.sim2real.teleoperation import PoseSender
from pbfm.sim2real.unitree import messages
from pbfm.sim2real.unitree.bus import COMMAND
from pbfm.sim2real.unitree.link import StateReceiver
from pbfm.sim2real.unitree.remote import Button

CAUSES = {
    "state": "no state signal",
    "depth": "no depth signal",
    "remote": "no remote signal",
    "motor": "motor fault: left_knee_joint",
    "nan": "a reading of the robot is not finite",
    "overflow": "UserError",
    "terminate": "SIGTERM",
    "policy killed": None,
    "policy hangs": "the policy's process sent no command",
    "publisher killed": "the command publisher has died",
    "publisher hangs": "the command publisher hangs",
}
"""Mishaps, and the cause that `pbfm deploy` should give for its stop."""


def rehearsal(*options, tight=None):
    """Every limit is wide, so that a busy machine trips none; the one under test is `tight`."""
    names = ("state", "depth", "remote", "command", "latency")
    limits = [f"--limits.{name}={0.6 if name == tight else 5}" for name in names]
    return Rehearsal(robot, bundle.folder, f"--recordings={scratch}", *limits, *options)


def outcome(run, **more):
    return {"log": run.log, "status": run.process.returncode, "rejected": robot.rejected, **more}


def mishap(name):
    with rehearsal("--drive", tight="command" if "hangs" in name else name) as run:
        run.start_policy()
        driven = not robot.damping
        run.cause(name)
    return outcome(run, driven=driven, damping=robot.damping)


def whole_run():
    """Steering, brief gaps, teleoperation, the stop button, and buttons after it."""
    with rehearsal("--drive", "--teleop") as run, PoseSender() as sender:
        run.until(lambda: "ready:" in run.log)
        run.run(0.2)
        untouched = robot.built_in and robot.motors is None
        run.start_policy()
        gains = robot.motors[1:].tolist()
        robot.obey("sticks 1 0 0")
        for fault in ("state", "crc", "depth", "remote", None):
            robot.fault = fault
            run.run(0.05 if fault else 0.8)
        run.press(Button.B, "following the socket")
        with socket.socket(type=socket.SOCK_DGRAM) as stray:
            stray.sendto(b"not a pose", sender.address)
        for step in range(60):
            sender.send(g1.STANDING + np.eye(36)[2] * -0.2, None if step != 30 else 0.0)
            run.run(0.015)
        before_stop = run.log
        run.press(Button.R2, "stopped:")
        run.until(lambda: robot.damping)
        latched = []
        for button in (Button.A, Button.R1):
            robot.press(button)
            run.run(0.25)
            latched.append(robot.damping)
    return outcome(run, untouched=untouched, gains=gains, before_stop=before_stop, latched=latched)


def refused(*options, mode_machine=None):
    with rehearsal(*options) as run:
        robot.mode_machine = mode_machine or robot.mode_machine
        run.until(lambda: run.process.poll() is not None)
    robot.mode_machine = bundle.mode_machine
    return outcome(run, untouched=robot.built_in and robot.motors is None)


def rival():
    """Another program keeps sending commands."""
    writer, limp = robot.bus.writer(COMMAND), messages.low_command(bundle.mode_machine, np.zeros((3, 29)))
    with rehearsal("--drive") as run:
        run.until(lambda: "ready:" in run.log)
        run.run(0.1)
        robot.press(Button.Y)
        run.until(lambda: writer.write(limp) or run.process.poll() is not None or "damping:" in run.log)
    return outcome(run)


def unsound_states():
    """How many new states a receiver counts in ten, under each fault."""
    robot.reset()
    receiver, serving, counts = StateReceiver(robot.bus), robot.serve(), {}
    for robot.fault in (None, "frozen", "crc"):
        received = {receiver.newest().received for _ in zip(serving, range(10), strict=False)}
        counts[str(robot.fault)] = len(received)
    return counts


if __name__ == "__main__":
    bundle, scratch = Bundle(sys.argv[1]), Path(sys.argv[2])
    robot = SimulatedG1(bundle)
    scenarios = {
        "whole run": whole_run,
        "dry run": refused,
        "wrong variant": partial(refused, "--drive", mode_machine=5),
        "too slow": partial(refused, "--drive", "--limits.latency=1e-7"),
        "rival": rival,
        "unsound states": unsound_states,
        **{name: partial(mishap, name) for name in CAUSES},
    }
    results = {}
    for name, scenario in scenarios.items():
        try:
            results[name] = scenario()
        except RuntimeError:
            results[name] = {"error": traceback.format_exc()}
    print(json.dumps(results))
