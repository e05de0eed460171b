"""Evaluation settings."""

import math
from dataclasses import asdict, dataclass

from pbfm.envs.sim.engines import Engine
from pbfm.errors import require
from pbfm.robot import g1
from pbfm.settings import positive
from pbfm.terrains.config import FAMILY_NAMES, NUM_ROWS, TerrainConfig

WINDOW_SECONDS = 10


@dataclass(frozen=True)
class EvalConfig:
    """What all protocols share."""

    terrain: str | None = None
    """all, or one terrain family. By default tracking uses all, and the other protocols flat."""
    rows: tuple[int, ...] = ()
    """Difficulty rows, from 0 to 9. By default all ten, or one if the terrain is flat."""
    trials: int = 5
    """Per window (or goal, or reward) and condition."""
    windows: int | None = None
    """How many 10 s windows (or goals) to sample. By default, as many as take a few minutes (or ten)."""
    blind: bool = False
    """Show the camera a level floor in place of the terrain."""
    seed: int = 0
    """Evaluations with the same seed and settings are paired trial by trial."""
    num_envs: int = 256
    """The most trials that run at once."""
    sim: Engine = "mujoco"
    """The physics engine."""

    def __post_init__(self) -> None:
        positive(self, "trials", "num_envs", *(() if self.windows is None else ("windows",)))
        require(0 <= self.seed < 2**32, f"seed must be from 0 to {2**32 - 1}, not {self.seed}")
        self.tiles("flat")

    def tiles(self, default: str) -> TerrainConfig:
        """The terrain conditions, for a protocol whose usual terrain is `default`."""
        terrain = self.terrain or default
        rows = tuple(dict.fromkeys(self.rows)) or ((0,) if terrain == "flat" else tuple(range(NUM_ROWS)))
        return TerrainConfig(FAMILY_NAMES if terrain == "all" else (terrain,), rows)

    def described(self, tiles: TerrainConfig) -> dict[str, object]:
        """The settings for a summary, with the terrain that they came to."""
        return asdict(self) | {"terrain": list(tiles.families), "rows": list(tiles.rows)}


@dataclass(frozen=True)
class PushConfig:
    """The push. Defaults are the published protocol's, and a 0 N control."""

    forces: tuple[float, ...] = (0, 50, 100, 150, 200)
    """In newtons."""
    body: str = "pelvis"
    """The link that is pushed, at its centre of mass."""
    direction: float | None = None
    """Degrees anticlockwise from the robot's heading; 0 pushes it forward. By default, random."""
    time: float = 2.0
    """When the push begins (s)."""
    duration: float = 0.2
    """How long it lasts (s)."""
    search_force: float = 600.0
    """The strongest push (N) in the search for the force that fails half the trials; 0 skips the search."""
    search_trials: int = 64
    """Trials in that search, per direction."""

    def __post_init__(self) -> None:
        sound = self.forces and all(0 <= force <= 5000 for force in (*self.forces, self.search_force))
        require(sound, f"forces must be from 0 to 5000 N, not {self.forces} and {self.search_force}")
        require(self.body in g1.LINK_NAMES, f"no link {self.body!r}; choose from {', '.join(g1.LINK_NAMES)}")
        require(math.isfinite(self.direction or 0), f"the direction must be finite, not {self.direction}")
        positive(self, "duration", "search_trials")
        fits = self.time >= 0 and self.release <= WINDOW_SECONDS - 1
        require(
            fits,
            f"the push must lie within the first {WINDOW_SECONDS - 1} s, not from {self.time} to {self.release} s",
        )

    @property
    def release(self) -> float:
        return self.time + self.duration
