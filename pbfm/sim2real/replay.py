"""Replaying a recording through the runtime: the check of export, sim-to-sim and deployment alike."""

import time
from typing import NamedTuple

import numpy as np

from pbfm.errors import require
from pbfm.sim2real.bundle import REFERENCE_FILE
from pbfm.sim2real.recording import Recording
from pbfm.sim2real.runtime import Runtime

TOLERANCE = 1e-4
"""The most that an action, or a joint target in radians, may differ from the recorded one."""


class Replay(NamedTuple):
    steps: int
    error: float  # the largest difference in any action or joint target
    latency: float  # of a step, at the 99th percentile (s)


def replay(runtime: Runtime, recording: Recording) -> Replay:
    """Give the runtime the recorded inputs, and compare its answers with the recorded ones."""
    theirs, ours = recording.fingerprint, runtime.bundle.fingerprint
    require(theirs == ours, f"the recording is of policy {theirs}, but the bundle holds {ours}")
    errors, seconds = [], []
    for _, readings, decision in recording.steps:
        if decision:
            if decision.first:
                runtime.reset()
            start = time.perf_counter()
            target = runtime.step(readings, decision.cue, decision.depth)
            seconds.append(time.perf_counter() - start)
            errors.append(np.abs([runtime.action - decision.action, target - decision.target]).max())
            # The readings answer to the recorded target. With its own, a policy could amplify rounding for ever.
            runtime.target = decision.target
    runtime.reset()
    require(errors, "the policy never ran in this recording")
    return Replay(len(errors), float(np.max(errors)), float(np.percentile(seconds, 99)))


def replay_reference(runtime: Runtime) -> Replay:
    """Compare the runtime with the rollout of the training policy that its bundle carries."""
    return replay(runtime, Recording(runtime.bundle.folder / REFERENCE_FILE))
