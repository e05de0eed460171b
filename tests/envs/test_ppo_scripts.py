"""The example and the baseline that use rsl-rl."""

import json

import numpy as np
import pytest
import torch

from pbfm.agents.config import ModelConfig
from pbfm.agents.model import Actor, Backward
from pbfm.agents.policy import Policy
from pbfm.envs.config import EnvConfig
from pbfm.envs.tracking import TrackingConfig
from pbfm.evaluation.config import EvalConfig
from pbfm.motions.formats.csv import write_csv
from pbfm.robot import g1
from pbfm.terrains.config import TerrainConfig

pytest.importorskip("rsl_rl")
from benchmarks import ppo_tracking
from examples import task_policy

FLAT = EnvConfig(terrain=TerrainConfig(("flat",), (0,)))


@pytest.fixture
def untrained(monkeypatch):
    torch.manual_seed(0)
    model = ModelConfig()
    policy = Policy(FLAT, model, Actor(model, FLAT), Backward(model, FLAT), Policy.load("builtin").states)
    monkeypatch.setattr(Policy, "load", lambda *_: policy)
    return policy


def test_a_target_stays_where_it_is_while_the_robot_moves(untrained):
    env = task_policy.GoToTarget(untrained, torch.ones(1, untrained.model.latent), 4, seed=0)
    start = env.seen.bodies.qpos[:, :2]
    place = start + env.target
    for _ in range(2):
        _, _, done, _ = env.step(torch.zeros(4, env.num_actions))
        assert not done.any()
    position = env.seen.bodies.qpos[:, :2]
    assert (position - start).norm(dim=1).min() > 0.005
    torch.testing.assert_close(position + env.target, place)


def test_the_example_trains_and_leaves_the_frozen_policy_alone(untrained):
    weights = [weight.clone() for weight in untrained.actor.parameters()]
    before, after = task_policy.main(iterations=1, num_envs=2, trials=2)
    assert before["fallen"] == after["fallen"] == 1, "no task policy can keep an untrained one upright"
    assert before["distance"] != after["distance"]
    assert all(map(torch.equal, weights, untrained.actor.parameters()))


def test_the_baseline_trains_and_is_scored(tmp_path):
    write_csv(tmp_path / "standing.csv", np.tile(g1.STANDING, (100, 1)))
    ppo_tracking.main(
        minutes=0.001,
        out=tmp_path / "out",
        motions=(tmp_path / "standing.csv",),
        fps=50,
        num_envs=4,
        tracking=TrackingConfig(env=FLAT),
        evaluation=EvalConfig(terrain="flat", trials=2),
    )
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["trials"] == 2 and 0 < summary["joint_mae_rad"] < 1
