import copy
import time

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pbfm.envs.camera import MOUNT_ANGLES_DEG
from pbfm.errors import UserError
from pbfm.robot import g1
from pbfm.sim2real.depth import Alignment, Pinhole, check_floor
from pbfm.sim2real.sim.world import World, tile_model

LENS = Pinhole(480, 270, 238.0, 245.0, 243.2, 131.7)


def standing(bundle, family="flat", lift=0.0, camera=0):
    """`camera` is the error in the true mount's roll, pitch and yaw, in degrees."""
    mount, true = Rotation.from_euler("xyz", np.add(MOUNT_ANGLES_DEG, camera), True).as_matrix(), copy.copy(bundle)
    true.camera = bundle.camera._replace(mount_rotation=mount)
    world = World(true, tile_model("mode15", family, 9))
    qpos = g1.STANDING.copy()
    qpos[:3] += (2.5, 2.5, lift)
    qpos[3:7], qpos[19:22] = (0.8, 0, 0, 0.6), (0.3, 0.1, 0.15)  # turned, and bent at the waist
    world.reset(qpos, np.zeros(35))
    return world


def test_rays_land_where_the_cameras_library_projects_them(bundle):
    rs = pytest.importorskip("pyrealsense2", exc_type=ImportError)
    lens = rs.intrinsics()
    for name, value in LENS._asdict().items():
        setattr(lens, name, value)
    pixels = [rs.rs2_project_point_to_pixel(lens, [-y, -z, x]) for x, y, z in bundle.camera.rays.reshape(-1, 3)]
    rows, columns = Alignment(bundle.camera, LENS).pixels
    assert np.abs(np.column_stack([columns.ravel(), rows.ravel()]) - pixels).max() <= 0.501


def test_a_lens_just_too_narrow_repeats_its_edge_and_a_narrower_one_is_refused(bundle):
    assert (Alignment(bundle.camera, LENS._replace(ppy=140))(np.full((270, 480), 900), 0.001) == np.float32(0.9)).all()
    with pytest.raises(UserError, match="too narrow"):
        Alignment(bundle.camera, LENS._replace(fy=350))


def test_frames_of_a_software_realsense_become_aligned_metres(bundle):
    rs = pytest.importorskip("pyrealsense2", exc_type=ImportError)
    from pbfm.sim2real.realsense import RealSense

    with pytest.raises(UserError, match="no RealSense camera"):
        RealSense(bundle.camera, [])
    device, stream, lens = rs.software_device(), rs.video_stream(), rs.intrinsics()
    for name, value in LENS._asdict().items():
        setattr(lens, name, value)
    stream.type, stream.fmt, stream.bpp, stream.intrinsics = rs.stream.depth, rs.format.z16, 2, lens
    stream.width, stream.height, stream.fps = 480, 270, 60
    sensor = device.add_sensor("Depth")
    profile = sensor.add_video_stream(stream)
    sensor.add_read_only_option(rs.option.depth_units, 0.0005)
    device.register_info(rs.camera_info.serial_number, "42")
    with pytest.raises(UserError, match="--camera-serial: 42"):
        RealSense(bundle.camera, [device], "7")

    # A plane that leans away upwards and to the left, with a hole and a part out of range.
    rows, columns = np.indices((270, 480))
    metres = 1 / (1 - 0.8 * (LENS.ppy - rows) / LENS.fy - 0.3 * (LENS.ppx - columns) / LENS.fx)
    metres[250:, :240], metres[250:, 240:] = 0, 9
    frame = rs.software_video_frame()
    frame.pixels = np.rint(metres / 0.0005).astype(np.uint16)
    frame.bpp, frame.stride, frame.depth_units, frame.profile = 2, 960, 0.0005, profile.as_video_stream_profile()
    with RealSense(bundle.camera, [device]) as camera:
        assert camera.newest() is None
        before = time.monotonic()
        sensor.on_video_frame(frame)
        image = camera.newest()
    assert image.received >= before
    _, left, up = np.moveaxis(bundle.camera.rays, -1, 0)
    np.testing.assert_allclose(image.depth[:16], 1 / (1 - 0.8 * up - 0.3 * left)[:16], atol=0.005)
    assert (image.depth[-1] == 2.5).all()


def test_the_floor_check_measures_a_slightly_moved_camera_through_noise_and_holes(bundle, runtime):
    world, random = standing(bundle, camera=(0, 2, 0)), np.random.default_rng(0)
    depth = world.depth() * random.normal(1, 0.01, (18, 32))
    depth[random.random((18, 32)) < 0.1] = 2.5
    words = check_floor(bundle.camera, depth, runtime.torso(world.readings)).replace("°", "").split()
    assert [float(words[i]) for i in (5, 8, 12)] == pytest.approx([2, 0, 0], abs=0.6)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"camera": (0, -5, 0)}, r"-[45]\.\d° in pitch"),
        ({"camera": (8, 0, 0)}, r"\+[45]\.\d° in roll"),
        ({"lift": 0.1}, r"\+(9|10)\.\d cm in height"),
        ({"camera": (0, -60, 0)}, "a reading for only"),
        ({"family": "boxes"}, "not flat|off by"),
    ],
)
def test_the_floor_check_refuses(bundle, runtime, setting, cause):
    world = standing(bundle, **setting)
    with pytest.raises(UserError, match=cause):
        check_floor(bundle.camera, world.depth(whole=False), runtime.torso(world.readings))
