from dataclasses import replace

import mujoco
import numpy as np
import pytest
import torch

from pbfm.envs.anchor import Anchor
from pbfm.envs.config import NOMINAL, EnvConfig
from pbfm.envs.env import VectorEnv
from pbfm.envs.instructions import encode_instructions, heading_reward, lead, velocity_reward
from pbfm.envs.match import ERROR_SIZE, Match
from pbfm.envs.segments import TRACK, draw_segments
from pbfm.envs.task import REWARD_NAMES, TrainingTask
from pbfm.envs.task_config import MatchConfig, TaskConfig
from pbfm.motions.clip import Clip
from pbfm.motions.library import MotionLibrary
from pbfm.robot import g1
from pbfm.robot.actions import ActionMap
from pbfm.robot.kinematics import Kinematics
from pbfm.robot.model import robot_spec
from pbfm.sampling import Sampler
from pbfm.terrains.config import TerrainConfig

PLAIN = TaskConfig(guided=1, strict=1, goals=0, intents=0, dropped=0, perturbed=0)


def gliding(speed):
    """A standing robot that travels along x with no steps, so that no real robot can follow it."""
    qpos = np.tile(g1.STANDING, (2000, 1))
    qpos[:, 0] = speed * g1.CONTROL_DT * np.arange(len(qpos))
    return MotionLibrary([Clip("glide", qpos, g1.CONTROL_HZ)], g1.g1(), "compact", "cpu")


def task_on(library, config=PLAIN, count=6):
    env = VectorEnv(EnvConfig(terrain=TerrainConfig(("flat",), (0,)), randomisation=NOMINAL), count)
    return TrainingTask(config, env, library)


def test_a_robot_on_its_frame_earns_the_whole_match_reward_and_is_told_its_clips_velocity():
    step = task_on(gliding(0.7)).reset()
    rewards = dict(zip(REWARD_NAMES, step.rewards.T, strict=True))
    assert rewards["match"].min() > 0.99
    assert rewards["velocity"].abs().max() < 1e-4
    torch.testing.assert_close(step.instructions, torch.tensor([0, 0, 1, 0.7, 0, 1]).expand(6, 6), atol=1e-3, rtol=0)


def test_a_strict_world_is_reset_after_it_is_lost_and_its_last_step_is_seen():
    task = task_on(gliding(0.0))
    step, losses = task.reset(), 0
    task.time_left[:] = 500
    for _ in range(90):
        previous, step = step, task.step(torch.ones(6, 29))
        assert torch.equal(step.observation.age == 0, previous.done)
        assert not step.continued[previous.done].any()
        assert step.continued[step.lost].all()
        losses += step.lost.sum()
    assert losses >= 6


def test_other_worlds_go_on_after_a_fall_until_their_time_limit():
    task = task_on(gliding(0.0), replace(PLAIN, strict=0, lying=1, episode_steps=20))
    step, ages = task.reset(), set()
    assert step.observation.features[:, 64].max() < 0.35
    task.time_left[:] = 20
    for _ in range(45):
        step = task.step(torch.zeros(6, 29))
        assert not step.lost.any()
        ages |= set(step.observation.age[step.done].tolist())
    assert ages == {20}


def test_instructions_are_dropped_independently_and_only_guided_worlds_get_any():
    guided = torch.arange(8000) < 6000
    drawn = draw_segments(replace(PLAIN, dropped=0.3), gliding(0.5), guided, Sampler(0, torch.device("cpu")))
    assert (drawn.stride == TRACK).all()
    assert not (drawn.has_heading | drawn.has_velocity)[~guided].any()
    both = (drawn.has_heading & drawn.has_velocity)[guided].float().mean().item()
    assert both == pytest.approx(0.7**2, abs=0.02)


def test_instructions_depart_from_their_clip_independently():
    everyone = torch.ones(8000, dtype=torch.bool)
    drawn = draw_segments(replace(PLAIN, perturbed=0.3), gliding(0.5), everyone, Sampler(0, torch.device("cpu")))
    turned, scaled = drawn.turn != 0, drawn.gain != 1
    shares = [mask.float().mean().item() for mask in (turned, scaled, turned & scaled)]
    assert shares == pytest.approx([0.3, 0.3, 0.09], abs=0.02)


def test_worlds_do_not_reach_their_time_limits_together():
    task = task_on(gliding(0.0), replace(PLAIN, strict=0, episode_steps=20), count=60)
    ends = torch.stack([task.reset().done, *(task.step(torch.zeros(60, 29)).done for _ in range(41))])
    assert (ends.sum(0) == 2).all()
    assert ends.sum(1).max() <= 10


def test_stop_and_face_ahead_differ_from_no_instruction():
    given, zero = torch.tensor([True, False]), torch.zeros(2)
    assert encode_instructions(zero, given, torch.zeros(2, 2), given).tolist() == [[0, 0, 1, 0, 0, 1], [0] * 6]


def test_root_rewards_follow_the_published_formulas():
    assert heading_reward(torch.tensor([0, torch.pi / 2, torch.pi])).tolist() == pytest.approx([0, -1, -2])
    assert velocity_reward(torch.tensor([[0.25, 0], [0.6, 0.8]])).tolist() == pytest.approx([-0.125, -1.5])


def test_the_anchor_leads_by_the_torque_that_mujoco_needs_to_hold_the_arms():
    robot, qpos = g1.g1(), g1.STANDING.copy()
    qpos[22:] += np.random.default_rng(0).uniform(-0.6, 0.6, 14)
    model = robot_spec(robot).compile()
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_forward(model, data)
    poses, actions = torch.tensor(qpos).float()[None], ActionMap(robot)
    action = Anchor(robot, actions)(poses[:, 7:] - actions.pose, Kinematics(robot)(poses, torch.zeros(1, 35)))
    torque = robot.kp * (actions.target(action)[0].numpy() - qpos[7:])
    np.testing.assert_allclose(torque[12:], data.qfrc_bias[18:], atol=1e-3)
    np.testing.assert_allclose(torque[:12], 0, atol=1e-3)


def test_the_heading_peak_is_a_bell_of_its_height_and_width():
    errors = torch.tensor([0.0, -0.2, 0.2, 1.5, 2 * torch.pi])
    bell = heading_reward(errors, 0.1) - heading_reward(errors) + 0.1
    assert bell.tolist() == pytest.approx([0.1, 0.1 / np.e, 0.1 / np.e, 0, 0.1], abs=1e-3)


@pytest.mark.parametrize(("speed", "miss"), [(0.7, 0.1), (-0.4, 0.1), (0.1, 0.05), (0.0, 0.0)])
def test_a_speed_lead_moves_the_velocity_reward_and_not_the_instruction(speed, miss):
    step = task_on(gliding(speed), replace(PLAIN, speed_lead=0.1)).reset()
    assert step.rewards[:, REWARD_NAMES.index("velocity")].tolist() == pytest.approx([-2 * miss**2] * 6, abs=1e-3)
    assert step.instructions[:, 3].tolist() == pytest.approx([speed] * 6, abs=1e-3)


def test_a_speed_lead_points_the_way_of_travel():
    assert lead(torch.tensor([[-0.6, 0.8]]), 0.1)[0].tolist() == pytest.approx([-0.06, 0.08])


def test_only_the_wide_match_tells_a_far_pose_from_a_farther_one():
    match = Match(MatchConfig(), torch.device("cpu"))
    errors = torch.tensor([0.0, 3.0, 4.0])[:, None].expand(3, ERROR_SIZE)
    assert match.reward(errors).tolist() == pytest.approx([1, 0, 0], abs=1e-4)
    exact, far, farther = match.reward(errors, wide=0.5)
    assert exact == pytest.approx(1)
    assert far > 2 * farther > 0.02
