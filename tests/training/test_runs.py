import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pbfm.agents.policy import BEST_FILE, LATEST_FILE, Policy
from pbfm.errors import UserError
from pbfm.storage import read_tensors
from pbfm.training import checkpoints, loop, validation
from pbfm.training.plan import Plan
from pbfm.training.trainer import Trainer
from tests.small_runs import few_clips, small, trained
from tests.training.old_run import actions


@pytest.fixture(autouse=True)
def short_clips(monkeypatch):
    monkeypatch.setattr(loop, "clips_or_starter", lambda paths, fps: few_clips())


def run(out, steps, config=None, **options):
    config = config or small()
    init = options.pop("init", None)
    return loop.train(Plan(replace(config, steps=steps), init=init), out, **options)


def metrics(out):
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("preset", ["cpu", "paper"])
def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, preset):
    config = small(preset)
    config = replace(config, validation=replace(config.validation, every=424))
    whole = run(tmp_path / "whole", 480, config)
    run(tmp_path / "parts", 400, config)
    resumed = run(tmp_path / "parts", 480, config, resume=True)
    assert whole.learner.updates > 10
    assert (whole.library.priority != 1).any()
    timeless = {"seconds": torch.zeros(())}
    torch.testing.assert_close(resumed.state() | timeless, whole.state() | timeless, rtol=0, atol=0)
    torch.testing.assert_close(resumed.replay.state(), whole.replay.state(), rtol=0, atol=0)


@pytest.mark.parametrize(("share", "rate"), [(0, 1e-3), (0.05, 4e-4), (0.1, 2e-4), (1, 1e-4)])
def test_final_cooling_lowers_the_rates_in_a_straight_line_to_a_tenth(tmp_path, share, rate):
    # The last update is made with 8 steps to go, which is 2% of the run.
    trainer = run(tmp_path, 400, small(coolest=1, final_cooling=share, critic_rate=1e-3))
    assert float(trainer.learner.optimisers.values.rate) == pytest.approx(rate)


def test_updating_in_a_thread_changes_nothing():
    states = []
    for threaded in (False, True):
        trainer = Trainer(small(), few_clips(), threaded)
        while trainer.learner.updates < 6:
            trainer.iterate()
        states.append(trainer.state())
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_another_seed_gives_another_run():
    first, second = (trained(replace(small(), seed=seed), 1) for seed in (0, 1))
    assert first.policy.fingerprint != second.policy.fingerprint


def test_a_run_writes_its_settings_metrics_and_policy(tmp_path):
    trainer = run(tmp_path, 440)
    last = metrics(tmp_path)[-1]
    assert (last["steps"], last["updates"]) == (440, trainer.learner.updates)
    wanted = {"loss/fb", "episode/fall_rate", "tracking/joint_mae_rad", "backward/rank", "estimator/error_mps"}
    assert wanted | {"seconds", "time/collect", "time/update"} <= last.keys()
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert set(board.Tags()["tensors"]) == last.keys() - {"steps"}
    assert Plan.read(tmp_path).config == trainer.config
    assert Policy.load(tmp_path).fingerprint == trainer.policy.fingerprint


def test_metrics_are_cut_back_to_the_checkpoint(tmp_path):
    run(tmp_path, 80)
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"steps": 4000}\n{"steps": 40')
    run(tmp_path, 160, resume=True)
    assert [line["steps"] for line in metrics(tmp_path)] == [80, 160]


def test_a_new_run_never_overwrites_an_old_one(tmp_path):
    run(tmp_path, 16)
    before = (tmp_path / "checkpoint.safetensors").read_bytes()
    with pytest.raises(UserError, match="--resume"):
        run(tmp_path, 32)
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == before


def test_a_resume_may_change_rates_and_not_shapes(tmp_path):
    run(tmp_path, 16)
    with pytest.raises(UserError, match=r"cannot change model\.latent.*--init"):
        run(tmp_path, 32, replace(small(), model=replace(small().model, latent=6)), resume=True)
    with pytest.raises(UserError, match=r"cannot change learner\.precondition"):
        run(tmp_path, 32, small(precondition=0), resume=True)
    assert run(tmp_path, 32, small(actor_rate=1e-5), resume=True).steps == 32


def test_init_takes_over_all_networks_and_their_age(tmp_path):
    first = run(tmp_path / "first", 440)
    second = run(tmp_path / "second", 8, init=str(tmp_path / "first"))
    assert second.learner.age == first.learner.updates > 0
    for name in ("values", "discriminator", "decoder"):
        networks = (getattr(trainer.learner.objective, name).state_dict() for trainer in (first, second))
        torch.testing.assert_close(*networks, rtol=0, atol=0)
    torch.testing.assert_close(*(list(t.policy.actor.parameters()) for t in (first, second)), rtol=0, atol=0)


def test_init_grows_into_wider_networks_that_act_the_same_and_then_use_their_new_units(tmp_path):
    config = replace(small(), env=replace(small().env, history=1))
    first = run(tmp_path / "first", 440, config)
    sizes = {"actor": (40, 17), "estimator": (16, 20), "trunk": (32, 21), "depth_channels": 19, "depth_code": 13}
    second = Trainer(replace(config, model=replace(config.model, twins=2, **sizes)), few_clips())
    checkpoints.start_from(second, str(tmp_path / "first"))
    torch.testing.assert_close(actions(second.policy), actions(first.policy))
    old, new = (trainer.learner.objective.values[0].twins[0].layers for trainer in (first, second))
    inputs = torch.randn(5, old[0].in_features)
    torch.testing.assert_close(new(inputs), old(inputs))
    twin = second.learner.objective.values[0].twins[1].layers
    assert 0 < (twin(inputs) - old(inputs)).norm() < 0.3 * old(inputs).norm()
    stacks = torch.randint(256, (5, 8, 18, 32), dtype=torch.uint8)
    torch.testing.assert_close(second.policy.actor.encoder(stacks)[:, :8], first.policy.actor.encoder(stacks))

    while second.learner.updates < 4:
        second.iterate()
    assert second.learner.objective.actor.network.layers[2].weight[:16, 16:].all()
    assert second.learner.objective.actor.estimator[0].weight[:, -5:].all()


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("model", {"actor": (8, 32)}),
        ("model", {"actor": (16, 32, 32)}),
        ("model", {"depth_code": 4}),
        ("model", {"encoder": "published"}),
        ("env", {"history": 3}),
    ],
)
def test_init_refuses_networks_that_are_narrower_or_deeper_or_see_more(tmp_path, part, change):
    run(tmp_path, 8)
    config = replace(small(), **{part: replace(getattr(small(), part), **change)})
    with pytest.raises(UserError, match="do not fit these settings"):
        checkpoints.start_from(Trainer(config, few_clips()), str(tmp_path))


@pytest.mark.parametrize(
    ("setting", "change"),
    [
        ("--collection.replay", {"collection": replace(small().collection, replay=10**11)}),
        ("--num-envs", {"num_envs": 10**8}),
        ("--model", {"model": replace(small().model, trunk=(10**6, 10**6))}),
    ],
)
def test_a_run_that_cannot_fit_is_refused_before_it_allocates(tmp_path, setting, change):
    with pytest.raises(UserError, match=f"Reduce .*{setting}"):
        run(tmp_path / "run", 8, replace(small(), **change))
    assert not (tmp_path / "run").exists()


def test_a_non_finite_world_is_dropped_reset_and_counted():
    trainer = trained(small(), 1)
    env = trainer.collector.task.env
    env.sim.write(torch.arange(8) == 3, env.start_qpos, torch.full_like(env.start_qvel, torch.nan))
    trainer.iterate()
    assert trainer.drain_metrics()["diverged_worlds"] == 1
    assert env.age[3] == 0
    for _ in range(4):
        trainer.iterate()
    for name, tensor in (trainer.state() | trainer.replay.state()).items():
        assert tensor.double().isfinite().all(), name


def test_diverged_weights_never_replace_a_checkpoint(tmp_path):
    trainer = run(tmp_path, 16)
    next(trainer.learner.objective.values.parameters()).data[0] = torch.nan
    with pytest.raises(UserError, match="diverged"):
        checkpoints.save_checkpoint(trainer, tmp_path)
    assert all(
        x.double().isfinite().all() for x in read_tensors(tmp_path / "checkpoint.safetensors", "checkpoint")[0].values()
    )


def test_the_best_policy_is_kept_by_its_rollouts_and_the_last_one_competes(tmp_path, monkeypatch):
    scores, seen = iter([0.1, 0.5, 0.3, 0.9]), []

    def score(trainer):
        seen.append(checkpoints.checksum(trainer.policy.actor.state_dict()))
        return {"evaluation/score": next(scores)}

    def kept(file=""):
        return checkpoints.checksum(Policy.load(tmp_path / file).actor.state_dict())

    monkeypatch.setattr(validation, "score", score)
    config = replace(small(), validation=replace(small().validation, every=200, prioritised=0))
    run(tmp_path, 440, config)
    assert kept() == kept(BEST_FILE) == seen[1] != kept(LATEST_FILE)
    run(tmp_path, 480, config, resume=True)
    assert kept() == seen[3] == kept(LATEST_FILE)


def test_earth_movers_distance_ignores_order_and_sees_a_shift():
    points = torch.from_numpy(np.random.default_rng(0).normal(size=(30, 2)))
    assert validation.earth_movers_distance(points, points.flip(0)) == pytest.approx(0, abs=1e-6)
    assert validation.earth_movers_distance(points, points.flip(0) + torch.tensor([3, 4])) == pytest.approx(5)
