"""Refining a latent for a reward, by the cross-entropy method over parallel rollouts."""

from dataclasses import replace

import torch

from pbfm.agents.layers import project
from pbfm.agents.policy import Policy
from pbfm.errors import require
from pbfm.progress import progress_bar
from pbfm.prompts.prompt import Prompt
from pbfm.prompts.rewards import RewardFunction, task
from pbfm.prompts.simulation import Simulation
from pbfm.robot import g1
from pbfm.sampling import Sampler


def refine(
    policy: Policy,
    prompt: Prompt,
    function: RewardFunction | str,
    *,
    rounds: int = 5,
    samples: int = 64,
    seconds: float = 3.0,
    spread: float = 0.4,
    terrain: str = "flat",
    row: int = 0,
    seed: int = 0,
) -> Prompt:
    """Search around a constant prompt's latent for more reward. Its instructions, and the policy, stay as they are.

    Each round rolls out `samples` latents for `seconds` from standing, and moves to the mean of the best
    eighth. A last round plays the result against the original, and the better of the two is returned.
    """
    require(len(prompt) == 1, f"only a constant prompt can be refined; this one has {len(prompt)} rows")
    require(rounds > 0 and samples >= 8, f"refining needs a round and 8 samples, not {rounds} and {samples}")
    require(
        seconds >= g1.CONTROL_DT and spread > 0,
        f"seconds and spread must be positive, not {seconds} and {spread}",
    )
    function = task(function) if isinstance(function, str) else function
    simulation = Simulation(policy, prompt, count=samples, terrain=terrain, row=row, seed=seed)
    random, rows = Sampler(seed, policy.device), prompt.at(simulation.steps)

    def returns(latents: torch.Tensor) -> torch.Tensor:
        simulation.reset()
        total = torch.zeros_like(latents[:, 0])
        for _ in range(round(seconds * g1.CONTROL_HZ)):
            simulation.step(replace(rows, latent=latents))
            total += torch.as_tensor(function(simulation.states), device=policy.device)
        return total

    centre = rows.latent[:1]
    with progress_bar("refining", rounds) as show:
        for index in range(rounds):
            latents = project(centre + spread * 0.85**index * random.normal(*rows.latent.shape))
            centre = project(latents[returns(latents).topk(samples // 8).indices].mean(0, keepdim=True))
            show(index + 1)
    original, refined = (returns(latent.expand_as(rows.latent)).mean() for latent in (rows.latent[:1], centre))
    return replace(prompt, latent=centre) if refined > original else prompt
