"""The two things that can be watched: a policy doing what it is asked, or a clip by itself."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from pbfm.agents.policy import Policy
from pbfm.envs.resets import Start
from pbfm.envs.sim.protocol import Push
from pbfm.motions.clip import Clip
from pbfm.prompts.inference import reward, steer
from pbfm.prompts.motion import goal, track
from pbfm.prompts.prompt import Prompt
from pbfm.prompts.simulation import Simulation
from pbfm.robot import g1
from pbfm.robot.rotations import heading, quat_about, quat_multiply
from pbfm.terrains.config import TerrainConfig
from pbfm.terrains.map import TerrainMap
from pbfm.viewer.stage import Moment

PUSH_STEPS = 10
"""A push lasts 0.2 s, as in the push protocol."""


@dataclass(frozen=True)
class Request:
    """A motion, one frame of it as a goal, a reward or none of these; and any instructions."""

    motion: Clip | None = None
    goal: int | None = None
    """A frame of `motion`, to be held in place of following it."""
    reward: str | None = None
    velocity: tuple[float, float] | None = None
    heading_deg: float | None = None

    @property
    def title(self) -> str:
        parts = [self.motion and self.motion.name, self.goal is not None and f"frame {self.goal}", self.reward]
        parts += [self.velocity and "{:g} m/s forward, {:g} left".format(*self.velocity)]
        parts += [self.heading_deg is not None and f"heading {self.heading_deg:g} deg"]
        return ", ".join(part for part in parts if part) or "standing"

    def unsteered(self) -> "Request":
        return replace(self, velocity=None, heading_deg=None)

    def reference(self) -> Clip | None:
        """The poses asked for, at the control rate."""
        if self.motion and self.goal is not None:
            return Clip.still(self.motion.name, self.motion.qpos[self.goal])
        return self.motion and self.motion.resampled()

    def prompt(self, policy: Policy) -> Prompt:
        if self.motion:
            prompt = track(policy, self.motion) if self.goal is None else goal(policy, self.motion.qpos[self.goal])
        elif self.reward:
            prompt = reward(policy, self.reward)
        else:
            prompt = steer(policy, velocity=self.velocity or (0.0, 0.0))
        angle = None if self.heading_deg is None else math.radians(self.heading_deg)
        return prompt.steered(heading=angle, velocity=self.velocity)


class PolicyPlayback:
    """One simulated robot that can be given new requests, and pushed."""

    def __init__(self, policy: Policy, request: Request, terrain: str = "flat", row: int = 0, seed: int = 0) -> None:
        self.simulation = Simulation(policy, request.prompt(policy), terrain=terrain, row=row, seed=seed)
        self.robot, self.terrain = self.simulation.env.robot, self.simulation.env.terrain
        self.request, self.title, self._reference = request, request.title, request.reference()
        self.restart()

    def restart(self) -> None:
        """Back to the centre of the tile: in the first frame of a motion that is followed, or else standing."""
        start = None
        if self._reference and self.request.goal is None:
            first = self._reference.qpos[:1], self._reference.qvel()[:1]
            start = Start(*(self.simulation.origin.new_tensor(values) for values in first))
        self.simulation.reset(start)
        self._push: Push | None = None
        self._push_steps = 0

    def ask(self, request: Request) -> None:
        """Switch prompts. If only the instructions change, the prompt's time and its zero of heading are kept."""
        prompt = request.prompt(self.simulation.policy)
        if request.unsteered() == self.request.unsteered():
            self.simulation.prompt = prompt
        else:
            self.simulation.begin(prompt)
        self.request, self.title, self._reference = request, request.title, request.reference()

    def push(self, force: float, direction_deg: float) -> None:
        """Push the pelvis with `force` newtons, towards a direction anticlockwise from the robot's heading."""
        angle = self.simulation.observation.bodies.heading + math.radians(direction_deg)
        self._push = Push(0, force * torch.stack([angle.cos(), angle.sin(), torch.zeros_like(angle)], 1))
        self._push_steps = PUSH_STEPS

    def step(self) -> None:
        if not self._push_steps:
            self._push = None
        self._push_steps = max(0, self._push_steps - 1)
        self.simulation.step(push=self._push)

    def moment(self) -> Moment:
        simulation, seen = self.simulation, self.simulation.observation
        qpos, floor, steps = seen.bodies.qpos[0].cpu().numpy(), seen.heights.floor.item(), int(simulation.steps)
        reference = None
        if self._reference:
            row = simulation.prompt.at(simulation.steps)
            facing = torch.where(row.has_heading, simulation.origin + row.heading, seen.bodies.heading).item()
            reference = _turned(self._reference.qpos[min(steps, len(self._reference.qpos) - 1)], facing)
            reference[:3] = *qpos[:2], reference[2] + floor
        return Moment(
            seconds=steps * g1.CONTROL_DT,
            qpos=qpos,
            floor=floor,
            speed=seen.bodies.qvel[0, :2].norm().item(),
            reference=reference,
            depth=seen.depth[0].cpu().numpy(),
            push=None if self._push is None else self._push.force[0].cpu().numpy(),
        )


class ClipPlayback:
    """A clip as it was recorded, with no physics, over and over."""

    def __init__(self, clip: Clip) -> None:
        self.robot, self.terrain = g1.g1(), TerrainMap(TerrainConfig(("flat",), (0,)))
        self.play(clip)

    def play(self, clip: Clip) -> None:
        self.clip, self.title, self.seconds = clip, clip.name, 0.0
        self._qpos, self._qvel = clip.resampled().qpos, clip.resampled().qvel()

    def step(self) -> None:
        self.seconds = (self._frame + 1) % len(self._qpos) * g1.CONTROL_DT

    def moment(self) -> Moment:
        qpos = self._qpos[self._frame].copy()
        qpos[:2] %= self.terrain.size
        return Moment(self.seconds, qpos, speed=float(np.linalg.norm(self._qvel[self._frame, :2])))

    @property
    def _frame(self) -> int:
        return min(round(self.seconds * g1.CONTROL_HZ), len(self._qpos) - 1)


def _turned(qpos: np.ndarray, facing: float) -> np.ndarray:
    """A copy of a pose, turned about the vertical to the heading `facing`."""
    pose = torch.tensor(qpos)
    pose[3:7] = quat_multiply(quat_about(2, facing - heading(pose[3:7])), pose[3:7])
    return pose.numpy()
