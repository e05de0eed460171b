"""Prompts from poses: a motion to track, a live stream of frames, or a goal to reach."""

from collections import deque
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from pbfm.agents.policy import Policy
from pbfm.errors import require
from pbfm.motions.clip import Clip
from pbfm.motions.library import LOOK_AHEAD, MotionLibrary
from pbfm.prompts.prompt import Prompt
from pbfm.robot import features, g1
from pbfm.robot.kinematics import Kinematics
from pbfm.robot.rotations import heading

_CHUNK = 8192


def track(policy: Policy, clip: Clip) -> Prompt:
    """Follow a clip, with its heading and velocity. After its end, hold its last pose and stop."""
    library = policy_library(policy, [clip])
    moving = library_prompt(policy, library)
    moving = replace(moving, heading=moving.heading - moving.heading[0])
    resting = goal(policy, library.qpos[-1].cpu()).steered(heading=0.0, velocity=(0.0, 0.0))
    return moving.then(resting, after=len(moving) * g1.CONTROL_DT)


def goal(policy: Policy, qpos: ArrayLike) -> Prompt:
    """Reach a pose and hold it. `qpos` (36) is over a floor at height zero, as a clip's frames are."""
    library = policy_library(policy, [Clip.still("goal", _checked(qpos))])
    return (
        library_prompt(policy, library)
        .at(torch.zeros(1, dtype=torch.long, device=policy.device))
        .without(heading=True, velocity=True)
    )


def policy_library(policy: Policy, clips: list[Clip]) -> MotionLibrary:
    """Clips with the body features that this policy's B reads."""
    return MotionLibrary(clips, g1.g1(policy.env.variant), policy.env.features, policy.device)


@torch.no_grad()
def library_prompt(policy: Policy, library: MotionLibrary) -> Prompt:
    """One row for every frame of a library, with headings as the clips have them."""
    embedded = torch.cat([policy.backward(chunk) for chunk in library.features.split(_CHUNK)])
    frames = torch.arange(len(embedded), device=policy.device)
    latent = torch.cat([embedded[library.ahead(chunk)].mean(1) for chunk in frames.split(_CHUNK)])
    return _instructed(policy, latent, heading(library.qpos[:, 3:7]), library.features)


class MotionStream:
    """Turns frames that arrive live, at 50 Hz, into the rows that `track` would give `delay` steps later."""

    def __init__(self, policy: Policy, look_ahead: int = LOOK_AHEAD) -> None:
        """A `look_ahead` below the 8 frames of training answers sooner, and tracks less well."""
        require(1 <= look_ahead <= LOOK_AHEAD, f"look_ahead must be from 1 to {LOOK_AHEAD}, not {look_ahead}")
        self.policy = policy
        self.delay = look_ahead + 1  # a frame's velocity needs the frame after it
        self._kinematics = Kinematics(g1.g1(policy.env.variant)).to(policy.device)
        self._describe = features.BodyFeatures(policy.env.features).to(policy.device)
        self._frames: deque[np.ndarray] = deque(maxlen=look_ahead + 3)
        self._origin = 0.0

    @torch.no_grad()
    def push(self, qpos: ArrayLike) -> Prompt:
        """Take the next frame (36), and give the prompt for this step. Headings count from the first frame."""
        frame = _checked(qpos)
        if not self._frames:
            self._frames.extend([frame] * (self.delay + 1))
            self._origin = heading(torch.from_numpy(frame[3:7])).item()
        self._frames.append(frame)
        clip = Clip("stream", np.array(self._frames), g1.CONTROL_HZ)
        poses, rates = (torch.from_numpy(x[1:-1]).float().to(self.policy.device) for x in (clip.qpos, clip.qvel()))
        bodies = self._kinematics(poses, rates)
        state = self._describe(bodies, poses[:, 2])
        latent = self.policy.backward.describe(state[None, 1:])
        return _instructed(self.policy, latent, bodies.heading[:1] - self._origin, state[:1])


def _instructed(policy: Policy, latent: torch.Tensor, yaw: torch.Tensor, state: torch.Tensor) -> Prompt:
    prompt = Prompt.of_latents(policy, latent)
    given = torch.ones_like(prompt.relative)
    velocity = state[:, features.PLANAR_VELOCITY]
    return replace(prompt, heading=yaw, has_heading=given, velocity=velocity, has_velocity=given, relative=~given)


def _checked(qpos: ArrayLike) -> np.ndarray:
    pose = np.asarray(qpos, dtype=np.float64).copy()
    layout = "position, quaternion (w, x, y, z) and 29 joint angles"
    require(pose.shape == (36,), f"a pose has 36 values ({layout}); this one has shape {pose.shape}")
    require(np.isfinite(pose).all(), "the pose is not finite")
    size = np.linalg.norm(pose[3:7])
    require(abs(size - 1) < 0.1, f"a pose is {layout}, but its quaternion has length {size:.3g}")
    require(np.abs(pose[7:]).max() < 2 * np.pi, "the pose's joint angles are too large to be in radians")
    pose[3:7] /= size
    return pose
