"""The goal protocol: from standing, reach a pose and hold it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pbfm.errors import require
from pbfm.evaluation.config import EvalConfig
from pbfm.evaluation.controller import Controller, described, library_for
from pbfm.evaluation.metrics import Trajectory, down
from pbfm.evaluation.results import Results, Summary, trial_rows
from pbfm.evaluation.rollouts import Rollouts
from pbfm.evaluation.windows import crossed
from pbfm.motions.clip import Clip
from pbfm.motions.library import MotionLibrary
from pbfm.robot import features, g1

GOAL_SECONDS, REACHED_RAD, DEFAULT_GOALS = 4, 0.15, 10
_CANDIDATES = 2000


def goal_metrics(trajectory: Trajectory) -> dict[str, Tensor]:
    """A goal is reached if the joints are within 0.15 rad of it over the last second, with no fall."""
    error, fell = trajectory.joint_error[-g1.CONTROL_HZ :].mean(0), down(trajectory).any(0)
    height = (trajectory.clearance - trajectory.reference_clearance)[-g1.CONTROL_HZ :].abs().mean(0)
    return {
        "reached": (error <= REACHED_RAD) & ~fell,
        "fell": fell,
        "diverged": trajectory.broke,
        "joint_mae_rad": error,
        "height_error_m": height,
        "start_mae_rad": trajectory.joint_error[0],
    }


def choose_goals(clips: Sequence[Clip], count: int, seed: int) -> list[Clip]:
    """Poses that a robot can hold: slow, on both feet, standing or crouching. Each is far from those before."""
    library = MotionLibrary(clips, g1.g1(), "compact", "cpu")
    state = library.features
    feet = features.feet_over_floor(state)
    slow = (state[:, features.ROOT_VELOCITY].norm(dim=1) < 0.25) & (state[:, features.FOOT_VELOCITY].norm(dim=1) < 0.3)
    frames = (slow & (feet.amax(1) < 0.07) & (state[:, features.CLEARANCE] > 0.4)).nonzero()[:, 0].numpy()
    require(len(frames), "the clips have no frame that is slow and on both feet, so there is no goal to hold")
    frames = np.random.default_rng(seed).permutation(frames)[: max(_CANDIDATES, count)]
    joints, distance = library.qpos[frames, 7:], torch.full((len(frames),), torch.inf)
    goals: list[Clip] = []
    while len(goals) < count and distance.max() > 0:
        pick = int(distance.argmax())
        distance = torch.minimum(distance, (joints - joints[pick]).norm(dim=1))
        clip = np.searchsorted(library.starts, frames[pick], "right") - 1
        name = f"{library.names[clip]} at {(frames[pick] - library.starts[clip]) * g1.CONTROL_DT:.2f} s"
        goals.append(Clip.still(name, library.qpos[frames[pick]].double().numpy()))
    return goals


def evaluate_goal(
    controller: Controller, clips: Sequence[Clip], out: Path | str, config: EvalConfig = EvalConfig()
) -> Summary:
    """Each goal is a reference that stands still. The published protocol gives a policy no instructions."""
    tiles, goals = config.tiles("flat"), choose_goals(clips, config.windows or DEFAULT_GOALS, config.seed)
    library = library_for(controller, goals)
    names = dict(zip(library.starts.tolist(), library.names, strict=True))
    count = len(goals) * tiles.count * config.trials
    rollouts = Rollouts(controller, library, tiles, count, config)

    results = Results(
        ("reached", "fell", "diverged", "joint_mae_rad", "height_error_m", "start_mae_rad"),
        {"by_terrain": "terrain", "by_goal": "goal"},
        "goal",
    )
    results.about |= {"protocol": "goal", **described(controller), "settings": config.described(tiles)}
    with results.recording(Path(out), count) as record:
        trials = crossed(dict.fromkeys(names, GOAL_SECONDS * g1.CONTROL_HZ), tiles, config.trials)
        for batch, trajectory in rollouts.run(trials, from_standing=True):
            record(trial_rows(batch, lambda trial: {"goal": names[trial.frame]}, goal_metrics(trajectory)))
    return results.summary()
