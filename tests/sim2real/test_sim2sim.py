import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from pbfm.cli.main import main
from pbfm.envs.config import NOMINAL, CameraConfig, EnvConfig, PhysicsConfig
from pbfm.envs.env import VectorEnv
from pbfm.envs.frames import encode_depth
from pbfm.envs.resets import Start
from pbfm.robot import g1
from pbfm.robot.model import robot_spec
from pbfm.sim2real.sim.scoring import Motion, Tile
from pbfm.sim2real.sim.world import World, tile_model
from pbfm.terrains.config import TerrainConfig

POSE = g1.STANDING + np.r_[np.zeros(7), np.linspace(-0.2, 0.2, 29)]


def training_env(bundle, family):
    top_row = 17.5 - float(bundle.camera.rays[0, 0, 2]) * 32.28
    camera = CameraConfig(period=1, top_row=top_row, noise=0, holes=0)
    config = EnvConfig(terrain=TerrainConfig((family,), (9,)), camera=camera, randomisation=NOMINAL)
    env = VectorEnv(replace(config, physics=PhysicsConfig(substeps=10, joint_friction=0.01)), 1)
    start = Start(torch.tensor(POSE).float()[None], torch.zeros(1, 35))
    env.set_starts(start, torch.tensor([[2.4, 2.6]]), torch.tensor([0.4]))
    seen = env.reset()
    world = World(bundle, tile_model("mode15", family, 9))
    world.reset(seen.bodies.qpos[0].numpy(), np.zeros(35))
    return env, seen, world


def test_the_rendered_camera_sees_what_training_sees(bundle):
    _, seen, world = training_env(bundle, "stairs_up")
    depth = world.depth()
    difference = (encode_depth(torch.from_numpy(depth)).int() - seen.depth[0]).abs().float()
    assert seen.depth.float().std() > 5
    assert (difference.mean() < 0.5, difference.max() <= 3) == (True, True)
    assert world.frame().shape == (270, 480) and world.frame().all()
    assert np.array_equal(depth, world.depth(whole=False))


def test_the_robot_moves_as_in_training(bundle):
    env, seen, world = training_env(bundle, "flat")
    target = POSE[7:] + 0.1
    world.drive(target, bundle.kp, bundle.kd)
    for _ in range(15):
        seen = env.step(env.motors.actions.action(torch.tensor(target).float()[None]))
        world.advance(10)
    np.testing.assert_allclose(world.qpos, seen.bodies.qpos[0], atol=2e-3)
    assert (world.foot_forces > 16).tolist() == seen.foot_contact[0].tolist()


def test_gains_and_targets_reach_their_joints_in_a_shuffled_model(bundle):
    robot = g1.g1()
    children = {link.name: [child for child in robot.links if child.parent == link.name] for link in robot.links}

    def right_side_first(link):
        return [link, *(below for child in reversed(children[link.name]) for below in right_side_first(child))]

    poses = []
    for links in (robot.links, tuple(right_side_first(robot.links[0]))):
        order = [g1.JOINT_NAMES.index(link.joint) for link in links[1:]]
        motors = {name: getattr(robot, name)[order] for name in ("kp", "kd", "torque", "speed", "armature")}
        world = World(bundle, robot_spec(replace(robot, links=links, **motors)).compile())
        world.reset(POSE, np.zeros(35))
        world.drive(np.linspace(0, 0.3, 29), bundle.kp * np.linspace(0.5, 1, 29), bundle.kd)
        world.advance(30)
        poses.append(world.qpos)
    assert world.model.joint(1).name != g1.JOINT_NAMES[0]
    assert np.abs(poses[0] - POSE)[7:].mean() > 0.05
    np.testing.assert_allclose(*poses, atol=1e-6)


def test_scores_of_a_known_difference():
    qpos, qvel = np.tile(g1.STANDING, (11, 1)), np.zeros((11, 35))
    qvel[:, 0] = 0.5
    ours = Motion(qpos + np.r_[2.5, 2.5, np.zeros(5), np.full(29, 0.1)], np.zeros_like(qvel))
    ours.qpos[:, 3:7] = [(np.cos(a / 2), 0, 0, np.sin(a / 2)) for a in [1.0] + [1.2] * 10]
    ours.qvel[:, :2] = 0.2 * np.cos(1), 0.2 * np.sin(1)
    ours.qpos[6:, 2] -= 0.31
    scores = Tile("mode15", "flat", 0).score(ours, Motion(qpos, qvel), np.full((11, 2), 100), np.zeros((11, 3)))
    expected = {"fell": 1, "upright_s": 0.1, "joint_mae_rad": 0.1, "velocity_error_mps": 0.3, "foot_slip_mps": 0.2}
    expected |= {"heading_error_deg": np.degrees(0.2), "estimator_error_mps": 0.2}
    assert {name: float(scores[name]) for name in expected} == pytest.approx(expected, abs=1e-4)


def test_the_command_reports_sweeps_and_fails_on_a_threshold(bundle, tmp_path, capsys):
    standing = g1.STANDING[[0, 1, 2, 4, 5, 6, 3, *range(7, 36)]]
    np.savetxt(tmp_path / "stand.csv", np.tile(standing, (16, 1)), delimiter=",")
    command = ["sim2sim", str(bundle.folder), "--motions", str(tmp_path / "stand.csv"), "--fps", "50", "--out"]
    sweeps = ["--friction", "0.05", "--mass", "1", "2", "--delay-ms", "100"]
    assert main([*command, str(tmp_path / "strict"), *sweeps, "--max-joint-mae-rad", "0.001"]) == 1
    assert "FAILED: joint_mae_rad" in capsys.readouterr().out

    summary = json.loads((tmp_path / "strict/summary.json").read_text())
    assert summary.keys() >= {"fall_rate", "velocity_error_mps", "heading_error_deg", "foot_slip_mps", "by_terrain"}
    assert (summary["trials"], summary["max_action_error"] < 1e-5) == (1, True)
    errors = {name: sweep["joint_mae_rad"] for name, sweep in summary["by_condition"].items()}
    assert errors.pop("mass 1") == errors["nominal"] == summary["joint_mae_rad"]
    assert list(errors) == ["nominal", "friction 0.05", "mass 2", "delay_ms 100"]
    assert len(set(errors.values())) == 4
    assert "delay_ms 100" in (tmp_path / "strict/report.html").read_text()
    assert [row["clip"] for row in csv.DictReader((tmp_path / "strict/trials.csv").read_text().splitlines())] == [
        "stand"
    ]

    strict = str(tmp_path / "strict")
    assert main(["eval", "compare", strict, strict, "--out", str(tmp_path / "difference")]) == 0
    assert json.loads((tmp_path / "difference/summary.json").read_text())["joint_mae_rad"] == 0

    lenient = ["--friction", "--mass", "--delay-ms", "--max-joint-mae-rad", "3", "--max-fall-rate", "1"]
    assert main([*command, str(tmp_path / "lenient"), *lenient]) == 0
