"""How fast this machine trains, and what each preset's update costs."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from torch.utils.flop_counter import flop_registry

from pbfm.agents.learner import Learner
from pbfm.agents.replay import Replay
from pbfm.envs.sim.engines import beside
from pbfm.envs.speed import env_rates
from pbfm.motions.clip import Clip
from pbfm.robot import g1
from pbfm.terrains.config import TerrainConfig
from pbfm.training.config import TrainConfig
from pbfm.training.presets import PRESETS
from pbfm.training.trainer import Trainer

_SAMPLES = 1024
_SETTLED = 1001  # optimiser steps, after which its axes are turned only rarely
_MATRIX_SIDE = {"cpu": 1024, "cuda": 8192}


def measure(config: TrainConfig, seconds: float) -> dict[str, Any]:
    """The figures of `pbfm bench`. Each rate is timed for about `seconds`."""
    device = torch.device(config.device)
    env, raw = env_rates(config.env, config.num_envs, 2 * seconds, config.sim, device)
    trainer = ready_trainer(config)
    updates = update_rate(trainer, seconds)
    side, dtype = _MATRIX_SIDE[device.type], torch.bfloat16 if trainer.learner.bf16 else torch.float32
    matrix = torch.randn(side, side, device=device, dtype=dtype)
    return {
        "env_steps_per_s": env,
        "raw_physics_steps_per_s": raw,
        "learner_gflops": updates * update_flop(config) / 1e9,
        "matmul_gflops": rate(lambda: matrix @ matrix, seconds, device) * 2 * side**3 / 1e9,
        "samples_per_s": updates * config.learner.batch,
        "update_gflop": {
            name: update_flop(replace(c, sim=config.sim)) / c.learner.batch * _SAMPLES / 1e9
            for name, c in PRESETS.items()
        },
        "replay_bytes_per_step": {name: Replay.bytes_per_step(c.env, c.model) for name, c in PRESETS.items()},
        "threads": torch.get_num_threads(),
    }


def ready_trainer(config: TrainConfig) -> Trainer:
    """A trainer with a little replay and no update made."""
    steps = 50 * config.num_envs
    collection = replace(config.collection, replay=steps, warm_up=steps)
    env = replace(config.env, terrain=TerrainConfig(("flat",), (0,)))
    trainer = Trainer(replace(config, collection=collection, env=env), [Clip.still("standing", g1.STANDING)])
    while trainer.replay.steps < 50:
        trainer.iterate()
    return trainer


def update_rate(trainer: Trainer, seconds: float) -> float:
    """Updates per second, sampling included, once any compilation and the optimiser's early turns are over."""
    cycle = _cycle(trainer.config)
    for optimiser in trainer.learner.optimisers:
        optimiser.steps = _SETTLED

    def learn(cycles: int = 1) -> None:
        for _ in range(cycles * cycle):
            trainer.learn()

    learn(3)
    return cycle * rate(learn, seconds, trainer.device)


def rate(work: Callable[[], object], seconds: float, device: torch.device) -> float:
    """Calls per second."""
    synchronise = torch.get_device_module(device).synchronize
    work()
    synchronise()
    calls, start = 0, time.perf_counter()
    while calls == 0 or time.perf_counter() - start < seconds:
        work()
        synchronise()
        calls += 1
    return calls / (time.perf_counter() - start)


def update_flop(config: TrainConfig) -> float:
    """The mean operations of one update's matrix products and convolutions, counted on tensors with no data."""
    learner = replace(config.learner, compile="off", precision="fp32")
    # Only the batch's shapes count, so it is drawn from a run whose networks are as small as can be.
    model = replace(config.model, actor=(2,), trunk=(2,), shared_trunk=True, discriminator=(2,))
    small = ready_trainer(
        replace(config, num_envs=4, device="cpu", sim=beside(config.sim), model=model, learner=learner)
    )
    batch = small.sample(True, small.random)
    with FakeTensorMode(allow_non_fake_inputs=True) as fake, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Accessing the data pointer")  # torch's own deepcopy does
        counted = Learner(learner, config.model, config.env, torch.device("cpu"))
        batch = tree_map_only(torch.Tensor, fake.from_tensor, batch)
        for optimiser in counted.optimisers:
            optimiser.steps = _SETTLED
        with _FlopCounter() as counter:
            for _ in range(_cycle(config)):
                counted.update(batch)
    return counter.total / _cycle(config)


class _FlopCounter(TorchDispatchMode):
    """torch's own counter also tracks modules, which `autograd.grad` does not allow."""

    total = 0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        if count := flop_registry.get(op.overloadpacket):
            self.total += count(*args, **(kwargs or {}), out_val=result)
        return result


def _cycle(config: TrainConfig) -> int:
    return math.lcm(config.learner.actor_every, config.learner.discriminator_every)
