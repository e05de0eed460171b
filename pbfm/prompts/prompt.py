"""A prompt: what the policy is told at each control step."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from pbfm.agents.layers import project
from pbfm.agents.policy import Policy
from pbfm.envs.instructions import encode_instructions
from pbfm.errors import require
from pbfm.robot import g1
from pbfm.robot.rotations import rotate_xy, wrap_angle
from pbfm.storage import read_tensors, write_tensors

MAX_SPEED = 5.0
"""No instruction may ask for more (m/s): it would be a mistake of units."""


@dataclass(frozen=True, eq=False)
class Prompt:
    """A table with one row per control step. Its last row holds for ever, so one row is a constant prompt."""

    policy: str  # the fingerprint of the policy whose latents these are
    latent: Tensor  # (T, d)
    heading: Tensor  # (T,) rad, anticlockwise from where the robot faces when the prompt begins
    has_heading: Tensor  # (T,)
    velocity: Tensor  # (T, 2) m/s, forward and left
    has_velocity: Tensor  # (T,)
    relative: Tensor  # (T,) whether "forward" is the robot's own heading, and not `heading`

    @classmethod
    def of_latents(cls, policy: Policy, latent: Tensor) -> "Prompt":
        """Latents (T, d), with no instructions."""
        require(latent.isfinite().all(), "the prompt's latent is not finite")
        zero = torch.zeros_like(latent[:, 0])
        return cls(
            policy.fingerprint,
            project(latent),
            zero,
            zero.bool(),
            zero[:, None].repeat(1, 2),
            zero.bool(),
            zero == 0,
        )

    @classmethod
    def load(cls, path: Path | str) -> "Prompt":
        tensors, header = read_tensors(Path(path), "prompt")
        return cls(header["policy"], **tensors)

    def save(self, path: Path | str) -> None:
        write_tensors(Path(path), "prompt", self.columns(), {"policy": self.policy})

    def __len__(self) -> int:
        return len(self.latent)

    def columns(self) -> dict[str, Tensor]:
        return {name: column for name, column in vars(self).items() if name != "policy"}

    def at(self, steps: Tensor) -> "Prompt":
        """The rows for control `steps` (n,), on the device of `steps`."""
        rows = steps.clamp(0, len(self) - 1).to(self.latent.device)
        return Prompt(self.policy, **{name: column[rows].to(steps.device) for name, column in self.columns().items()})

    def instructions(self, heading: Tensor) -> Tensor:
        """The policy's input (T, 6), for robots whose `heading` (T,) is measured as the prompt's is."""
        error = wrap_angle(self.heading - heading)
        velocity = rotate_xy(self.velocity, error * ~self.relative)
        return encode_instructions(error, self.has_heading, velocity, self.has_velocity)

    def steered(self, *, heading: float | None = None, velocity: tuple[float, float] | None = None) -> "Prompt":
        """Add instructions: a heading in radians, a velocity in the robot's heading frame. (0, 0) means stop.

        An instruction that is left out stays as it was, except that with a new heading a clip's velocity is
        taken in the robot's own frame.
        """
        prompt, everywhere = self, torch.ones_like(self.relative)
        if heading is not None:
            require(math.isfinite(heading), f"the heading must be finite, not {heading}")
            heading_column = torch.full_like(self.heading, heading)
            prompt = replace(prompt, heading=heading_column, has_heading=everywhere, relative=everywhere)
        if velocity is not None:
            sound = len(velocity) == 2 and math.hypot(*velocity) <= MAX_SPEED
            require(sound, f"the velocity must be two numbers, at most {MAX_SPEED} m/s in all, not {velocity}")
            velocity_column = self.velocity.new_tensor(velocity).expand_as(self.velocity)
            prompt = replace(prompt, velocity=velocity_column, has_velocity=everywhere, relative=everywhere)
        return prompt

    def without(self, *, heading: bool = False, velocity: bool = False) -> "Prompt":
        """Withhold instructions."""
        return replace(
            self,
            has_heading=self.has_heading & (not heading),
            has_velocity=self.has_velocity & (not velocity),
        )

    def blended(self, other: "Prompt", share: float | Tensor) -> "Prompt":
        """Mix in a `share` of `other`, from 0 to 1, for all rows or for each.

        An instruction that only one of the two gives is kept while that one has the larger share.
        """
        require(self.policy == other.policy, "prompts of different policies cannot be blended")
        weight = torch.as_tensor(share, dtype=torch.float32, device=self.latent.device).flatten()
        require(((weight >= 0) & (weight <= 1)).all(), f"the share must be from 0 to 1, not {share}")
        steps = torch.arange(max(len(self), len(other), len(weight)), device=weight.device)
        a, b, weight = self.at(steps), other.at(steps), weight[steps.clamp(max=len(weight) - 1)]
        second = weight > 0.5
        turn = torch.where(a.has_heading & b.has_heading, weight, second.float())
        travel = torch.where(a.has_velocity & b.has_velocity, weight, second.float())
        return Prompt(
            policy=self.policy,
            latent=project(a.latent.lerp(b.latent, weight[:, None])),
            heading=a.heading + turn * wrap_angle(b.heading - a.heading),
            has_heading=torch.where(second, b.has_heading, a.has_heading),
            velocity=a.velocity.lerp(b.velocity, travel[:, None]),
            has_velocity=torch.where(second, b.has_velocity, a.has_velocity),
            relative=torch.where(second, b.relative, a.relative),
        )

    def then(self, other: "Prompt", *, after: float, fade: float = 0.3) -> "Prompt":
        """Begin `other` once `after` seconds have passed, fading it in over `fade` seconds.

        Its headings count from this prompt's heading at that time.
        """
        require(
            0 <= after <= 3600 and 0 <= fade <= 3600,
            f"after and fade must be 0 to 3600 s, not {after} and {fade}",
        )
        begin, ramp = round(after * g1.CONTROL_HZ), max(1, round(fade * g1.CONTROL_HZ))
        steps = torch.arange(begin + max(len(other), ramp), device=self.latent.device)
        first, second = self.at(steps), other.at(steps - begin)
        second = replace(second, heading=second.heading + first.heading[begin])
        return first.blended(second, ((steps - begin + 1) / ramp).clamp(0, 1))
