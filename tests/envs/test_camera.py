from dataclasses import replace

import mujoco
import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pbfm.envs.config import NOMINAL, CameraConfig
from pbfm.envs.frames import encode_depth

EXACT = CameraConfig(period=1, noise=0, holes=0)
SENSORS = replace(NOMINAL, sensors=1.0)


def mujoco_depth(env, world, geoms):
    """The published pinhole and mount, with this world's mount error, by `mj_ray` against `geoms`."""
    model = env.sim.model
    data = mujoco.MjData(model)
    data.qpos = env.start_qpos[world]
    mujoco.mj_kinematics(model, data)
    model.geom_group[:] = ~geoms
    error = env.camera.errors[world].numpy()
    torso = data.body("torso_link").xmat.reshape(3, 3)
    origin = data.body("torso_link").xpos + torso @ (error[:3] + np.array([0.0488, 0.01, 0.4378]))
    mount = Rotation.from_euler("xyz", np.radians([0.68, 48, 0.3]) + error[3:6]).as_matrix()
    depth, groups = np.zeros((18, 32)), np.array([1, 0, 0, 0, 0, 0], np.uint8)
    for row, column in np.ndindex(18, 32):
        ray = torso @ mount @ [1, (32 - (16 + column + 0.5)) / 32.28, (18 - (18 + row + 0.5)) / 32.28]
        depth[row, column] = mujoco.mj_ray(model, data, origin, ray, groups, 1, -1, None)
    return np.where(depth < 0, 2.5, depth.clip(max=2.5))


@pytest.mark.parametrize("family", ["stairs_up", "rough", "boxes"])
def test_depth_of_terrain_and_limbs_agrees_with_mujoco(standing, family):
    env = standing(4, family, camera=replace(EXACT, top_row=18), randomisation=SENSORS)
    env.start_qpos[:, 7:] += env.random.symmetric(4, 29, size=0.3)
    env.start_qpos[2:, [7, 22, 23, 25]] = torch.tensor([-1.0, -0.7, -0.2, 0.3])  # the left knee and hand come into view
    seen = env.reset()
    ours = env.camera.render(seen.bodies, seen.heights.floor).numpy()
    bodies = [env.sim.model.body(body).name for body in env.sim.model.geom_bodyid]
    terrain = np.array([name == "world" for name in bodies])
    limbs = np.array([name.startswith(("left", "right")) for name in bodies])
    bare, truth = (np.array([mujoco_depth(env, w, geoms) for w in range(4)]) for geoms in (terrain, terrain | limbs))

    assert (truth < bare)[2:].mean() > 0.1
    np.testing.assert_allclose(ours, truth, atol=1e-3)


def test_encoding_is_a_reflected_gaussian_blur_in_bytes():
    depth = np.random.default_rng(0).uniform(0, 3, (4, 18, 32))
    blurred = ndimage.gaussian_filter(depth.clip(max=2.5), 1, mode="mirror", radius=1, axes=(1, 2))
    np.testing.assert_allclose(encode_depth(torch.tensor(depth).float()), blurred * 255 / 2.5, atol=0.501)


def test_noise_and_holes_have_their_sizes(standing, monkeypatch):
    images = []
    monkeypatch.setattr("pbfm.envs.camera.encode_depth", lambda image, blur: images.append(image) or image.byte())
    env = standing(64, camera=CameraConfig(period=1, top_row=18, noise=0.02, holes=0.05))
    seen = env.reset()
    holes = images[0] == 2.5
    error = (images[0] / env.camera.render(seen.bodies, seen.heights.floor) - 1)[~holes]
    assert holes.float().mean() == pytest.approx(0.05, abs=0.005)
    assert (error.mean(), error.std()) == pytest.approx((0, 0.02), abs=5e-4)


def test_a_blind_camera_shows_a_level_floor_where_there_are_stairs(standing):
    blind, flat = standing(1, "stairs_down", camera=replace(EXACT, blind=True)), standing(1, camera=EXACT)
    blind.start_qpos[:, :2] = 2.5
    blind.start_qpos[:, 2] = flat.start_qpos[:, 2] + 1
    assert (blind.reset().depth.int() - flat.reset().depth).abs().max() <= 1


@pytest.mark.parametrize("period", [1, 5])
def test_stacks_are_100_ms_apart_up_to_a_step_late_and_never_cross_a_reset(standing, monkeypatch, period):
    env = standing(20, camera=replace(EXACT, period=period), randomisation=SENSORS)
    seen, camera, world = env.reset(), env.camera, torch.arange(20)
    began, late, previous = torch.ones(20).long(), set(), torch.zeros(20)
    for now in range(1, 150):  # several laps of the ring; each frame shows the step at which it was taken
        frames = torch.full((20, 18, 32), now * 2.5 / 255)
        monkeypatch.setattr(camera, "render", lambda bodies, floor, due, frames=frames: frames[due])
        fresh = (now == 1) | ((now + 3 * world) % 67 == 0)
        began = torch.where(fresh, now, began)
        depth, arrived = camera.step(seen.bodies, seen.heights.floor, fresh)

        latency = (camera.errors[:, 6] > 0).long()
        late |= set(latency.tolist())
        newest = now - latency - (now - latency + 1 + world) % period
        taken = newest[:, None] - torch.arange(35, -1, -5)
        expected = taken * (taken >= began[:, None])
        assert torch.equal(camera.stack()[..., 0, 0].long(), expected)
        assert torch.equal(depth[arrived, 0, 0].long(), expected[arrived, -1])
        assert torch.equal(arrived, (expected[:, -1] > 0) & (expected[:, -1] != previous))
        previous = expected[:, -1]
    assert late == {0, 1}


def test_mount_errors_have_their_ranges(standing):
    env = standing(300, randomisation=SENSORS)
    env.reset()
    np.testing.assert_allclose(env.camera.errors[:, :6].abs().amax(0), [0.01] * 3 + [*np.radians([2, 3, 2])], rtol=0.03)


def test_the_image_does_not_depend_on_the_number_of_threads(standing, monkeypatch):
    env = standing(100, "boxes")
    seen, images = env.reset(), []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        images.append(env.camera.render(seen.bodies, seen.heights.floor))
    assert torch.equal(*images)
