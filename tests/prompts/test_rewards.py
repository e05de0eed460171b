import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import pbfm
from pbfm.errors import UserError
from pbfm.prompts.inference import EmbeddedStates
from pbfm.prompts.rewards import PUBLISHED_TASKS, TASKS, height, tolerance, upright
from pbfm.prompts.states import States
from pbfm.robot import g1
from pbfm.robot.kinematics import Kinematics


def standing(velocity=(0, 0), spin=0, facing=0.0, raised=(), pelvis=0.784):
    """One state, with its velocity in the world frame."""
    qpos, qvel = torch.tensor(g1.STANDING[None]).float(), torch.zeros(1, 35)
    qpos[0, 2], qpos[0, 3], qpos[0, 6] = pelvis, math.cos(facing / 2), math.sin(facing / 2)
    qvel[0, :2], qvel[0, 5] = torch.tensor(velocity), spin
    for side in raised:
        qpos[0, 7 + g1.JOINT_NAMES.index(f"{side}_shoulder_pitch_joint")] = -2.5
    return States(Kinematics(g1.g1())(qpos, qvel), qpos[:, 2])


@pytest.mark.parametrize(
    ("state", "satisfied"),
    [
        ({}, {"stand", "arms_low_low"}),
        ({"raised": ["left"]}, {"stand", "arms_raised_low"}),
        ({"pelvis": 0.5}, {"stand", "stand_low"}),
        ({"velocity": (0.7, 0)}, {"walk_forward", "walk_forward_arms_low_low"}),
        ({"velocity": (0.3, 0), "facing": math.pi / 2}, {"step_right"}),
        ({"velocity": (-0.4, 0), "raised": ["left", "right"]}, {"walk_backward_arms_raised_raised"}),
        ({"spin": -6, "raised": ["right"]}, {"spin_right", "spin_right_arms_low_raised"}),
    ],
)
def test_a_state_satisfies_exactly_the_tasks_that_describe_it(state, satisfied):
    assert {name for name, task in PUBLISHED_TASKS.items() if task(standing(**state)) > 0.95} == satisfied


def test_every_task_is_a_reward_from_0_to_1_and_makes_a_prompt(policy):
    states = EmbeddedStates(policy, policy.states).states
    assert len(PUBLISHED_TASKS) == 38
    for name, task in TASKS.items():
        assert 0 <= task(states).min() < task(states).max() <= 1, name
        assert pbfm.reward(policy, name).latent.norm() == pytest.approx(8**0.5)


def test_rewards_combine():
    assert_close(tolerance(torch.tensor([0.5, 1.5, 2.5]), 1, 2, margin=0.5), torch.tensor([0.1, 1, 0.1]))
    too_high = height("pelvis", 0.984, margin=0.2)
    assert (too_high * too_high)(standing()) == pytest.approx(0.01, rel=1e-3)
    assert (too_high | upright())(standing()) == 1


def test_inference_follows_the_published_formula(policy):
    states = EmbeddedStates(policy, policy.states)
    reward = np.linspace(0, 1, len(policy.states))
    latent = (reward * np.exp(10 * reward)) @ states.embedded.numpy()
    expected = latent / np.linalg.norm(latent) * 8**0.5
    assert pbfm.reward(policy, lambda _: reward).latent[0].tolist() == pytest.approx(expected, abs=1e-4)
    assert pbfm.reward(policy, lambda _: 40 * reward - 7).latent[0].tolist() == pytest.approx(expected, abs=1e-4)


def test_a_reward_is_called_once_on_all_states_and_they_are_embedded_once(policy):
    pbfm.reward(policy, "crouch")
    sizes, embeddings = [], []
    with policy.backward.register_forward_hook(lambda *call: embeddings.append(call)):
        pbfm.reward(policy, lambda states: sizes.append(len(states)) or torch.arange(len(states)))
    assert (sizes, embeddings) == ([len(policy.states)], [])


def test_only_plain_locomotion_comes_with_instructions(policy):
    left = pbfm.reward(policy, "step_left").instructions(torch.zeros(1))
    assert_close(left, torch.tensor([[0, 0, 1, 0, 0.3, 1]]))
    for name in ("spin_left", "walk_left_arms_low_low", "sit"):
        assert not pbfm.reward(policy, name).instructions(torch.zeros(1)).any()


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ("walk_foward", "walk_forward"),
        (lambda s: s.height("left_hnd"), "no 'left_hnd'"),
        (lambda s: s.velocity(), "one value per state"),
        (lambda s: s.height() * math.nan, "not finite"),
        (lambda s: s.height() > 10, "prefers none"),
    ],
)
def test_a_bad_reward_is_refused(policy, function, cause):
    with pytest.raises(UserError, match=cause):
        pbfm.reward(policy, function)
