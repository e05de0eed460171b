"""A small policy with random weights, and clips whose motion is known in closed form."""

import numpy as np
import torch

from pbfm.agents.config import LearnerConfig, ModelConfig
from pbfm.agents.model import Actor, Backward
from pbfm.agents.policy import Policy
from pbfm.envs.config import EnvConfig
from pbfm.motions.clip import Clip
from pbfm.robot import g1


def random_policy(seed=0, states=300):
    """It has no skill, but its actions depend on all of its inputs."""
    env, model = EnvConfig(), ModelConfig(latent=8, actor=(16,), backward=16, estimator=(8,), depth_code=4)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(seed)
        actor, backward = Actor(model, env), Backward(model, env)
        for weight in actor.network.parameters():
            weight.normal_(0, 0.1)
        table = torch.randn(states, 71) * 0.5
        table[:, :36] = torch.tensor(g1.STANDING) + 0.3 * table[:, :36]
        table[:, 3:7] /= table[:, 3:7].norm(dim=1, keepdim=True)
    return Policy(env, model, actor.requires_grad_(False), backward.requires_grad_(False), table)


def saved(policy, folder):
    policy.save(folder / "policy.safetensors", {}, LearnerConfig())
    return str(folder / "policy.safetensors")


def circling(seconds=1.0, speed=0.5, turn=0.4, facing=0.0, name="circle", swing=0.3):
    """A standing pose that glides forward at `speed` while it turns at `turn`, with swinging elbows."""
    time = np.arange(round(seconds * 50) + 1) / 50
    yaw = facing + turn * time
    qpos = np.tile(g1.STANDING, (len(time), 1))
    qpos[:, 0], qpos[:, 1] = speed / turn * np.sin(yaw), -speed / turn * np.cos(yaw)
    qpos[:, 3], qpos[:, 6] = np.cos(yaw / 2), np.sin(yaw / 2)
    for side in ("left", "right"):
        qpos[:, 7 + g1.JOINT_NAMES.index(f"{side}_elbow_joint")] += swing * np.sin(5 * time)
    return Clip(name, qpos, 50)
