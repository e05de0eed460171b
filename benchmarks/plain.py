"""The update's equations, transcribed one at a time with no savings: the tests' oracle, and the speed baseline.

It uses the package's networks and nothing of its losses. Every loss evaluates what it needs for itself, and
the FB losses build their n x n matrices.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from pbfm.agents.batch import Batch
from pbfm.agents.objective import Metrics, Objective
from pbfm.agents.replay import Step
from pbfm.envs.task import GUIDED_FLAG, INTENT_FLAG, TRACK_FLAG

NOW, THEN = 0, 1
ROOT_HEADS = ("heading", "velocity", "match")


class Latents(NamedTuple):
    embedded: Tensor
    window_latents: Tensor
    candidates: Tensor


def sphere(v: Tensor) -> Tensor:
    return v.shape[-1] ** 0.5 * v / v.norm(dim=-1, keepdim=True)


def mean_off_diagonal(matrix: Tensor) -> Tensor:
    return matrix[~torch.eye(len(matrix), dtype=torch.bool, device=matrix.device)].mean()


class PlainObjective(Objective):
    def prepare(self, batch: Batch) -> Latents:
        with torch.no_grad():
            goals = self.backward(batch.transitions.reached)
            windows = sphere(self.backward(batch.windows).mean(1))
        return Latents(goals, windows, torch.cat([goals, windows, sphere(batch.directions)])[batch.source])

    def discriminator_loss(self, batch: Batch, latents: Latents) -> Tensor:
        x_e = self.backward.normalise(batch.windows.flatten(0, 1))
        expert = torch.cat([x_e, latents.window_latents.repeat_interleave(8, 0)], 1)
        policy = torch.cat([self.backward.normalise(batch.transitions.reached), batch.transitions.now.latent], 1)
        policy = policy[: len(expert)]
        between = (batch.mix * expert + (1 - batch.mix) * policy).requires_grad_()
        (slope,) = torch.autograd.grad(self.discriminator(between).sum(), between, create_graph=True)
        return (
            softplus(-self.discriminator(expert)).mean()
            + softplus(self.discriminator(policy)).mean()
            + self.config.gradient_penalty * ((slope.norm(dim=1) - 1) ** 2).mean()
        )

    def value_loss(self, batch: Batch, latents: Latents) -> tuple[Tensor, Metrics]:
        config, run = self.config, batch.transitions
        x = self.backward.normalise(run.reached)
        b = self.backward(run.reached)
        with torch.no_grad():
            target_b = sphere(self.target_backward(x)) if self.model.bounded_backward else self.target_backward(x)
            if self.model.constant_feature:
                target_b = torch.cat([torch.ones_like(target_b[:, :1]), target_b], 1)
            target_b = sphere(target_b)
            target_m = run.discount[:, None] * (self.next_value("fb", batch, latents).mean(0) @ target_b.T)
        fb = 0
        for f in self.value("fb", NOW, run.now.action, batch, latents):
            delta = f @ b.T - target_m
            fb = fb + 0.5 * mean_off_diagonal(delta**2) - (run.visits * delta.diag()).mean()
        gram = b @ b.T
        orthonormality = 0.5 * mean_off_diagonal(gram**2) - gram.diag().mean()
        total = config.fb_weight * (fb + config.orthonormality * orthonormality)

        states = torch.cat([run.reached, batch.windows.flatten(0, 1)])
        read = self.backward(states)
        if self.model.constant_feature:
            read = read / read[:, :1].clamp(min=0.5)
        error = self.decoder(read) - self.backward.normalise(states)
        total = total + config.reconstruction * (self.importance * error**2).sum(1).mean()

        weights = self.critic_weights()
        for head, weight in weights.items():
            with torch.no_grad():
                if head == "style":
                    logit = self.discriminator(torch.cat([x, self.given(head, NOW, batch, latents)[0]], 1))
                    reward = run.visits * logit.clamp(-13.8, 13.8)
                else:
                    reward = run.rewards[:, ("auxiliary", *ROOT_HEADS).index(head)]
                if head == "auxiliary":
                    reward = reward / self.penalty_scale.deviation
                goes_on = ~run.lost if head == "match" else 1
                later = self.next_value(head, batch, latents).min(0).values[:, 0]
                if config.bounded_values:
                    low, high = {"style": (-13.8, 13.8), "match": (0, 1)}.get(head, (-torch.inf, 0))
                    later = later.clamp(low / (1 - config.discount), high / (1 - config.discount))
                y = reward + run.discount * goes_on * later
            share = (weight / max(weights.values())) ** 2 if self.model.shared_trunk else 1
            for q in self.value(head, NOW, run.now.action, batch, latents):
                error, bend = (q[:, 0] - y).abs(), config.huber
                cost = torch.where(error < bend, error**2 / (2 * bend), error - bend / 2) if bend else error**2 / 2
                total = total + share * self.mean_where_valid(head, cost, batch, latents)
        return total, {}

    def actor_loss(self, batch: Batch, latents: Latents) -> tuple[Tensor, Metrics]:
        config, now = self.config, batch.transitions.now

        def value(head: str) -> Tensor:
            return self.value(head, NOW, self.sampled_action(head, NOW, batch, latents), batch, latents)

        q_fb = (value("fb") * self.given("fb", NOW, batch, latents)[0]).sum(-1).min(0).values
        size = q_fb.abs().mean().detach().clamp(min=1)
        loss = -config.weights.fb * q_fb.mean() / size
        for head, weight in self.critic_weights().items():
            loss = loss - weight * self.mean_where_valid(head, value(head).min(0).values[:, 0], batch, latents)

        anchor = now.anchor * self.as_collected("match", batch)[:, None]
        _, instructions, guide = self.given("match", NOW, batch, latents)
        squares = self.anchor_weights * (self.mean_action("match", NOW, batch, latents) - anchor) ** 2
        distance = squares[:, 12:].sum(1) + self.guidance * squares[:, :12].sum(1) * (1 - guide[:, INTENT_FLAG])
        if batch.intents is not None:
            m = len(batch.intents)
            told = instructions[:m].clone()
            told[:, 3:5] = batch.intents[:, :, 65:67].mean(1) * told[:, 5:]
            told[::3] = 0
            percept = self.actor.perceive(now.sensed[:m], self.actor.encoder(batch.depth[:m]))
            student = self.actor(percept, told, sphere(self.backward(batch.intents).mean(1)).detach())
            gap = (student - self.mean_action("match", NOW, batch, latents)[:m].detach())[guide[:m, TRACK_FLAG] > 0]
            loss = loss + config.distillation * (gap[:, :12] ** 2).sum() / max(1, len(gap))
        loss = loss + (torch.where(guide[:, GUIDED_FLAG] > 0, 1, 0.1) * distance).mean()
        change = self.mean_action("fb", NOW, batch, latents)[:, :12] - now.sensed[:, 0, 64:76] / 5
        loss = loss + config.smoothness * self.guidance * (change**2).sum(1).mean()
        if config.scale_by_fb:
            loss = loss * size

        estimate = self.actor.perceive(now.sensed, self.actor.encoder(batch.depth)).estimate
        error = ((estimate[:, :3] - now.features[:, 65:68]) ** 2).mean()
        if self.model.predict_scan:
            error = error + config.scan_weight * ((0.1 * estimate[:, 3:] - now.scan) ** 2).mean()
        return loss + config.estimator_weight * error, {}

    def critic_weights(self) -> dict[str, float]:
        return {head: weight for head, weight in vars(self.config.weights).items() if weight and head != "fb"}

    def as_collected(self, head: str, batch: Batch) -> Tensor:
        """The rows that this head sees with the latent and instructions of their collection."""
        return ~batch.relabelled | (head in ROOT_HEADS and not self.model.shared_trunk)

    def given(self, head: str, when: int, batch: Batch, latents: Latents) -> tuple[Tensor, Tensor, Tensor]:
        """The latent, instructions and guide that this head is conditioned on."""
        run, kept = batch.transitions, self.as_collected(head, batch)[:, None]
        step: Step = run.then if when else run.now
        follows_clip = head in ROOT_HEADS or self.model.shared_trunk
        latent = torch.where(kept, (step if follows_clip else run.now).latent, latents.candidates)
        return latent, torch.where(kept, step.instructions, batch.instructions[when]), step.guide * kept

    def mean_where_valid(self, head: str, values: Tensor, batch: Batch, latents: Latents) -> Tensor:
        if head not in ROOT_HEADS:
            return values.mean()
        _, instructions, guide = self.given(head, NOW, batch, latents)
        flag = {"heading": instructions[:, 2], "velocity": instructions[:, 5], "match": guide[:, GUIDED_FLAG]}[head]
        valid = (flag > 0) & self.as_collected(head, batch)
        return values[valid].sum() / max(1, int(valid.sum()))

    def mean_action(self, head: str, when: int, batch: Batch, latents: Latents) -> Tensor:
        step, depth = (batch.transitions.then, batch.next_depth) if when else (batch.transitions.now, batch.depth)
        latent, instructions, _ = self.given(head, when, batch, latents)
        code = step.code if depth is None else self.actor.encoder(depth)
        return self.actor(self.actor.perceive(step.sensed, code), instructions, latent)

    def sampled_action(self, head: str, when: int, batch: Batch, latents: Latents) -> Tensor:
        mean = self.mean_action(head, when, batch, latents)
        return self.influence * (mean - mean.detach()) + (mean.detach() + batch.noise[when]).clamp(-1, 1)

    def value(self, head: str, when: int, action: Tensor, batch: Batch, latents: Latents) -> Tensor:
        """(twins, n, size): of the trained network now, and of the target network then."""
        step: Step = batch.transitions.then if when else batch.transitions.now
        latent, instructions, guide = self.given(head, when, batch, latents)
        past = self.actor.normalise(step.sensed).flatten(1) if self.model.critic_history else step.sensed[:, 0, 64:]
        seen = [self.backward.normalise(step.features), 10 * step.scan, step.feet, past, instructions]
        (network,) = (network for network in (self.target_values if when else self.values) if head in network.heads)
        return network(torch.cat(seen + [guide] * bool(self.config.weights.match), 1), latent, action)[head]

    def next_value(self, head: str, batch: Batch, latents: Latents) -> Tensor:
        return self.value(head, THEN, self.sampled_action(head, THEN, batch, latents), batch, latents)
