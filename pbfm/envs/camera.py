"""The D435i depth camera: rays against the terrain and the robot's own limbs, then the sensor's faults."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from pbfm.envs.config import CameraConfig
from pbfm.envs.frames import BLUR, COLUMNS, MAX_DEPTH, ROWS, FrameRing, encode_depth
from pbfm.robot import g1
from pbfm.robot.kinematics import Bodies, Kinematics
from pbfm.robot.rotations import quat_to_matrix
from pbfm.sampling import Sampler
from pbfm.state import Stateful
from pbfm.terrains.ground import Ground

MOUNT_POSITION = (0.0488, 0.0100, 0.4378)
"""In the torso's frame (m)."""
MOUNT_ANGLES_DEG = (0.68, 48.0, 0.30)
"""Roll, pitch (down) and yaw."""
_IMAGE_ROWS, _FOCAL = 36, 32.28
_CACHED_IMAGES = 20  # a CPU tests limbs two to three times faster on batches that stay in its cache


def pixel_rays(config: CameraConfig) -> Tensor:
    """Rays (18, 32, 3) in the camera's frame (x ahead, y left, z up), each with x = 1. Top row first."""
    up = _IMAGE_ROWS / 2 - 0.5 - torch.linspace(config.top_row, _IMAGE_ROWS - 1, ROWS)
    left = COLUMNS / 2 - 0.5 - torch.arange(COLUMNS)
    z, y = torch.meshgrid(up / _FOCAL, left / _FOCAL, indexing="ij")
    return torch.stack([torch.ones_like(z), y, z], -1)


class DepthCamera(Stateful):
    """One camera per world. The worlds take turns, so each step renders a fixed slice of them."""

    saved = ("ring", "steps", "errors", "first", "newest")

    def __init__(
        self,
        config: CameraConfig,
        error: float,
        ground: Ground,
        kinematics: Kinematics,
        random: Sampler,
        count: int,
    ) -> None:
        """`error` scales the mount error. Unless it is 0, half the episodes get their frames a step late."""
        device = random.device
        self.config, self.ground, self.kinematics, self.random = config, ground, kinematics, random
        self.ring = FrameRing(config, 1, count, device)
        self.rays = pixel_rays(config).flatten(0, 1).to(device)
        limbs = [i for i, c in enumerate(g1.CAPSULES) if c.link.startswith(("left", "right"))]
        self.limbs = torch.tensor(limbs, device=device)
        self.blur = tuple(matrix.to(device) for matrix in BLUR)
        self.axes = torch.eye(3, device=device)[[0, 1, 2, 2]]  # of the mount's roll, pitch and yaw, and the heading
        self.worlds = torch.arange(count, device=device)
        self.mount = torch.tensor([*MOUNT_POSITION, *map(math.radians, MOUNT_ANGLES_DEG)], device=device)
        angles = map(math.radians, (2.0, config.pitch_error_deg, 2.0))
        self.error_sizes = error * torch.tensor([0.01, 0.01, 0.01, *angles, 1.0], device=device)
        self.steps = 0
        self.errors = torch.zeros(count, 7, device=device)  # mount pose, and a frame's lateness if positive
        self.first = torch.zeros_like(self.worlds)
        """The number of the first frame taken in each world's episode."""
        self.newest = torch.zeros_like(self.worlds)
        """The number of the last frame to have arrived."""

    def step(self, bodies: Bodies, floor: Tensor, fresh: Tensor) -> tuple[Tensor, Tensor]:
        """Advance one control step. Returns the newest frames (N, 18, 32), and which have just arrived.

        `floor` (N,) is the ground height under each pelvis; `fresh` (N,) marks the worlds whose episode begins.
        """
        period = self.config.period
        self.steps += 1
        clock = self.worlds + self.steps
        drawn = self.random.symmetric(*self.errors.shape) * self.error_sizes
        self.errors = torch.where(fresh[:, None], drawn, self.errors)
        self.first = torch.where(fresh, (clock + period - 1) // period, self.first)

        due = slice(-self.steps % period, None, period)
        image = self.render(bodies, floor, due)
        image = image.addcmul(image, self.random.normal(*image.shape), value=self.config.noise)
        image.masked_fill_(self.random.chance(self.config.holes, *image.shape), MAX_DEPTH)
        self.ring.frames[clock[due] // period % self.ring.size, self.worlds[due]] = encode_depth(image, self.blur)

        previous, self.newest = self.newest, (clock - (self.errors[:, 6] > 0).long()) // period
        arrived = (self.newest >= self.first) & (fresh | (self.newest > previous))
        return self.ring.frames[self.newest % self.ring.size, self.worlds], arrived

    def stack(self) -> Tensor:
        """Every world's current stack (N, 8, 18, 32), oldest first."""
        return self.ring.stack(self.worlds, self.newest, self.first)

    def render(self, bodies: Bodies, floor: Tensor, worlds: slice = slice(None)) -> Tensor:
        """Exact depth (n, 18, 32) along the optical axis, in metres, for a slice of the worlds."""
        bodies = bodies.select(worlds)
        mount = self.mount + self.errors[worlds, :6]
        half = torch.cat([mount[:, 3:], bodies.heading[:, None]], 1)[..., None] / 2
        roll, pitch, yaw, to_world = quat_to_matrix(torch.cat([half.cos(), half.sin() * self.axes], -1)).unbind(1)
        torso = bodies.rotation[:, g1.TORSO].contiguous()
        rotation = torso @ yaw @ pitch @ roll
        position = bodies.position[:, g1.TORSO, None] + mount[:, None, :3] @ torso.mT

        origin = bodies.qpos[:, None, :3] + position @ to_world.mT
        rays = self.rays @ (to_world @ rotation).mT
        if self.config.blind:
            depth = (origin[..., 2] - floor[worlds, None]) / (-rays[..., 2]).clamp(min=1e-6)
        else:
            depth = self.ground.cast(origin.expand_as(rays), rays, MAX_DEPTH)

        ends = (self.kinematics.capsule_ends(bodies)[:, self.limbs].flatten(1, 2) - position) @ rotation
        limbs = _capsule_depth(self.rays, ends[:, ::2], ends[:, 1::2], self.kinematics.capsule_radius[self.limbs])
        return torch.minimum(depth, limbs).clamp(0, MAX_DEPTH).unflatten(1, (ROWS, COLUMNS))


def _capsule_depth(rays: Tensor, start: Tensor, end: Tensor, radius: Tensor) -> Tensor:
    """Where `rays` (R, 3) from the origin first meet capsules (n, C, 3); far away if they miss. (n, R).

    A ray enters a capsule through one of its spheres: the one level with where it enters the endless cylinder.
    """
    length = rays.norm(dim=-1)
    unit = (rays / length[:, None]).T.contiguous()
    axis = normalize(end - start, dim=-1)
    low, high = (start * axis).sum(-1, True), (end * axis).sum(-1, True)
    foot = start - low * axis  # the axis's nearest point to the camera, from which `low` and `high` count
    lines = foot, axis, low, high, radius[:, None] ** 2 - (foot * foot).sum(-1, True)

    depths = []
    parts = len(start) // _CACHED_IMAGES + 1 if rays.is_cpu else 1
    for foot, axis, low, high, reach in zip(*(x.tensor_split(parts) for x in lines), strict=True):
        along, slant = foot @ unit, axis @ unit  # (n, C, R)
        spare = torch.addcmul(rays.new_full((), 1 + 1e-6), slant, slant, value=-1)
        root = (spare * reach).addcmul_(along, along).clamp_min_(1e-12).sqrt_()
        centre = torch.sub(along, root, out=root).mul_(slant).div_(spare).clamp_min_(low).clamp_max_(high)
        along.addcmul_(centre, slant)
        inside = torch.addcmul(reach, centre, centre, value=-1, out=centre).addcmul_(along, along)
        # A miss is first put far behind the camera; then all that is behind goes far ahead.
        depths.append(torch.threshold_(along.sub_(torch.threshold_(inside, 0, 1e4).sqrt_()), 0, 1e2).amin(1))
    return torch.cat(depths) / length
