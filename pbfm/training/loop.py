"""The training loop, from a plan to a run folder."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pbfm.devices import checked_device
from pbfm.distributed import largest, process_group, rank, world_size
from pbfm.errors import require
from pbfm.motions.sources import clips_or_starter
from pbfm.progress import progress_bar
from pbfm.training import checkpoints, validation
from pbfm.training.folder import RunFolder, check_unused
from pbfm.training.memory import check_memory
from pbfm.training.overlap import split_threads
from pbfm.training.plan import Plan
from pbfm.training.trainer import Trainer


def train(plan: Plan, out: Path, *, minutes: float | None = None, resume: bool = False) -> Trainer:
    """Train for `minutes` from the first step or, without that, until the run has `plan.config.steps`.

    Ctrl-C and SIGTERM save and return. With `resume`, go on from the checkpoint in `out`.
    """
    require(minutes is None or minutes > 0, f"minutes must be more than 0, not {minutes}")
    checked_device(plan.config.device)
    if resume:
        checkpoints.check_resumable(plan.config, out)
    else:
        check_unused(out)
    with process_group(plan.config.device), ExitStack() as stack:
        clips = clips_or_starter(plan.motions, plan.fps)
        check_memory(plan.config, clips)
        trainer = Trainer(plan.config, clips, threaded=stack.enter_context(split_threads(plan.config.device)))
        if (out / checkpoints.CHECKPOINT_FILE).is_file():
            checkpoints.restore(trainer, out)
        elif plan.init:
            checkpoints.start_from(trainer, plan.init)
        # The first process keeps the folder. The others train along, and write nothing.
        folder = stack.enter_context(RunFolder(out, plan, trainer)) if rank() == 0 else None
        stop = stack.enter_context(_stop_requests())
        _run(trainer, folder, minutes, stop)
        if folder:
            folder.finish(with_replay=world_size() == 1, stopped=stop.is_set())
    return trainer


def _run(trainer: Trainer, folder: RunFolder | None, minutes: float | None, stop: threading.Event) -> None:
    config, first_step, earlier, began = trainer.config, trainer.steps, trainer.seconds, time.monotonic()
    done, stopping = float(minutes is None and first_step >= config.steps), 0.0
    with progress_bar("training", 1.0, shown=folder is not None) as show:
        while done < 1 and not stopping:
            before = trainer.steps
            trainer.learner.remaining = 1 - (done if minutes else before / config.steps)
            trainer.iterate()
            if (turn := trainer.steps // config.validation.every) > before // config.validation.every:
                with trainer.timed("evaluate"):
                    if config.validation.prioritised:
                        validation.prioritise(trainer, turn - 1)
                    if folder:
                        folder.evaluate()
            elapsed, stopping = largest(time.monotonic() - began, stop.is_set())
            trainer.seconds = earlier + elapsed
            done = elapsed / (60 * minutes) if minutes else (trainer.steps - first_step) / (config.steps - first_step)
            show(done)
            if folder:
                folder.keep_up()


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
