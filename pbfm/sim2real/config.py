"""Settings of deployment and of sim-to-sim."""

from dataclasses import dataclass
from pathlib import Path

from pbfm.errors import require
from pbfm.settings import non_negative, positive, shares

TELEOPERATION_ADDRESS = "127.0.0.1:5577"


@dataclass(frozen=True)
class Limits:
    """How long a gap is ridden out, in seconds. A longer one stops the robot."""

    state: float = 0.1
    """With no new, intact state from the robot."""
    depth: float = 0.25
    """With no new depth image."""
    remote: float = 3.0
    """With the remote's bytes all zero, which is how Unitree's SDK tells that it is lost."""
    command: float = 0.1
    """With no command from the policy's process to the publisher's."""
    latency: float = 0.01
    """The longest that a policy step may take, at the 99th percentile, in the check before a run."""

    def __post_init__(self) -> None:
        for name, seconds in vars(self).items():
            require(0 < seconds <= 5, f"the {name} limit must be above 0 and at most 5 seconds, not {seconds}")


@dataclass(frozen=True)
class DeployConfig:
    """Where the robot is, and what it is to do."""

    interface: str | None = None
    """The robot's network interface, such as eth0. Without it: the G1 of `pbfm simulate`, on loopback."""
    drive: bool = False
    """Drive the motors. Without it, make the checks, send nothing and exit."""
    prompt: str | None = None
    """The bundle's named prompt that the remote's B starts and ends."""
    teleop: bool = False
    """Have B start and end teleoperation."""
    listen: str = TELEOPERATION_ADDRESS
    """HOST:PORT for teleoperation. Whoever can reach it can move the robot."""
    camera_serial: str | None = None
    """Which RealSense to use, if there are several."""
    skip_floor_check: bool = False
    """Allow the policy to start elsewhere than on a clear, level floor."""
    recordings: Path = Path("recordings")
    """The folder in which every run leaves a file."""
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        require(not (self.prompt and self.teleop), "give --prompt or --teleop, not both")
        require(self.teleop or self.listen == TELEOPERATION_ADDRESS, "--listen needs --teleop")
        require(self.interface or not self.camera_serial, "--camera-serial needs the robot's --interface")


@dataclass(frozen=True)
class Sim2SimConfig:
    """The trials, the sweeps and the thresholds."""

    terrain: str = "flat"
    """all, or one family."""
    rows: tuple[int, ...] = (0,)
    """Difficulty rows, from 0 to 9."""
    windows: int = 8
    """How many 10 s windows to sample."""
    trials: int = 1
    """Per window, tile and condition."""
    seed: int = 0
    """Of the sample of windows, and of where trials start."""
    friction: tuple[float, ...] = (0.5, 1.25)
    """Sliding frictions to sweep. The report itself is at 1."""
    mass: tuple[float, ...] = (0.9, 1.1)
    """Factors on every link's mass and inertia to sweep."""
    delay_ms: tuple[float, ...] = (10, 20)
    """Action delays to sweep."""
    max_fall_rate: float = 0.25
    """Fail above this share of falls, sweeps aside."""
    max_joint_mae_rad: float = 0.25
    """Fail above this mean joint error, sweeps aside."""

    def __post_init__(self) -> None:
        positive(self, "windows", "trials")
        non_negative(self, "max_joint_mae_rad")
        shares(self, "max_fall_rate")
        for name, low, high in (("friction", 0.01, 5), ("mass", 0.1, 10), ("delay_ms", 0, 200)):
            values = getattr(self, name)
            require(all(low <= x <= high for x in values), f"{name} must be from {low} to {high}, not {values}")
