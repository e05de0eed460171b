"""The networks that only training needs: F, the critics and the discriminator."""

import torch
from torch import Tensor, nn

from pbfm.agents.config import LearnerConfig, ModelConfig
from pbfm.agents.layers import PlainValue, PublishedValue, initialise, mlp, unprojected
from pbfm.robot import g1

COLLECTED_HEADS = ("heading", "velocity", "match")
"""These values exist only under the latent and instructions that a row was collected with."""


class ValueNetwork(nn.Module):
    """One or two twins, each with an output per head: the vector F for `fb`, a value for the others."""

    def __init__(
        self,
        heads: tuple[str, ...],
        widths: tuple[int, ...],
        observed: int,
        config: ModelConfig,
        discount: float,
    ) -> None:
        super().__init__()
        self.heads, self.unproject = heads, config.constant_feature
        self.sizes = [config.latent if head == "fb" else 1 for head in heads]
        inputs, published = (observed, config.latent, g1.NUM_JOINTS), config.architecture == "published"
        network = PublishedValue if published else PlainValue
        self.twins = nn.ModuleList(network(inputs, widths, sum(self.sizes)) for _ in range(config.twins))
        # A plain network works in units near 1: typical actions in, mean rewards out.
        self.action_gain, self.value_gain = (1.0, 1.0) if published else (g1.ACTION_GAIN, 1 / (1 - discount))

    def forward(self, observation: Tensor, latent: Tensor, action: Tensor) -> dict[str, Tensor]:
        """By head, (twins, n, size)."""
        action, latent = self.action_gain * action, unprojected(latent) if self.unproject else latent
        values = self.value_gain * torch.stack([twin(observation, latent, action) for twin in self.twins])
        return dict(zip(self.heads, values.split(self.sizes, -1), strict=True))


def value_networks(observed: int, model: ModelConfig, learner: LearnerConfig) -> list[ValueNetwork]:
    """The first holds F. A critic that the actor ignores is left out."""
    heads = ("fb", *(name for name, weight in vars(learner.weights).items() if weight and name != "fb"))
    if model.shared_trunk:
        return [ValueNetwork(heads, model.trunk, observed, model, learner.discount)]
    widths = vars(model.separate)
    return [
        ValueNetwork((head,), widths.get(head, widths["root"]), observed, model, learner.discount) for head in heads
    ]


class Discriminator(nn.Module):
    """D(x, z): the logit that normalised body features x, given z, come from a clip."""

    def __init__(self, features: int, config: ModelConfig) -> None:
        super().__init__()
        first = [nn.LayerNorm(config.discriminator[0]), nn.Tanh()]
        self.network = mlp(features + config.latent, config.discriminator, 1, nn.ReLU, first)
        initialise(self)

    def forward(self, pairs: Tensor) -> Tensor:
        """`pairs` (n, size) is x and z side by side."""
        return self.network(pairs)[:, 0]
