import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pbfm.motions.starter import starter_clips
from pbfm.robot import g1


def test_is_a_few_minutes_and_the_same_every_time(starter):
    assert min(clip.seconds for clip in starter.values()) >= 10
    assert 180 < sum(clip.seconds for clip in starter.values()) < 360
    for clip in starter_clips():
        np.testing.assert_array_equal(clip.qpos, starter[clip.name].qpos)


def test_feet_neither_slide_nor_sink_and_clear_the_floor(starter, sole_points):
    for name, clip in starter.items():
        points = sole_points(clip.qpos)
        height = points[..., 2]
        down = (height[1:] < 1e-3) & (height[:-1] < 1e-3)
        speed = np.linalg.norm(np.diff(points[..., :2], axis=0), axis=-1) * clip.fps
        assert speed[down].max() < 2e-3, name
        assert np.abs(height.min((1, 2))).max() < 1e-4, name
        for foot in height.min(-1).T:
            swings = np.split(foot, np.flatnonzero(foot < 1e-3))
            assert all(0.06 < swing.max() < 0.1 for swing in swings if len(swing) > 1), name


def test_stays_within_the_robots_limits_and_clear_of_itself(starter, replay):
    low, high = g1.JOINT_LIMITS.T
    for name, clip in starter.items():
        assert ((low < clip.qpos[:, 7:]) & (clip.qpos[:, 7:] < high)).all(), name
        assert (np.abs(clip.qvel()[:, 6:]) < 0.75 * g1.g1().speed).all(), name
        for model, data in replay(clip.qpos[::3]):
            mujoco.mj_collision(model, data)
            assert data.ncon == 0, name


@pytest.mark.parametrize(
    ("name", "second", "expected"),
    [
        ("stand", 3, (0, 0, 0)),
        ("walk_fast", 4, (1.0, 0, 0)),
        ("walk_backward", 7.5, (-0.5, 0, 0)),
        ("side_step", 2.2, (0, 0.25, 0)),
        ("turn_right", 6.2, (0, 0, -1.0)),
        ("walk_left", 2.5, (0.4, 0, 0.7)),
    ],
)
def test_moves_as_named(starter, name, second, expected):
    clip = starter[name]
    frames = slice(round(second * clip.fps), round((second + 1.7) * clip.fps))
    qvel = clip.qvel()[frames]
    velocity = Rotation.from_quat(clip.qpos[frames, 3:7], scalar_first=True).inv().apply(qvel[:, :3])
    np.testing.assert_allclose([*velocity.mean(0)[:2], qvel[:, 5].mean()], expected, atol=0.03)


@pytest.mark.parametrize("name", ["walk", "walk_fast", "walk_backward", "side_step", "walk_left", "squat"])
def test_is_dynamically_balanced(starter, replay, sole_points, name):
    """The zero-moment point of the whole body, by MuJoCo's momenta, stays under the supporting feet."""
    clip = starter[name]
    centres, spins = [], []
    for (model, data), qvel in zip(replay(clip.qpos), clip.qvel(), strict=True):
        data.qvel = qvel
        for stage in (mujoco.mj_comPos, mujoco.mj_comVel, mujoco.mj_subtreeVel):
            stage(model, data)
        centres.append(data.subtree_com[1].copy())
        spins.append(data.subtree_angmom[1] / model.body_subtreemass[1])
    centre = np.array(centres)
    force = np.gradient(np.gradient(centre, axis=0), axis=0) * clip.fps**2 + [0, 0, g1.GRAVITY]
    torque = np.gradient(spins, axis=0) * clip.fps
    zmp = centre[:, :2] - (centre[:, 2:] * force[:, :2] + torque[:, [1, 0]] * [1, -1]) / force[:, 2:]

    points = sole_points(clip.qpos).reshape(-1, 8, 3)
    directions = np.exp(2j * np.pi * np.arange(32) / 32).view(float).reshape(-1, 2)
    reach = np.where(points[..., 2:] < 1e-3, points[..., :2] @ directions.T, -np.inf).max(1)
    outside = (zmp @ directions.T - reach).max(1)
    assert (outside < 0.01).mean() > 0.95
