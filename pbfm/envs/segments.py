"""Segments: the stretches of an episode in which a world is asked one thing."""

from typing import NamedTuple

import torch
from torch import Tensor

from pbfm.envs.task_config import TaskConfig
from pbfm.motions.library import MotionLibrary
from pbfm.robot import features
from pbfm.sampling import Sampler

GOAL, TRACK, INTENT = 0, 1, 6
"""The kinds of segment, as the stride between the eight clip frames that their latent describes."""
_UPRIGHT_CLEARANCE = 0.62


class Segments(NamedTuple):
    """One per world."""

    frame: Tensor  # in the library; it advances in TRACK segments only
    stride: Tensor
    steps_left: Tensor
    has_heading: Tensor
    has_velocity: Tensor
    turn: Tensor  # rad from the robot's first heading to its first target
    relative: Tensor  # whether the velocity turns with the robot, and not with the heading target
    gain: Tensor  # the velocity asked for is gain * the clip's + offset
    offset: Tensor  # (N, 2)

    def replaced(self, mask: Tensor, other: "Segments") -> "Segments":
        return Segments(
            *(torch.where(mask.view(-1, *[1] * (a.ndim - 1)), b, a) for a, b in zip(self, other, strict=True))
        )


def draw_strides(config: TaskConfig, count: int, random: Sampler) -> Tensor:
    kind = random.uniform(count)
    return torch.where(kind < config.goals, GOAL, torch.where(kind < config.goals + config.intents, INTENT, TRACK))


def draw_segments(config: TaskConfig, library: MotionLibrary, guided: Tensor, random: Sampler) -> Segments:
    """A new segment for every world. Those that are not `guided` (N,) get no instructions."""
    count = len(guided)
    frame, stride = library.sample(count, random), draw_strides(config, count, random)
    tracking = (stride == TRACK) & guided
    kept = random.uniform(2, count) >= config.dropped * torch.where(tracking, 1, 3)
    has_heading, has_velocity = kept & guided

    upright = library.features[frame, features.CLEARANCE] > _UPRIGHT_CLEARANCE
    departs = random.uniform(2, count) < config.perturbed * torch.where(stride == INTENT, 5, 1)
    turned, steered = departs & kept & upright
    # A tracked clip fixes the footsteps, so its speed is only scaled. A constant latent can be steered anywhere.
    commanded = steered & ~tracking
    command = torch.stack([random.uniform(count, low=-0.4, high=1.0), random.symmetric(count, size=0.3)], 1)
    return Segments(
        frame=frame,
        stride=stride,
        steps_left=torch.where(
            tracking, (library.last[frame] - frame).clamp(max=config.segment_steps), config.hold_steps
        ),
        has_heading=has_heading,
        has_velocity=has_velocity,
        turn=turned * random.symmetric(count, size=2.0),
        relative=turned | commanded | ~has_heading,
        gain=(1 + steered * random.symmetric(count, size=0.3)) * ~commanded,
        offset=command * (commanded & random.chance(0.85, count))[:, None],
    )
