"""Forward kinematics of the G1, for clips and simulated robots alike."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.linalg import cross

from pbfm.robot import g1
from pbfm.robot.rotations import heading, quat_to_matrix, rotate_xy

BODY_NAMES = (*g1.LINK_NAMES, "head")


@dataclass(frozen=True)
class Bodies:
    """The state of N robots' 31 bodies (`BODY_NAMES`), each robot in its own heading frame.

    That frame has its origin at the pelvis, z up, and x along the robot's heading.
    """

    qpos: Tensor  # (N, 36)
    qvel: Tensor  # (N, 35)
    heading: Tensor  # (N,) rad, world frame
    position: Tensor  # (N, 31, 3) m
    rotation: Tensor  # (N, 31, 3, 3), body to heading frame
    linear_velocity: Tensor  # (N, 31, 3) m/s
    angular_velocity: Tensor  # (N, 31, 3) rad/s

    def select(self, robots: slice) -> "Bodies":
        return Bodies(*(x[robots] for x in vars(self).values()))

    def to_world(self, points: Tensor) -> Tensor:
        """World positions of points (N, P, 3) given in the heading frame."""
        return self.qpos[:, None, :3] + self.turn_to_world(points)

    def turn_to_world(self, vectors: Tensor) -> Tensor:
        """World directions of vectors (N, P, 3) given in the heading frame."""
        return torch.cat([rotate_xy(vectors[..., :2], self.heading[:, None]), vectors[..., 2:]], -1)


class Kinematics(nn.Module):
    """Maps `qpos` (N, 36) and `qvel` (N, 35) to `Bodies`."""

    def __init__(self, robot: g1.Robot) -> None:
        super().__init__()
        # The head is one more link, on a joint that never moves.
        links = robot.links[1:]
        self.parents = (*g1.PARENTS, g1.TORSO)
        axes = torch.tensor([*(link.axis for link in links), (0.0, 0.0, 0.0)])
        frames = torch.eye(4).repeat(len(axes), 1, 1)
        frames[:-1, :3, :3] = quat_to_matrix(torch.tensor([link.rotation for link in links]))
        frames[:, :3, 3] = torch.tensor([*(link.position for link in links), g1.HEAD_OFFSET])
        skew = torch.zeros_like(frames)
        skew[:, :3, :3] = cross(torch.eye(3)[None], axes[:, None])

        # Rodrigues: a link's transform is linear in (1, sin q, cos q).
        basis = torch.stack([frames + frames @ skew @ skew, frames @ skew, -frames @ skew @ skew])
        moved_by = torch.zeros(len(self.parents), len(axes))
        for body, parent in enumerate(self.parents[1:], 1):
            moved_by[body] = moved_by[parent]
            moved_by[body, body - 1] = 1

        self.basis = nn.Buffer(basis[..., None], persistent=False)
        self.axes = nn.Buffer(axes[:, None, :, None], persistent=False)
        self.moved_by = nn.Buffer(moved_by, persistent=False)
        capsule_links = torch.tensor([g1.LINK_NAMES.index(capsule.link) for capsule in g1.CAPSULES])
        self.capsule_links = nn.Buffer(capsule_links, persistent=False)
        ends = torch.tensor([(capsule.start, capsule.end) for capsule in g1.CAPSULES])
        self.capsule_local = nn.Buffer(ends[:, :, None, :, None], persistent=False)
        self.capsule_radius = nn.Buffer(torch.tensor([c.radius for c in g1.CAPSULES]), persistent=False)

    def forward(self, qpos: Tensor, qvel: Tensor) -> Bodies:
        # Robots come last in these shapes: sums of elementwise products beat batches of 3x3 matrix products.
        yaw = heading(qpos[:, 3:7])
        root = torch.cat([quat_to_matrix(qpos[:, 3:7]), qvel[:, :3, None]], 2).permute(1, 2, 0).contiguous()
        cos, sin = yaw.cos(), yaw.sin()
        root = torch.stack([cos * root[0] + sin * root[1], cos * root[1] - sin * root[0], root[2]])
        tilt, root_velocity = root[:, :3], root[:, 3]

        angle = nn.functional.pad(qpos[:, 7:].T, (0, 0, 0, 1)).contiguous()[:, None, None]
        local = torch.addcmul(torch.addcmul(self.basis[0], self.basis[1], angle.sin()), self.basis[2], angle.cos())
        chain = [nn.functional.pad(tilt, (0, 0, 0, 1))]
        for transform, parent in zip(local.unbind(0), self.parents[1:], strict=True):
            chain.append((chain[parent].unsqueeze(2) * transform).sum(1))
        frames = torch.stack(chain)  # (31, 3, 4, N)
        rotation, position = frames[:, :, :3], frames[:, :, 3]

        speed = nn.functional.pad(qvel[:, 3:].T, (0, 0, 0, 1)).contiguous()
        spin = (rotation[1:] * self.axes).sum(2) * speed[3:, None]
        twist = torch.cat([spin, cross(position[1:], spin, dim=1)], 1)  # each joint's, about the pelvis
        twist = (self.moved_by @ twist.flatten(1)).unflatten(1, (6, -1))
        angular = twist[:, :3] + (tilt * speed[:3]).sum(1)
        linear = twist[:, 3:] + cross(angular, position, dim=1) + root_velocity
        return Bodies(qpos, qvel, yaw, *(x.movedim(-1, 0) for x in (position, rotation, linear, angular)))

    def capsule_ends(self, bodies: Bodies) -> Tensor:
        """Both ends (N, C, 2, 3) of each of `g1.CAPSULES`, in the heading frame."""
        position, rotation = (x.movedim(0, -1)[self.capsule_links, None] for x in (bodies.position, bodies.rotation))
        return (position + (rotation * self.capsule_local).sum(3)).movedim(-1, 0)
