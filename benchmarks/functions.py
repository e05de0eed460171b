"""Time of each public function on a small, a usual and a large input. python benchmarks/functions.py"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

import pbfm
from pbfm.motions.formats.csv import write_csv
from pbfm.motions.starter import starter_clip
from pbfm.robot import g1
from pbfm.training.speed import rate


def cases(folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    policy, walk = pbfm.Policy.load("builtin"), starter_clip("walk")
    yield "Policy.load", partial(pbfm.Policy.load, "builtin")
    yield "goal", partial(pbfm.goal, policy, walk.qpos[200])
    yield "Policy.load and a first reward", lambda: pbfm.reward(pbfm.Policy.load("builtin"), "crouch")
    yield "reward", partial(pbfm.reward, policy, "crouch")
    yield "steer", partial(pbfm.steer, policy, heading=1.0, velocity=(0.5, 0.0))
    yield "MotionStream.push", partial(pbfm.MotionStream(policy).push, walk.qpos[200])

    for seconds in (1, 60, 600):
        there_and_back = np.vstack([walk.qpos, walk.qpos[::-1]])
        clip = replace(walk, qpos=np.resize(there_and_back, (seconds * g1.CONTROL_HZ, 36)))
        write_csv(csv := folder / f"{seconds}.csv", clip.qpos)
        prompt, file = pbfm.track(policy, clip), folder / "prompt.safetensors"
        yield f"load_clips, {seconds} s", partial(pbfm.load_clips, [csv], g1.CONTROL_HZ)
        yield f"track, {seconds} s", partial(pbfm.track, policy, clip)
        yield f"Prompt.then, {seconds} s", partial(prompt.then, prompt, after=seconds / 2)
        yield f"Prompt.save, {seconds} s", partial(prompt.save, file)
        yield f"Prompt.load, {seconds} s", partial(pbfm.Prompt.load, file)

    walking = pbfm.steer(policy, velocity=(0.5, 0.0))
    for count in (1, 16, 1024, 8192):
        yield f"Simulation, {count} robots", (start := partial(pbfm.Simulation, policy, walking, count=count))
        yield f"Simulation.step, {count} robots", start().step
    for samples in (8, 64):
        yield f"refine, {samples} samples", partial(pbfm.refine, policy, walking, "crouch", rounds=1, samples=samples)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, work in cases(Path(scratch)):
            print(f"{1000 / rate(work, 1.0, torch.device('cpu')):10.2f} ms  {name}", flush=True)
