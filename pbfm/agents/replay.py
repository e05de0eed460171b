"""The replay ring. Each step and each depth frame is stored once; histories and stacks are rebuilt."""

from typing import NamedTuple

import torch
from torch import Tensor

from pbfm.agents.config import ModelConfig
from pbfm.envs.config import EnvConfig
from pbfm.envs.env import SENSED_SIZE
from pbfm.envs.frames import COLUMNS, ROWS, STACK, STACK_STEPS, FrameRing
from pbfm.envs.instructions import INSTRUCTION_SIZE
from pbfm.envs.task import GUIDE_SIZE, REWARD_NAMES
from pbfm.robot import g1
from pbfm.robot.features import FEATURE_SIZES
from pbfm.sampling import Sampler
from pbfm.state import Stateful


class Step(NamedTuple):
    """One step of n worlds. Every field is (n, size), except that a sampled `sensed` has its history."""

    sensed: Tensor
    features: Tensor
    scan: Tensor
    feet: Tensor  # clearance and contact of each
    code: Tensor  # the depth feature, as computed at collection
    heading: Tensor
    latent: Tensor
    instructions: Tensor
    guide: Tensor
    anchor: Tensor
    action: Tensor  # taken from here


def step_sizes(env: EnvConfig, model: ModelConfig) -> list[int]:
    """The size of each field of a `Step`."""
    observed = [SENSED_SIZE, FEATURE_SIZES[env.features], env.scan.size, 4, model.depth_code, 1]
    return [*observed, model.latent, INSTRUCTION_SIZE, GUIDE_SIZE, g1.NUM_JOINTS, g1.NUM_JOINTS]


class Transitions(NamedTuple):
    """Runs of one or more steps, none of which crosses a reset or a change of segment."""

    now: Step
    then: Step  # where the run ends
    rewards: Tensor  # (n, 4) discounted sums over the run
    discount: Tensor  # (n,) from `now` to `then`
    lost: Tensor  # (n,) the robot fell or lagged at `then`
    reached: Tensor  # (n, size) body features of one step of the run, drawn uniformly
    visits: Tensor  # (n,) that step's discount, times the run's length
    rows: Tensor  # (2, n) where `now` and `then` lie, for `Replay.depth`


class Replay(Stateful):
    """A ring of vector steps. Row `slot * worlds + world` holds one step of one world."""

    saved = ("steps", "values", "rewards", "flags", "clocks", "usable", "usable_count", "depth_ring")

    def __init__(self, capacity: int, worlds: int, env: EnvConfig, model: ModelConfig, device: torch.device) -> None:
        self.worlds, self.history = worlds, env.history
        self.slots = slots = self.slots_for(capacity, worlds, env)
        self.margin = max(env.history, STACK * STACK_STEPS)
        """The first steps start no transition: after a resume, their history and depth are not here."""
        self.sizes = step_sizes(env, model)
        self.steps = 0
        self.values = torch.zeros(slots * worlds, sum(self.sizes), device=device)
        self.rewards = torch.zeros(slots * worlds, len(REWARD_NAMES), device=device)  # for arriving at the row
        self.flags = torch.zeros(slots * worlds, 2, dtype=torch.bool, device=device)  # continued, lost
        # The age; the numbers of the newest depth frame and of the episode's first; the frame of the clip.
        self.clocks = torch.zeros(slots * worlds, 4, dtype=torch.int32, device=device)
        # Per slot, the worlds from which a transition starts come first, so that sampling rejects nothing.
        self.usable = torch.zeros(slots, worlds, dtype=torch.int32, device=device)
        self.usable_count = torch.zeros(slots, dtype=torch.long, device=device)
        self.depth_ring = FrameRing(env.camera, slots, worlds, device)
        self._world = torch.arange(worlds, device=device)
        self._back = torch.arange(1 + env.history, device=device)

    @staticmethod
    def slots_for(capacity: int, worlds: int, env: EnvConfig) -> int:
        return -(-capacity // worlds) + env.history + 1

    @staticmethod
    def bytes_per_step(env: EnvConfig, model: ModelConfig) -> float:
        return 4 * (sum(step_sizes(env, model)) + len(REWARD_NAMES) + 4 + 1) + 2 + ROWS * COLUMNS / env.camera.period

    def state(self) -> dict[str, Tensor]:
        """Without the rows that are still empty, which are most of a short run's."""
        return super().state() | {"values": self.values[: self.steps * self.worlds]}

    def add(self, step: Step, rewards: Tensor, flags: Tensor, clocks: Tensor, frame: Tensor) -> None:
        """Store one vector step. `frame` (N, 18, 32) is the one numbered `clocks[:, 1]`."""
        slot = self.steps % self.slots
        rows = slice(slot * self.worlds, (slot + 1) * self.worlds)
        self.values[rows], self.rewards[rows], self.clocks[rows] = torch.cat(step, 1), rewards, clocks
        self.flags[rows] = flags
        self.depth_ring.frames[clocks[:, 1] % self.depth_ring.size, self._world] = frame
        if self.steps > self.margin:
            self.usable[slot - 1] = (~flags[:, 0]).argsort(stable=True)
            self.usable_count[slot - 1] = flags[:, 0].sum()
        # The newest slot has no next step yet, and the oldest ones have lost their history.
        self.usable_count[(slot + self._back) % self.slots] = 0
        # No run may go on from the newest slot into the oldest.
        following = (slot + 1) % self.slots * self.worlds
        self.flags[following : following + self.worlds] = False
        self.steps += 1

    def sample(self, longest: Tensor, horizon: int, discount: float, random: Sampler) -> Transitions:
        """Uniformly drawn runs, the i-th of at most `longest[i]` steps. None of those exceeds `horizon`."""
        slot = random.weighted(self.usable_count, len(longest))
        start = slot * self.worlds + self.usable[slot, random.below(self.usable_count[slot])]
        ahead = torch.arange(horizon, device=slot.device)
        run = self._later(start[:, None], ahead + 1)
        within = (self.flags[run, 0] & (ahead < longest[:, None])).cumprod(1)
        length = within.sum(1)
        end, drawn = self._later(start, length), random.below(length)
        reached = Step(*self.values.split(self.sizes, 1)).features.index_select(0, self._later(start, drawn + 1))
        return Transitions(
            now=self._step(start),
            then=self._step(end),
            rewards=(self.rewards[run] * (within * discount**ahead)[..., None]).sum(1),
            discount=discount**length,
            lost=self.flags[end, 1],
            reached=reached,
            visits=length * discount**drawn,
            rows=torch.stack([start, end]),
        )

    def depth(self, rows: Tensor) -> Tensor:
        """The depth stacks (n, 8, 18, 32) of `rows` (n,)."""
        _, newest, first, _ = self.clocks[rows].unbind(1)
        return self.depth_ring.stack(rows % self.worlds, newest, first)

    def clip_frames(self, rows: Tensor) -> Tensor:
        """Where in the motion library each of `rows` (n,) was."""
        return self.clocks[rows, 3].long()

    def _later(self, rows: Tensor, steps: Tensor) -> Tensor:
        return (rows + steps * self.worlds) % len(self.values)

    def _step(self, rows: Tensor) -> Step:
        step = Step(*self.values.index_select(0, rows).split(self.sizes, 1))
        past = self._later(rows[:, None], -self._back)
        sensed = self.values[:, :SENSED_SIZE].index_select(0, past.flatten()).unflatten(0, past.shape)
        return step._replace(sensed=sensed * (self._back <= self.clocks[rows, :1])[..., None])
