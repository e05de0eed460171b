"""Wall time and peak memory of each command, as a user calls it, on small and large inputs.

python benchmarks/commands.py [WORD...]    # only the cases that contain one of the words
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pbfm.motions.formats.csv import write_csv
from pbfm.motions.starter import starter_clip
from pbfm.training.presets import PRESETS

CLIP_COUNTS = (1, 100, 1000)
FEW_STEPS = "--collection.replay 20000 --output.no-save-replay --motions clips1"
FIRST_UPDATES = "--num-envs 16 --steps 720 --collection.warm-up 16 --collection.steps-per-update 32 --device cpu"
TRACK = "eval tracking builtin --terrain flat --motions second.csv --fps 50"
CASES = [
    "--help",
    "train --help",
    *(f"motions inspect clips{count} --json" for count in CLIP_COUNTS),
    *(f"motions convert clips{count} --out OUT.safetensors" for count in CLIP_COUNTS),
    "terrain --out OUT.obj",
    *(f"train --preset cpu --steps 256 --motions clips{count} --out OUT" for count in CLIP_COUNTS),
    *(f"train --preset cpu --num-envs {n} --steps {10 * n} {FEW_STEPS} --out OUT" for n in (16, 1024, 8192)),
    *(f"train --preset {preset} {FIRST_UPDATES} {FEW_STEPS} --out OUT" for preset in PRESETS),
    *(f"{TRACK} --trials {trials} --out OUT" for trials in (10, 1000, 10000)),
    "eval goal builtin --out OUT",
    "eval reward builtin --out OUT",
    "play builtin --reward walk_forward --seconds 2 --video OUT.mp4",
    "export builtin --out bundle",
    "sim2sim bundle --motions clips1 --out OUT",
]


def write_inputs(folder: Path) -> None:
    """Folders of 5 s clips, and one clip of a second."""
    walk = starter_clip("walk").qpos
    write_csv(folder / "second.csv", walk[100:151])
    for count in CLIP_COUNTS:
        (clips := folder / f"clips{count}").mkdir()
        (clips / "motions.toml").write_text("fps = 50\n")
        for number in range(count):
            write_csv(clips / f"{number}.csv", walk[number % 300 :][:250])


def main(*words: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        for number, case in enumerate(CASES):
            if words and not any(word in case for word in words):
                continue
            command = [sys.executable, "-m", "pbfm", *case.replace("OUT", f"out{number}").split()]
            start = time.perf_counter()
            process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            failed = f"  FAILED with status {os.waitstatus_to_exitcode(status)}" if status else ""
            print(f"{time.perf_counter() - start:7.2f} s {usage.ru_maxrss / 1e6:6.2f} GB  {case}{failed}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
