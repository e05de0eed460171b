"""The parts of a run, put together: collect a vector step, then make the updates that it pays for."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from pbfm.agents.batch import BatchSampler
from pbfm.agents.learner import Learner
from pbfm.agents.policy import Policy
from pbfm.agents.replay import Replay
from pbfm.envs.env import VectorEnv
from pbfm.envs.task import TrainingTask
from pbfm.motions.clip import Clip
from pbfm.motions.library import MotionLibrary
from pbfm.sampling import Sampler
from pbfm.state import Stateful
from pbfm.training.collector import Collector
from pbfm.training.config import TrainConfig
from pbfm.training.metrics import Means


class Trainer(Stateful):
    """Its state is a checkpoint. Replay, which is large, is saved apart."""

    saved = ("learner", "collector", "library", "random", "owed", "seconds")

    def __init__(self, config: TrainConfig, clips: Sequence[Clip]) -> None:
        self.config = config
        device = torch.device(config.device)
        env = VectorEnv(config.env, config.num_envs, seed=config.seed, device=device, engine=config.sim)
        if config.collection.mirror:
            clips = [*clips, *(clip.mirrored() for clip in clips)]
        self.library = MotionLibrary(clips, env.robot, config.env.features, device)
        torch.manual_seed(config.seed)
        self.learner = Learner(config.learner, config.model, config.env, device)
        self.replay = Replay(config.collection.replay, config.num_envs, config.env, config.model, device)
        task = TrainingTask(config.task, env, self.library)
        self.collector = Collector(config.collection, task, self.learner, self.replay)
        self.sample = BatchSampler(config.learner, config.task, self.replay, self.library)
        self.random = Sampler(config.seed + 2**32, device)
        self.owed = 0
        """Steps collected that no update has yet been made for."""
        self.seconds = 0.0
        self.means = Means()
        self.phases: defaultdict[str, float] = defaultdict(float)

    @property
    def steps(self) -> int:
        return self.collector.steps * self.config.num_envs

    @property
    def policy(self) -> Policy:
        """The policy as it stands. It shares its weights with the learner."""
        learner, config = self.learner, self.config
        return Policy(
            config.env,
            config.model,
            learner.averaged_actor,
            learner.objective.backward,
            self.collector.kept_states,
        )

    def iterate(self) -> None:
        config = self.config
        with self.timed("collect"):
            self.collector.step(self.means)
        if (self.replay.steps - self.replay.margin - 1) * config.num_envs < config.collection.warm_up:
            return
        updates, self.owed = divmod(self.owed + config.num_envs, config.collection.steps_per_update)
        for _ in range(updates):
            with self.timed("sample"):
                batch = self.sample(self.learner.trains_actor, self.random)
            with self.timed("update"):
                self.means.add(self.learner.update(batch))

    def drain_metrics(self) -> dict[str, float]:
        """The counters, and the means and seconds per phase since the last call."""
        phases, self.phases = self.phases, defaultdict(float)
        counters = {"steps": self.steps, "updates": self.learner.updates, "seconds": self.seconds}
        return counters | self.means.drain() | {f"time/{phase}": seconds for phase, seconds in phases.items()}

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.phases[phase] += time.perf_counter() - start
