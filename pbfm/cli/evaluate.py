"""`pbfm eval`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from pbfm.errors import require
from pbfm.evaluation.config import EvalConfig, PushConfig

if TYPE_CHECKING:
    from pbfm.evaluation.controller import PolicyController
    from pbfm.evaluation.results import Summary
    from pbfm.motions.clip import Clip


@dataclass(frozen=True, kw_only=True)
class _Common:
    policy: tyro.conf.Positional[str]
    """A run folder, a bundle, a policy file, or builtin."""
    out: Path
    """The folder for summary.json, trials.csv and report.html."""
    config: Annotated[EvalConfig, tyro.conf.arg(name="")]
    no_heading: bool = False
    """Withhold the heading instruction."""
    no_velocity: bool = False
    """Withhold the velocity instruction."""
    device: str = "cpu"
    """The torch device of the policy."""

    def controller(self, instructed: bool = True) -> "PolicyController":
        from pbfm.agents.policy import Policy
        from pbfm.evaluation.controller import PolicyController

        policy = Policy.load(self.policy, self.device)
        heading, velocity = instructed and not self.no_heading, instructed and not self.no_velocity
        return PolicyController(policy, f"{self.policy} ({policy.fingerprint})", heading=heading, velocity=velocity)


@dataclass(frozen=True, kw_only=True)
class _OnClips(_Common):
    motions: tuple[Path, ...] = ()
    """Motion files and folders. Without any, the built-in starter set."""
    fps: float | None = None
    """Frame rate of the files that store none."""

    def clips(self) -> list["Clip"]:
        from pbfm.motions.sources import clips_or_starter

        return clips_or_starter(self.motions, self.fps)


@dataclass(frozen=True, kw_only=True)
class Tracking(_OnClips):
    """Follow clips over terrain: falls, and joint, velocity and heading errors."""

    def run(self) -> "Summary":
        from pbfm.evaluation.tracking import evaluate_tracking

        return evaluate_tracking(self.controller(), self.clips(), self.out, self.config)


@dataclass(frozen=True, kw_only=True)
class Push(_OnClips):
    """Push the robot while it follows clips: RR@5s by force."""

    push: Annotated[PushConfig, tyro.conf.arg(name="")]

    def run(self) -> "Summary":
        from pbfm.evaluation.push import evaluate_push

        return evaluate_push(self.controller(), self.clips(), self.out, self.config, self.push)


@dataclass(frozen=True, kw_only=True)
class Goal(_OnClips):
    """Reach poses taken from clips, with no instructions."""

    def run(self) -> "Summary":
        from pbfm.evaluation.goal import evaluate_goal

        require(not (self.no_heading or self.no_velocity), "a goal has no instruction to withhold")
        return evaluate_goal(self.controller(instructed=False), self.clips(), self.out, self.config)


@dataclass(frozen=True, kw_only=True)
class Reward(_Common):
    """Follow reward prompts, and score each on every reward."""

    tasks: tuple[str, ...] = ()
    """Names from the reward library. Without any, the 38 published tasks."""

    def run(self) -> "Summary":
        from pbfm.evaluation.reward import evaluate_reward
        from pbfm.prompts.rewards import PUBLISHED_TASKS, task

        require(self.config.windows is None, "rewards have no windows; choose among them with --tasks")
        tasks = {name: task(name) for name in self.tasks or PUBLISHED_TASKS}
        return evaluate_reward(self.controller(), tasks, self.out, self.config)


@dataclass(frozen=True)
class Compare:
    """The paired difference between two evaluations that had the same settings: second less first."""

    first: tyro.conf.Positional[Path]
    second: tyro.conf.Positional[Path]
    out: Path
    """The folder for summary.json and report.html."""

    def run(self) -> "Summary":
        from pbfm.evaluation.compare import compare

        return compare(self.first, self.second, self.out)


def main(args: list[str]) -> None:
    command = tyro.cli(
        Tracking | Push | Goal | Reward | Compare,
        prog="pbfm eval",
        args=args,
        config=(tyro.conf.FlagCreatePairsOff,),
    )

    from pbfm.evaluation.terminal import print_summary

    print_summary(command.run(), command.out)
