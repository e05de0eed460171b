"""A library of rewards from 0 to 1, which combine by `*` (all of) and `|` (any of)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import product

import torch
from torch import Tensor

from pbfm.errors import require
from pbfm.prompts.states import States

type RewardFunction = Callable[[States], Tensor]


@dataclass(frozen=True)
class Reward:
    """A function of `States`. A plain locomotion reward also names the `velocity` that it is best instructed with."""

    function: RewardFunction
    velocity: tuple[float, float] | None = None

    def __call__(self, states: States) -> Tensor:
        return self.function(states)

    def __mul__(self, other: RewardFunction) -> "Reward":
        return Reward(lambda states: self(states) * other(states))

    def __or__(self, other: RewardFunction) -> "Reward":
        return Reward(lambda states: torch.maximum(self(states), other(states)))


def tolerance(value: Tensor, low: float = -math.inf, high: float = math.inf, *, margin: float) -> Tensor:
    """1 from `low` to `high`, falling as a Gaussian to 0.1 at `margin` outside."""
    return torch.exp(math.log(0.1) * ((value - value.clamp(low, high)) / margin).square().clamp(max=30))


def height(body: str, low: float = -math.inf, high: float = math.inf, margin: float = 0.2) -> Reward:
    return Reward(lambda states: tolerance(states.height(body), low, high, margin=margin))


def upright() -> Reward:
    return Reward(lambda states: tolerance(states.uprightness(), 0.95, margin=0.3))


def still() -> Reward:
    """Neither travelling nor turning."""
    return Reward(
        lambda states: (
            tolerance(states.velocity("torso").norm(dim=1), high=0.05, margin=0.4)
            * tolerance(states.angular_velocity()[:, 2], -0.2, 0.2, margin=1.5)
        )
    )


def travel(speed: float, direction_deg: float = 0.0) -> Reward:
    """The torso within 10% of `speed` (m/s), towards a direction anticlockwise from the heading."""
    x, y = math.cos(math.radians(direction_deg)), math.sin(math.radians(direction_deg))

    def function(states: States) -> Tensor:
        velocity = states.velocity("torso")[:, :2]
        actual = velocity.norm(dim=1)
        aligned = (1 + (velocity[:, 0] * x + velocity[:, 1] * y) / actual.clamp(min=1e-6)) / 2
        return tolerance(actual, 0.9 * speed, 1.1 * speed, margin=0.6 * speed) * aligned**2

    return Reward(function, (speed * x, speed * y))


def spin(rate: float) -> Reward:
    """Turning at `rate` to twice `rate` (rad/s), anticlockwise if positive."""
    low, high = sorted((rate, 2 * rate))
    return Reward(lambda states: tolerance(states.angular_velocity()[:, 2], low, high, margin=0.8 * abs(rate)))


def hand(side: str, raised: bool) -> Reward:
    return height(f"{side}_hand", 1.0) if raised else height(f"{side}_hand", 0.6, 0.8)


def _tasks() -> tuple[dict[str, Reward], dict[str, Reward]]:
    on_feet = height("pelvis", 0.5) * upright()
    directions = {"forward": 0, "left": 90, "right": -90, "backward": 180}
    levels = {False: "low", True: "raised"}
    arms = {
        f"arms_{levels[left]}_{levels[right]}": hand("left", left) * hand("right", right)
        for left, right in product(levels, repeat=2)
    }
    spins = {"spin_left": on_feet * spin(5), "spin_right": on_feet * spin(-5)}

    def plain(motion: Reward) -> Reward:
        return Reward(on_feet * motion, motion.velocity or (0.0, 0.0))

    def low(pelvis: float, knee_low: float, knee_high: float) -> Reward:
        knees = height("left_knee", knee_low, knee_high, 0.1) * height("right_knee", knee_low, knee_high, 0.1)
        return height("pelvis", pelvis, pelvis + 0.1) * knees * upright() * still()

    published = {
        "stand": plain(still()),
        "stand_low": height("pelvis", 0.475, 0.525, 0.15) * upright() * still(),
        "walk_forward": plain(travel(0.7)),
        **{f"step_{name}": plain(travel(0.3, angle)) for name, angle in directions.items()},
        **spins,
        **{name: on_feet * still() * pose for name, pose in arms.items()},
        **{
            f"walk_{way}_{name}": on_feet * travel(0.4 if angle == 180 else 0.7, angle) * pose
            for (way, angle), (name, pose) in product(directions.items(), arms.items())
        },
        **{
            f"{way}_{name}": turning * pose
            for (way, turning), (name, pose) in product(spins.items(), arms.items())
            if name != "arms_raised_raised"
        },
        "crouch_floor": low(0.0, 0.2, math.inf),
        "crouch_deep": low(0.25, 0.2, math.inf),
        "sit": low(0.0, -math.inf, 0.1),
    }
    tall = height("pelvis", 0.72, margin=0.12) * upright()
    everyday = {
        "stand_tall": tall * still() * arms["arms_low_low"],
        "turn_left": tall * spin(1),
        "turn_right": tall * spin(-1),
        "crouch": height("pelvis", 0.45, 0.6, 0.12) * still(),
        "raise_left_arm": published["arms_raised_low"],
        "raise_right_arm": published["arms_low_raised"],
    }
    return published, everyday


PUBLISHED_TASKS, _EVERYDAY_TASKS = _tasks()
"""The 38 tasks of the published evaluation. Their margins were not published, and are ours."""
TASKS = PUBLISHED_TASKS | _EVERYDAY_TASKS


def task(name: str) -> Reward:
    """A reward from `TASKS`."""
    require(
        name in TASKS,
        f"no reward {name!r}; the nearest are {', '.join(get_close_matches(name, TASKS, 4, 0))}",
    )
    return TASKS[name]


def gait(velocity: tuple[float, float]) -> Reward:
    """An ordinary upright posture, at about this velocity (m/s, forward and left)."""

    def near(states: States) -> Tensor:
        error = states.velocity()[:, :2] - states.clearance.new_tensor(velocity)
        return tolerance(error.norm(dim=1), high=0.1, margin=0.5)

    return height("pelvis", 0.72, margin=0.12) * upright() * hand("left", False) * hand("right", False) * near
