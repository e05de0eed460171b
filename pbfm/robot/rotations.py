"""Batched rotations on torch tensors. Quaternions are w, x, y, z."""

import torch
from torch import Tensor


def quat_multiply(a: Tensor, b: Tensor) -> Tensor:
    """The rotation `b` followed by `a`, each (..., 4)."""
    aw, ax, ay, az = a.unbind(-1)
    bw, bx, by, bz = b.unbind(-1)
    return torch.stack(
        [
            aw * bw - ax * bx - ay * by - az * bz,
            aw * bx + ax * bw + ay * bz - az * by,
            aw * by - ax * bz + ay * bw + az * bx,
            aw * bz + ax * by - ay * bx + az * bw,
        ],
        -1,
    )


def quat_about(axis: int, angle: Tensor) -> Tensor:
    """Quaternions (..., 4) for rotations by `angle` (...) about the x (0), y (1) or z (2) axis."""
    parts = [torch.cos(angle / 2), *[torch.zeros_like(angle)] * 3]
    parts[axis + 1] = torch.sin(angle / 2)
    return torch.stack(parts, -1)


def quat_to_matrix(quat: Tensor) -> Tensor:
    """Rotation matrices (..., 3, 3) of unit quaternions (..., 4)."""
    eye = torch.eye(3, dtype=quat.dtype, device=quat.device)
    w, v = quat[..., None, :1], quat[..., None, 1:]
    skew = torch.linalg.cross(*torch.broadcast_tensors(eye, v))
    return eye + 2 * (w * skew + v.mT * v - eye * (v * v).sum(-1, keepdim=True))


def heading(quat: Tensor) -> Tensor:
    """The twist of an orientation about the vertical (rad, in [-pi, pi]).

    For an upright robot this is the direction that it faces. Unlike the direction of the pelvis x axis it
    stays defined on its face or back; its one singular pose is exactly upside down.
    """
    w, z = quat[..., 0], quat[..., 3]
    return torch.atan2(2 * w * z, w * w - z * z)


def wrap_angle(angle: Tensor) -> Tensor:
    """The same angle in [-pi, pi)."""
    return (angle + torch.pi) % (2 * torch.pi) - torch.pi


def rotate_xy(vector: Tensor, angle: Tensor) -> Tensor:
    """Turn planar vectors (..., 2) anticlockwise by `angle` (...)."""
    cos, sin = angle.cos(), angle.sin()
    x, y = vector.unbind(-1)
    return torch.stack([cos * x - sin * y, sin * x + cos * y], -1)
