"""Times the runtime on an untrained policy of a preset's size, beside the same modules in eager torch.

python benchmarks/runtime.py [cpu|gpu|paper]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from pbfm.agents.model import Actor, Backward
from pbfm.agents.policy import Policy
from pbfm.motions.starter import starter_clip
from pbfm.robot import g1
from pbfm.sim2real.bundle import REFERENCE_FILE
from pbfm.sim2real.export import export
from pbfm.sim2real.graphs import DepthGraph, StepGraph
from pbfm.sim2real.pacing import ticks
from pbfm.sim2real.recording import Recording
from pbfm.sim2real.runtime import Cue, Readings, Runtime
from pbfm.training.presets import PRESETS

type Stepper = Callable[[Readings, Cue, np.ndarray | None], np.ndarray]
STARTS = {
    "runtime": "from pbfm.sim2real.runtime import Runtime; Runtime(sys.argv[1])",
    "eager torch": "from pbfm.agents.policy import Policy; Policy.load(sys.argv[1])",
}


def untrained_bundle(preset: str, folder: Path) -> Path:
    config, clip = PRESETS[preset], starter_clip("walk")
    networks = Actor(config.model, config.env), Backward(config.model, config.env)
    states = torch.tensor(np.hstack([clip.qpos, clip.qvel()]), dtype=torch.float32)
    Policy(config.env, config.model, *networks, states).save(folder / "policy.safetensors", {}, config.learner)
    export(folder, folder / "bundle", reference_steps=150)
    return folder / "bundle"


def eager(policy: Policy) -> Stepper:
    """The modules that were exported, with the same inputs and outputs as `Runtime.step`."""
    step, see = StepGraph(policy), DepthGraph(policy)
    memory = step.examples | see.examples

    @torch.inference_mode()
    def act(readings: Readings, cue: Cue, depth: np.ndarray | None) -> np.ndarray:
        if depth is not None:
            memory["embeddings"], memory["code"] = see(torch.tensor(depth), memory["embeddings"])
        inputs = (*map(torch.tensor, (*readings, *cue)), memory["previous"], memory["history"], memory["code"])
        memory["previous"], _, memory["history"], _ = step(*inputs)
        return memory["previous"].numpy()

    return act


def milliseconds(stepper: Stepper, recording: Recording, period: float) -> np.ndarray:
    """Wall and CPU time (steps, 2) of each step, when one is made every `period` seconds."""
    times = []
    for (_, readings, decision), _ in zip(recording.steps, ticks(period), strict=False):
        start = time.perf_counter(), time.thread_time()
        stepper(readings, decision.cue, decision.depth)
        times.append(np.subtract((time.perf_counter(), time.thread_time()), start))
    return 1000 * np.array(times)


def start_seconds(code: str, bundle: Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"import sys; {code}", bundle], check=True)
    return time.perf_counter() - start


def main(preset: str = "gpu") -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        bundle = untrained_bundle(preset, Path(scratch))
        recording = Recording(bundle / REFERENCE_FILE)
        steppers = {"runtime": Runtime(bundle).step, "eager torch": eager(Policy.load(bundle))}
        print(f"The {preset} preset on one core. Step times are in ms, depth included.")
        print(f"{'':28}{'mean':>8}{'p99':>8}{'CPU mean':>10}{'CPU p99':>9}")
        for pace, period, rounds in (("back to back", 0.0, 12), ("at 50 Hz", g1.CONTROL_DT, 2)):
            # Rounds alternate, so that a change in the machine's load falls on both.
            times = [[milliseconds(stepper, recording, period) for stepper in steppers.values()] for _ in range(rounds)]
            for name, own in zip(steppers, np.concatenate(times, axis=1), strict=True):
                (wall, cpu), (wall_99, cpu_99) = own.mean(0), np.percentile(own, 99, axis=0)
                print(f"{name + ', ' + pace:28}{wall:8.2f}{wall_99:8.2f}{cpu:10.2f}{cpu_99:9.2f}")
        for name, code in STARTS.items():
            print(f"{name}, from a new interpreter to ready: {start_seconds(code, bundle):.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
