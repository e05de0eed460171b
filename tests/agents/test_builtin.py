"""The shipped policy, on what its model card promises. Thresholds leave room for other machines' rounding."""

import math
import runpy
from pathlib import Path

import pytest
import torch

import pbfm
from pbfm.agents.policy import BUILTIN_FILE
from pbfm.cli.main import main
from pbfm.prompts.prompt import Prompt
from pbfm.robot import features


@pytest.fixture(scope="module")
def policy():
    return pbfm.Policy.load("builtin")


def after_four_seconds(policy, prompts):
    """One robot per constant prompt."""
    columns = [prompt.columns() for prompt in prompts]
    rows = Prompt(policy.fingerprint, **{name: torch.cat([one[name] for one in columns]) for name in columns[0]})
    simulation = pbfm.Simulation(policy, prompts[0], count=len(prompts))
    for _ in range(200):
        simulation.step(rows)
    assert (simulation.observation.features[:, features.CLEARANCE] > 0.6).all()
    return simulation


def test_it_stops_walks_and_turns_as_instructed(policy):
    asked = [(0.0, 0.0), (0.0, 0.6), (math.pi / 2, 0.3)]
    simulation = after_four_seconds(policy, [pbfm.steer(policy, heading=h, velocity=(v, 0.0)) for h, v in asked])
    bodies = simulation.observation.bodies
    travelled = (bodies.qpos - simulation.env.start_qpos)[:, 0]
    assert abs(travelled[0]) < 0.3 and travelled[1] > 1.2
    assert bodies.heading.tolist() == pytest.approx([heading for heading, _ in asked], abs=0.4)


def test_it_raises_the_arm_that_a_reward_asks_for(policy):
    states = after_four_seconds(policy, [pbfm.reward(policy, f"raise_{side}_arm") for side in ("left", "right")]).states
    left_over_right = states.height("left_hand") - states.height("right_hand")
    assert left_over_right[0] > 0.15 and left_over_right[1] < -0.15


def test_it_is_small_and_can_be_trained_on(tmp_path, policy):
    assert BUILTIN_FILE.stat().st_size < 16e6
    options = "--preset cpu --num-envs 16 --steps 720 --collection.warm-up 16 --collection.steps-per-update 32"
    options += " --env.terrain.families flat --env.terrain.rows 0 --collection.replay 1000"
    assert main(["train", "--init", "builtin", "--out", str(tmp_path), *options.split()]) == 0
    before, after = (each.actor.network.pose.weight for each in (policy, pbfm.Policy.load(tmp_path)))
    assert 0 < (after - before).abs().max() < 0.01


def test_a_copy_in_half_precision_is_smaller_and_still_walks(tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "halve_policy.py"))
    script["main"]("builtin", copy := tmp_path / "half.safetensors")
    assert copy.stat().st_size < 0.6 * BUILTIN_FILE.stat().st_size
    policy = pbfm.Policy.load(copy)
    simulation = after_four_seconds(policy, [pbfm.steer(policy, heading=0.0, velocity=(0.6, 0.0))])
    assert (simulation.observation.bodies.qpos - simulation.env.start_qpos)[0, 0] > 1.2
