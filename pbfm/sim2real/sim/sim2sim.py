"""Sim-to-sim: the robot's runtime, tracking clips in plain MuJoCo."""

import functools
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from torch import Tensor

from pbfm.evaluation.config import EvalConfig
from pbfm.evaluation.metrics import TRACKING_MEASURES
from pbfm.evaluation.results import Results, Summary, trial_rows
from pbfm.evaluation.rollouts import Trial
from pbfm.evaluation.statistics import Row, Tally
from pbfm.evaluation.windows import Windows
from pbfm.motions.clip import Clip
from pbfm.motions.library import MotionLibrary
from pbfm.progress import progress_bar
from pbfm.robot import g1
from pbfm.sim2real.config import Sim2SimConfig
from pbfm.sim2real.replay import TOLERANCE, replay_reference
from pbfm.sim2real.runtime import Runtime, heading
from pbfm.sim2real.sim.scoring import Motion, Tile
from pbfm.sim2real.sim.world import SUBSTEPS, TIME_STEP, World, tile_model


@dataclass(frozen=True)
class Condition:
    friction: float = 1.0
    mass: float = 1.0
    delay_ms: float = 0.0


def sim2sim(bundle: Path, clips: Sequence[Clip], out: Path, config: Sim2SimConfig = Sim2SimConfig()) -> Summary:
    """Write the tracking report to `out`, with `max_action_error`, the sweeps `by_condition`, and all `failures`."""
    runtime = Runtime(bundle)
    sampling = EvalConfig(config.terrain, config.rows, config.trials, config.windows, seed=config.seed)
    tiles = sampling.tiles("flat")
    describe = functools.partial(MotionLibrary, robot=g1.g1(runtime.bundle.variant), features="compact", device="cpu")
    windows = Windows(clips, describe, sampling, tiles.count * config.trials, whole_only=False)
    trials, run = list(windows.trials(tiles, config.trials)), _Trials(runtime, windows, config.seed)

    conditions = {f"{k} {x:g}": Condition(**{k: x}) for k in vars(Condition()) for x in getattr(config, k)}
    sweeps = {name: Tally(TRACKING_MEASURES) for name in ("nominal", *conditions)}
    with progress_bar("sweeping", len(conditions) * len(trials)) as show:
        for name, condition in conditions.items():
            for trial in trials:
                sweeps[name].add(run(trial, condition, whole_frames=False))
                show(sum(tally.trials for tally in sweeps.values()))

    results = Results(TRACKING_MEASURES, {"by_terrain": "terrain", "by_row": "row", "by_clip": "clip"})
    controller, error = f"{bundle} ({runtime.bundle.fingerprint})", replay_reference(runtime).error
    results.about |= {"protocol": "sim-to-sim", "controller": controller, "max_action_error": error}
    results.about |= {"settings": asdict(config), **windows.description()}
    with results.recording(out, len(trials)) as record:
        for trial in trials:
            sweeps["nominal"].add(row := run(trial, Condition(), whole_frames=True))
            record([row])
        results.about["groups"]["by_condition"] = "condition"
        results.about["by_condition"] = {name: tally.summary() for name, tally in sweeps.items()}
        results.about["failures"] = _failures(results.summary(), config)
    return results.summary()


def _failures(summary: Summary, config: Sim2SimConfig) -> list[str]:
    limits = {
        "max_action_error": TOLERANCE,
        "fall_rate": config.max_fall_rate,
        "joint_mae_rad": config.max_joint_mae_rad,
    }
    return [f"{key} is {summary[key]:.3g}, above {most:g}" for key, most in limits.items() if not summary[key] <= most]


class _Trials:
    def __init__(self, runtime: Runtime, windows: Windows, seed: int) -> None:
        self._runtime, self._windows, self._seed = runtime, windows, seed
        self._tile = functools.cache(functools.partial(Tile, runtime.bundle.variant))

    def __call__(self, trial: Trial, condition: Condition, whole_frames: bool) -> Row:
        measured = self._measure(trial, condition, whole_frames)
        return trial_rows([trial], lambda trial: self._windows.labels[trial.frame], measured)[0]

    def _measure(self, trial: Trial, condition: Condition, whole_frames: bool) -> dict[str, Tensor]:
        runtime, bundle, library = self._runtime, self._runtime.bundle, self._windows.library
        frames = (trial.frame + np.arange(trial.steps + runtime.window)).clip(max=int(library.last[trial.frame]))
        clip = Motion(library.qpos.numpy()[frames], library.qvel.numpy()[frames])
        tile, placement = self._tile(trial.family, trial.row), trial.placement(self._seed)
        world = World(bundle, tile_model(bundle.variant, trial.family, trial.row, condition.friction, condition.mass))
        world.reset(*tile.place(clip, placement[:2], placement[2]))
        turn = heading(world.qpos[3:7]) - heading(clip.qpos[0, 3:7])

        runtime.reset()
        on_the_way = deque([world.readings.joints] * round(condition.delay_ms / 1000 / TIME_STEP))
        states = []
        for step in range(trial.steps + 1):
            cue = runtime.describe(*(x[step : step + runtime.window] for x in clip))
            depth = world.depth(whole_frames) if runtime.depth_due else None
            target = runtime.step(world.readings, cue._replace(heading=cue.heading + turn), depth)
            states.append((world.qpos, world.qvel, world.foot_forces, runtime.velocity))
            for _ in range(SUBSTEPS):
                on_the_way.append(target)
                world.drive(on_the_way.popleft(), bundle.kp, bundle.kd)
                world.advance(1)
        qpos, qvel, foot_forces, estimates = map(np.array, zip(*states, strict=True))
        return tile.score(Motion(qpos, qvel), Motion(*(x[: len(qpos)] for x in clip)), foot_forces, estimates)
