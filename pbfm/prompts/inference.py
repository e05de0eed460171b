"""Reward inference: the latent of a reward function, from states that travel with the policy."""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from pbfm.agents.policy import Policy
from pbfm.errors import require
from pbfm.prompts.prompt import Prompt
from pbfm.prompts.rewards import Reward, RewardFunction, gait, task
from pbfm.prompts.states import States
from pbfm.robot import g1
from pbfm.robot.features import BodyFeatures
from pbfm.robot.kinematics import Kinematics

_SHARPNESS = 10.0


class EmbeddedStates:
    """States with their B, computed once, so that a new reward costs one call of its function."""

    @torch.no_grad()
    def __init__(self, policy: Policy, states: Tensor) -> None:
        """`states` (n, 71) are `qpos`, with pelvis clearance for its height, then `qvel`."""
        qpos, qvel = states[:, :36], states[:, 36:]
        bodies = Kinematics(g1.g1(policy.env.variant)).to(policy.device)(qpos, qvel)
        self.states = States(bodies, qpos[:, 2])
        self.embedded = policy.backward(BodyFeatures(policy.env.features).to(policy.device)(bodies, qpos[:, 2]))

    def latent(self, function: RewardFunction) -> Tensor:
        """The direction (d,) of the sum of r softmax(10 r) B, with r scaled to run from 0 to 1."""
        reward = torch.as_tensor(function(self.states), device=self.embedded.device).float()
        count = len(self.states)
        require(
            reward.shape == (count,),
            f"a reward must give one value per state, ({count},), not {tuple(reward.shape)}",
        )
        require(
            reward.isfinite().all(),
            f"the reward is not finite on {int((~reward.isfinite()).sum())} of {count} states",
        )
        low, high = reward.aminmax()
        require(high > low, f"the reward is {low:g} on every one of the policy's states, so it prefers none")
        reward = (reward - low) / (high - low)
        return (reward * (_SHARPNESS * reward).softmax(0)) @ self.embedded


_EMBEDDED: WeakKeyDictionary[Policy, EmbeddedStates] = WeakKeyDictionary()


def reward(policy: Policy, function: RewardFunction | str) -> Prompt:
    """Seek a reward: a name from `TASKS`, or any function from `States` to (N,) values.

    The library's plain locomotion tasks come with instructions to hold the heading and to travel at their velocity.
    """
    function = task(function) if isinstance(function, str) else function
    if policy not in _EMBEDDED:
        _EMBEDDED[policy] = EmbeddedStates(policy, policy.states)
    prompt = Prompt.of_latents(policy, _EMBEDDED[policy].latent(function)[None])
    if isinstance(function, Reward) and function.velocity is not None:
        return prompt.steered(heading=0.0, velocity=function.velocity)
    return prompt


def steer(policy: Policy, *, heading: float | None = None, velocity: tuple[float, float] | None = None) -> Prompt:
    """Instructions alone, over a latent that stands or walks as the velocity needs. See `Prompt.steered`."""
    return reward(policy, gait(velocity or (0.0, 0.0))).steered(heading=heading, velocity=velocity)
