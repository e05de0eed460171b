"""Small untrained policies. `python -m tests.sim2real.tiny FOLDER` writes a bundle like the one kept for the tests."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from pbfm.agents.config import LearnerConfig, ModelConfig
from pbfm.agents.model import Actor, Backward
from pbfm.agents.policy import Policy
from pbfm.envs.config import EnvConfig, ScanConfig
from pbfm.motions.starter import starter_clips
from pbfm.sim2real.export import export

ENV = EnvConfig(history=1, scan=ScanConfig(shape=(2, 2)))
MODEL = replace(ModelConfig(), latent=6, actor=(12, 12), estimator=(8,), backward=12, depth_code=4)


def save_random_policy(path, env=ENV, model=MODEL):
    """Weights and normalisers are disturbed, so that every input shows in the action."""
    torch.manual_seed(0)
    actor, backward = Actor(model, env).requires_grad_(False), Backward(model, env).requires_grad_(False)
    for network in (actor, backward):
        network.normalise.update(0.3 + torch.randn(50, len(network.normalise.mean)))
        for weights in network.parameters():
            weights += 0.3 * torch.randn_like(weights) / weights.shape[-1] ** 0.5
    clips = [clip for clip in starter_clips() if clip.name in ("slalom", "squat", "both_arms")]
    states = torch.cat([torch.cat([torch.tensor(c.qpos), torch.tensor(c.qvel())], 1)[::25] for c in clips])
    Policy(env, model, actor, backward, states.float()).save(path, {}, LearnerConfig())
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(export(save_random_policy(Path(scratch, "policy.safetensors")), Path(sys.argv[1]), reference_steps=60))
