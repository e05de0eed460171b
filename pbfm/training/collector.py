"""Collection: the exploring actor drives the training task, and every step goes into replay."""

import torch
from torch import Tensor

from pbfm.agents.depth import DepthMemory
from pbfm.agents.learner import Learner
from pbfm.agents.model import SCAN_SCALE
from pbfm.agents.replay import Replay, Step
from pbfm.envs.penalties import PENALTY_NAMES
from pbfm.envs.task import ERROR_NAMES, REWARD_NAMES, TaskStep, TrainingTask
from pbfm.robot import features, g1
from pbfm.state import Stateful
from pbfm.training.config import CollectionConfig
from pbfm.training.metrics import Means

KEPT_STATES = 10_000
"""Simulated states that travel with a policy, for reward inference."""
_KEPT_PER_STEP = 2


class Collector(Stateful):
    """A step is `advance`, then `absorb`. It finishes with the next action chosen, so no observation outlives it."""

    saved = ("task", "memory", "steps", "action", "latent", "noise", "states")

    def __init__(self, config: CollectionConfig, task: TrainingTask, learner: Learner, replay: Replay) -> None:
        self.config, self.task, self.learner, self.replay = config, task, learner, replay
        env = task.env
        self.random = env.random
        self.memory = DepthMemory(learner.objective.actor.encoder, env.config.camera, env.count)
        self.steps = 0
        self.action = torch.zeros(env.count, g1.NUM_JOINTS, device=env.device)
        self.noise = torch.zeros_like(self.action)
        self.latent = self.action.new_zeros(env.count, learner.recent_latents.shape[1])
        self.states = self.action.new_zeros(KEPT_STATES, 71)
        self._noise_size = torch.full_like(self.action, config.upper_noise)
        self._noise_size[:, : g1.NUM_LEG_JOINTS] = config.noise
        self._noise_size *= 1 + self.random.symmetric(env.count, 1, size=config.noise_spread)

    @property
    def kept_states(self) -> Tensor:
        """The latest states that were set aside, (n, 71)."""
        return self.states[: self.steps * _KEPT_PER_STEP]

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"states": self.kept_states}

    @torch.no_grad()
    def advance(self) -> TaskStep:
        """Step every world. This touches neither the networks nor replay."""
        return self.task.step(self.action) if self.steps else self.task.reset()

    @torch.no_grad()
    def absorb(self, step: TaskStep, means: Means) -> None:
        """Choose the next actions, and store the step."""
        seen, nets = step.observation, self.learner.objective
        nets.actor.normalise.update(seen.sensed[:, 0])
        nets.backward.normalise.update(seen.features)
        nets.penalty_scale.update(step.rewards[:, :1])

        recent = self.learner.recent_latents
        drawn = recent[self.random.below(torch.full_like(seen.age, len(recent)))]
        with self.learner.autocast():
            held = torch.where(step.continued[:, None], self.latent, drawn)
            self.latent = torch.where(self.task.guided[:, None], nets.backward.describe(step.window), held)
            code = self.memory.step(seen.depth, seen.depth_arrived, seen.age == 0)
            mean = nets.actor(nets.actor.perceive(seen.sensed, code), step.instructions, self.latent)
        self.action = self._explore(mean)

        self._store(step, code)
        self._record(step, means)
        self.steps += 1

    def _explore(self, mean: Tensor) -> Tensor:
        if self.steps < self.config.random_steps:
            return self.random.symmetric(*mean.shape)
        memory = self.config.noise_memory
        self.noise = memory * self.noise + (1 - memory**2) ** 0.5 * self.random.normal(*mean.shape)
        return (mean + self._noise_size * self.noise).clamp(-1, 1)

    def _store(self, step: TaskStep, code: Tensor) -> None:
        seen, camera = step.observation, self.task.env.camera
        row = Step(
            sensed=seen.sensed[:, 0],
            features=seen.features,
            scan=seen.heights.scan,
            feet=torch.cat([seen.heights.feet / SCAN_SCALE, seen.foot_contact], 1),
            code=code,
            heading=seen.bodies.heading[:, None],
            latent=self.latent,
            instructions=step.instructions,
            guide=step.guide,
            anchor=step.anchor,
            action=self.action,
        )
        flags, clocks = (
            torch.stack([step.continued, step.lost], 1),
            torch.stack([seen.age, camera.newest, camera.first, self.task.segments.frame], 1),
        )
        self.replay.add(row, step.rewards, flags, clocks, seen.depth)

        worlds = self.random.below(seen.age.new_full((_KEPT_PER_STEP,), len(seen.age)))
        states = torch.cat([seen.bodies.qpos[worlds], seen.bodies.qvel[worlds]], 1)
        states[:, :2], states[:, 2] = 0, seen.features[worlds, features.CLEARANCE]
        start = self.steps * _KEPT_PER_STEP % KEPT_STATES
        self.states[start : start + _KEPT_PER_STEP] = states

    def _record(self, step: TaskStep, means: Means) -> None:
        seen, task = step.observation, self.task
        ended = step.done & task.guided
        means.add_rows([f"tracking/{name}" for name in ERROR_NAMES], step.errors, step.tracking)
        means.add_rows([f"reward/{name}" for name in REWARD_NAMES], step.rewards, step.continued)
        means.add_rows([f"penalty/{name}" for name in PENALTY_NAMES], seen.penalties, step.continued)
        episode = torch.stack([seen.age * g1.CONTROL_DT, task.fell, step.lost], 1)
        means.add_rows(["episode/seconds", "episode/fall_rate", "episode/early_reset_rate"], episode, ended)
        means.add({"terrain/level": task.curriculum.level.mean()})
        means.count("diverged_worlds", seen.diverged.sum())
