"""The whole tree of training settings. Defaults are those of the `cpu` preset."""

from dataclasses import dataclass

from pbfm.agents.config import LearnerConfig, ModelConfig
from pbfm.envs.config import EnvConfig
from pbfm.envs.sim.engines import Engine
from pbfm.envs.task_config import TaskConfig
from pbfm.errors import require
from pbfm.settings import non_negative, positive, shares


@dataclass(frozen=True)
class CollectionConfig:
    """How experience is gathered and kept."""

    replay: int = 300_000
    """Steps that replay holds. Multi-step returns go stale, so more is not better."""
    steps_per_update: int = 512
    """Steps collected for each update."""
    warm_up: int = 20_000
    """Steps in replay before updates begin, also after a resume without replay."""
    random_steps: int = 0
    """Vector steps of uniform random actions at the start of a run."""
    noise: float = 0.09
    """Standard deviation of the exploration noise on leg actions. Critics learn what an action does from it."""
    upper_noise: float = 0.015
    """The same for the waist and arms."""
    noise_spread: float = 0.7
    """Worlds have from 1 less this to 1 plus this times that noise, so that replay holds calm walking too."""
    noise_memory: float = 0.5
    """Correlation of that noise from one step to the next."""
    mirror: bool = True
    """Train on each clip's left-right mirror image too."""
    varied: float = 0.6
    """Share of the time in which a clip's arms and waist drift from their paths; and the same for its knees."""
    tempos: tuple[float, ...] = (1.0,)
    """Train on each clip at each of these speeds, with variations of its own."""

    def __post_init__(self) -> None:
        positive(self, "replay", "steps_per_update", "warm_up")
        non_negative(self, "random_steps", "noise", "upper_noise")
        shares(self, "noise_spread", "noise_memory", "varied")
        sound = self.tempos and all(0.25 <= tempo <= 4 for tempo in self.tempos)
        require(sound, f"tempos must be one or more speeds from 0.25 to 4, not {self.tempos}")
        require(self.warm_up <= self.replay, f"warm_up ({self.warm_up}) cannot exceed replay ({self.replay})")


@dataclass(frozen=True)
class ValidationConfig:
    """Rollouts of the mean action on 10 s pieces of the training clips, now and then."""

    every: int = 2_000_000
    """Steps between them."""
    scored: int = 70
    """Pieces, always the same and on the run's terrain, by which the best policy is chosen."""
    prioritised: int = 64
    """Pieces, taken in turn and on flat ground, whose sampling weights are set anew. 0 keeps weights uniform."""
    priority_base: float = 1.5
    """A piece's weight is this to the power of its earth mover's distance, clipped to 0.5-2."""

    def __post_init__(self) -> None:
        positive(self, "every", "scored", "priority_base")
        non_negative(self, "prioritised")


@dataclass(frozen=True)
class OutputConfig:
    """Logs and checkpoints."""

    log_seconds: float = 15.0
    """Time between lines of metrics."""
    checkpoint_seconds: float = 240.0
    """Time between checkpoints."""
    save_replay: bool = True
    """Write replay on a clean exit, so that a resumed run continues exactly."""

    def __post_init__(self) -> None:
        non_negative(self, "log_seconds", "checkpoint_seconds")


@dataclass(frozen=True)
class TrainConfig:
    """Everything that decides a run, besides its clips."""

    steps: int = 20_000_000
    """The run's total, over all worlds and all resumes."""
    num_envs: int = 512
    """Parallel worlds. Like replay and the batch, this is per process."""
    sim: Engine = "mujoco"
    """The physics engine."""
    device: str = "cpu"
    """The torch device of the networks, replay and clips."""
    seed: int = 0
    """Seed of every random draw. On the CPU, the same seed gives the same run."""
    env: EnvConfig = EnvConfig()
    task: TaskConfig = TaskConfig()
    model: ModelConfig = ModelConfig()
    learner: LearnerConfig = LearnerConfig()
    collection: CollectionConfig = CollectionConfig()
    validation: ValidationConfig = ValidationConfig()
    output: OutputConfig = OutputConfig()

    def __post_init__(self) -> None:
        positive(self, "steps", "num_envs")
        require(0 <= self.seed < 2**32, f"seed must be from 0 to {2**32 - 1}, not {self.seed}")
        (right, left), across = self.env.scan.y, self.env.scan.shape[1]
        require(
            not self.learner.mirror or right == (-left if across > 1 else 0),
            f"a scan of {across} columns from y = {right} to {left} has no mirror image; give --learner.no-mirror",
        )
