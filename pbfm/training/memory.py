"""Estimates a run's memory, so that one that cannot fit is refused before it allocates."""

from collections.abc import Sequence
from pathlib import Path

import psutil
import torch

from pbfm.agents.objective import Objective
from pbfm.agents.replay import Replay
from pbfm.envs.frames import STACK
from pbfm.errors import UserError
from pbfm.motions.clip import Clip
from pbfm.robot import g1
from pbfm.robot.features import FEATURE_SIZES
from pbfm.training.config import TrainConfig

_WORLD_BYTES = 300_000  # an engine's per-world state and model fields, and one step's temporaries
_CNN_FLOATS = {"light": 2_000, "published": 50_000}  # activations per frame, with their gradients
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def estimate_bytes(config: TrainConfig, clips: Sequence[Clip]) -> dict[str, float]:
    """Bytes needed, by the setting that governs them."""
    with torch.device("meta"):
        objective = Objective(config.learner, config.model, config.env)
    trained = [parameter for parameter in objective.parameters() if parameter.requires_grad]
    widths = sum(len(parameter) for parameter in trained if parameter.ndim == 2)
    sides = [side for parameter in trained if parameter.ndim == 2 for side in parameter.shape]
    copies = (1 + config.collection.mirror) * sum(1 / tempo for tempo in config.collection.tempos)
    frames = copies * sum(clip.seconds for clip in clips) * g1.CONTROL_HZ
    steps = Replay.slots_for(config.collection.replay, config.num_envs, config.env) * config.num_envs
    return {
        "--collection.replay": steps * Replay.bytes_per_step(config.env, config.model),
        "--num-envs": config.num_envs * _WORLD_BYTES,
        # Weights, gradients, moves, two Adam moments, and a target or an average; then the optimiser's axes.
        "the widths under --model": 4 * 2 * sum(n * n for n in sides if n <= config.learner.precondition)
        + 6 * 4 * sum(parameter.numel() for parameter in trained),
        "--learner.batch": 4 * config.learner.batch * (4 * widths + STACK * _CNN_FLOATS[config.model.encoder]),
        "--motions": 4 * frames * (FEATURE_SIZES[config.env.features] + 3 * 71),
    }


def available_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    free = psutil.virtual_memory().available
    # In a container, the machine's free memory is not ours to take.
    limit = _CGROUP_LIMIT.read_text().strip() if _CGROUP_LIMIT.is_file() else "max"
    return free if limit == "max" else min(free, int(limit))


def check_memory(config: TrainConfig, clips: Sequence[Clip]) -> None:
    parts = estimate_bytes(config, clips)
    needed, available = sum(parts.values()), available_bytes(torch.device(config.device))
    if needed > available:
        setting = max(parts, key=parts.__getitem__)
        raise UserError(
            f"this run needs about {needed / 1e9:,.1f} GB on {config.device}, and {available / 1e9:,.1f} GB is free. "
            f"Reduce {setting}, which takes {parts[setting] / 1e9:,.1f} GB."
        )
