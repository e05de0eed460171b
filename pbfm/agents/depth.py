"""The depth encoder: a CNN on each frame, then a GRU over the stack."""

import torch
from torch import Tensor, nn

from pbfm.agents.config import ModelConfig
from pbfm.envs.config import CameraConfig
from pbfm.envs.frames import COLUMNS, ROWS, STACK, STACK_STEPS
from pbfm.state import Stateful

STRIPS = ROWS // 3


class _StripConvolution(nn.Module):
    """A convolution whose kernel and stride are three whole image rows: one matrix product, with no copy."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.kernel = nn.Linear(3 * COLUMNS, channels)

    def forward(self, images: Tensor) -> Tensor:
        # Centred, and scaled so that a stair riser is not lost beside the bias.
        return self.kernel(images.view(len(images), STRIPS, -1).sub(0.5).mul_(6)).flatten(1)


def _light_cnn(channels: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(_StripConvolution(channels), nn.SiLU(), nn.Linear(STRIPS * channels, outputs), nn.SiLU())


def _published_cnn(outputs: int) -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.ReLU()),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d((2, 4)), nn.Flatten(), nn.Linear(512, outputs), nn.ReLU()),
    )


class DepthEncoder(nn.Module):
    """Maps stacks (n, 8, 18, 32) of bytes, oldest first, to features (n, size)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.size = config.depth_code
        light = config.encoder == "light"
        self.cnn = _light_cnn(config.depth_channels, self.size) if light else _published_cnn(self.size)
        self.gru = nn.GRUCell(self.size, self.size)

    def forward(self, stacks: Tensor) -> Tensor:
        return self.summarise(self.embed(stacks.flatten(0, 1)).unflatten(0, (-1, STACK)))

    def embed(self, frames: Tensor) -> Tensor:
        """The CNN alone: (n, 18, 32) to (n, size)."""
        device = frames.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else self.gru.weight_ih.dtype
        return self.cnn(frames[:, None].to(dtype).div_(255)).to(self.gru.weight_ih.dtype)

    def summarise(self, embeddings: Tensor) -> Tensor:
        """The GRU alone, from a zero state: (n, 8, size) to (n, size)."""
        state = torch.zeros_like(embeddings[:, 0])
        with torch.autocast(embeddings.device.type, enabled=False):
            for embedding in embeddings.unbind(1):
                state = self.gru(embedding, state)
        return state


class DepthMemory(Stateful):
    """The depth features of running robots. It keeps embeddings, so each frame meets the CNN once."""

    saved = ("embeddings", "code")

    def __init__(self, encoder: DepthEncoder, camera: CameraConfig, count: int) -> None:
        self.encoder = encoder
        self.spacing = STACK_STEPS // camera.period
        self.embeddings = encoder.gru.weight_ih.new_zeros(count, (STACK - 1) * self.spacing + 1, encoder.size)
        self.code = torch.zeros_like(self.embeddings[:, 0])

    def step(self, frames: Tensor, arrived: Tensor, fresh: Tensor) -> Tensor:
        """Take in the `frames` (N, 18, 32) that have `arrived`. `fresh` worlds first forget theirs."""
        worlds = (arrived | fresh).nonzero()[:, 0]
        embedded = self.encoder.embed(torch.cat([frames[worlds], torch.zeros_like(frames[:1])]))
        memory = torch.where(fresh[worlds, None, None], embedded[-1], self.embeddings[worlds])
        shifted = torch.cat([memory[:, 1:], embedded[:-1, None]], 1)
        self.embeddings[worlds] = memory = torch.where(arrived[worlds, None, None], shifted, memory)
        self.code[worlds] = self.encoder.summarise(memory[:, :: self.spacing])
        return self.code
