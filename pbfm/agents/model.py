"""The networks that a frozen policy needs: B, the depth encoder, the estimator and the actor."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pbfm.agents.config import ModelConfig
from pbfm.agents.depth import DepthEncoder
from pbfm.agents.layers import Normaliser, PlainActor, PublishedActor, initialise, mlp, project, unprojected
from pbfm.envs.config import EnvConfig
from pbfm.envs.env import SENSED_SIZE
from pbfm.envs.instructions import INSTRUCTION_SIZE
from pbfm.robot import g1
from pbfm.robot.features import FEATURE_SIZES

SCAN_SCALE = 0.1
"""Networks read and predict heights in this unit (m)."""


class Percept(NamedTuple):
    """What the robot makes of its senses, whatever it is asked to do."""

    sensed: Tensor  # (n, steps * 93), normalised
    code: Tensor  # (n, size) the depth feature
    estimate: Tensor  # (n, 3 or more) pelvis velocity in the heading frame (m/s), then the height scan


class Actor(nn.Module):
    """Senses in, action out. The estimator sees neither latent nor instruction."""

    def __init__(self, config: ModelConfig, env: EnvConfig) -> None:
        super().__init__()
        sensed, estimated = (1 + env.history) * SENSED_SIZE, 3 + config.predict_scan * env.scan.size
        self.normalise = Normaliser(SENSED_SIZE, config.normaliser_momentum, config.normaliser_floor)
        self.encoder = DepthEncoder(config)
        activation = nn.ELU if config.architecture == "published" else nn.SiLU
        self.estimator = mlp(sensed + config.depth_code, config.estimator, estimated, activation)
        initialise(self.estimator)
        sizes = (sensed + estimated + INSTRUCTION_SIZE, config.latent, config.depth_code)
        network = PublishedActor if config.architecture == "published" else PlainActor
        self.network = network(sizes, config.actor, g1.NUM_JOINTS)
        # An action of 1 is five times a typical one, so a plain network's outputs are read in that unit.
        self.gain = 1.0 if config.architecture == "published" else 1 / g1.ACTION_GAIN
        self.unproject = config.constant_feature

    def perceive(self, sensed: Tensor, code: Tensor) -> Percept:
        """`sensed` is (n, steps, 93), as in an `Observation`."""
        sensed = self.normalise(sensed).flatten(1)
        return Percept(sensed, code, self.estimator(torch.cat([sensed, code], 1)))

    def forward(self, percept: Percept, instructions: Tensor, latent: Tensor) -> Tensor:
        """The mean action (n, 29), in [-1, 1]."""
        observation = torch.cat([percept.sensed, percept.estimate.detach(), instructions], 1)
        latent = unprojected(latent) if self.unproject else latent
        return (self.gain * self.network(observation, latent, percept.code)).tanh()


class Backward(nn.Module):
    """B: body features (..., size) to points on the latent sphere."""

    def __init__(self, config: ModelConfig, env: EnvConfig) -> None:
        super().__init__()
        size = FEATURE_SIZES[env.features]
        self.normalise = Normaliser(size, config.normaliser_momentum, config.normaliser_floor)
        self.constants, self.bounded = int(config.constant_feature), config.bounded_backward
        activation = nn.Tanh() if config.architecture == "published" else nn.SiLU()
        first = [nn.LayerNorm(config.backward)] * self.bounded + [activation]
        self.network = mlp(size, [config.backward], config.latent - self.constants, nn.Tanh, first)
        initialise(self.network)

    def forward(self, features: Tensor) -> Tensor:
        return self.onto_sphere(self.network(self.normalise(features)))

    def onto_sphere(self, output: Tensor) -> Tensor:
        """From the output of `network`, or of its target, to B."""
        output = project(output) if self.bounded else output
        return project(nn.functional.pad(output, (self.constants, 0), value=1.0))

    def describe(self, window: Tensor) -> Tensor:
        """The latent (..., d) of a window of frames (..., frames, size)."""
        return project(self(window).mean(-2))
