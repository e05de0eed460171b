import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pbfm.cli.motions import main
from pbfm.errors import UserError
from pbfm.motions.inspection import foot_slide
from pbfm.motions.loading import load_clips
from pbfm.motions.retargeting.bone_map import LAFAN, read_bone_map
from pbfm.motions.retargeting.bvh import read_bvh
from pbfm.motions.retargeting.files import retarget_bvh
from pbfm.motions.retargeting.retargeter import Retargeter
from pbfm.robot import g1

ARM = """HIERARCHY
ROOT Base {
  OFFSET 9 9 9
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Tip {
    OFFSET 0 2 0
    CHANNELS 1 Zrotation
    End Site { OFFSET 1 0 0 }
  }
}
MOTION
Frames: 2
Frame Time: 0.0083333
0 0 0 0 0 0 0
1 0 0 90 90 0 180
"""
LIMBS = {
    f"{side}_{limb}": [f"{side}_{part}_link" for part in parts]
    for limb, parts in (
        ("leg", ("hip_pitch", "knee", "ankle_roll")),
        ("arm", ("shoulder_roll", "elbow", "wrist_yaw")),
    )
    for side in ("left", "right")
}
SIZE = 1.3


def test_bvh_channels_apply_in_their_order(tmp_path):
    (tmp_path / "a.bvh").write_text(ARM)
    human = read_bvh(tmp_path / "a.bvh")
    assert (human.names[:2], human.fps) == (["Base", "Tip"], 120)
    expected = [[(0, 0, 0), (0, 2, 0), (1, 2, 0)], [(1, 0, 0), (1, 0, 2), (1, -1, 2)]]
    np.testing.assert_allclose(human.positions, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("MOTION", "", "no MOTION section"),
        ("Frames: 2", "Frames: 3", "2 frames, but the header says 3"),
        ("90 90", "90 nan", "line 15, column 5"),
        (" 180", "", "line 15: 6 values"),
        ("1 Zrotation", "1 Wrotation", "unknown channel"),
        ("1 Zrotation", "0", "7 values for 6 channels"),
        ("0 0 }", "0 0", "brace"),
        ("Tip", "Tip", "the skeleton has no Hips.*--bone-map"),
    ],
)
def test_bad_bvh(tmp_path, old, new, cause):
    (tmp_path / "a.bvh").write_text(ARM.replace(old, new))
    with pytest.raises(UserError, match=f"a.bvh: .*{cause}"):
        retarget_bvh(tmp_path / "a.bvh")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("left_arm", "arm", "'left_arm' is missing"),
        ("= 0.01", "= -1", "positive"),
        ("[1, 0, 0]", "[0, 0, 1]", "square"),
    ],
)
def test_bad_bone_map(tmp_path, old, new, cause):
    (tmp_path / "map.toml").write_text(LAFAN.read_text().replace(old, new))
    with pytest.raises(UserError, match=f"map.toml: .*{cause}"):
        read_bone_map(tmp_path / "map.toml")


@pytest.fixture
def giant(tmp_path, walk, replay):
    """A bone map for, and poses of, a performer who is an enlarged G1, measured in millimetres with y up."""
    lines = ["metres_per_unit = 0.001", "forward = [0, 0, 1]", "left = [1, 0, 0]"]
    lines += [f"ankle_height = {SIZE * g1.SOLE_DEPTH}", *(f"limbs.{limb} = {LIMBS[limb]}" for limb in LIMBS)]
    axes = "forward = [1, 0, 0], left = [0, 1, 0]"
    lines += [f"links.{link} = {{ bone = '{link}', {axes} }}" for link in g1.LINK_NAMES]
    (tmp_path / "giant.toml").write_text("\n".join(lines))
    y_up = [1, 2, 0]
    poses = [(1000 * SIZE * d.xpos[1:, y_up], d.xmat[1:].reshape(-1, 3, 3)[:, y_up]) for _, d in replay(walk)]
    return tmp_path / "giant.toml", *map(np.array, zip(*poses, strict=True))


def test_recovers_the_motion_of_an_enlarged_robot_frame_by_frame(giant, walk, sole_points):
    bone_map, positions, rotations = giant
    retargeter = Retargeter(read_bone_map(bone_map), g1.LINK_NAMES, 50)
    qpos = np.array([retargeter.step(*pose) for pose in zip(positions, rotations, strict=True)])
    assert np.abs(qpos[:, 7:] - walk[:, 7:]).mean() < 0.04
    assert np.abs(qpos[:, :3] - qpos[0, :3] - walk[:, :3] + walk[0, :3]).max() < 0.02
    assert np.abs(sole_points(qpos)[..., 2].min((1, 2))).max() < 0.002
    with pytest.raises(UserError, match="not finite"):
        retargeter.step(positions[0] * np.nan, rotations[0])
    assert np.isfinite(retargeter.step(positions[-1], rotations[-1])).all()


def test_command(giant, tmp_path):
    bone_map, positions, rotations = giant
    channels = "CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation"
    angles = Rotation.from_matrix(rotations[:12].reshape(-1, 3, 3)).as_euler("ZXY", degrees=True)
    rows = np.dstack([positions[:12], angles.reshape(12, -1, 3)]).reshape(12, -1)
    header = [f"ROOT {link} {{ OFFSET 0 0 0 {channels} }}" for link in g1.LINK_NAMES]
    header = "\n".join(["HIERARCHY", *header, "MOTION", "Frames: 12", "Frame Time: 0.02"])
    np.savetxt(tmp_path / "a.bvh", rows, header=header, comments="")
    out = tmp_path / "a.safetensors"
    main(["retarget", str(tmp_path / "a.bvh"), "--out", str(out), "--bone-map", str(bone_map)])
    (clip,) = load_clips([out])
    assert (clip.qpos.shape, clip.fps) == ((12, 36), 50)


def test_agrees_with_unitrees_retargeting_and_slides_no_more(shared, replay, sole_points):
    ours = retarget_bvh(shared / "motions/formats/lafan_bvh/dance1_subject2.bvh").qpos
    theirs = load_clips([shared / "motions/lafan_g1/dance1_subject2.csv"])[0].qpos
    ends = [[data.xpos[np.add(g1.FEET + g1.HANDS, 1)] for _, data in replay(qpos)] for qpos in (ours, theirs)]
    assert np.linalg.norm(np.subtract(*ends), axis=-1).mean(0).max() < 0.08
    assert foot_slide(sole_points(ours), 30) <= foot_slide(sole_points(theirs), 30)
    low, high = g1.JOINT_LIMITS.T
    assert ((low - 1e-6 < ours[:, 7:]) & (ours[:, 7:] < high + 1e-6)).all()
    assert (np.abs(np.diff(ours[:, 7:], axis=0)) * 30 < g1.g1().speed + 1e-3).all()


def test_foot_slide_is_the_speed_of_a_dragged_foot(starter, sole_points):
    qpos = starter["stand"].qpos[:20].copy()
    qpos[:, 1] += 0.3 * np.arange(20) / 50
    assert foot_slide(sole_points(qpos), 50) == pytest.approx(0.3)
