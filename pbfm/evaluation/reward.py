"""The reward protocol: from standing, follow each reward's prompt, and score it on every reward."""

from collections.abc import Mapping
from pathlib import Path

import torch

from pbfm.envs.env import Observation
from pbfm.evaluation.config import EvalConfig
from pbfm.evaluation.controller import PolicyController, described
from pbfm.evaluation.metrics import down
from pbfm.evaluation.results import Results, Summary, trial_rows
from pbfm.evaluation.rollouts import Rollouts
from pbfm.evaluation.windows import crossed
from pbfm.motions.clip import Clip
from pbfm.prompts.inference import reward
from pbfm.prompts.motion import policy_library
from pbfm.prompts.prompt import Prompt
from pbfm.prompts.rewards import RewardFunction
from pbfm.prompts.states import States
from pbfm.robot import features, g1

REWARD_SECONDS, SETTLING_SECONDS = 6, 1


def evaluate_reward(
    controller: PolicyController,
    tasks: Mapping[str, RewardFunction],
    out: Path | str,
    config: EvalConfig = EvalConfig(),
) -> Summary:
    """A trial's `reward` is its mean after the first second. `fell` is against standing, whatever the task."""
    policy, tiles = controller.policy, config.tiles("flat")
    # Each task is a reference that stands still, whose two frames carry the task's prompt.
    library = policy_library(policy, [Clip.still(name, g1.STANDING) for name in tasks])
    prompts = [reward(policy, function).columns() for function in tasks.values()]
    columns = {name: torch.cat([prompt[name] for prompt in prompts]).repeat_interleave(2, 0) for name in prompts[0]}
    count = len(tasks) * tiles.count * config.trials
    rollouts = Rollouts(controller.following(Prompt(policy.fingerprint, **columns)), library, tiles, count, config)
    steps, settling = REWARD_SECONDS * g1.CONTROL_HZ, SETTLING_SECONDS * g1.CONTROL_HZ
    scores = torch.zeros(rollouts.env.count, len(tasks), device=policy.device)
    table = torch.zeros(len(tasks), len(tasks), device=policy.device)  # prompt by reward

    def score(step: int, seen: Observation) -> None:
        if step >= settling:
            states = States(seen.bodies, seen.features[:, features.CLEARANCE])
            scores.add_(
                torch.stack([torch.as_tensor(function(states)) for function in tasks.values()], 1) / (steps - settling)
            )

    results = Results(("reward", "fell"), {"by_terrain": "terrain", "by_task": "task"}, "task")
    results.about |= {"protocol": "reward", **described(controller), "settings": config.described(tiles)}
    with results.recording(Path(out), count) as record:
        trials = crossed(dict.fromkeys(library.starts.tolist(), steps), tiles, config.trials)
        for batch, trajectory in rollouts.run(trials, from_standing=True, watch=score):
            task = torch.tensor([trial.frame // 2 for trial in batch], device=policy.device)
            table.index_add_(0, task, scores[: len(batch)] * len(tasks) / count)
            measured = {"reward": scores.gather(1, task[:, None])[:, 0], "fell": down(trajectory).any(0)}
            record(trial_rows(batch, lambda trial: {"task": library.names[trial.frame // 2]}, measured))
            scores.zero_()
        rivals = table.masked_fill(torch.eye(len(tasks), dtype=torch.bool, device=table.device), -torch.inf).amax(0)
        results.about["best_on_own_reward"] = dict(zip(tasks, (table.diag() > rivals).tolist(), strict=True))
        results.about["reward_by_prompt"] = {
            name: dict(zip(tasks, row, strict=True)) for name, row in zip(tasks, table.tolist(), strict=True)
        }
    return results.summary()
