import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from pbfm.envs.config import NOMINAL, EnvConfig, RandomisationConfig
from pbfm.envs.resets import Start
from pbfm.envs.sim.protocol import Push
from pbfm.envs.speed import env_rates
from pbfm.motions.library import MotionLibrary
from pbfm.motions.starter import starter_clips
from pbfm.robot import features
from pbfm.terrains.config import TerrainConfig

VARIED = RandomisationConfig(push_interval=(0.1, 0.2))


def everything(seen):
    parts = seen.sensed, seen.depth, seen.features, seen.heights.scan, seen.heights.feet, seen.penalties
    return torch.cat([part.flatten(1) for part in parts], 1)


def test_a_clips_frames_have_the_same_features_in_the_simulator(standing):
    env = standing(32, "stairs_down", features="full")
    library = MotionLibrary(starter_clips()[2:8], env.robot, "full", "cpu")
    frame = library.sample(32, env.random)
    env.set_starts(Start(library.qpos[frame], library.qvel[frame]), torch.full((32, 2), 2.5), torch.linspace(-3, 3, 32))
    torch.testing.assert_close(env.reset().features, library.features[frame], atol=1e-3, rtol=0)


def test_a_wild_action_moves_targets_no_faster_or_further_than_on_the_robot(standing):
    env = standing(2)
    env.reset()
    (low, high), slew = env.robot.target_limits.T, env.robot.target_slew
    expected = env.motors.target.numpy()
    for _ in range(40):
        env.step(torch.tensor([[50.0], [-50.0]]).expand(2, 29))
        expected = np.clip(expected + np.stack([slew, -slew]), low, high)
        np.testing.assert_allclose(env.motors.target, expected, atol=1e-5)
    np.testing.assert_allclose(expected, [high, low])


def test_the_feet_carry_the_robots_weight(standing):
    env = standing(2)
    env.reset()
    for _ in range(10):
        seen = env.step(env.action)
    contact = env.sim.step(env.motors.drive(env.action, env.joint_velocity), None).contact
    assert seen.foot_contact.all() and not contact[:, 2:].any()
    np.testing.assert_allclose(contact[:, :2, 2], env.robot.weight / 2, rtol=0.1)


def test_history_is_newest_first_and_a_reset_touches_only_its_own_worlds(standing):
    env, twin = standing(4, "boxes"), standing(4, "boxes")
    first, _ = env.reset(), twin.reset()
    steps = [(env.step(env.action + 0.01), twin.step(twin.action + 0.01))[0] for _ in range(8)]
    assert torch.equal(steps[-1].sensed, torch.stack([seen.sensed[:, 0] for seen in steps[:-4:-1]], 1))
    torch.testing.assert_close(steps[-1].sensed[:, 0], torch.cat([steps[-1].features[:, :64], 5 * env.action], 1))

    mask = torch.tensor([True, False, True, False])
    seen, undisturbed = env.step(env.action, reset=mask), twin.step(twin.action)
    assert seen.age.tolist() == [0, 9, 0, 9] and not seen.diverged.any()
    assert torch.equal(everything(seen)[~mask], everything(undisturbed)[~mask])
    assert torch.equal(seen.sensed[mask], first.sensed[mask]) and not seen.sensed[mask, 1:].any()
    assert not seen.penalties[mask].any() and not env.camera.stack()[mask, :-1].any()
    torch.testing.assert_close(env.step(env.action + 0.01).bodies.qpos[mask], steps[0].bodies.qpos[mask])


@pytest.mark.parametrize("cause", ["action", "velocity", "position"])
def test_a_non_finite_world_is_reset_and_reported_and_the_others_go_on(standing, tmp_path, monkeypatch, cause):
    monkeypatch.chdir(tmp_path)
    env, twin = (standing(3, "rough", randomisation=VARIED) for _ in range(2))
    env.reset(), twin.reset()
    action, qpos, qvel = env.action.clone(), env.start_qpos.clone(), env.start_qvel.clone()
    {"action": action, "velocity": qvel, "position": qpos}[cause][1, 2] = torch.nan
    env.sim.write(torch.tensor([False, True, False]), qpos, qvel)
    for step in range(8):
        seen, sound = env.step(env.action if step else action), twin.step(twin.action)
        assert seen.diverged.tolist() == [False, step == 0, False] and seen.age[1] == step
        assert everything(seen).isfinite().all()
        assert torch.equal(everything(seen)[::2], everything(sound)[::2])
    assert not list(tmp_path.iterdir())


def test_warnings_from_the_engines_threads_neither_hang_nor_print():
    script = """
import torch
from pbfm.envs.env import EnvConfig, VectorEnv
from pbfm.terrains.config import TerrainConfig
torch.set_num_threads(4)
env = VectorEnv(EnvConfig(terrain=TerrainConfig(("flat",), (0,))), 64)
env.reset()
for _ in range(20):
    env.sim.write(env.age >= 0, env.start_qpos, env.start_qvel + torch.nan)
    assert env.step(env.action).diverged.all()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_seed_fixes_the_run_and_a_saved_state_continues_it(standing):
    def run(env):
        return torch.stack([everything(env.step(env.random.symmetric(6, 29), env.age > 7)) for _ in range(12)])

    env, same, other = (standing(6, "platforms", seed, randomisation=VARIED) for seed in (1, 1, 2))
    env.reset(), same.reset(), other.reset()
    result = run(env)
    assert torch.equal(result, run(same)) and not torch.equal(result, run(other))
    resumed = standing(6, "platforms", 1, randomisation=VARIED)
    resumed.restore(env.state())
    assert torch.equal(run(resumed), run(env))


def test_bodies_and_sensors_vary_over_their_ranges(standing):
    env = standing(400, randomisation=RandomisationConfig(joint_offset=0))
    model, varied = env.sim.model, env.sim.batch.expanded
    seen = env.reset()
    noise = seen.sensed[:, 0, :64] - seen.features[:, :64]
    for values, low, high in (
        (varied("body_mass")[:, 1:] / model.body_mass[1:], 0.95, 1.05),
        (varied("body_ipos") - model.body_ipos, -0.02, 0.02),
        (varied("geom_friction")[..., 0], 0.5, 1.25),
        (noise[:, features.JOINTS], -0.01, 0.01),
        (noise[:, features.JOINT_VELOCITY], -0.5, 0.5),
        (noise[:, features.GRAVITY], -0.05, 0.05),
        (noise[:, features.GYRO], -0.05, 0.05),
    ):
        assert (values.min(), values.max()) == pytest.approx((low, high), abs=0.02 * (high - low))


def airborne(env):
    env.start_qpos[:, 2] += 4
    return env.reset()


def test_a_push_gives_its_impulse_in_the_world_frame_for_one_step(standing):
    env = standing(4)
    airborne(env)
    force = torch.tensor([200.0, -100.0, 0.0])
    env.step(env.action, push=Push(0, force.repeat(4, 1)))
    for _ in range(15):  # the limbs settle, and the pelvis moves with the rest
        seen = env.step(env.action)
    offsets = torch.tensor([link.com for link in env.robot.links])
    mass, bodies = torch.tensor([link.mass for link in env.robot.links]), seen.bodies
    lever = (bodies.rotation[:, :30] @ offsets[..., None])[..., 0]
    velocity = bodies.linear_velocity[:, :30] + torch.linalg.cross(bodies.angular_velocity[:, :30], lever)
    np.testing.assert_allclose((mass @ bodies.turn_to_world(velocity))[:, :2], [[4, -2]] * 4, atol=0.05)


def test_kicks_come_at_their_interval_and_reach_the_engine(standing):
    env = standing(50, randomisation=replace(NOMINAL, push=0.4, push_interval=(0.2, 0.2)))
    velocity = [airborne(env).bodies.qvel] + [env.step(env.action).bodies.qvel for _ in range(30)]
    change = torch.stack(velocity)[..., :2].diff(dim=0).abs().amax(-1)
    kicked = change > 0.02
    assert (kicked[10:] == kicked[:-10]).float().mean() > 0.99 and kicked.float().mean() == pytest.approx(0.1, abs=0.01)
    assert change.max() == pytest.approx(0.4, abs=0.02) and kicked.sum(1).max() < 15


@pytest.mark.parametrize(("stay_on_tile", "expected"), [(False, 0.01), (True, 5.01)])
def test_a_robot_that_leaves_comes_back_on_the_other_side(standing, stay_on_tile, expected):
    env = standing(1, terrain=TerrainConfig(("slope",), (0, 9)), stay_on_tile=stay_on_tile)
    env.start_qpos[0, 0], env.start_qvel[0, 0] = 9.99, 1.0
    airborne(env)
    assert [env.step(env.action).bodies.qpos[0, 0] for _ in range(2)] == pytest.approx(
        [expected, expected + 0.02], abs=1e-3
    )


def test_rates_are_counted_from_the_clock(monkeypatch):
    ticks = iter([0, 1, 1, 5, 5, 6, 6, 10])  # physics takes 1 s, and a full step 4 s
    monkeypatch.setattr("pbfm.envs.speed.perf_counter", lambda: next(ticks))
    assert env_rates(EnvConfig(terrain=TerrainConfig(("flat",), (0,))), 8, seconds=7) == (2, 8)
