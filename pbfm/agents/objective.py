"""All trained networks, and what each of them minimises on a `Batch`."""

import copy
from collections.abc import Iterable
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from pbfm.agents import losses
from pbfm.agents.batch import Batch
from pbfm.agents.config import LearnerConfig, ModelConfig
from pbfm.agents.critics import COLLECTED_HEADS, Discriminator, ValueNetwork, value_networks
from pbfm.agents.layers import Normaliser, Output, project, unprojected
from pbfm.agents.model import SCAN_SCALE, Actor, Backward, Percept
from pbfm.agents.replay import Step
from pbfm.envs.config import EnvConfig
from pbfm.envs.env import SENSED_SIZE
from pbfm.envs.instructions import HEADING_FLAG, INSTRUCTION_SIZE, VELOCITY_FLAG
from pbfm.envs.task import GUIDE_SIZE, GUIDED_FLAG, INTENT_FLAG, REWARD_NAMES, TRACK_FLAG
from pbfm.motions.library import LOOK_AHEAD
from pbfm.robot import features, g1

MAX_LOGIT = 13.8
_UNGUIDED_ANCHOR = 0.1
_REWARD_RANGES = dict.fromkeys(REWARD_NAMES, (-torch.inf, 0.0)) | {
    "match": (0.0, 1.0),
    "style": (-MAX_LOGIT, MAX_LOGIT),
}
type Metrics = dict[str, Tensor]


class View(NamedTuple):
    """A batch under one choice of latents and instructions. Pairs are (now, then)."""

    observation: Tensor  # what the value networks see now
    latent: tuple[Tensor, Tensor]
    instructions: tuple[Tensor, Tensor]
    guide: tuple[Tensor, Tensor]
    collected: Tensor  # (n,) the rows that are as they were collected

    def rows(self, head: str) -> Tensor:
        """The rows on which a head's value is defined."""
        flags = {
            "heading": self.instructions[0][:, HEADING_FLAG],
            "velocity": self.instructions[0][:, VELOCITY_FLAG],
            "match": self.guide[0][:, GUIDED_FLAG],
        }
        return flags[head] * self.collected if head in flags else torch.ones_like(flags["match"])


class Prepared(NamedTuple):
    """What the losses of one update share."""

    embedded: Tensor  # (n + 8 w, d) B of the reached states and then of the windows, with its gradient
    window_latents: Tensor  # (w, d)
    candidates: Tensor  # (n, d)
    views: list[View]  # the first is relabelled; a second, if any, is as collected


class Objective(nn.Module):
    """Call `prepare`, then the losses. The caller chooses the precision of hidden layers by autocast."""

    def __init__(self, config: LearnerConfig, model: ModelConfig, env: EnvConfig) -> None:
        super().__init__()
        self.config, self.model = config, model
        size = features.FEATURE_SIZES[env.features]
        remembered = (1 + env.history) * SENSED_SIZE if model.critic_history else g1.NUM_JOINTS
        observed = size + env.scan.size + 4 + remembered + INSTRUCTION_SIZE + GUIDE_SIZE * bool(config.weights.match)
        self.actor, self.backward = Actor(model, env), Backward(model, env)
        self.values = nn.ModuleList(value_networks(observed, model, config))
        self.discriminator = Discriminator(size, model)
        self.decoder = Output(model.latent, size)
        self.penalty_scale = Normaliser(1, model.normaliser_momentum, 1e-3)
        self.target_backward = copy.deepcopy(self.backward.network).requires_grad_(False)
        self.target_values = copy.deepcopy(self.values).requires_grad_(False)

        self.importance = nn.Buffer(_importance(size), persistent=False)
        leg = torch.arange(g1.NUM_JOINTS) < g1.NUM_LEG_JOINTS
        scale = torch.tensor(g1.g1(env.variant).action_scale, dtype=torch.float32)
        self.anchor_weights = nn.Buffer(
            scale * torch.where(leg, config.leg_anchor, config.upper_anchor), persistent=False
        )
        self.guidance = nn.Buffer(torch.ones(()), persistent=False)
        """The share of the legs' anchor and smoothness that is in force. The learner lowers it."""
        self.legs = nn.Buffer(leg.float(), persistent=False)
        self.influence = nn.Buffer(torch.where(leg, 1.0, config.upper_influence), persistent=False)

    def prepare(self, batch: Batch) -> Prepared:
        now, then, reached = batch.transitions.now, batch.transitions.then, batch.transitions.reached
        embedded = self.backward(torch.cat([reached, batch.windows.flatten(0, 1)]))
        goals, frames = embedded.detach().tensor_split([len(reached)])
        window_latents = project(frames.unflatten(0, (-1, LOOK_AHEAD)).mean(1))
        candidates = torch.cat([goals, window_latents, project(batch.directions)])[batch.source]

        def view(latent: tuple[Tensor, Tensor], instructions: tuple[Tensor, Tensor], collected: Tensor) -> View:
            guide = now.guide * collected[:, None], then.guide * collected[:, None]
            return View(self._observe(now, instructions[0], guide[0]), latent, instructions, guide, collected)

        swap = batch.relabelled[:, None]
        latent = torch.where(swap, candidates, now.latent)
        # A shared trunk has one next action, so a row that was not relabelled goes on with its clip.
        next_latent = torch.where(swap, candidates, then.latent) if self.model.shared_trunk else latent
        instructions = (
            torch.where(swap, batch.instructions[0], now.instructions),
            torch.where(swap, batch.instructions[1], then.instructions),
        )
        views = [view((latent, next_latent), instructions, ~batch.relabelled)]
        if not self.model.shared_trunk:
            everyone = torch.ones_like(batch.relabelled)
            views.append(view((now.latent, then.latent), (now.instructions, then.instructions), everyone))
        return Prepared(embedded, window_latents, candidates, views)

    def discriminator_loss(self, batch: Batch, prepared: Prepared) -> Tensor:
        """Clips against replay, under the latents of collection."""
        latents = prepared.window_latents.repeat_interleave(LOOK_AHEAD, 0)
        expert = self._pairs(batch.windows.flatten(0, 1), latents)
        policy = self._pairs(batch.transitions.reached[: len(expert)], batch.transitions.now.latent[: len(expert)])
        return losses.discriminator_loss(self.discriminator, expert, policy, batch.mix, self.config.gradient_penalty)

    def value_loss(self, batch: Batch, prepared: Prepared) -> tuple[Tensor, Metrics]:
        """The losses of F, B and the critics, summed."""
        config, transitions, views = self.config, batch.transitions, prepared.views
        values = self._values(self.values, views, [(v.observation, v.latent[0], transitions.now.action) for v in views])
        with torch.no_grad():
            following = self._next_values(batch, views)
            target_b = self.backward.onto_sphere(self.target_backward(self.backward.normalise(transitions.reached)))
            rewards = dict(zip(REWARD_NAMES, transitions.rewards.unbind(1), strict=True))
            rewards["auxiliary"] = rewards["auxiliary"] / self.penalty_scale.deviation
            if "style" in values:
                logit = self.discriminator(self._pairs(transitions.reached, views[0].latent[0]))
                rewards["style"] = transitions.visits * logit.clamp(-MAX_LOGIT, MAX_LOGIT)

        with torch.autocast(target_b.device.type, enabled=False):
            b = prepared.embedded[: len(target_b)]
            discounted_f = transitions.discount[:, None] * following["fb"].mean(0)
            terms = {
                "fb": losses.fb_loss(values.pop("fb"), b, discounted_f, target_b, transitions.visits),
                "orthonormality": losses.orthonormality_loss(b),
            }
            total = config.fb_weight * (terms["fb"] + config.orthonormality * terms["orthonormality"])
            if config.reconstruction:
                seen = self.backward.normalise(torch.cat([transitions.reached, batch.windows.flatten(0, 1)]))
                read = self.decoder(unprojected(prepared.embedded) if self.actor.unproject else prepared.embedded)
                terms["reconstruction"] = ((read - seen).square() @ self.importance).mean()
                total = total + config.reconstruction * terms["reconstruction"]
            for head, value in values.items():
                # Only the match value ends with a fall. Every other one bootstraps through every boundary.
                discount = transitions.discount * ~transitions.lost if head == "match" else transitions.discount
                target = rewards[head] + discount * self._bounded(head, following[head].amin(0)[:, 0])
                rows = self._view_of(head, views).rows(head)
                terms[head] = losses.masked_mean(losses.td_loss(value[..., 0], target, config.huber), rows).sum()
                total = total + self._trunk_share(head) * terms[head]
        return total, {f"loss/{name}": term.detach() for name, term in terms.items()}

    def actor_loss(self, batch: Batch, prepared: Prepared) -> tuple[Tensor, Metrics]:
        """The loss of the actor, the estimator and the depth encoder."""
        config, now, views = self.config, batch.transitions.now, prepared.views
        percept = self.actor.perceive(now.sensed, self.actor.encoder(batch.depth))
        means = [self.actor(percept, view.instructions[0], view.latent[0]) for view in views]
        inputs = [
            (v.observation, v.latent[0], _noisy(mean.detach().lerp(mean, self.influence), batch.noise[0]))
            for v, mean in zip(views, means, strict=True)
        ]
        values = self._values(self.values, views, inputs)

        q_fb = (values.pop("fb") * views[0].latent[0]).sum(-1).amin(0)
        size = q_fb.abs().mean().detach().clamp(min=1.0)
        metrics = {"value/fb": q_fb.mean()}
        loss = -config.weights.fb * q_fb.mean() / size
        for head, value in values.items():
            metrics[f"value/{head}"] = losses.masked_mean(value.amin(0)[:, 0], self._view_of(head, views).rows(head))
            loss = loss - getattr(config.weights, head) * metrics[f"value/{head}"]
        # A latent with no clip is anchored to the default pose.
        distance = means[-1] - now.anchor * views[-1].collected[:, None]
        held = torch.where(views[-1].rows("match") > 0, 1.0, _UNGUIDED_ANCHOR)
        free = views[-1].guide[0][:, INTENT_FLAG, None] * self.legs  # an intent names no phase of the gait
        weights = self.anchor_weights * (1 - free) * torch.where(self.legs > 0, self.guidance, 1.0)
        metrics["loss/anchor"] = (held * (distance.square() * weights).sum(1)).mean()
        if batch.intents is not None:
            metrics["loss/distillation"] = self._distillation(batch.intents, percept, views[-1], means[-1].detach())
            loss = loss + config.distillation * metrics["loss/distillation"]
        change = means[0] - now.sensed[:, 0, features.PROPRIO_SIZE :] / g1.ACTION_GAIN
        metrics["loss/roughness"] = change[:, : g1.NUM_LEG_JOINTS].square().sum(1).mean()
        loss = loss + metrics["loss/anchor"] + config.smoothness * self.guidance * metrics["loss/roughness"]
        if config.scale_by_fb:
            loss = loss * size

        error = percept.estimate[:, :3] - now.features[:, features.ROOT_VELOCITY]
        metrics["estimator/error_mps"] = error.norm(dim=1).mean()
        loss = loss + config.estimator_weight * error.square().mean()
        if self.model.predict_scan:
            error = percept.estimate[:, 3:] * SCAN_SCALE - now.scan
            metrics["estimator/scan_error_m"] = error.abs().mean()
            loss = loss + config.estimator_weight * config.scan_weight * error.square().mean()
        return loss, {name: value.detach() for name, value in (metrics | {"loss/actor": loss}).items()}

    def _distillation(self, intents: Tensor, percept: Percept, view: View, tracking: Tensor) -> Tensor:
        """Told only the mean of its clip's coming second, a robot should step as it does when it tracks the clip.

        So constant latents, such as a reward's, get the gaits that tracking has learnt.
        """
        count = len(intents)
        with torch.no_grad():
            latent = self.backward.describe(intents)
        instructions = _intent_instructions(view.instructions[0][:count], intents)
        action = self.actor(Percept(*(x[:count] for x in percept)), instructions, latent)
        distance = (action - tracking[:count]).square()[:, : g1.NUM_LEG_JOINTS].sum(1)
        return losses.masked_mean(distance, view.guide[0][:count, TRACK_FLAG])

    def _next_values(self, batch: Batch, views: list[View]) -> dict[str, Tensor]:
        """Target values, from one depth encoding and one next action per view."""
        then = batch.transitions.then
        code = then.code if batch.next_depth is None else self.actor.encoder(batch.next_depth)
        percept: Percept = self.actor.perceive(then.sensed, code)
        inputs = []
        for view in views:
            action = _noisy(self.actor(percept, view.instructions[1], view.latent[1]), batch.noise[1])
            inputs.append((self._observe(then, view.instructions[1], view.guide[1]), view.latent[1], action))
        return self._values(self.target_values, views, inputs)

    def _values(
        self, networks: nn.ModuleList, views: list[View], inputs: list[tuple[Tensor, Tensor, Tensor]]
    ) -> dict[str, Tensor]:
        """Every head's output, each network on the inputs of its own view."""
        return {
            head: value
            for network in cast(Iterable[ValueNetwork], networks)
            for head, value in network(*self._view_of(network.heads[0], inputs)).items()
        }

    @staticmethod
    def _view_of[T](head: str, per_view: list[T]) -> T:
        return per_view[-1 if head in COLLECTED_HEADS else 0]

    def _bounded(self, head: str, value: Tensor) -> Tensor:
        low, high = (reward / (1 - self.config.discount) for reward in _REWARD_RANGES[head])
        return value.clamp(low, high) if self.config.bounded_values else value

    def _trunk_share(self, head: str) -> float:
        """In a shared trunk, a critic's errors count as much as they would mislead the actor."""
        weights = {name: weight for name, weight in vars(self.config.weights).items() if name != "fb"}
        return (weights[head] / max(weights.values())) ** 2 if self.model.shared_trunk else 1.0

    def _observe(self, step: Step, instructions: Tensor, guide: Tensor) -> Tensor:
        if self.model.critic_history:
            remembered = self.actor.normalise(step.sensed).flatten(1)
        else:
            remembered = step.sensed[:, 0, features.PROPRIO_SIZE :]
        parts = [
            self.backward.normalise(step.features),
            step.scan / SCAN_SCALE,
            step.feet,
            remembered,
            instructions,
        ]
        return torch.cat([*parts, guide] if self.config.weights.match else parts, 1)

    def _pairs(self, state: Tensor, latent: Tensor) -> Tensor:
        return torch.cat([self.backward.normalise(state), latent], 1)


def _intent_instructions(tracking: Tensor, intents: Tensor) -> Tensor:
    """The tracking instructions (m, 6) with the intents' mean velocity. Of every three rows, one gets none."""
    velocity = intents[..., features.PLANAR_VELOCITY].mean(1) * tracking[:, VELOCITY_FLAG, None]
    given = torch.arange(len(intents), device=intents.device) % 3 > 0
    return torch.cat([tracking[:, : HEADING_FLAG + 1], velocity, tracking[:, VELOCITY_FLAG:]], 1) * given[:, None]


def _noisy(action: Tensor, noise: Tensor) -> Tensor:
    """Add noise and clamp to [-1, 1], with a straight-through gradient."""
    return action + ((action + noise).clamp(-1, 1) - action).detach()


def _importance(size: int) -> Tensor:
    """How much each normalised body feature counts in B's reconstruction: what a tracker must know."""
    weights = torch.zeros(size)
    weights[features.JOINTS] = 0.1
    weights[features.JOINT_VELOCITY][: g1.NUM_LEG_JOINTS] = 0.01
    weights[features.GYRO] = weights[features.FOOT_VELOCITY] = 0.05
    for field in (features.GRAVITY, features.CLEARANCE, features.ROOT_VELOCITY, features.FOOT_POSITION):
        weights[field] = 0.3
    return weights
