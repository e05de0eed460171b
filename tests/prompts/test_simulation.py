import subprocess
import sys

import torch

import pbfm
from pbfm.storage import checksum
from tests.prompts.random_policy import circling


def played(policy, prompt, steps=5, **options):
    simulation = pbfm.Simulation(policy, prompt, **options)
    for _ in range(steps):
        simulation.step()
    return simulation


def test_a_run_depends_on_its_seed_and_its_prompt_alone(policy):
    stand, circle = pbfm.reward(policy, "stand"), pbfm.track(policy, circling())
    runs = [(stand, 0), (stand, 0), (stand, 1), (circle, 0), (stand.steered(velocity=(1, 0)), 0)]
    first, again, *others = (played(policy, prompt, seed=seed).observation.bodies.qpos for prompt, seed in runs)
    assert torch.equal(first, again)
    assert not any(torch.equal(first, other) for other in others)


def test_refining_earns_more_reward_on_other_robots_and_changes_no_weight(policy):
    def bent_elbow(states):
        return -states.angle("left_elbow")

    def weights():
        return checksum(policy.actor.state_dict()), checksum(policy.backward.state_dict())

    before, prompt = weights(), pbfm.reward(policy, "stand")
    refined = pbfm.refine(policy, prompt, bent_elbow, rounds=3, samples=16, seconds=0.3, spread=0.8)
    old, new = (bent_elbow(played(policy, p, 15, count=8, seed=5).states).mean() for p in (prompt, refined))
    assert new > old + 0.02
    assert torch.equal(refined.instructions(torch.zeros(1)), prompt.instructions(torch.zeros(1)))
    assert weights() == before


def test_importing_the_package_and_its_command_parsers_loads_no_torch():
    code = "import sys, pbfm, pbfm.cli.evaluate, pbfm.cli.play; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
