"""Trains a policy that walks to a target, with rsl-rl's PPO, on top of a frozen pbfm policy.

python examples/task_policy.py [--policy builtin] [--iterations 40]

The task policy never sees or moves a joint. Five times a second it chooses the frozen policy's latent, its heading
instruction and its velocity instruction. The frozen policy does the balancing and the stepping.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
import tyro
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict
from torch import Tensor

import pbfm
from pbfm.agents.layers import project
from pbfm.agents.policy import Pilot
from pbfm.envs.env import VectorEnv
from pbfm.envs.instructions import encode_instructions
from pbfm.envs.resets import Start
from pbfm.envs.rsl import ppo_config
from pbfm.robot import features
from pbfm.robot.rotations import rotate_xy
from pbfm.terrains.config import TerrainConfig

HOLD = 10  # control steps per decision
EPISODE = 40  # decisions
DISTANCE, ARRIVED, FALLEN = 2.0, 0.5, 0.45  # m: to the target at first, and at success; pelvis height


class GoToTarget(VecEnv):
    """An action is a turn (rad), a velocity (m/s, forward and left) and a change to a walking latent."""

    def __init__(self, policy: pbfm.Policy, walking: Tensor, num_envs: int, seed: int) -> None:
        self.cfg = replace(policy.env, terrain=TerrainConfig(("flat",), (0,)))
        self.env = VectorEnv(self.cfg, num_envs, seed=seed, device=policy.device)
        self.pilot = Pilot(policy, num_envs)
        self.walking = walking
        self.num_envs, self.num_actions, self.device = num_envs, 3 + self.walking.shape[1], policy.device
        self.max_episode_length = EPISODE

        standing = Start.standing(num_envs, self.device)
        self.env.set_starts(standing, standing.qpos[:, :2] + 2.5, torch.zeros(num_envs, device=self.device))
        self.seen, self.target = self.env.reset(), self._new_targets()
        self.episode_length_buf = torch.zeros_like(self.seen.age)

    def get_observations(self) -> TensorDict:
        ahead = rotate_xy(self.target, -self.seen.bodies.heading)
        body = self.seen.features[:, features.GRAVITY.start : features.ROOT_VELOCITY.stop]
        time = self.episode_length_buf[:, None] / EPISODE
        return TensorDict({"state": torch.cat([ahead, body], 1), "time": time}, self.num_envs)

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        actions = actions.clamp(-1, 1)
        heading, velocity = self.seen.bodies.heading + actions[:, 0], actions[:, 1:3] * actions.new_tensor([1.0, 0.3])
        latent, given = project(self.walking + 0.3 * actions[:, 3:]), torch.ones_like(heading)
        before = self.target.norm(dim=1)
        for _ in range(HOLD - 1):
            self._control(latent, encode_instructions(heading - self.seen.bodies.heading, given, velocity, given))

        # The hold's last step resets the worlds that are done, so that they return a first observation.
        distance, fallen = self.target.norm(dim=1), self.seen.features[:, features.CLEARANCE] < FALLEN
        arrived = (distance < ARRIVED) & ~fallen
        self.episode_length_buf += 1
        done = arrived | fallen | (self.episode_length_buf >= EPISODE)
        self._control(latent, encode_instructions(heading - self.seen.bodies.heading, given, velocity, given), done)
        done = done | self.seen.diverged
        self.target = torch.where(done[:, None], self._new_targets(), self.target)
        self.episode_length_buf *= ~done

        reward = before - distance + arrived.float() - fallen.float()
        outcome = {"arrived": arrived, "fallen": fallen, "distance": distance}
        return self.get_observations(), reward, done, {"outcome": outcome}

    def _control(self, latent: Tensor, instructions: Tensor, reset: Tensor | None = None) -> None:
        before = self.seen.bodies.qpos[:, :2]
        self.seen = self.env.step(self.pilot.act(self.seen, latent, instructions), reset)
        size = before.new_tensor(self.env.terrain.size)  # a robot that leaves the map re-enters on the other side
        self.target = self.target - ((self.seen.bodies.qpos[:, :2] - before + size / 2) % size - size / 2)

    def _new_targets(self) -> Tensor:
        """From each robot to its target (N, 2), in the world frame."""
        bearing = self.env.random.symmetric(self.num_envs, size=torch.pi)
        return DISTANCE * torch.stack([bearing.cos(), bearing.sin()], 1)


@torch.no_grad()
def score(runner: OnPolicyRunner, env: GoToTarget) -> dict[str, float]:
    """The mean outcome of one episode per robot, without exploration noise."""
    act, trials = runner.get_inference_policy(), env.num_envs
    running, totals = torch.ones(trials, device=env.device), dict.fromkeys(("arrived", "fallen", "distance"), 0.0)
    while running.any():
        _, _, done, extras = env.step(act(env.get_observations()))
        for name, value in extras["outcome"].items():
            totals[name] += (value * done * running).sum().item() / trials
        running *= ~done
    return totals


def main(
    policy: str = "builtin", iterations: int = 40, num_envs: int = 64, trials: int = 64, device: str = "cpu"
) -> list[dict[str, float]]:
    """Train a task policy, and print its score before, halfway and after.

    Args:
        policy: The frozen policy: builtin, a run folder or a policy file.
        iterations: Of PPO, each on 24 decisions per robot.
        num_envs: Robots in training.
        trials: Episodes in each score.
        device: cpu, cuda or cuda:N.
    """
    torch.manual_seed(0)
    frozen = pbfm.Policy.load(policy, device)
    task = partial(GoToTarget, frozen, pbfm.steer(frozen, velocity=(0.5, 0.0)).latent)
    config = ppo_config(
        ["state"], ["state", "time"], [64, 64], noise=0.4, gamma=0.95, entropy_coef=0.0, desired_kl=0.03
    )
    runner, scores, done = OnPolicyRunner(task(num_envs, seed=0), config, device=device), [], 0
    for goal in sorted({0, iterations // 2, iterations}):
        runner.learn(goal - done)
        scores.append(found := score(runner, task(trials, seed=1)))  # other robots and targets than in training
        done = goal
        print(
            f"after {goal:3} iterations: {found['arrived']:4.0%} arrive, {found['fallen']:4.0%} fall, "
            f"and they end {found['distance']:.2f} m from the target"
        )
    return scores


if __name__ == "__main__":
    tyro.cli(main)
