import numpy as np
import torch

from pbfm.envs.config import ScanConfig
from pbfm.robot import g1


def measured(env, x, y, turn=(1, 0, 0, 0)):
    qpos = env.start_qpos.clone()
    qpos[:, 0], qpos[:, 1], qpos[:, 2], qpos[:, 3:7] = x, y, 0.784, torch.tensor(turn)
    return env.measure_heights(env.kinematics(qpos, env.start_qvel))


def test_the_scan_turns_with_the_robot(standing):
    env = standing(1, "stairs_down", scan=ScanConfig(x=(0.1, 1.3), y=(-1.0, 0.0), shape=(5, 2), from_feet=(0.1, 0.45)))
    # On the rim, facing +y and the 20 cm stairs that begin 0.3 m ahead. To its right, only one step is in line.
    heights = measured(env, 3.4, 0.2, turn=(0.5**0.5, 0, 0, 0.5**0.5))
    grid, by_feet = heights.scan[0].split(10)
    np.testing.assert_allclose(grid.view(5, 2).T, [[0, 0.2, 0.2, 0.2, 0.2], [0, 0.2, 0.4, 0.5, 0.5]], atol=1e-5)
    np.testing.assert_allclose(by_feet, [0, 0.2, 0, 0.2], atol=1e-5)
    np.testing.assert_allclose(heights.feet, g1.SOLE_DEPTH, atol=2e-3)


def test_the_floor_rises_smoothly_over_stairs_and_a_toe_over_a_step_counts(standing):
    heights = measured(standing(120, "stairs_down"), 0.2 + torch.arange(120) / 100, 2.5)
    assert abs(heights.floor[0]) < 1e-5 and heights.floor[-1] > 0.6
    assert heights.floor.diff().abs().max() < 0.05
    np.testing.assert_allclose(heights.feet[[10, 24], 0], [g1.SOLE_DEPTH, g1.SOLE_DEPTH - 0.2], atol=2e-3)


def test_a_swinging_foot_is_measured_from_the_step_that_it_is_about_to_meet(standing):
    env = standing(3, "stairs_down")
    env.start_qvel[:, 0] = torch.tensor([0.0, 2.0, -2.0])
    heights = measured(env, 0.2, 2.5)
    np.testing.assert_allclose(heights.feet[:, 0] - g1.SOLE_DEPTH, [0, -0.2, 0], atol=2e-3)
