"""A run's folder while it trains: when its metrics, checkpoint and best policy are written."""

import math
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from pbfm.agents.policy import BEST_FILE
from pbfm.errors import UserError, require
from pbfm.progress import console
from pbfm.training import checkpoints, validation
from pbfm.training.metrics import MetricsLog
from pbfm.training.plan import CONFIG_FILE, Plan
from pbfm.training.trainer import Trainer

_LOCK_FILE = ".lock"
_SHOWN = {
    "seconds": "{:6.0f} s",
    "steps": "{:12,.0f} steps",
    "episode/seconds": "episodes {:4.1f} s",
    "episode/fall_rate": "falls {:4.0%}",
    "tracking/joint_mae_rad": "joints {:.3f} rad",
    "tracking/velocity_error_mps": "velocity {:.2f} m/s",
    "evaluation/upright_s": "evaluated: upright for {:.1f} s",
}


def check_unused(out: Path) -> None:
    """A new run never overwrites anything. One that was killed before it wrote its settings left nothing."""
    leftovers = {_LOCK_FILE, f"{CONFIG_FILE}.partial"}
    unused = not out.exists() or (out.is_dir() and {path.name for path in out.iterdir()} <= leftovers)
    require(unused, f"{out} is in use. Continue its run with --resume, or choose another --out.")


class RunFolder:
    """A context manager that holds the folder's lock: two runs in it would overwrite each other's checkpoints."""

    def __init__(self, out: Path, plan: Plan, trainer: Trainer) -> None:
        self.out, self.plan, self.trainer = out, plan, trainer
        self._logged = trainer.seconds
        self._logged_steps = self._scored_steps = trainer.steps
        self._saved = trainer.seconds if trainer.steps else -math.inf
        self._scores: dict[str, float] = {}

    def __enter__(self) -> Self:
        self.out.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.out / _LOCK_FILE).acquire(blocking=False))
            except Timeout:
                raise UserError(f"another process is training in {self.out}") from None
            self.plan.write(self.out)
            self._log = stack.enter_context(closing(MetricsLog(self.out, self.trainer.steps)))
            self._open = stack.pop_all()
        if self.trainer.steps:
            refill = "" if self.trainer.replay.steps else "; replay is refilled first"
            console.print(f"Resuming at step {self.trainer.steps:,}{refill}.")
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()

    def keep_up(self) -> None:
        """Write whatever is due."""
        trainer, output = self.trainer, self.trainer.config.output
        if self._scores or trainer.seconds - self._logged >= output.log_seconds:
            self._write_metrics()
        if trainer.seconds - self._saved >= output.checkpoint_seconds:
            with trainer.timed("save"):
                checkpoints.save_checkpoint(trainer, self.out)
            self._saved = trainer.seconds

    def evaluate(self) -> None:
        """Score the policy by rollouts, and keep it if it is the best so far."""
        self._scores, self._scored_steps = validation.score(self.trainer), self.trainer.steps
        checkpoints.keep_if_best(self.trainer, self.out, self._scores["evaluation/score"])

    def finish(self, with_replay: bool, stopped: bool) -> None:
        """Save first. A run that has a best policy then scores its last one, so that the best is never stale."""
        trainer = self.trainer
        checkpoints.save_checkpoint(trainer, self.out)
        if with_replay and trainer.config.output.save_replay:
            checkpoints.save_replay(trainer, self.out)
        if (self.out / BEST_FILE).is_file() and trainer.steps > self._scored_steps:
            if stopped:
                console.print("Saved. Comparing the last policy with the best one...")
            self.evaluate()
        if self._scores or trainer.steps > self._logged_steps:
            self._write_metrics()
        console.print(f"Saved {self.out} at step {trainer.steps:,}.")

    def _write_metrics(self) -> None:
        scalars, self._scores = self.trainer.drain_metrics() | self._scores, {}
        self._log.write(scalars)
        console.print("  ".join(form.format(scalars[name]) for name, form in _SHOWN.items() if name in scalars))
        self._logged, self._logged_steps = self.trainer.seconds, self.trainer.steps
