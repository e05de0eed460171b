"""The parts of a run, put together: make the updates that are due, and collect a vector step."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from pbfm.agents.batch import Batch, BatchSampler
from pbfm.agents.graph import Graphed
from pbfm.agents.learner import Learner
from pbfm.agents.policy import Policy
from pbfm.agents.replay import Replay
from pbfm.distributed import rank, world_size
from pbfm.envs.env import VectorEnv
from pbfm.envs.sim.protocol import Counting
from pbfm.envs.task import TaskStep, TrainingTask
from pbfm.motions.clip import Clip
from pbfm.motions.library import MotionLibrary
from pbfm.sampling import Sampler
from pbfm.state import Stateful
from pbfm.training.collector import Collector
from pbfm.training.config import TrainConfig
from pbfm.training.metrics import Means
from pbfm.training.overlap import Overlap
from pbfm.training.variations import training_clips


class Trainer(Stateful):
    """Its state is a checkpoint. Replay, which is large, is saved apart.

    Under torchrun each process has worlds and replay of its own, and all hold the same networks.
    """

    saved = ("learner", "collector", "library", "random", "steps", "owed", "seconds")

    def __init__(self, config: TrainConfig, clips: Sequence[Clip], threaded: bool = False) -> None:
        self.config = config
        self.device = device = torch.device(config.device)
        self.steps, self.seconds = 0, 0.0
        self.owed = 0
        """Steps collected here that no update has yet been made for."""
        env = VectorEnv(config.env, config.num_envs, seed=self._seed(0), device=device, engine=config.sim)
        clips = training_clips(clips, config.collection, env.kinematics)
        self.library = MotionLibrary(clips, env.robot, config.env.features, device)
        torch.manual_seed(config.seed)
        self.learner = Learner(config.learner, config.model, config.env, device)
        self.replay = Replay(config.collection.replay, config.num_envs, config.env, config.model, device)
        task = TrainingTask(config.task, env, self.library)
        self.collector = Collector(config.collection, task, self.learner, self.replay)
        backward = self.learner.objective.backward
        self.sample = BatchSampler(config.learner, config.env, config.task, self.replay, self.library, backward)
        self.random = Sampler(self._seed(1), device)
        self._samplers = [self._sampler(with_depth) for with_depth in (False, True)]
        self.means = Means()
        self.phases: defaultdict[str, float] = defaultdict(float)
        self._overlap = Overlap(device, threaded)

    @property
    def policy(self) -> Policy:
        """The policy as it stands. It shares its weights with the learner."""
        learner, config = self.learner, self.config
        return Policy(
            config.env, config.model, learner.averaged_actor, learner.objective.backward, self.collector.kept_states
        )

    def reseed(self) -> None:
        """Part from the other processes, after all have restored the first one's state."""
        self.collector.random.generator.manual_seed(self._seed(0))
        self.random.generator.manual_seed(self._seed(1))

    def iterate(self) -> None:
        """The next action is chosen already, so the updates can be made while the physics applies it."""
        step = self._overlap(self._catch_up, self._advance)
        with self.timed("act"):
            self.collector.absorb(step, self.means)
        self.steps += self.config.num_envs * world_size()

    def _catch_up(self) -> None:
        config = self.config
        if (self.replay.steps - self.replay.margin - 1) * config.num_envs >= config.collection.warm_up:
            updates, self.owed = divmod(self.owed + config.num_envs, config.collection.steps_per_update)
            for _ in range(updates):
                self.learn()

    def _advance(self) -> TaskStep:
        with self.timed("collect"):
            return self.collector.advance()

    def learn(self) -> None:
        """One update."""
        with self.timed("sample"):
            batch = self._samplers[self.learner.trains_actor](None)
        with self.timed("update"):
            self.means.add(self.learner.update(batch))

    def drain_metrics(self) -> dict[str, float]:
        """The counters, and the means and seconds per phase since the last call."""
        if isinstance(sim := self.collector.task.env.sim, Counting):
            for name, events in sim.counters().items():
                self.means.count(name, events)
        phases, self.phases = self.phases, defaultdict(float)
        counters = {"steps": self.steps, "updates": self.learner.updates, "seconds": self.seconds}
        return counters | self.means.drain() | {f"time/{phase}": seconds for phase, seconds in phases.items()}

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.phases[phase] += time.perf_counter() - start

    def _sampler(self, with_depth: bool) -> Callable[[None], Batch]:
        sample, random = self.sample, self.random  # a closure over `self` would keep a dropped trainer's memory

        def draw(_: None) -> Batch:
            return sample(with_depth, random)

        captured = Graphed(draw, self.device, generator=random.generator)
        return draw if self.config.learner.compile == "off" else captured

    def _seed(self, stream: int) -> int:
        # Hashed, since torch's CPU generator reads only the low 32 bits of a seed.
        return int(np.random.SeedSequence([self.config.seed, rank(), stream, self.steps]).generate_state(1)[0])
