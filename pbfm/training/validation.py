"""Rollouts during training, through the evaluation code: to set clip priorities, and to keep the best policy."""

from itertools import cycle, product

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from pbfm.envs.env import Observation
from pbfm.envs.sim.engines import beside
from pbfm.evaluation.config import EvalConfig
from pbfm.evaluation.controller import PolicyController
from pbfm.evaluation.metrics import Trajectory, tracking_metrics
from pbfm.evaluation.rollouts import Rollouts, Trial
from pbfm.motions.clip import Clip
from pbfm.motions.library import LOOK_AHEAD, PIECE_FRAMES, MotionLibrary
from pbfm.prompts.motion import policy_library
from pbfm.robot import g1
from pbfm.terrains.config import TerrainConfig
from pbfm.training.trainer import Trainer

_EVERY = 5  # of the frames that are compared
_DISTANCE_RANGE = (0.5, 2.0)


def score(trainer: Trainer) -> dict[str, float]:
    """Tracking on the same pieces and tiles each time. `score` is the share of time upright, less the errors."""
    config, terrain = trainer.config, trainer.config.env.terrain
    pieces = np.resize(_shuffled_pieces(trainer), config.validation.scored)  # a few pieces still meet every tile
    tiles = cycle(product(terrain.rows, terrain.families))
    trials = [_trial(trainer, piece, family, row) for piece, (row, family) in zip(pieces, tiles, strict=False)]
    measured = tracking_metrics(_roll(trainer, trials, terrain)[0])
    means = {name: values.float().mean().item() for name, values in measured.items()}
    means["fall_rate"] = means.pop("fell")
    upright = means["upright_s"] / (np.mean([trial.steps for trial in trials]) * g1.CONTROL_DT)
    errors = means["joint_mae_rad"] + 0.5 * means["velocity_error_mps"] + means["heading_error_deg"] / 180
    return {f"evaluation/{name}": value for name, value in (means | {"score": float(upright - errors)}).items()}


def prioritise(trainer: Trainer, turn: int) -> None:
    """Track the `turn`-th batch of pieces on flat ground, and weigh each by how far it was missed."""
    config, library, order = trainer.config.validation, trainer.library, _shuffled_pieces(trainer)
    pieces = np.roll(order, -turn * config.prioritised)[: config.prioritised]
    trials = [_trial(trainer, piece, "flat", 0) for piece in pieces]
    _, joints = _roll(trainer, trials, TerrainConfig(("flat",), (0,)))
    distances = []
    for trial, executed in zip(trials, joints.unbind(1), strict=True):
        wanted = library.qpos[trial.frame + 1 : trial.frame + 1 + trial.steps : _EVERY, 7:]
        distances.append(earth_movers_distance(executed[: len(wanted)], wanted))
    # Centred on the middle of the range, where the pieces that have not yet had their turn stand.
    exponent = np.clip(distances, *_DISTANCE_RANGE) - np.mean(_DISTANCE_RANGE)
    library.priority[pieces] = library.priority.new_tensor(config.priority_base**exponent)


def earth_movers_distance(a: Tensor, b: Tensor) -> float:
    """Between two sets of as many equally weighted points (n, size), with Euclidean cost."""
    cost = torch.cdist(a.double(), b.double()).cpu().numpy()
    return float(cost[linear_sum_assignment(cost)].mean())


def _shuffled_pieces(trainer: Trainer) -> np.ndarray:
    return np.random.default_rng(trainer.config.seed).permutation(len(trainer.library.priority))


def _trial(trainer: Trainer, piece: int, family: str, row: int) -> Trial:
    library = trainer.library
    return Trial(int(library.piece_start[piece]), min(int(library.piece_length[piece]), PIECE_FRAMES), family, row)


def _clip(library: MotionLibrary, trial: Trial) -> Clip:
    """The frames that a trial follows, and those that its last latent describes."""
    last = min(trial.frame + trial.steps + LOOK_AHEAD + 1, int(library.last[trial.frame]))
    return Clip("piece", library.qpos[trial.frame : last + 1].double().cpu().numpy(), g1.CONTROL_HZ)


def _roll(trainer: Trainer, trials: list[Trial], terrain: TerrainConfig) -> tuple[Trajectory, Tensor]:
    """All the trials at once. Also returns every fifth step's joint angles (T / 5, N, 29)."""
    config, joints = trainer.config, []

    def watch(step: int, seen: Observation) -> None:
        if step % _EVERY == 0:
            joints.append(seen.bodies.qpos[:, 7:].clone())

    # Latents for the whole library would take gigabytes, so the trials get a library of their own.
    library = policy_library(trainer.policy, [_clip(trainer.library, trial) for trial in trials])
    trials = [trial._replace(frame=frame) for trial, frame in zip(trials, library.starts.tolist(), strict=True)]
    settings = EvalConfig(seed=config.seed, num_envs=len(trials), sim=beside(config.sim))
    rollouts = Rollouts(PolicyController(trainer.policy), library, terrain, len(trials), settings)
    ((_, trajectory),) = rollouts.run(trials, watch=watch)
    return trajectory, torch.stack(joints)
