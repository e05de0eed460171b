"""The tiny run that is kept in `run_v1`: `python -m tests.training.old_run FOLDER` writes one in today's format."""

import sys
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import save_file

from pbfm.agents.policy import Policy
from pbfm.envs.config import ScanConfig
from pbfm.training.loop import train
from pbfm.training.plan import Plan
from tests.small_runs import small


def actions(policy):
    """On inputs that no change to the environment can touch."""

    def wave(*shape):
        return torch.arange(torch.Size(shape).numel()).sin().view(shape)

    code = policy.actor.encoder((100 + 100 * wave(3, 8, 18, 32)).byte())
    latent = policy.backward.describe(wave(3, 8, 80))
    return policy.actor(policy.actor.perceive(wave(3, 2, 93), code), wave(3, 6), latent)


if __name__ == "__main__":
    config, out = small(precondition=8), Path(sys.argv[1])
    config = replace(
        config,
        steps=200,
        num_envs=2,
        env=replace(config.env, history=1, scan=ScanConfig(shape=(2, 2))),
        model=replace(config.model, latent=4, actor=(6,), trunk=(6,), discriminator=(4,), estimator=(4,), backward=8),
        output=replace(config.output, save_replay=False),
    )
    train(Plan(config), out)
    save_file({"actions": actions(Policy.load(out))}, out / "expected.safetensors")
