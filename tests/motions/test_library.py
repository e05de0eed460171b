import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pbfm.errors import UserError
from pbfm.motions.clip import Clip
from pbfm.motions.formats.csv import write_csv
from pbfm.motions.library import MotionLibrary
from pbfm.motions.loading import load_clips
from pbfm.robot import features, g1
from pbfm.sampling import Sampler

SPIN = np.array([0.3, -0.5, 2.0])


def steady(seconds, fps):
    """Constant velocities: 1 m/s along x, `SPIN` in the pelvis frame, and 0.1 rad/s at every joint."""
    time = np.arange(round(seconds * fps) + 1)[:, None] / fps
    rotation = Rotation.from_euler("x", 0.4) * Rotation.from_rotvec(time * SPIN)
    quat = rotation.as_quat(scalar_first=True, canonical=True)  # so that its sign flips on the way
    return Clip("steady", np.hstack([time * [1, 0, 0], quat, np.tile(0.1 * time, 29)]), fps)


def library(clips):
    return MotionLibrary(clips, g1.g1(), "compact", "cpu")


@pytest.mark.parametrize("fps", [30, 50, 120])
def test_resampling_keeps_poses_and_velocities(fps):
    clip, expected = steady(3, fps).resampled(), steady(3, 50)
    np.testing.assert_allclose(np.abs(clip.qpos), np.abs(expected.qpos), atol=1e-9)
    np.testing.assert_allclose(clip.qvel(), np.tile([1, 0, 0, *SPIN, *[0.1] * 29], (151, 1)), atol=1e-8)


def test_a_mirrored_clip_is_the_mirror_image(walk, replay):
    clip = Clip("walk", walk[::20], 50, weight=2)
    ours, mirrored = (np.array([data.xpos[1:].copy() for _, data in replay(c.qpos)]) for c in (clip, clip.mirrored()))
    np.testing.assert_allclose(mirrored[:, [0, *(g1.MIRROR_ORDER + 1)]] * [1, -1, 1], ours, atol=1e-4)
    assert clip.mirrored().weight == 2


def test_nothing_reaches_from_one_clip_into_the_next():
    motions = library([steady(0.2, 50), steady(0.1, 30)])
    assert motions.lengths.tolist() == [11, 6]
    assert motions.ahead(torch.tensor([7, 11])).tolist() == [[8, 9, *[10] * 6], [12, 13, 14, 15, *[16] * 4]]
    assert motions.turn[10] == 0 and motions.turn[9] > 0.03
    assert set(motions.sample(2000, Sampler(0, "cpu")).tolist()) == set(range(16)) - {10}
    moving, held = motions.window(torch.tensor([2, 2]), torch.tensor([1, 0]))
    assert torch.equal(moving, motions.features[3:11])
    assert (held[:, features.JOINTS] == motions.features[2, features.JOINTS]).all()
    assert not held[:, features.JOINT_VELOCITY].any()


def test_frames_are_drawn_by_their_folders_weight_times_priority(tmp_path, walk):
    for folder, hints, qpos in (("a", "", walk), ("b", "weight = 3", walk[:67])):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "motions.toml").write_text(f"fps = 25\n{hints}")
        write_csv(tmp_path / folder / "walk.csv", qpos)
    motions = library(load_clips([tmp_path]))
    for priority, share in ((1, 2 / 3), (4, 1 / 3)):  # 198 frames at weight 1, and 132 at weight 3
        motions.priority[0] = priority
        second = motions.sample(20_000, Sampler(0, "cpu")) >= int(motions.starts[1])
        assert second.float().mean() == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("value", ["0", "-1", "nan", "true", '"2"'])
def test_a_bad_weight_is_refused(tmp_path, walk, value):
    (tmp_path / "motions.toml").write_text(f"fps = 50\nweight = {value}")
    write_csv(tmp_path / "walk.csv", walk)
    with pytest.raises(UserError, match=r"motions\.toml: weight is"):
        load_clips([tmp_path])


def test_pieces_tile_each_clip():
    motions = library([steady(31, 50), steady(1, 50)])
    assert motions.piece_start.tolist() == [0, 516, 1033, 1551]
    assert motions.piece_length.tolist() == [516, 517, 517, 50]


@pytest.mark.parametrize(("clips", "cause"), [([], "no clips"), ([steady(0.01, 100)], "shorter than")])
def test_unusable_clips_are_refused(clips, cause):
    with pytest.raises(UserError, match=cause):
        library(clips)
