"""Running trials in batches: the one loop under every evaluation, in training too."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pbfm.envs.env import Observation, VectorEnv
from pbfm.envs.resets import Start
from pbfm.envs.sim.protocol import Push
from pbfm.errors import require
from pbfm.evaluation.config import EvalConfig
from pbfm.evaluation.controller import Controller, Cue, PolicyController
from pbfm.evaluation.metrics import Trajectory
from pbfm.motions.library import MotionLibrary
from pbfm.prompts.simulation import trial_env
from pbfm.robot import features, g1
from pbfm.robot.rotations import heading, rotate_xy, wrap_angle
from pbfm.terrains.config import TerrainConfig
from pbfm.terrains.families import HALF


class Trial(NamedTuple):
    """One robot following `steps` steps of the library from `frame`, on one tile."""

    frame: int
    steps: int
    family: str
    row: int
    repeat: int = 0
    force: float = 0.0  # N
    direction: float = 0.0  # of the force, in rad anticlockwise from the robot's heading as it begins

    def placement(self, seed: int) -> np.ndarray:
        """Where on its tile the trial starts, and facing where: the same for every controller and force."""
        key = [seed, self.frame, self.row, self.repeat, *self.family.encode()]
        return np.random.default_rng(key).uniform(-1, 1, 3) * (HALF, HALF, math.pi)


@dataclass(frozen=True)
class Shove:
    """When and where a trial's force acts."""

    link: int
    start: float
    duration: float

    def share(self, step: int) -> float:
        """How much of control step `step` it lasts for, so that any timing gives the exact impulse."""
        begin, end = self.start * g1.CONTROL_HZ, (self.start + self.duration) * g1.CONTROL_HZ
        return round(max(0.0, min(end, step + 1) - max(begin, step)), 9)


class Rollouts:
    """Runs any number of trials through one environment of bounded size. A robot stays on its own tile."""

    def __init__(
        self,
        controller: Controller,
        library: MotionLibrary,
        terrain: TerrainConfig,
        trials: int,
        config: EvalConfig,
    ) -> None:
        """`trials` is how many are expected, so that the batches can be made equal."""
        self.controller, self.library, self.seed = controller, library, config.seed
        count = math.ceil(trials / math.ceil(trials / config.num_envs))
        world = trial_env(controller.sensors, terrain, config.blind)
        self.env = VectorEnv(
            world,
            count,
            seed=config.seed,
            device=controller.device,
            engine=config.sim,
            robot=controller.robot,
            stay_on_tile=True,
        )
        self._headings = heading(library.qpos[:, 3:7])
        controller.prepare(library, count)

    def run(
        self,
        trials: Iterable[Trial],
        *,
        shove: Shove | None = None,
        from_standing: bool = False,
        watch: Callable[[int, Observation], None] | None = None,
    ) -> Iterator[tuple[Sequence[Trial], Trajectory]]:
        """Yield each batch of trials with what happened. `watch` is shown every step's number and result."""
        remaining = iter(trials)
        while batch := list(islice(remaining, self.env.count)):
            padded = batch + batch[-1:] * (self.env.count - len(batch))
            trajectory = self._roll(padded, shove, from_standing, watch)
            yield batch, Trajectory(*(field[:, : len(batch)] for field in trajectory))

    @torch.no_grad()
    def _roll(
        self,
        trials: list[Trial],
        shove: Shove | None,
        from_standing: bool,
        watch: Callable[[int, Observation], None] | None,
    ) -> Trajectory:
        env, library = self.env, self.library
        frame, length, force, direction = (
            torch.tensor([getattr(trial, name) for trial in trials], device=env.device)
            for name in ("frame", "steps", "force", "direction")
        )
        seen = self._start(trials, frame, from_standing)
        alignment, last = seen.bodies.heading - self._headings[frame], library.last[frame]
        cue, aim, records = self._cue(frame, alignment, seen), None, []
        for step in range(max(trial.steps for trial in trials)):
            targets = torch.as_tensor(self.controller.act(seen, cue), dtype=torch.float32, device=env.device)
            wanted = (env.count, g1.NUM_JOINTS)
            require(targets.shape == wanted, f"`act` must give joint targets {wanted}, not {tuple(targets.shape)}")
            action = env.motors.actions.action(targets)
            estimator_error = self._estimator_error(seen)
            push, impulse = None, torch.zeros_like(force)
            if shove and shove.share(step):
                if aim is None:
                    aim = rotate_xy(torch.stack([force, torch.zeros_like(force)], 1), seen.bodies.heading + direction)
                push = Push(shove.link, torch.nn.functional.pad(aim, (0, 1)) * shove.share(step))
                impulse = push.force.norm(dim=1) * g1.CONTROL_DT
            seen = env.step(action, push=push)
            cue = self._cue(torch.minimum(cue.frame + 1, last), alignment, seen)
            records.append(self._record(step < length, seen, cue, estimator_error, impulse))
            if watch:
                watch(step, seen)
        return Trajectory(*map(torch.stack, zip(*records, strict=True)))

    def _start(self, trials: list[Trial], frame: Tensor, from_standing: bool) -> Observation:
        env, terrain = self.env, self.env.terrain
        start = Start(self.library.qpos[frame], self.library.qvel[frame])
        if from_standing:
            start = Start.standing(env.count, env.device)
        rows, families = terrain.config.rows, terrain.config.families
        centres = np.array([terrain.centres[rows.index(t.row), families.index(t.family)] for t in trials])
        placed = np.array([trial.placement(self.seed) for trial in trials])
        env.set_starts(start, start.qpos.new_tensor(centres + placed[:, :2]), start.qpos.new_tensor(placed[:, 2]))
        return env.reset()

    def _cue(self, frame: Tensor, alignment: Tensor, seen: Observation) -> Cue:
        error = wrap_angle(self._headings[frame] + alignment - seen.bodies.heading)
        return Cue(frame, error, rotate_xy(self.library.features[frame, features.PLANAR_VELOCITY], error))

    def _estimator_error(self, seen: Observation) -> Tensor:
        if not isinstance(self.controller, PolicyController):
            return torch.full_like(seen.bodies.heading, torch.nan)
        return (self.controller.pilot.velocity - seen.features[:, features.ROOT_VELOCITY]).norm(dim=1)

    def _record(
        self, active: Tensor, seen: Observation, cue: Cue, estimator_error: Tensor, impulse: Tensor
    ) -> Trajectory:
        reference = self.library.qpos[cue.frame]
        joints = seen.bodies.qpos[:, 7:] - reference[:, 7:]
        foot_speed = seen.features[:, features.FOOT_VELOCITY].unflatten(1, (2, 3))[..., :2].norm(dim=2)
        return Trajectory(
            active=active,
            joint_error=joints.abs().mean(1),
            velocity_error=(seen.features[:, features.PLANAR_VELOCITY] - cue.velocity).norm(dim=1),
            heading_error=cue.heading_error.abs(),
            clearance=seen.features[:, features.CLEARANCE].clone(),
            reference_clearance=reference[:, 2].clone(),
            foot_contacts=seen.foot_contact.sum(1),
            foot_sliding=(foot_speed * seen.foot_contact).sum(1),
            estimator_error=estimator_error,
            impulse=impulse,
            diverged=seen.diverged,
        )
