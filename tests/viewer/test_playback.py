import math

import mujoco
import numpy as np
import pytest
import torch

from pbfm.errors import UserError
from pbfm.robot import g1
from pbfm.robot.model import robot_spec
from pbfm.robot.rotations import heading
from pbfm.terrains.config import TerrainConfig
from pbfm.terrains.ground import Ground
from pbfm.terrains.map import TerrainMap
from pbfm.viewer.figure import Figure
from pbfm.viewer.playback import ClipPlayback, PolicyPlayback, Request
from pbfm.viewer.stage import ground_mesh
from tests.prompts.random_policy import circling


def advanced(playback, steps):
    for _ in range(steps):
        playback.step()
    return playback.moment()


def test_the_figures_parts_are_where_mujoco_puts_their_links(figure):
    qpos = g1.STANDING + np.random.default_rng(0).normal(0, 0.5, 36)
    qpos[3:7] /= np.linalg.norm(qpos[3:7])
    model = robot_spec(g1.g1()).compile()
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    bodies = [part.link + 1 for part in figure.parts]
    positions, rotations = figure.placed(qpos)
    assert positions == pytest.approx(data.xpos[bodies], abs=1e-5)
    assert rotations.reshape(-1, 9) == pytest.approx(data.xmat[bodies], abs=1e-5)


def test_unitrees_meshes_stand_on_the_floor_at_the_robots_height(shared):
    figure = Figure(g1.g1(), shared / "robot")
    placed = zip(figure.parts, *figure.placed(g1.STANDING), strict=True)
    heights = np.concatenate([part.mesh.vertices @ turn[2] + at[2] for part, at, turn in placed])
    assert (heights.min(), heights.max()) == pytest.approx((0, 1.32), abs=0.015)


def test_a_folder_with_no_model_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"g1\.xml"):
        Figure(g1.g1(), tmp_path)


def test_the_ground_repeats_beyond_the_map():
    ground = Ground(ground_mesh(TerrainMap(TerrainConfig(("stairs_up",), (9,)))), torch.device("cpu"))
    heights = ground.height(torch.tensor([2.5, 7.5, -2.5, 5.0]), torch.tensor([2.5, 2.5, 7.5, 2.5]))
    assert heights.tolist() == pytest.approx([-1, -1, -1, 0], abs=1e-4)


def test_the_ghost_is_the_clips_frame_turned_to_the_robots_start(policy):
    clip = circling(turn=0.4, facing=2.0)
    moment = advanced(PolicyPlayback(policy, Request(clip), "stairs_up", 9), 10)
    assert moment.reference[7:] == pytest.approx(clip.qpos[10, 7:])
    assert moment.reference[:3] == pytest.approx([*moment.qpos[:2], 0.784 - 1], abs=1e-3)
    assert heading(torch.tensor(moment.reference[3:7])).item() == pytest.approx(0.08, abs=1e-4)


def test_steering_keeps_a_motions_time_and_a_new_prompt_begins_at_zero(policy):
    clip = circling()
    playback = PolicyPlayback(policy, Request(clip))
    advanced(playback, 5)
    playback.ask(Request(clip, velocity=(0.2, 0.1), heading_deg=90))
    row = playback.simulation.prompt.at(playback.simulation.steps)
    assert [playback.moment().seconds, row.heading.item(), *row.velocity[0]] == pytest.approx(
        [0.1, math.pi / 2, 0.2, 0.1]
    )
    playback.ask(Request(clip, goal=30))
    assert playback.moment().seconds == 0
    assert playback.moment().reference[7:] == pytest.approx(clip.qpos[30, 7:])


def test_a_push_lasts_ten_steps_and_moves_the_robot_that_way(policy):
    calm, pushed = PolicyPlayback(policy, Request()), PolicyPlayback(policy, Request())
    pushed.push(300, 90)
    assert advanced(pushed, 10).push == pytest.approx([0, 300, 0], abs=1e-3)
    assert advanced(pushed, 1).push is None
    assert pushed.moment().qpos[1] > advanced(calm, 11).qpos[1] + 0.1


def test_a_clip_plays_in_real_time_and_loops():
    clip = circling(seconds=1)
    playback = ClipPlayback(clip.resampled(100))
    assert advanced(playback, 20).qpos[2:] == pytest.approx(clip.qpos[20, 2:])
    assert advanced(playback, 31).seconds == 0
