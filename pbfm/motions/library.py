"""Clips held on the device at the control rate, with their body features."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pbfm.errors import require
from pbfm.motions.clip import Clip
from pbfm.robot import g1
from pbfm.robot.features import BodyFeatures, FeatureSet, pose_mask
from pbfm.robot.kinematics import Kinematics
from pbfm.robot.rotations import heading, wrap_angle
from pbfm.sampling import Sampler
from pbfm.state import Stateful

LOOK_AHEAD = 8
"""Frames that a latent describes."""
PIECE_FRAMES = 10 * g1.CONTROL_HZ
"""Clips are sampled and prioritised in pieces of about this length."""
_CHUNK = 4096


class MotionLibrary(Stateful):
    """All frames of all clips, end to end. A frame is an index into these tensors."""

    saved = ("priority",)

    def __init__(
        self, clips: Sequence[Clip], robot: g1.Robot, features: FeatureSet, device: torch.device | str
    ) -> None:
        require(clips, "there are no clips")
        for clip in clips:
            require(clip.seconds >= g1.CONTROL_DT, f"{clip.name} is shorter than one control step (20 ms)")
            require(0 < clip.weight < np.inf, f"{clip.name} has weight {clip.weight}; expected more than 0")
        clips = [clip.resampled() for clip in clips]
        self.names = [clip.name for clip in clips]
        self.qpos = torch.cat([torch.from_numpy(clip.qpos).float() for clip in clips]).to(device)
        self.qvel = torch.cat([torch.from_numpy(clip.qvel()).float() for clip in clips]).to(device)

        lengths = np.array([len(clip.qpos) for clip in clips])
        self.starts = np.cumsum(lengths) - lengths
        self.lengths = lengths
        self.last = torch.from_numpy(np.repeat(self.starts + lengths - 1, lengths)).to(device)
        """The last frame of each frame's clip."""

        yaw = heading(self.qpos[:, 3:7])
        following = torch.minimum(torch.arange(len(yaw), device=device) + 1, self.last)
        self.turn = wrap_angle(yaw[following] - yaw)
        """The change of heading from each frame to the next (rad)."""

        kinematics, describe = Kinematics(robot).to(device), BodyFeatures(features).to(device)
        self.features = torch.empty(len(yaw), describe.size, device=device)
        for qpos, qvel, out in zip(*(x.split(_CHUNK) for x in (self.qpos, self.qvel, self.features)), strict=True):
            out.copy_(describe(kinematics(qpos, qvel), qpos[:, 2]))
        self._pose_mask = pose_mask(features).to(device)
        self._ahead = torch.arange(1, LOOK_AHEAD + 1, device=device)

        edges = [
            start + np.linspace(0, length - 1, max(1, round(length / PIECE_FRAMES)) + 1).astype(int)
            for start, length in zip(self.starts, lengths, strict=True)
        ]
        self.piece_start = torch.from_numpy(np.concatenate([edge[:-1] for edge in edges])).to(device)
        self.piece_length = torch.from_numpy(np.concatenate([np.diff(edge) for edge in edges])).to(device)
        self.priority = torch.ones(len(self.piece_start), device=device)
        """A factor on each piece's chance, which training may change."""
        weights = np.repeat([clip.weight for clip in clips], [len(edge) - 1 for edge in edges])
        self._chance = self.piece_length * torch.from_numpy(weights).float().to(device)

    def sample(self, count: int, random: Sampler) -> Tensor:
        """Frames drawn by priority times their clip's weight. None is the last of its clip."""
        piece = random.weighted(self.priority * self._chance, count)
        return self.piece_start[piece] + random.below(self.piece_length[piece])

    def ahead(self, frame: Tensor, stride: Tensor | int = 1) -> Tensor:
        """The frames (N, 8) after each of `frame` (N,), `stride` apart. A clip's last frame repeats."""
        step = stride[:, None] if isinstance(stride, Tensor) else stride
        return torch.minimum(frame[:, None] + step * self._ahead, self.last[frame, None])

    def window(self, frame: Tensor, stride: Tensor) -> Tensor:
        """Features (N, 8, size) of the frames `ahead`. Stride 0 gives the frame's pose, held still."""
        window = torch.nn.functional.embedding(self.ahead(frame, stride), self.features)
        return window * torch.where(stride[:, None] == 0, self._pose_mask, 1.0)[:, None]
