"""How fast the environment steps, beside its physics alone."""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, cast

import torch

from pbfm.envs.config import EnvConfig
from pbfm.envs.env import VectorEnv
from pbfm.envs.resets import Start
from pbfm.envs.sim.engines import Engine

_EPISODE_STEPS = 25  # with no policy, a robot stays upright for about twice as long
_ACTION_NOISE = 0.05


def env_rates(
    config: EnvConfig, count: int, seconds: float, engine: Engine = "mujoco", device: torch.device | str = "cpu"
) -> tuple[float, float]:
    """Control steps per second, over `count` worlds: of `VectorEnv.step`, and of the engine alone.

    Upright robots stand all over the map, and take turns to reset. For about `seconds`, the two kinds of
    step alternate, each pair from the same states.
    """
    env = VectorEnv(config, count, engine=engine, device=device)
    random, sim = env.random, env.sim
    standing = Start.standing(count, env.device)
    position = random.uniform(count, 2) * torch.tensor(env.terrain.size, dtype=torch.float32, device=device)
    env.set_starts(standing, position, random.symmetric(count, size=torch.pi))
    env.reset()
    hold = env.motors.actions.action(standing.qpos[:, 7:])
    turn = torch.arange(count, device=device) % _EPISODE_STEPS

    def full_step(number: int) -> Callable[[], object]:
        action = hold + _ACTION_NOISE * random.normal(*hold.shape)
        return partial(env.step, action, turn == number % _EPISODE_STEPS)

    for number in range(_EPISODE_STEPS):
        full_step(number)()
    # `mujoco.batch` is timed bare, so that copying to and from it counts against the environment.
    physics: Callable[[], object] = (
        partial(cast(Any, sim).batch.step, nstep=config.physics.substeps)
        if engine == "mujoco"
        else partial(sim.step, env.motors.drive(hold, env.joint_velocity), None)
    )
    steps, full_time, physics_time = 0, 0.0, 0.0
    while steps == 0 or full_time + physics_time < seconds:
        state = {name: tensor.clone() for name, tensor in sim.state().items()}
        physics_time += _timed(physics, env.device)
        sim.restore(state)
        full_time += _timed(full_step(steps), env.device)
        steps += 1
    return steps * count / full_time, steps * count / physics_time


def _timed(work: Callable[[], object], device: torch.device) -> float:
    synchronise = torch.get_device_module(device).synchronize
    synchronise(device)
    start = perf_counter()
    work()
    synchronise(device)
    return perf_counter() - start
