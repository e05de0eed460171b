import math

import pytest
import torch
from torch.testing import assert_close

import pbfm
from pbfm.errors import UserError
from pbfm.robot import g1
from tests.prompts.random_policy import circling, random_policy

AHEAD = torch.zeros(1)


@pytest.fixture
def axes(policy):
    """Two constant prompts with orthogonal latents."""
    return [pbfm.Prompt.of_latents(policy, row[None]) for row in torch.eye(8)[:2]]


def test_stop_and_face_ahead_differ_from_unspecified(axes):
    assert axes[0].instructions(AHEAD).tolist() == [[0, 0, 0, 0, 0, 0]]
    assert axes[0].steered(velocity=(0, 0)).instructions(AHEAD).tolist() == [[0, 0, 0, 0, 0, 1]]
    assert_close(axes[0].steered(heading=0).instructions(AHEAD), torch.tensor([[0.0, 0, 1, 0, 0, 0]]))


def test_a_steered_velocity_is_in_the_robots_own_frame_with_any_prompt(policy):
    prompts = pbfm.track(policy, circling()), pbfm.goal(policy, g1.STANDING), pbfm.reward(policy, "spin_left")
    for prompt in (*prompts, pbfm.steer(policy)):
        row = prompt.steered(heading=math.pi / 2, velocity=(0.4, -0.1)).at(torch.tensor([5]))
        assert_close(row.instructions(AHEAD), torch.tensor([[1, 1, 1, 0.4, -0.1, 1]]))
        assert torch.equal(row.latent, prompt.at(torch.tensor([5])).latent)


def test_instructions_are_withheld_one_at_a_time(axes):
    prompt = axes[0].steered(heading=1.0, velocity=(1, 0))
    assert prompt.without(heading=True).instructions(AHEAD).tolist() == [[0, 0, 0, 1, 0, 1]]
    assert prompt.without(velocity=True).instructions(AHEAD)[0, 2:].tolist() == [1, 0, 0, 0]


def test_a_blend_stays_on_the_sphere_and_turns_the_short_way(axes):
    a, b = axes[0].steered(heading=3.0, velocity=(1, 0)), axes[1].steered(heading=-3.0, velocity=(0, 1))
    half = a.blended(b, 0.5)
    assert_close(half.latent[0], torch.tensor([2.0, 2, 0, 0, 0, 0, 0, 0]))
    assert half.heading.item() == pytest.approx(math.pi)
    assert half.velocity.tolist() == [[0.5, 0.5]]


def test_a_sequence_fades_over_and_counts_headings_on(axes):
    both = axes[0].steered(heading=1.0).then(axes[1].steered(heading=0.5), after=1.0, fade=0.2)
    rows = both.at(torch.tensor([49, 54, 59, 500]))
    assert_close(rows.latent[:, :2], torch.tensor([[8**0.5, 0], [2, 2], [0, 8**0.5], [0, 8**0.5]]))
    assert_close(rows.heading, torch.tensor([1.0, 1.25, 1.5, 1.5]))


def test_a_saved_prompt_works_only_with_its_own_policy(policy, tmp_path):
    prompt = pbfm.track(policy, circling())
    prompt.save(tmp_path / "prompt.safetensors")
    loaded = pbfm.Prompt.load(tmp_path / "prompt.safetensors")
    assert_close(loaded.columns(), prompt.columns(), atol=0, rtol=0)
    other = random_policy(seed=1)
    with pytest.raises(UserError, match=policy.fingerprint):
        pbfm.Simulation(other, loaded)
    with pytest.raises(UserError, match="different policies"):
        loaded.blended(pbfm.steer(other), 0.5)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda a, b: a.steered(velocity=(50, 0)), "at most"),
        (lambda a, b: a.steered(velocity=(math.nan, 0)), "velocity"),
        (lambda a, b: a.steered(heading=math.inf), "finite"),
        (lambda a, b: a.blended(b, 1.5), "from 0 to 1"),
        (lambda a, b: a.then(b, after=-1), "after"),
    ],
)
def test_bad_arguments_are_refused(axes, mistake, cause):
    with pytest.raises(UserError, match=cause):
        mistake(*axes)
