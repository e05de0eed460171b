"""The training loop, from a plan to a run folder."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pbfm.devices import checked_device
from pbfm.errors import UserError, require
from pbfm.motions.sources import clips_or_starter
from pbfm.progress import console, progress_bar
from pbfm.training import checkpoints
from pbfm.training.memory import check_memory
from pbfm.training.metrics import MetricsLog
from pbfm.training.plan import Plan
from pbfm.training.trainer import Trainer

_LOCK_FILE = ".lock"


def train(plan: Plan, out: Path, *, minutes: float | None = None, resume: bool = False) -> Trainer:
    """Train for `minutes` from the first step or, without that, until the run has `plan.config.steps`.

    Ctrl-C and SIGTERM save and return. With `resume`, go on from the checkpoint in `out`.
    """
    require(minutes is None or minutes > 0, f"minutes must be more than 0, not {minutes}")
    checked_device(plan.config.device)
    if resume:
        checkpoints.check_resumable(plan.config, out)
    else:
        unused = not out.exists() or (out.is_dir() and {path.name for path in out.iterdir()} <= {_LOCK_FILE})
        require(unused, f"{out} is in use. Continue its run with --resume, or choose another --out.")
    clips = clips_or_starter(plan.motions, plan.fps)
    check_memory(plan.config, clips)
    trainer = Trainer(plan.config, clips)
    has_checkpoint = (out / checkpoints.CHECKPOINT_FILE).is_file()
    if plan.init and not has_checkpoint:
        checkpoints.start_from(trainer, plan.init)

    with _locked(out), _stop_requests() as stop:
        if has_checkpoint:
            exact = checkpoints.restore(trainer, out)
            console.print(f"Resuming at step {trainer.steps:,}" + ("." if exact else "; replay is refilled first."))
        plan.write(out)
        log = MetricsLog(out, trainer.steps)
        try:
            _run(trainer, out, log, minutes, stop)
        finally:
            log.close()
        if trainer.config.output.save_replay:
            checkpoints.save_replay(trainer, out)
    console.print(f"Saved {out} at step {trainer.steps:,}.")
    return trainer


def _run(trainer: Trainer, out: Path, log: MetricsLog, minutes: float | None, stop: threading.Event) -> None:
    config, first_step, earlier = trainer.config, trainer.steps, trainer.seconds
    began = logged = saved = time.monotonic()

    def share_done() -> float:
        if minutes is not None:
            return (trainer.seconds - earlier) / (60 * minutes)
        return (trainer.steps - first_step) / (config.steps - first_step) if config.steps > first_step else 1.0

    with progress_bar("training", 1.0) as show:
        while share_done() < 1 and not stop.is_set():
            trainer.iterate()
            now = time.monotonic()
            trainer.seconds = earlier + now - began
            show(share_done())
            ending = share_done() >= 1 or stop.is_set()
            if now - logged >= config.output.log_seconds or ending:
                scalars = trainer.drain_metrics()
                log.write(scalars)
                console.print(_summary(scalars))
                logged = now
            if now - saved >= config.output.checkpoint_seconds and not ending:
                with trainer.timed("save"):
                    checkpoints.save_checkpoint(trainer, out)
                saved = now
    checkpoints.save_checkpoint(trainer, out)


def _summary(scalars: dict[str, float]) -> str:
    shown = {
        "seconds": "{:6.0f} s",
        "steps": "{:12,.0f} steps",
        "episode/seconds": "episodes {:4.1f} s",
        "episode/fall_rate": "falls {:4.0%}",
        "tracking/joint_mae_rad": "joints {:.3f} rad",
        "tracking/velocity_error_mps": "velocity {:.2f} m/s",
    }
    return "  ".join(form.format(scalars[name]) for name, form in shown.items() if name in scalars)


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    """Two processes in one folder would overwrite each other's checkpoints."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / _LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise UserError(f"another process is training in {out}") from None
    with lock:
        yield


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that the run stops between steps and saves whole."""
    stop = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
