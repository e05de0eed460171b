import json

import torch

from pbfm.agents.objective import Objective
from pbfm.cli.main import main
from pbfm.training.presets import PRESETS


def test_bench_gives_its_keys_and_the_presets_meet_their_budgets(capsys):
    assert main(["bench", "--json", "--preset", "cpu", "--num-envs", "8", "--seconds", "0.01"]) == 0
    figures = json.loads(capsys.readouterr().out)
    for key in ("env_steps_per_s", "raw_physics_steps_per_s", "learner_gflops", "matmul_gflops"):
        assert figures[key] > 0
    cost = figures["update_gflop"]
    assert cost["cpu"] < cost["gpu"] <= 250 < cost["paper"] < 4950
    assert figures["replay_bytes_per_step"]["gpu"] <= 3000


def test_the_paper_preset_has_the_published_network_sizes():
    config = PRESETS["paper"]
    with torch.device("meta"):
        nets = Objective(config.learner, config.model, config.env)
    networks = [*nets.values, nets.actor.network, nets.discriminator, nets.actor.encoder, nets.actor.estimator]
    millions = torch.tensor([sum(weight.numel() for weight in network.parameters()) / 1e6 for network in networks])
    published = torch.tensor([138.2, 24.5, 86.7, 18.2, 18.2, 36.7, 2.9, 0.55, 0.50])
    torch.testing.assert_close(millions, published, rtol=0.02, atol=0)
