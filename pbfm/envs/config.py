"""Settings of the environment. Defaults are those of the `cpu` preset."""

from dataclasses import dataclass
from typing import Literal

from pbfm.errors import require
from pbfm.robot.g1 import Variant
from pbfm.settings import non_negative, shares
from pbfm.terrains.config import TerrainConfig


@dataclass(frozen=True)
class PhysicsConfig:
    """The engine's accuracy."""

    substeps: int = 2
    """Physics steps per 20 ms control step."""
    joint_friction: float = 0.0
    """Dry friction in every joint (N m). Any at all costs MuJoCo a sixth of its speed."""

    def __post_init__(self) -> None:
        require(self.substeps >= 2, f"substeps must be 2 or more for stable contacts, not {self.substeps}")
        non_negative(self, "joint_friction")


@dataclass(frozen=True)
class ScanConfig:
    """The privileged height scan: a grid in the heading frame, which the critics see."""

    x: tuple[float, float] = (-0.15, 0.9)
    """From behind to ahead of the pelvis (m)."""
    y: tuple[float, float] = (-0.3, 0.3)
    """From right to left (m)."""
    shape: tuple[int, int] = (8, 5)
    """Points along x and along y."""
    from_feet: tuple[float, ...] = (0.0, 0.2, 0.35)
    """More points, this far ahead of each ankle (m)."""
    foresight: float = 0.15
    """A foot's clearance is over the highest ground that its toe will pass in this time (s)."""

    def __post_init__(self) -> None:
        require(min(self.shape) > 0, f"the scan's shape must be positive, not {self.shape}")
        non_negative(self, "foresight")

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1] + 2 * len(self.from_feet)


@dataclass(frozen=True)
class CameraConfig:
    """The D435i depth camera."""

    period: Literal[1, 5] = 5
    """Control steps between frames. The policy's eight frames are 100 ms apart either way."""
    top_row: float = 9.0
    """The first of the 36 image rows that is kept. At 18 the robot sees 1.1 m ahead; at 9, 1.9 m."""
    pitch_error_deg: float = 3.0
    """Largest error in the mount's pitch."""
    noise: float = 0.01
    """Standard deviation of each pixel, as a share of its depth."""
    holes: float = 0.01
    """Share of pixels with no reading."""
    blind: bool = False
    """Show a level floor in place of the terrain."""

    def __post_init__(self) -> None:
        require(0 <= self.top_row <= 18, f"top_row must be from 0 to 18, not {self.top_row}")
        non_negative(self, "pitch_error_deg", "noise")
        shares(self, "holes")


@dataclass(frozen=True)
class RandomisationConfig:
    """Domain randomisation. Each figure is the half-width of a uniform draw, unless it says otherwise."""

    sensors: float = 1.0
    """Scale of the noise on proprioception, and of the camera's mount error. At 0, no frame is late either."""
    gains: float = 0.1
    """Of kp and kd, relative; drawn at each reset."""
    torque: float = 0.01
    """Added joint torque, as a share of peak torque; drawn at each control step."""
    joint_offset: float = 0.01
    """Error of each joint's zero (rad); drawn at each reset."""
    delay: float = 0.5
    """The longest action delay, in control steps (at most 1); drawn at each reset."""
    mass: float = 0.05
    """Of each link's mass and inertia, relative; drawn once."""
    com: float = 0.02
    """Of the torso's centre of mass (m); drawn once."""
    friction: tuple[float, float] = (0.5, 1.25)
    """Range of sliding friction; drawn once."""
    push: float = 0.4
    """Kick to the pelvis velocity, in m/s along x and y and in rad/s about each axis."""
    push_interval: tuple[float, float] = (2.0, 5.0)
    """Range of seconds between kicks."""

    def __post_init__(self) -> None:
        non_negative(self, "sensors", "joint_offset", "com", "push")
        shares(self, "gains", "torque", "delay", "mass")
        for name in ("friction", "push_interval"):
            low, high = getattr(self, name)
            require(0 < low <= high, f"{name} must be a positive range, low then high, not {low} {high}")


NOMINAL = RandomisationConfig(
    sensors=0, gains=0, torque=0, joint_offset=0, delay=0, mass=0, com=0, friction=(1.0, 1.0), push=0
)
"""No randomisation at all."""


@dataclass(frozen=True)
class PenaltyConfig:
    """Weights of the physical penalties, whose negative sum is the auxiliary reward."""

    action_change: float = 0.1
    joint_limits: float = 10.0
    impact: float = 1.0
    slip: float = 4.0
    ankle_roll: float = 1.0
    stumble: float = 2.0

    def __post_init__(self) -> None:
        non_negative(self, *vars(self))


@dataclass(frozen=True)
class EnvConfig:
    """The robot, its sensors and its world."""

    variant: Variant = "mode15"
    """The G1's hardware: mode15 (mode_machine 15) or rev1 (revision 1.0, mode_machine 5)."""
    features: Literal["compact", "full"] = "compact"
    """Body features: 80 values, or the published 527."""
    history: int = 2
    """Earlier steps of proprioception that the policy sees."""
    terrain: TerrainConfig = TerrainConfig()
    physics: PhysicsConfig = PhysicsConfig()
    scan: ScanConfig = ScanConfig()
    camera: CameraConfig = CameraConfig()
    randomisation: RandomisationConfig = RandomisationConfig()
    penalties: PenaltyConfig = PenaltyConfig()

    def __post_init__(self) -> None:
        non_negative(self, "history")
