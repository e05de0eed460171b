"""What a run keeps on disk: its checkpoint, its replay and its policies."""

import math
from dataclasses import asdict
from pathlib import Path

import torch

from pbfm.agents.growth import grown
from pbfm.agents.policy import BEST_FILE, LATEST_FILE, policy_file
from pbfm.distributed import rank, world_size
from pbfm.errors import UserError, require
from pbfm.settings import from_dict
from pbfm.state import section
from pbfm.storage import checksum, read_header, read_tensors, write_tensors
from pbfm.training.config import TrainConfig
from pbfm.training.plan import differences
from pbfm.training.trainer import Trainer

CHECKPOINT_FILE, REPLAY_FILE = "checkpoint.safetensors", "replay.safetensors"
_SCORE, _AGE = "score", "updates"

_FIXED = (
    *("num_envs", "sim", "device", "seed", "model.", "collection.mirror", "collection.tempos"),
    *("learner.discount", "learner.precondition", "env.camera.top_row", "env.camera.blind"),
    *("env.variant", "env.features", "env.history", "env.scan.", "env.camera.period", "env.terrain."),
)
"""Settings that give the saved state its shape or meaning. Any other may change on resume."""


def save_checkpoint(trainer: Trainer, folder: Path) -> None:
    """Write the checkpoint and the latest policy, unless that would replace sound weights by broken ones."""
    sound = all(parameter.isfinite().all() for parameter in trainer.learner.objective.parameters())
    require(
        sound,
        "training diverged: a weight is not finite. The last checkpoint is intact; resume with lower rates.",
    )
    header = {"config": asdict(trainer.config), "steps": trainer.steps, "clips": _clips_checksum(trainer)}
    write_tensors(folder / CHECKPOINT_FILE, "checkpoint", trainer.state(), header)
    save_policy(trainer, folder / LATEST_FILE)


def keep_if_best(trainer: Trainer, folder: Path, score: float) -> None:
    path = folder / BEST_FILE
    if score > (read_tensors(path, "policy")[0][_SCORE].item() if path.is_file() else -math.inf):
        save_policy(trainer, path, score)


def save_policy(trainer: Trainer, path: Path, score: float = math.nan) -> None:
    """With the critics, and without what can be rebuilt from them: targets and optimiser moments."""
    networks = trainer.learner.objective.state_dict() | {_SCORE: torch.tensor(score)}
    networks[_AGE] = torch.tensor(trainer.learner.age)
    skipped = ("actor.", "backward.", "target_")
    trainer.policy.save(
        path,
        {name: x for name, x in networks.items() if not name.startswith(skipped)},
        trainer.config.learner,
    )


def save_replay(trainer: Trainer, folder: Path) -> None:
    write_tensors(folder / REPLAY_FILE, "replay", trainer.replay.state(), _replay_header(trainer))


def check_resumable(config: TrainConfig, folder: Path) -> None:
    """Refuse settings that the run's checkpoint cannot go on under."""
    if (folder / CHECKPOINT_FILE).is_file():
        saved = from_dict(TrainConfig, read_header(folder / CHECKPOINT_FILE, "checkpoint")["config"])
        changed = [name for name in differences(saved, config) if name.startswith(_FIXED)]
        weights = vars(saved.learner.weights), vars(config.learner.weights)
        changed += [
            f"learner.weights.{name} (to or from 0)"
            for name, x in weights[0].items()
            if bool(x) != bool(weights[1][name])
        ]
        require(
            not changed,
            f"a resumed run cannot change {', '.join(changed)}; start a new one with --init {folder}",
        )


def restore(trainer: Trainer, folder: Path) -> None:
    """Continue from the folder's checkpoint, and with the replay that goes with it if that is there too."""
    state, header = read_tensors(folder / CHECKPOINT_FILE, "checkpoint")
    same_clips = header["clips"] == _clips_checksum(trainer)
    require(
        same_clips,
        f"the clips are not those that {folder} was trained on; start a new run with --init {folder}",
    )
    trainer.restore(state)
    replay = folder / REPLAY_FILE
    if rank() > 0:
        trainer.reseed()
    elif world_size() == 1 and replay.is_file() and read_header(replay, "replay") == _replay_header(trainer):
        trainer.replay.restore(read_tensors(replay, "replay")[0])


def start_from(trainer: Trainer, source: str) -> None:
    """Take over the networks of a saved policy. Those of the run may be larger, as `grown` allows."""
    tensors, _ = read_tensors(policy_file(source), "policy")
    trainer.learner.inherited_updates = int(tensors.pop(_AGE))
    del tensors["states"], tensors[_SCORE]
    learner = trainer.learner
    tensors = grown(tensors, learner.objective)
    tensors |= {f"target_values.{name}": x for name, x in section(tensors, "values").items()}
    tensors |= {f"target_backward.{name}": x for name, x in section(tensors, "backward.network").items()}
    try:
        learner.objective.load_state_dict(tensors)
    except RuntimeError as error:
        raise UserError(
            f"the networks of {source} do not fit these settings: {str(error).splitlines()[1].strip()}"
        ) from error
    learner.averaged_actor.load_state_dict(learner.objective.actor.state_dict())


def _replay_header(trainer: Trainer) -> dict[str, int]:
    return {"steps": trainer.steps, "updates": trainer.learner.updates, "slots": trainer.replay.slots}


def _clips_checksum(trainer: Trainer) -> str:
    # Lengths, which every machine computes alike, and not values, whose last bits may differ.
    return checksum({"lengths": torch.from_numpy(trainer.library.lengths)})
