from dataclasses import replace

import pytest
import torch

from pbfm.envs.config import NOMINAL, RandomisationConfig
from pbfm.envs.motors import Motors
from pbfm.robot import g1
from pbfm.sampling import Sampler

N, KNEE = 1000, 3
POSE, ZERO = torch.tensor(g1.DEFAULT_POSE).float().repeat(N, 1), torch.zeros(N, 29)


def motors(config):
    result = Motors(g1.g1(), config, Sampler(0, "cpu"), N)
    result.reset(torch.ones(N, dtype=torch.bool), POSE)
    return result


@pytest.mark.parametrize(
    ("speed", "low", "high"), [(0, -139, 139), (5, -139, 104.25), (-10, -69.5, 139), (50, -139, 0)]
)
def test_torque_falls_with_speed_but_braking_does_not(speed, low, high):
    drive = motors(NOMINAL).drive(ZERO, ZERO + speed)
    assert (drive.low[0, KNEE], drive.high[0, KNEE]) == pytest.approx((low, high))


def test_a_delayed_action_arrives_in_part_and_then_in_full():
    delayed = motors(replace(NOMINAL, delay=0.5))
    first, second = ((delayed.drive(ZERO + 0.1, ZERO).target - POSE) / (0.1 * delayed.actions.scale) for _ in range(2))
    assert (first.min(), first.mean(), first.max()) == pytest.approx((0.5, 0.75, 1), abs=0.01)
    assert first.std(1).max() < 1e-4  # all of a robot's joints share one delay
    torch.testing.assert_close(second, ZERO + 1)


def test_errors_have_their_ranges_and_change_only_on_reset():
    varied = motors(RandomisationConfig(gains=0.25, torque=0.1, joint_offset=0.02))
    drive = varied.drive(ZERO, ZERO)
    errors = drive.kp / varied.kp - 1, drive.kd / varied.kd - 1, drive.extra / varied.torque, drive.target - POSE
    for error, size in zip(errors, (0.25, 0.25, 0.1, 0.02), strict=True):
        assert (error.min(), error.max()) == pytest.approx((-size, size), rel=0.01)
    mask = torch.arange(N) % 3 == 0
    varied.reset(mask, POSE)
    later = varied.drive(ZERO, ZERO)
    assert torch.equal((later.kp != drive.kp).any(1), mask)
    assert (later.extra != drive.extra).any(1).all()
