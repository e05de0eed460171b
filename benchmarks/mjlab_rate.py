"""Prints the control steps per second of mjlab's G1 rough-terrain task. `engines.py` runs it in mjlab's environment.

python mjlab_rate.py DEVICE WORLDS SECONDS
"""

import sys
import time

import torch
from mjlab.envs import ManagerBasedRlEnv
from mjlab.tasks.registry import load_env_cfg


def rate(device: str, count: int, seconds: float) -> float:
    """As in our own timing, robots hold their pose with a little noise."""
    config = load_env_cfg("Mjlab-Velocity-Rough-Unitree-G1")
    config.scene.num_envs = count
    env = ManagerBasedRlEnv(config, device=device)
    env.reset()

    def step() -> None:
        env.step(0.05 * torch.randn(count, env.action_manager.total_action_dim, device=device))
        torch.get_device_module(device).synchronize(device)

    for _ in range(3):  # kernels compile on first use
        step()
    steps, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        step()
        steps += 1
    return steps * count / elapsed


if __name__ == "__main__":
    print(rate(sys.argv[1], int(sys.argv[2]), float(sys.argv[3])))
