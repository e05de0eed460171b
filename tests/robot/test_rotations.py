import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pbfm.robot.rotations import heading, quat_about, quat_multiply, quat_to_matrix, rotate_xy, wrap_angle

A, B = Rotation.random(100, 0), Rotation.random(100, 1)
ANGLES = np.linspace(-3, 3, 100)


def quat(rotation):
    return torch.from_numpy(rotation.as_quat(scalar_first=True))


def test_matrices_and_products_agree_with_scipy():
    np.testing.assert_allclose(quat_to_matrix(quat(A)), A.as_matrix(), atol=1e-12)
    np.testing.assert_allclose(quat_to_matrix(quat(A[0])), A[0].as_matrix(), atol=1e-12)
    np.testing.assert_allclose(quat_to_matrix(quat_multiply(quat(A), quat(B))), (A * B).as_matrix(), atol=1e-12)


@pytest.mark.parametrize("axis", range(3))
def test_quat_about(axis):
    expected = Rotation.from_rotvec(ANGLES[:, None] * np.eye(3)[axis])
    np.testing.assert_allclose(quat_about(axis, torch.from_numpy(ANGLES)), quat(expected), atol=1e-12)


@pytest.mark.parametrize("tilt", [(0, 0, 0), (0.3, -0.4, 0), (0, np.pi / 2, 0), (0, -np.pi / 2, 0), (2.5, 0, 0)])
def test_heading_ignores_tilt_even_on_the_face_or_back(tilt):
    turned = quat(Rotation.from_rotvec(ANGLES[:, None] * [0, 0, 1]) * Rotation.from_rotvec(tilt))
    np.testing.assert_allclose(heading(turned), ANGLES, atol=1e-9)
    np.testing.assert_allclose(heading(-turned), ANGLES, atol=1e-9)


def test_planar_turns_and_wrapping_agree_with_complex_numbers():
    angle = torch.from_numpy(ANGLES) * 7
    turn = torch.exp(1j * angle)
    torch.testing.assert_close(wrap_angle(angle), turn.angle())
    torch.testing.assert_close(
        rotate_xy(torch.tensor([2.0, -1.0]).double(), angle), torch.view_as_real((2 - 1j) * turn)
    )
