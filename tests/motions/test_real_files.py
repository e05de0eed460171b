"""Other projects' own files. These are skipped where the data is absent."""

import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from pbfm.motions.loading import load_clips, read_each
from pbfm.motions.recording import Hints


@pytest.fixture(scope="module")
def motions(shared):
    return shared / "motions"


def read(path):
    recordings, problems = read_each([path], Hints(), lambda recording: recording)
    assert not problems
    return recordings


@pytest.mark.parametrize(
    ("folder", "form"),
    [
        ("unseen/g1_moves", "unitree_csv"),
        ("unseen/unitree_dance", "unitree_csv"),
        ("unseen/kimodo", "kimodo_csv"),
        ("unseen/soma", "soma_csv"),
        ("unseen/twist2", "gmr_pkl"),
        ("formats/gmt_pkl_23dof", "gmt_pkl"),
        ("formats/asap_joblib_23dof", "asap_pkl"),
        ("formats/pbhc_joblib_23dof", "pbhc_pkl"),
        ("formats/mimickit_pkl", "mimickit_pkl"),
        ("formats/beyondmimic_npz/g1_spinkick.npz", "beyondmimic_npz"),
        ("formats/mjlab_npz", "mjlab_npz"),
        ("formats/holosoma_npz", "holosoma_npz"),
        ("formats/isaaclab_amp_npz", "isaaclab_amp_npz"),
        ("formats/ufo_robot_state_csv", "ufo_csv"),
    ],
)
def test_is_recognised_and_ends_up_on_the_floor(motions, sole_points, folder, form):
    assert {recording.form for recording in read(motions / folder)} == {form}
    for clip in load_clips([motions / folder]):
        assert abs(np.median(sole_points(clip.qpos[::5])[..., 2].min((1, 2)))) < 0.015, clip.name
        assert np.linalg.norm(clip.resampled().qvel()[:, :3], axis=1).max() < 4.5, clip.name


@pytest.mark.parametrize(
    ("npz", "csv", "start"),
    [
        ("formats/mjlab_npz/B_HandsUp.npz", "unseen/g1_moves/B_HandsUp.csv", 0),
        ("formats/beyondmimic_npz/g1_spinkick.npz", "formats/beyondmimic_npz/g1_spinkick.csv", 0),
        ("formats/isaaclab_amp_npz/g1_dance1_subject2_30.npz", "lafan_g1/dance1_subject2.csv", 250),
    ],
)
def test_pairs_hold_the_same_motion(motions, npz, csv, start):
    (a,), (b,) = read(motions / npz), read(motions / csv)
    at = start + np.arange(len(a.qpos)) * b.fps / a.fps
    expected = np.column_stack([np.interp(at, np.arange(len(b.qpos)), column) for column in b.qpos.T])
    np.testing.assert_allclose(a.qpos[:, 7:], expected[:, 7:], atol=1e-3)
    np.testing.assert_allclose(a.qpos[:, :3], expected[:, :3], atol=1e-3)
    turns = [Rotation.from_quat(qpos[:, 3:7], scalar_first=True) for qpos in (a.qpos, b.qpos)]
    assert (turns[0] * Slerp(np.arange(len(b.qpos)), turns[1])(at).inv()).magnitude().max() < 0.01


def test_lafan_gives_forty_whole_clips(motions):
    clips = load_clips([motions / "lafan_g1"])
    assert (len(clips), sum(len(clip.qpos) for clip in clips)) == (40, 264_705)


def test_lafan_is_recognised_by_content_not_by_name(motions, tmp_path):
    source = motions / "lafan_g1/fallAndGetUp3_subject1.csv"
    (tmp_path / "mine.csv").write_text(source.read_text().replace(",", ";"))
    shutil.copy(motions / "unseen/g1_moves/B_HandsUp.csv", tmp_path / "walk1_subject1.csv")
    assert [recording.fps for recording in read(tmp_path)] == [30, None]
