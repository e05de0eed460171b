"""Deployment: the checks, taking over from the built-in controller, and the 50 Hz loop."""

import gc
import logging
import signal
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import numpy as np

from pbfm.errors import UserError, require
from pbfm.robot import g1
from pbfm.sim2real.config import DeployConfig
from pbfm.sim2real.cues import Director, NamedPrompt, Source
from pbfm.sim2real.depth import DepthSource, Image, check_floor
from pbfm.sim2real.pacing import ticks
from pbfm.sim2real.recording import Decision, Recorder
from pbfm.sim2real.replay import TOLERANCE, replay_reference
from pbfm.sim2real.runtime import Runtime, heading
from pbfm.sim2real.safety import OPERATOR_STOP, Phase, RobotState, Supervisor, state_fault
from pbfm.sim2real.stopping import DAMPING, ENDING_SIGNALS
from pbfm.sim2real.teleoperation import PoseReceiver
from pbfm.sim2real.unitree.bus import Bus
from pbfm.sim2real.unitree.link import MotionSwitcher, SimulatedCamera, StateReceiver
from pbfm.sim2real.unitree.publisher import Publisher
from pbfm.sim2real.unitree.remote import Button, Remote

_PATIENCE = 10.0
"""Seconds to wait for the first state and the first image."""

log = logging.getLogger(__name__)


def deploy(bundle: Path, config: DeployConfig) -> bool:
    """Run until a signal comes. Returns whether all went well: every check passed, and there was no fault."""
    runtime = Runtime(bundle)
    with ExitStack() as stack:
        deployment = _Deployment(runtime, config, stack)
        deployment.check_runtime()
        log.info("listening for the robot, for up to %g s", _PATIENCE)
        deployment.check_robot()
        return deployment.drive() if config.drive else deployment.dry_run()


class _Deployment:
    def __init__(self, runtime: Runtime, config: DeployConfig, stack: ExitStack) -> None:
        self.runtime, self.bundle, self.config, self.stack = runtime, runtime.bundle, config, stack
        self.poses = stack.enter_context(PoseReceiver(config.listen)) if config.teleop else None
        self.other = "the socket" if config.teleop else config.prompt
        """What B switches to."""
        self.director = Director(self.bundle, self._other_source())
        self.bus = Bus(config.interface)
        self.states = StateReceiver(self.bus)
        self.camera = self._open_camera()
        self.decision: Decision | None = None
        self.signal: str | None = None

    def _other_source(self) -> Source | None:
        if self.poses is None:
            return NamedPrompt(self.bundle, self.config.prompt) if self.config.prompt else None
        from pbfm.sim2real.following import Follower  # it loads scipy, which would double the time to start

        return Follower(self.runtime, self.poses)

    def _open_camera(self) -> DepthSource:
        if self.config.interface is None:
            return SimulatedCamera(self.bus, self.bundle.camera)
        from pbfm.sim2real.realsense import RealSense, connected_cameras  # a rehearsal needs no camera library

        return self.stack.enter_context(RealSense(self.bundle.camera, connected_cameras(), self.config.camera_serial))

    def sense(self) -> tuple[RobotState, Image]:
        """The newest of each. Only the first call waits."""
        start = time.monotonic()
        if self.poses:
            self.poses.poll(start)
        while True:
            state, image = self.states.newest(), self.camera.newest()
            if state and image:
                return state, image
            if time.monotonic() > start + _PATIENCE:
                place = self.config.interface or "loopback (start `pbfm simulate`, or name the robot's --interface)"
                corrupt = f"; {self.states.corrupt} messages had a wrong CRC" if self.states.corrupt else ""
                raise UserError("the camera sends no depth" if state else f"no G1 is heard on {place}{corrupt}")
            time.sleep(g1.CONTROL_DT)

    def check_runtime(self) -> None:
        result, limit = replay_reference(self.runtime), self.config.limits.latency
        require(result.error <= TOLERANCE, f"here the bundle differs from the training policy by {result.error:.1e}")
        speed = f"a step takes {1000 * result.latency:.2f} ms at the 99th percentile"
        slow = f"this computer is too slow or too busy: {speed}, over the {1000 * limit:g} ms of --limits.latency"
        require(result.latency <= limit, slow)
        log.info("bundle: intact, and within %.1e of the training policy; %s", result.error, speed)

    def check_robot(self) -> None:
        state, _ = self.sense()
        if fault := state_fault(state, self.bundle):
            raise UserError(fault)
        log.info("robot: mode_machine %d, no fault, remote %s", state.mode_machine, "on" if state.remote else "OFF")

    def check_floor(self) -> str:
        state, image = self.sense()
        return check_floor(self.bundle.camera, image.depth, self.runtime.torso(state.readings))

    def dry_run(self) -> bool:
        try:
            log.info("floor: %s", "skipped" if self.config.skip_floor_check else self.check_floor())
        except UserError as error:
            log.info("floor: FAILED: %s", error)
            return False
        log.info("Nothing was sent to the robot. Add --drive to run it.")
        return True

    def drive(self) -> bool:
        config, enter = self.config, self.stack.enter_context
        for number in ENDING_SIGNALS:  # put back last of all, so that a second Ctrl-C cuts nothing short
            self.stack.callback(signal.signal, number, signal.getsignal(number))
        config.recordings.mkdir(parents=True, exist_ok=True)
        path = config.recordings / f"{datetime.now():%Y-%m-%d_%H-%M-%S_%f}.rec"
        self.recorder, self.start = enter(Recorder(path, self.bundle.fingerprint)), time.monotonic()
        publisher = enter(Publisher(self.bus, config.interface, self.bundle.mode_machine, config.limits.command))
        switcher = MotionSwitcher(self.bus)
        self.tell(f"recording to {path}; the command publisher is process {publisher.process.pid}")
        self.tell("ready: with the robot in its harness, press Y to take over. It will go limp.")
        self._await_y()
        self.check_robot()
        switcher.release()

        for number in ENDING_SIGNALS:
            signal.signal(number, self._on_signal)
        gc.freeze()  # a full collection over all that start-up loaded would cost more than a step
        supervisor = Supervisor(self.bundle, config.limits, self._check_start, self.tell)
        self._loop(supervisor, publisher)
        if self.poses:
            self.tell("teleoperation frames: " + ", ".join(f"{n} {kind}" for kind, n in self.poses.counts.items()))
        return supervisor.cause in (OPERATOR_STOP, self.signal)

    def _await_y(self) -> None:
        held = ~Button(0)  # a button counts only once it has been seen up
        for _ in ticks(g1.CONTROL_DT):
            if remote := self.sense()[0].remote:
                pressed, held = remote.buttons & ~held, remote.buttons
                if Button.Y in pressed:
                    return
                if pressed:
                    self.tell(f"{pressed.name} does nothing now: press Y to take over")

    def _loop(self, supervisor: Supervisor, publisher: Publisher) -> None:
        for now in ticks(g1.CONTROL_DT):
            ending = self.signal
            if cause := ending or publisher.failure:
                supervisor.stop(cause)
            try:
                self._step(now, supervisor, publisher)
            except Exception as error:
                publisher.send(DAMPING)
                supervisor.stop(f"{type(error).__name__}: {error}")
                if not isinstance(error, UserError):
                    raise
            if ending:
                return

    def _step(self, now: float, supervisor: Supervisor, publisher: Publisher) -> None:
        state, image = self.sense()
        supervisor.update(now, state, image.received)
        if supervisor.phase == Phase.RUN and Button.B in supervisor.pressed:
            self._toggle()
        self.decision = None
        publisher.send(supervisor.motors(now, lambda: self._decide(now, state, image)))
        self.recorder.step(now - self.start, state.readings, self.decision)

    def _toggle(self) -> None:
        self.director.toggle()
        if self.other:
            self.tell(f"following {'the sticks' if self.director.steering else self.other}")
        else:
            self.tell("B does nothing without --prompt or --teleop")

    def _decide(self, now: float, state: RobotState, image: Image) -> np.ndarray:
        runtime = self.runtime
        cue = self.director.cue(now, state.remote or Remote(), heading(state.readings.quaternion))
        first, depth = runtime.steps == 0, image.depth if runtime.depth_due else None
        target = runtime.step(state.readings, cue, depth)
        self.decision = Decision(first, cue, depth, runtime.action, target)
        return target

    def _check_start(self) -> None:
        if not self.config.skip_floor_check:
            self.tell(f"floor: {self.check_floor()}")
        if self.other:
            self.tell(f"B switches between the sticks and {self.other}")

    def _on_signal(self, number: int, frame: object) -> None:
        self.signal = self.signal or signal.Signals(number).name

    def tell(self, news: str) -> None:
        log.info("%s", news)
        self.recorder.note(time.monotonic() - self.start, news)
