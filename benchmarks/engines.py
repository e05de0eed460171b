"""Control steps per second on each installed engine: the full environment beside its physics alone, and beside mjlab.

python benchmarks/engines.py [--device cuda] [--mjlab MJLAB_ENVIRONMENT/bin/python]
"""

import subprocess
from pathlib import Path

import torch
import tyro

from pbfm.devices import checked_device
from pbfm.envs.config import EnvConfig, PhysicsConfig
from pbfm.envs.sim.engines import Engine, missing
from pbfm.envs.speed import env_rates

MJLAB_SUBSTEPS = 4


def worlds(engine: str, device: str) -> int:
    """Warp's CPU device runs one world after another, so it gains nothing from more."""
    return 256 if engine == "mujoco" else 16 if device == "cpu" else 4096


def main(
    engines: tuple[Engine, ...] = ("mujoco", "warp", "isaaclab"),
    device: str = "cpu",
    num_envs: int | None = None,
    seconds: float = 5.0,
    mjlab: Path | None = None,
) -> None:
    """Time the default environment: all seven terrain families, with depth and randomisation.

    Args:
        engines: Those that are not installed are skipped.
        device: cpu, cuda or cuda:N. The engine mujoco always runs on the CPU.
        num_envs: By default 256 for mujoco; for the others, 16 on the CPU and 4,096 on a GPU.
        seconds: Of timed steps, per row.
        mjlab: The Python of an environment with mjlab, whose G1 rough-terrain task is then timed too.
    """
    checked_device(device)
    rows = [f"{'':24}{'worlds':>8}{'full step':>12}{'physics':>12}{'share':>8}"]
    rates = {}

    def measure(label: str, config: EnvConfig, engine: Engine) -> None:
        count = num_envs or worlds(engine, device)
        full, raw = env_rates(config, count, seconds, engine, "cpu" if engine == "mujoco" else device)
        rates[label] = full
        rows.append(f"{label:24}{count:8}{full:12,.0f}{raw:12,.0f}{full / raw:8.0%}")

    for engine in engines:
        if problem := missing(engine):
            print(f"Skipped: {problem}")
            continue
        measure(engine, EnvConfig(), engine)
        if mjlab and (engine == "mujoco") == (device == "cpu"):
            measure(f"{engine}, mjlab's 5 ms", EnvConfig(physics=PhysicsConfig(substeps=MJLAB_SUBSTEPS)), engine)

    if mjlab:
        count = num_envs or worlds("mjlab", device)
        command = [str(mjlab), str(Path(__file__).with_name("mjlab_rate.py")), device, str(count), str(seconds)]
        theirs = float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])
        rows.append(f"{'mjlab':24}{count:8}{theirs:12,.0f}")
        rows += [f"{label}: {rate / theirs:.1f} times mjlab" for label, rate in rates.items()]
    print(f"Control steps per second on {device}, with {torch.get_num_threads()} torch threads", *rows, sep="\n")


if __name__ == "__main__":
    tyro.cli(main)
