"""What the policy is told on the robot: the remote's sticks, or else a named prompt or a teleoperator."""

import math
from difflib import get_close_matches
from typing import Protocol

import numpy as np

from pbfm.errors import require
from pbfm.robot import g1
from pbfm.sim2real.bundle import Bundle
from pbfm.sim2real.pacing import smoothstep
from pbfm.sim2real.runtime import Cue
from pbfm.sim2real.unitree.remote import Remote

DEAD_ZONE = 0.1
TURN_RATE, ACCELERATION = 0.8, 1.0
"""At full stick (rad/s), and the most that the commanded velocity changes (m/s²)."""
LEAD = math.radians(45)
"""The commanded heading never runs further ahead of the robot's."""
FADE = 0.3
"""Seconds over which one source of cues gives way to another."""


class Source(Protocol):
    def begin(self, facing: float) -> None:
        """Start anew, for a robot with this heading."""

    def cue(self, now: float) -> Cue:
        """Called once per control step."""


class NamedPrompt:
    """A `Source`: one of the bundle's prompts. Its last row holds for ever."""

    def __init__(self, bundle: Bundle, name: str) -> None:
        prompts = bundle.arrays("prompts")
        nearest = ", ".join(get_close_matches(name, prompts, 4, 0))
        require(name in prompts, f"the bundle has no prompt {name!r}; the nearest are {nearest}")
        self._rows = prompts[name]
        self.begin(0.0)

    def begin(self, facing: float) -> None:
        self._origin, self._step = facing, 0

    def cue(self, now: float) -> Cue:
        cue = Cue.unpacked(self._rows[min(self._step, len(self._rows) - 1)])
        self._step += 1
        return cue._replace(heading=cue.heading + self._origin)


class Steering:
    """The left stick gives velocity, within the range that the bundle has latents for. The right one turns."""

    def __init__(self, bundle: Bundle) -> None:
        arrays = bundle.arrays("steering")
        self.speeds, self._latents = (arrays["forward"], arrays["leftward"]), arrays["latents"]
        self.begin(0.0)

    def begin(self, facing: float) -> None:
        self._heading, self._velocity = facing, np.zeros(2)

    def cue(self, remote: Remote, facing: float) -> Cue:
        sticks = np.clip([remote.left_y, -remote.left_x, -remote.right_x], -1, 1)
        *travel, turn = (sticks - sticks.clip(-DEAD_ZONE, DEAD_ZONE)) / (1 - DEAD_ZONE)
        wanted = [abs(x) * speeds[-1 if x > 0 else 0] for x, speeds in zip(travel, self.speeds, strict=True)]
        most = ACCELERATION * g1.CONTROL_DT
        self._velocity = self._velocity + (wanted - self._velocity).clip(-most, most)
        error = math.remainder(self._heading + turn * TURN_RATE * g1.CONTROL_DT - facing, math.tau)
        self._heading = facing + min(max(error, -LEAD), LEAD)

        forward, leftward = (
            [np.interp(x, speeds, corner) for corner in np.eye(len(speeds))]
            for x, speeds in zip(self._velocity, self.speeds, strict=True)
        )
        return Cue(np.einsum("i,j,ijd", forward, leftward, self._latents), self._heading, self._velocity, np.ones(3))


class Director:
    """Starts with the sticks. `toggle` goes over to the other source, if there is one, and back."""

    def __init__(self, bundle: Bundle, other: Source | None) -> None:
        self._steering, self._other = Steering(bundle), other
        self.steering = True
        self._last: Cue | None = None
        self._leaving: Cue | None = None
        self._steps = 0

    def toggle(self) -> None:
        if self._other:
            self.steering, self._leaving, self._steps = not self.steering, self._last, 0

    def cue(self, now: float, remote: Remote, facing: float) -> Cue:
        other = None if self.steering else self._other
        if self._steps == 0:
            (other or self._steering).begin(facing)
        cue = other.cue(now) if other else self._steering.cue(remote, facing)
        self._steps += 1
        if self._leaving:
            rest = 1 - smoothstep(self._steps * g1.CONTROL_DT / FADE)
            cue = cue._replace(
                latent=cue.latent + rest * (self._leaving.latent - cue.latent),
                velocity=cue.velocity + rest * (self._leaving.velocity - cue.velocity),
            )
        self._last = cue
        return cue
