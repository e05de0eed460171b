import copy
from dataclasses import replace

import pytest
import torch
from torch.utils._pytree import tree_map_only

from benchmarks.plain import PlainObjective
from pbfm.agents.config import ModelConfig
from pbfm.agents.depth import DepthEncoder, DepthMemory
from pbfm.robot import features
from tests.small_runs import small, trained


@pytest.fixture(scope="module", params=["cpu", "gpu", "paper"])
def trainer(request):
    return trained(small(request.param, relabel=0.4, batch=32))


def losses_and_gradients(objective, batch):
    prepared = objective.prepare(batch)
    groups = {
        "discriminator": (objective.discriminator_loss(batch, prepared), [objective.discriminator]),
        "value": (objective.value_loss(batch, prepared)[0], [objective.backward, objective.values, objective.decoder]),
        "actor": (objective.actor_loss(batch, prepared)[0], [objective.actor]),
    }
    return {
        name: (loss, torch.autograd.grad(loss, [p for m in modules for p in m.parameters()], materialize_grads=True))
        for name, (loss, modules) in groups.items()
    }


def test_losses_and_gradients_equal_the_plain_transcription(trainer):
    fast = copy.deepcopy(trainer.learner.objective).double()
    torch.manual_seed(0)
    for weight in fast.parameters():
        weight.data += 0.1 * torch.randn_like(weight)  # so that targets differ, and no output is near zero
    fast.guidance.fill_(0.6)
    plain = copy.deepcopy(fast)
    plain.__class__ = PlainObjective
    batch = trainer.sample(True, trainer.random)
    batch = tree_map_only(torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, batch)
    assert 0 < batch.relabelled.sum() < len(batch.relabelled)
    torch.testing.assert_close(
        losses_and_gradients(fast, batch), losses_and_gradients(plain, batch), rtol=1e-5, atol=1e-7
    )


def test_a_time_limit_ends_no_value_and_a_fall_only_that_of_the_match():
    config = small(relabel=0.0)
    trainer = trained(replace(config, task=replace(config.task, strict=0, episode_steps=3)))
    nets, batch = trainer.learner.objective, trainer.sample(True, trainer.random)
    run = batch.transitions
    assert (trainer.replay.clocks[run.rows[1], 0] == 3).any()
    assert not run.lost.any()
    assert (run.discount > 0.9).all()

    fallen = batch._replace(transitions=run._replace(lost=~run.lost))
    going, ended = (nets.value_loss(rows, nets.prepare(rows))[1] for rows in (batch, fallen))
    assert [name for name in going if going[name] != ended[name]] == ["loss/match"]


@pytest.mark.parametrize("bounded", [True, False])
def test_a_target_network_that_has_run_away_misleads_no_bounded_critic(bounded):
    trainer = trained(small(bounded_values=bounded))
    nets, batch = trainer.learner.objective, trainer.sample(True, trainer.random)
    nets.target_values[0].twins[0].layers[-1].bias.add_(1000)
    losses = nets.value_loss(batch, nets.prepare(batch))[1]
    for head in ("style", "auxiliary", "heading", "velocity", "match"):
        assert (losses[f"loss/{head}"] < 500) == bounded, head


def test_the_estimate_is_trained_by_its_own_error_alone(trainer):
    actor, batch = trainer.learner.objective.actor, trainer.sample(True, trainer.random)
    now = batch.transitions.now
    action = actor(actor.perceive(now.sensed, actor.encoder(batch.depth)), now.instructions, now.latent)
    estimator, encoder = next(actor.estimator.parameters()), next(actor.encoder.parameters())
    into_estimator, into_encoder = torch.autograd.grad(action.sum(), [estimator, encoder], allow_unused=True)
    assert into_estimator is None
    assert into_encoder.abs().sum() > 0


def test_b_and_the_discriminator_are_blind_to_terrain_and_sensor_noise(trainer):
    nets, batch = trainer.learner.objective, trainer.sample(True, trainer.random)
    now = batch.transitions.now
    changed = batch.transitions._replace(now=now._replace(scan=now.scan + 0.3, sensed=now.sensed + 1))
    other = batch._replace(transitions=changed, depth=255 - batch.depth)
    assert torch.equal(nets.prepare(batch).embedded, nets.prepare(other).embedded)
    assert nets.discriminator_loss(batch, nets.prepare(batch)) == nets.discriminator_loss(other, nets.prepare(other))
    assert batch.transitions.reached.shape[1] == features.FEATURE_SIZES[trainer.config.env.features]


def test_remembered_embeddings_give_the_feature_of_the_whole_stack(trainer):
    task = trainer.collector.task
    encoder = DepthEncoder(replace(ModelConfig(), depth_code=8))
    memory, seen = DepthMemory(encoder, task.env.config.camera, task.env.count), task.reset().observation
    with torch.no_grad():
        for _ in range(45):
            code = memory.step(seen.depth, seen.depth_arrived, seen.age == 0)
            torch.testing.assert_close(code, encoder(task.env.camera.stack()), atol=1e-5, rtol=0)
            seen = task.step(trainer.collector.action).observation
