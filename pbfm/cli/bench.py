"""`pbfm bench`."""

import json as json_format
from dataclasses import replace

import tyro

from pbfm.envs.sim.engines import Engine
from pbfm.errors import require
from pbfm.training.presets import Preset


def bench(
    json: tyro.conf.FlagCreatePairsOff[bool] = False,
    preset: Preset | None = None,
    device: str | None = None,
    sim: Engine = "mujoco",
    num_envs: int | None = None,
    seconds: float = 4.0,
) -> None:
    """Time the environment beside its raw physics, and the learner beside a large matrix product.

    Args:
        json: Print the figures as JSON.
        preset: By default, the one that training would choose.
        device: The torch device; by default the preset's.
        sim: The physics engine.
        num_envs: Parallel worlds; by default the preset's.
        seconds: How long each rate is timed for.
    """
    from pbfm.devices import checked_device
    from pbfm.training.defaults import default_config
    from pbfm.training.speed import measure

    require(0 < seconds <= 3600, f"seconds must be from 0 to 3600, not {seconds}")
    config = default_config(preset, device, None)
    worlds = config.num_envs if num_envs is None else num_envs
    x = measure(replace(config, device=str(checked_device(device or config.device)), sim=sim, num_envs=worlds), seconds)
    if json:
        print(json_format.dumps(x, indent=2))
        return
    env, raw, learner, matmul = (
        x["env_steps_per_s"],
        x["raw_physics_steps_per_s"],
        x["learner_gflops"],
        x["matmul_gflops"],
    )
    print(f"Environment: {env:,.0f} steps/s, {env / raw:.0%} of raw physics ({raw:,.0f})")
    print(f"Learner: {learner:,.0f} GFLOP/s, {learner / matmul:.0%} of a matrix product ({matmul:,.0f})")
    for name, cost in x["update_gflop"].items():
        print(f"{name}: {cost:,.1f} GFLOP per 1,024 samples, {x['replay_bytes_per_step'][name]:,.0f} B per replay step")


def main(args: list[str]) -> None:
    tyro.cli(bench, prog="pbfm bench", args=args)
