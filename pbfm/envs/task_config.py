"""Settings of the training task. Defaults are those of the `cpu` preset."""

import math
from dataclasses import dataclass, field

from pbfm.errors import require
from pbfm.settings import IF_ABSENT, non_negative, positive, shares


@dataclass(frozen=True)
class MatchConfig:
    """The match reward: a weighted mean of exp(-error² / width²) terms. Each pair is (weight, width)."""

    legs: tuple[float, float] = (1.0, 0.8)
    """Leg joint angles (rad)."""
    upper_body: tuple[float, float] = (0.5, 1.0)
    """Waist and arm joint angles (rad)."""
    tilt: tuple[float, float] = (1.0, 0.3)
    """The direction of gravity in the pelvis frame."""
    height: tuple[float, float] = (0.5, 0.12)
    """Pelvis clearance (m)."""
    velocity: tuple[float, float] = (2.0, 0.45)
    """Pelvis velocity (m/s)."""
    spin: tuple[float, float] = (0.5, 1.5)
    """Pelvis angular velocity (rad/s)."""
    foot_position: tuple[float, float] = (1.5, 0.18)
    """Planar foot positions about the pelvis (m)."""
    foot_height: tuple[float, float] = (1.0, 0.05)
    """Foot clearance (m)."""

    def __post_init__(self) -> None:
        for name, (weight, width) in vars(self).items():
            sound = 0 <= weight < math.inf and width > 0
            require(sound, f"{name} needs a weight of 0 or more and a width above 0, not {weight} {width}")
        require(any(weight for weight, _ in vars(self).values()), "some term of the match needs a weight")


@dataclass(frozen=True)
class TaskConfig:
    """What the training worlds are asked to do, and when their episodes end."""

    episode_steps: int = 500
    """The time limit."""
    segment_steps: int = 250
    """How long a world follows one clip."""
    hold_steps: int = 125
    """How long a world keeps a constant latent."""
    guided: float = 0.97
    """Share of worlds whose latents come from clips. The rest draw from the learner's recent latents."""
    strict: float = 0.94
    """Share of worlds that start on the frame they follow, and are reset when they fall or lag."""
    lying: float = 0.3
    """Chance that any other world starts lying down."""
    max_lag: float = 0.4
    """The leaky integral of velocity error (m) at which a strict world is reset."""
    goals: float = 0.1
    """Share of latents that hold one pose of a clip still."""
    intents: float = 0.22
    """Share of latents that average a second of a clip, as a reward's latent does, and stay constant."""
    dropped: float = 0.1
    """Chance that each instruction is withheld for a segment; three times this for constant latents."""
    perturbed: float = 0.1
    """Chance that each instruction departs from its clip for a segment; five times this for intents."""
    footing: bool = True
    """Bend the legs of the match reward's and the anchor's pose to the ground under each foot."""
    match: MatchConfig = MatchConfig()
    wide_match: float = 0.0
    """Share of each match term that is four times as wide, so that a robot far off still gains by coming nearer."""
    sharp_heading: float = field(default=0.06, metadata={IF_ABSENT: 0.0})
    """Height of a peak, 0.2 rad wide, on the heading reward. The cosine alone barely tells small errors apart."""
    speed_lead: float = 0.0
    """The velocity reward peaks this far (m/s) beyond the request, as penalties and falls make a slower pace pay."""
    open_rows: int = 0
    """Terrain rows that are open from the start, for a policy that already walks. The others have to be earned."""

    def __post_init__(self) -> None:
        require(min(self.episode_steps, self.segment_steps, self.hold_steps) > 1, "episodes need 2 steps or more")
        positive(self, "max_lag")
        shares(self, "guided", "strict", "lying", "goals", "intents", "dropped", "perturbed", "wide_match")
        non_negative(self, "sharp_heading", "speed_lead", "open_rows")
        require(self.strict <= self.guided, f"strict ({self.strict}) cannot exceed guided ({self.guided})")
        require(self.goals + self.intents <= 1, "goals and intents together cannot exceed 1")
