"""The update: optimiser steps on the `Objective`, then the targets follow."""

import copy
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from pbfm.agents.batch import Batch
from pbfm.agents.config import LearnerConfig, ModelConfig
from pbfm.agents.layers import project
from pbfm.agents.losses import effective_rank
from pbfm.agents.objective import Metrics, Objective
from pbfm.agents.optimiser import Soap
from pbfm.envs.config import EnvConfig
from pbfm.state import Stateful

RECENT_LATENTS = 8192


def uses_bf16(config: LearnerConfig, device: torch.device) -> bool:
    """Without hardware for it, bf16 is tens of times slower than fp32."""
    if config.precision != "auto":
        return config.precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


class Learner(Stateful):
    """Owns the networks and their optimisers. No update reads a tensor back to the host."""

    saved = (
        *("objective", "averaged_actor", "updates", "recent_latents"),
        *("value_optimiser", "actor_optimiser", "discriminator_optimiser"),
    )

    def __init__(self, config: LearnerConfig, model: ModelConfig, env: EnvConfig, device: torch.device) -> None:
        self.config, self.device = config, device
        self.objective = nets = Objective(config, model, env).to(device)
        self.averaged_actor = copy.deepcopy(nets.actor).requires_grad_(False)
        self.averaged_actor.normalise = nets.actor.normalise
        self.bf16 = uses_bf16(config, device)
        self.updates = 0
        self.recent_latents = project(torch.randn(RECENT_LATENTS, model.latent, device=device))
        """The latest candidate latents, for the worlds that follow no clip."""

        def adam(*groups: tuple[Iterable[nn.Parameter], float]) -> Soap:
            settings = [{"params": list(parameters), "lr": rate} for parameters, rate in groups]
            return Soap(settings, config.adam_beta2, config.precondition)

        self.value_optimiser = adam(
            (nets.backward.parameters(), config.backward_rate),
            ([*nets.values.parameters(), *nets.decoder.parameters()], config.critic_rate),
        )
        self.actor_optimiser = adam((nets.actor.parameters(), config.actor_rate))
        self.discriminator_optimiser = adam((nets.discriminator.parameters(), config.discriminator_rate))

    @property
    def trains_actor(self) -> bool:
        """Whether the next update includes an actor step, and so needs depth."""
        return self.updates % self.config.actor_every == 0

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def update(self, batch: Batch) -> Metrics:
        config, nets = self.config, self.objective
        unsettled = max(0.0, 1 - self.updates / config.backward_settling)
        self.value_optimiser.param_groups[0]["lr"] = config.backward_rate * config.backward_boost**unsettled

        metrics = {}
        with self.autocast():
            prepared = nets.prepare(batch)
        if self.updates % config.discriminator_every == 0:
            with self.autocast():
                loss = nets.discriminator_loss(batch, prepared)
            _descend(self.discriminator_optimiser, loss, self.updates // config.discriminator_every)
            metrics = {
                "loss/discriminator": loss.detach(),
                "backward/rank": effective_rank(prepared.embedded.detach()),
            }

        with self.autocast():
            loss, terms = nets.value_loss(batch, prepared)
        _descend(self.value_optimiser, loss, self.updates)
        metrics |= terms

        if self.trains_actor:
            with self.autocast():
                loss, terms = nets.actor_loss(batch, prepared)
            _descend(self.actor_optimiser, loss, self.updates // config.actor_every)
            metrics |= terms
            # The average forgets faster at first, so that a short run saves what it has learnt.
            _follow(self.averaged_actor, nets.actor, max(config.average_rate, 10 / (10 + self.updates)))

        _follow(nets.target_backward, nets.backward.network, config.fb_target_rate)
        for index, (target, network) in enumerate(zip(nets.target_values, nets.values, strict=True)):
            _follow(target, network, config.critic_target_rate if index else config.fb_target_rate)
        latest = prepared.candidates[:RECENT_LATENTS]
        rows = torch.arange(len(latest), device=self.device) + self.updates * len(latest)
        self.recent_latents[rows % RECENT_LATENTS] = latest
        self.updates += 1
        return metrics


def _descend(optimiser: Soap, loss: Tensor, steps: int) -> None:
    """One step on the optimiser's own parameters; no other weight's gradient is even computed."""
    optimiser.zero_grad()
    loss.backward(inputs=[parameter for group in optimiser.param_groups for parameter in group["params"]])
    optimiser.rebase(steps)
    optimiser.step()


@torch.no_grad()
def _follow(follower: nn.Module, leader: nn.Module, rate: float) -> None:
    torch._foreach_lerp_(list(follower.parameters()), list(leader.parameters()), rate)
