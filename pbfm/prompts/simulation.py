"""A frozen policy under a prompt, stepped in simulation."""

from dataclasses import replace

import torch
from torch import Tensor

from pbfm.agents.policy import Pilot, Policy
from pbfm.envs.config import EnvConfig, PhysicsConfig, RandomisationConfig
from pbfm.envs.env import Observation, VectorEnv
from pbfm.envs.resets import Start
from pbfm.envs.sim.protocol import Push
from pbfm.errors import require
from pbfm.prompts.prompt import Prompt
from pbfm.prompts.states import States
from pbfm.robot import features
from pbfm.terrains.config import TerrainConfig


def trial_env(sensors: EnvConfig, terrain: TerrainConfig, blind: bool = False) -> EnvConfig:
    """The one world in which every controller is shown and measured, with the sensors that it needs.

    Physics is at the published 5 ms. Robots differ and sensors are noisy, but nothing kicks them at random.
    """
    spread = RandomisationConfig(
        sensors=1,
        gains=0.1,
        torque=0.01,
        joint_offset=0.01,
        delay=0.5,
        mass=0.05,
        com=0.02,
        friction=(0.5, 1.25),
        push=0,
    )
    physics = PhysicsConfig(substeps=4, joint_friction=0.01)
    camera = replace(sensors.camera, blind=blind or sensors.camera.blind)
    return replace(sensors, terrain=terrain, physics=physics, randomisation=spread, camera=camera)


class Simulation:
    """`count` robots that start standing at the centre of one tile, facing along x."""

    def __init__(
        self,
        policy: Policy,
        prompt: Prompt,
        *,
        count: int = 1,
        terrain: str = "flat",
        row: int = 0,
        blind: bool = False,
        seed: int = 0,
    ) -> None:
        require(count > 0, f"count must be more than 0, not {count}")
        self.policy = policy
        config = trial_env(policy.env, TerrainConfig((terrain,), (row,)), blind)
        self.env = VectorEnv(config, count, seed=seed, device=policy.device)
        self.pilot = Pilot(policy, count)
        self.prompt = prompt
        self.reset()

    def reset(self, start: Start | None = None) -> Observation:
        """Start again, from standing or from flat-ground states, and begin the prompt anew."""
        env = self.env
        if start is None:
            start = Start.standing(env.count, env.device)
        centre = start.qpos.new_tensor(env.terrain.centres[0, 0]).expand(env.count, 2)
        env.set_starts(start, centre, torch.zeros_like(centre[:, 0]))
        self.observation = env.reset()
        self.begin(self.prompt)
        return self.observation

    def begin(self, prompt: Prompt) -> None:
        """Switch to a prompt. Its time counts from now, and its headings from where each robot faces."""
        self.prompt = self._own(prompt)
        self.steps = torch.zeros_like(self.observation.age)
        self.origin: Tensor = self.observation.bodies.heading

    def step(self, rows: Prompt | None = None, push: Push | None = None) -> Observation:
        """Advance 20 ms. `rows`, if given, replace the prompt for this step: one row, or one per robot."""
        if rows is None:
            rows = self.prompt.at(self.steps)
        else:
            require(len(rows) in (1, self.env.count), f"give 1 or {self.env.count} rows, not {len(rows)}")
            rows = self._own(rows).at(torch.arange(self.env.count, device=self.env.device))
        instructions = rows.instructions(self.observation.bodies.heading - self.origin)
        self.observation = self.env.step(self.pilot.act(self.observation, rows.latent, instructions), push=push)
        self.steps += 1
        return self.observation

    @property
    def states(self) -> States:
        """The robots' present states, as a reward function takes them."""
        return States(self.observation.bodies, self.observation.features[:, features.CLEARANCE])

    def _own(self, prompt: Prompt) -> Prompt:
        mine = self.policy.fingerprint
        require(
            prompt.policy == mine,
            f"this prompt was made by policy {prompt.policy}, and means nothing to {mine}",
        )
        return prompt
