"""The update: optimiser steps on the `Objective`, then the targets follow."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pbfm.agents.batch import Batch
from pbfm.agents.config import LearnerConfig, ModelConfig
from pbfm.agents.graph import Graphed
from pbfm.agents.layers import project
from pbfm.agents.losses import effective_rank
from pbfm.agents.objective import Metrics, Objective
from pbfm.agents.optimiser import Soap
from pbfm.distributed import averaged
from pbfm.envs.config import EnvConfig
from pbfm.state import Stateful

RECENT_LATENTS = 8192
_EASING_UPDATES = 400
_LAST_WARMTH = 0.1


def uses_bf16(config: LearnerConfig, device: torch.device) -> bool:
    """Without hardware for it, bf16 is tens of times slower than fp32."""
    if config.precision != "auto":
        return config.precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


class Optimisers(NamedTuple):
    backward: Soap
    values: Soap
    actor: Soap
    perception: Soap
    discriminator: Soap


class Outcome(NamedTuple):
    metrics: Metrics
    gradients: dict[str, Sequence[Tensor]]  # by optimiser
    candidates: Tensor


class Learner(Stateful):
    """Owns the networks and their optimisers. An update reads no tensor back to the host."""

    saved = ("objective", "averaged_actor", "updates", "inherited_updates", "recent_latents", "optimisers")

    def __init__(self, config: LearnerConfig, model: ModelConfig, env: EnvConfig, device: torch.device) -> None:
        self.config, self.device = config, device
        with device:
            self.objective = nets = Objective(config, model, env)
        self.averaged_actor = copy.deepcopy(nets.actor).requires_grad_(False)
        self.averaged_actor.normalise = nets.actor.normalise
        self.bf16 = uses_bf16(config, device)
        self.updates = 0
        self.inherited_updates = 0
        """Those made on the networks before this run, if it started from a saved policy. Schedules count them."""
        self.remaining = 1.0
        """The share of the run that is still to come. The training loop keeps it."""
        self.recent_latents = project(torch.randn(RECENT_LATENTS, model.latent, device=device))
        """The latest candidate latents, for the worlds that follow no clip."""

        soap, decay = partial(Soap, beta2=config.adam_beta2, largest=config.precondition), config.weight_decay
        perception = [*nets.actor.encoder.parameters(), *nets.actor.estimator.parameters()]
        self.optimisers = Optimisers(
            backward=soap(nets.backward.parameters(), config.backward_rate),
            values=soap([*nets.values.parameters(), *nets.decoder.parameters()], config.critic_rate, decay=decay),
            actor=soap(nets.actor.network.parameters(), config.actor_rate, decay=decay),
            perception=soap(perception, config.perception_rate, decay=decay),
            discriminator=soap(nets.discriminator.parameters(), config.discriminator_rate),
        )
        self.backend = "inductor" if config.compile == "on" else None
        self.kinds: dict[tuple[bool, bool], Callable[[Batch], Outcome]] = {}
        """The update's work on the device, by whether it trains the actor and the discriminator."""

    @property
    def trains_actor(self) -> bool:
        """Whether the next update includes an actor step, and so needs depth."""
        return self.updates % self.config.actor_every == 0

    @property
    def age(self) -> int:
        return self.updates + self.inherited_updates

    @property
    def warmth(self) -> float:
        """From 1 downwards: long steps find balance sooner, and short ones make it precise."""
        config = self.config
        ending = self.remaining / config.final_cooling if self.remaining < config.final_cooling else 1.0
        return max(config.coolest, (1 + self.age / config.cooling_updates) ** -0.5) * max(ending, _LAST_WARMTH)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def update(self, batch: Batch) -> Metrics:
        config = self.config
        unsettled = max(0.0, 1 - self.age / config.backward_settling)
        self.optimisers.backward.rate.fill_(config.backward_rate * config.backward_boost**unsettled)
        # A new optimiser's first steps are its longest, and would undo what inherited networks know.
        share = self.warmth * min(1.0, (self.updates + 1) / _EASING_UPDATES if self.inherited_updates else 1.0)
        self.optimisers.values.rate.fill_(config.critic_rate * share)
        self.optimisers.perception.rate.fill_(config.perception_rate * share)
        self.objective.guidance.fill_(max(config.least_guidance, self.warmth))
        # The slower actor averages over the critics' passing errors, and does not chase them.
        self.optimisers.actor.rate.fill_(config.actor_rate * share * self.warmth**0.5)

        kind = self.trains_actor, self.updates % config.discriminator_every == 0
        if kind not in self.kinds:
            train = partial(self._train, *kind)
            self.kinds[kind] = train if config.compile == "off" else Graphed(train, self.device, self.backend)
        metrics, gradients, candidates = self.kinds[kind](batch)

        for name, gradient in gradients.items():
            getattr(self.optimisers, name).adapt(gradient, config.turn_every)
        if self.trains_actor:
            # The average forgets faster at first, so that a short run saves what it has learnt.
            _follow(self.averaged_actor, self.objective.actor, max(config.average_rate, 10 / (10 + self.age)))
        latest = candidates[:RECENT_LATENTS]
        rows = torch.arange(len(latest), device=self.device) + self.updates * len(latest)
        self.recent_latents[rows % RECENT_LATENTS] = latest
        self.updates += 1
        return metrics

    def _train(self, actor: bool, discriminator: bool, batch: Batch) -> Outcome:
        config, nets, metrics = self.config, self.objective, {}
        gradients: dict[str, Sequence[Tensor]] = {}
        with self.autocast():
            prepared = nets.prepare(batch)
        if discriminator:
            with self.autocast():
                loss = nets.discriminator_loss(batch, prepared)
            gradients |= self._descend(loss, "discriminator")
            metrics["loss/discriminator"] = loss.detach()
            metrics["backward/rank"] = effective_rank(prepared.embedded.detach())

        with self.autocast():
            loss, terms = nets.value_loss(batch, prepared)
        gradients |= self._descend(loss, "backward", "values")
        metrics |= terms

        if actor:
            with self.autocast():
                loss, terms = nets.actor_loss(batch, prepared)
            gradients |= self._descend(loss, "actor", "perception")
            metrics |= terms

        _follow(nets.target_backward, nets.backward.network, config.fb_target_rate)
        for index, (target, network) in enumerate(zip(nets.target_values, nets.values, strict=True)):
            _follow(target, network, config.critic_target_rate if index else config.fb_target_rate)
        return Outcome(metrics, gradients, prepared.candidates)

    def _descend(self, loss: Tensor, *names: str) -> dict[str, Sequence[Tensor]]:
        """One step of the named optimisers. No other weight's gradient is even computed."""
        optimisers: dict[str, Soap] = {name: getattr(self.optimisers, name) for name in names}
        weights = [weight for optimiser in optimisers.values() for weight in optimiser.weights]
        remaining = iter(averaged(torch.autograd.grad(loss, weights, materialize_grads=True)))
        gradients: dict[str, Sequence[Tensor]] = {}
        for name, optimiser in optimisers.items():
            gradients[name] = [next(remaining) for _ in optimiser.weights]
            with self.autocast():
                optimiser.step(gradients[name])
        return gradients


@torch.no_grad()
def _follow(follower: nn.Module, leader: nn.Module, rate: float) -> None:
    torch._foreach_lerp_(list(follower.parameters()), list(leader.parameters()), rate)
