"""Kills a run at random moments, half of them while it writes a checkpoint, and resumes it each time.

python benchmarks/kills.py [KILLS]
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from pbfm.agents.policy import Policy
from pbfm.storage import read_tensors
from pbfm.training.checkpoints import CHECKPOINT_FILE

SETTINGS = "--preset cpu --num-envs 32 --collection.warm-up 256 --output.checkpoint-seconds 0.5 --output.log-seconds 0"


def wait(done: Callable[[], bool], process: subprocess.Popen) -> None:
    while not done():
        if process.poll() is not None:
            sys.exit(f"The run ended by itself, with status {process.returncode}.")
        time.sleep(0.001)


def kill_once(run: Path, while_writing: bool, delay: float) -> bool:
    """Returns whether a write was cut short."""
    checkpoint, writing = run / CHECKPOINT_FILE, run / f"{CHECKPOINT_FILE}.partial"
    options = ["--resume"] if checkpoint.exists() else SETTINGS.split()
    began = time.time()
    command = [sys.executable, "-m", "pbfm", "train", "--out", run, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        wait(lambda: checkpoint.exists() and checkpoint.stat().st_mtime > began, process)
        time.sleep(delay)
        if while_writing:
            wait(writing.exists, process)
            time.sleep(delay / 200)
        process.kill()
    return writing.exists()


def main(kills: str = "20") -> None:
    rng, steps, cut = random.Random(0), [0], 0
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch)
        for number in range(int(kills)):
            cut += kill_once(run, number % 2 == 1, rng.uniform(0.2, 2))
            steps.append(read_tensors(run / CHECKPOINT_FILE, "checkpoint")[1]["steps"])
            Policy.load(run)
            logged = [json.loads(line)["steps"] for line in (run / "metrics.jsonl").read_text().split("\n")[:-1]]
            if steps[-1] <= steps[-2] or logged != sorted(set(logged)):
                sys.exit(f"Kill {number + 1} lost progress, or left metrics out of order: {steps}")
    print(f"{kills} kills, {cut} inside a write. Each resumed; the last checkpoint had {steps[-1]:,} steps.")


if __name__ == "__main__":
    main(*sys.argv[1:])
