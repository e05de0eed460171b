from dataclasses import replace

import numpy as np
import pytest
import torch

from pbfm.envs.config import EnvConfig
from pbfm.envs.tracking import TrackingConfig
from pbfm.motions.clip import Clip
from pbfm.robot import g1
from pbfm.terrains.config import TerrainConfig

pytest.importorskip("rsl_rl")
from rsl_rl.runners import OnPolicyRunner

from pbfm.envs.rsl import TrackingVecEnv, ppo_config

CLIPS = [Clip("standing", np.tile(g1.STANDING, (400, 1)), g1.CONTROL_HZ)]
FLAT = TrackingConfig(env=EnvConfig(terrain=TerrainConfig(("flat",), (0,))))
REST = torch.zeros(4, g1.NUM_JOINTS)


def test_dones_come_with_the_next_episodes_first_observation():
    env = TrackingVecEnv(CLIPS, 4, replace(FLAT, task=replace(FLAT.task, episode_steps=6)))
    ends = 0
    for _ in range(21):
        before = env.get_observations()
        kept = before.clone()
        observation, reward, done, extras = env.step(REST)
        assert (before == kept).all(), "rsl-rl stores an observation only after the next step"
        no_history = ~observation["proprioception"].unflatten(1, (1 + FLAT.env.history, -1))[:, 1:].any((1, 2))
        assert torch.equal(done, no_history) and torch.equal(done, env.episode_length_buf == 0)
        assert torch.equal(done, extras["time_outs"]) and torch.equal(done, reward == 0)
        assert (extras["final_obs"][done] == kept[done]).all()
        ends += done.sum()
    assert ends == 4 * 3 and env.episode_length_buf.max() < env.max_episode_length


def test_a_fall_is_no_time_out():
    env = TrackingVecEnv(CLIPS, 4, FLAT)
    steps = [env.step(REST + 1) for _ in range(80)]
    assert torch.stack([done & ~extras["time_outs"] for *_, done, extras in steps]).any(0).all()


def test_a_world_that_diverges_is_done_once(monkeypatch):
    env = TrackingVecEnv(CLIPS, 4, FLAT)
    sim = env.tracking.env.sim
    sound = sim.step

    def diverging(drive, push):
        state = sound(drive, push)
        state.qvel[2] = torch.nan
        return state

    with monkeypatch.context() as patch:
        patch.setattr(sim, "step", diverging)
        steps = [env.step(REST)]
    steps += [env.step(REST) for _ in range(2)]
    assert [(done[2].item(), reward[2].item() > 0) for _, reward, done, _ in steps] == [
        (False, False),
        (True, False),
        (False, True),
    ]
    assert all(observation.isfinite().all() and not extras["time_outs"][2] for observation, *_, extras in steps)


def test_ppo_trains_on_it_with_depth():
    env = TrackingVecEnv(CLIPS, 4, FLAT)
    config = ppo_config(["proprioception", "command", "depth"], ["privileged", "command"], [16], 0.1)
    runner = OnPolicyRunner(env, config)
    actor = runner.alg.get_policy()
    before = [weight.clone() for weight in actor.parameters()]
    runner.learn(1)
    assert all(new.isfinite().all() and (new != old).any() for new, old in zip(actor.parameters(), before, strict=True))
