"""The protocol through which any controller is evaluated, and a P-BFM policy as one."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from pbfm.agents.policy import Pilot, Policy
from pbfm.envs.config import EnvConfig
from pbfm.envs.env import Observation
from pbfm.errors import require
from pbfm.motions.clip import Clip
from pbfm.motions.library import MotionLibrary
from pbfm.prompts.motion import library_prompt
from pbfm.prompts.prompt import Prompt
from pbfm.robot import g1
from pbfm.robot.actions import ActionMap


class Cue(NamedTuple):
    """What N robots' references ask for now. Each was aligned once, to its robot's first heading."""

    frame: Tensor  # (N,) the reference's frame, in the library given to `Controller.prepare`
    heading_error: Tensor  # (N,) rad, the reference's heading less the robot's
    velocity: Tensor  # (N, 2) m/s, the reference's, in the robot's heading frame


class Controller(Protocol):
    """Anything that turns observations into joint targets at 50 Hz."""

    name: str
    device: torch.device
    robot: g1.Robot
    """The variant, with the controller's PD gains."""
    sensors: EnvConfig
    """Its history and camera settings are used. The evaluation sets the world."""

    def prepare(self, library: MotionLibrary, count: int) -> None:
        """Get ready to drive `count` robots along clips of `library`."""

    def act(self, observation: Observation, cue: Cue) -> Tensor:
        """Joint targets (N, 29) in radians. A robot whose `observation.age` is 0 begins a new trial."""


def described(controller: Controller) -> dict[str, object]:
    """For a summary: its name, and the robot that it drove."""
    robot = controller.robot
    gains = {"kp": np.round(robot.kp, 3).tolist(), "kd": np.round(robot.kd, 3).tolist()}
    return {"controller": controller.name, "robot": {"variant": robot.variant, **gains}}


def library_for(controller: Controller, clips: Sequence[Clip]) -> MotionLibrary:
    """Clips on the controller's robot and device, with the body features that it reads."""
    for name, kind, example in (("robot", g1.Robot, "g1.g1()"), ("sensors", EnvConfig, "EnvConfig()")):
        given = getattr(controller, name, None)
        require(isinstance(given, kind), f"a controller's `{name}` must be like {example}, not {given!r}")
    return MotionLibrary(clips, controller.robot, controller.sensors.features, controller.device)


class PolicyController:
    """A frozen policy that tracks its references, with or without its instructions."""

    def __init__(self, policy: Policy, name: str = "policy", *, heading: bool = True, velocity: bool = True) -> None:
        """With `heading` or `velocity` off, that instruction is withheld."""
        self.policy, self.heading, self.velocity = policy, heading, velocity
        self.name = name + ", no heading" * (not heading) + ", no velocity" * (not velocity)
        self._given: Prompt | None = None
        self.robot, self.sensors, self.device = g1.g1(policy.env.variant), policy.env, policy.device
        self._actions = ActionMap(self.robot).to(policy.device)

    def following(self, prompt: Prompt) -> "PolicyController":
        """The same controller, told the row of `prompt` that has its reference's frame number."""
        other = copy.copy(self)
        other._given = prompt
        return other

    def prepare(self, library: MotionLibrary, count: int) -> None:
        prompt = self._given or library_prompt(self.policy, library)
        self._prompt = prompt.without(heading=not self.heading, velocity=not self.velocity)
        self.pilot = Pilot(self.policy, count)

    def act(self, observation: Observation, cue: Cue) -> Tensor:
        rows = self._prompt.at(cue.frame)
        instructions = rows.instructions(rows.heading - cue.heading_error)
        return self._actions.target(self.pilot.act(observation, rows.latent, instructions))
