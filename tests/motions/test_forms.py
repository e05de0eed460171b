"""Every form, written here as its own project writes it, must read back as the same motion."""

import pickle

import joblib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pbfm.errors import UserError
from pbfm.motions.loading import read_file
from pbfm.motions.recording import Hints
from pbfm.robot import g1

MUJOCO = list(range(29))
ISAAC = [
    0,
    6,
    12,
    1,
    7,
    13,
    2,
    8,
    14,
    3,
    9,
    15,
    22,
    4,
    10,
    16,
    23,
    5,
    11,
    17,
    24,
    18,
    25,
    19,
    26,
    20,
    27,
    21,
    28,
]
NO_WRISTS = [*range(19), *range(22, 26)]
UNITREE23 = [*range(13), *range(15, 20), *range(22, 27)]
UNITREE23_ISAAC = [0, 6, 12, 1, 7, 15, 22, 2, 8, 16, 23, 3, 9, 17, 24, 4, 10, 18, 25, 5, 11, 19, 26]
XYZW, WXYZ = [4, 5, 6, 3], [3, 4, 5, 6]


def joint_names(order):
    return [g1.JOINT_NAMES[j] for j in order]


def only(qpos, order):
    """The motion of a robot that has only these joints."""
    return qpos * np.r_[np.ones(7), np.isin(MUJOCO, order)]


def rotation(qpos):
    return Rotation.from_quat(qpos[:, XYZW])


def check(path, qpos, form, fps, /, **hints):
    (recording,) = read_file(path, Hints(**hints), "motion")
    assert (recording.form, recording.fps) == (form, fps)
    np.testing.assert_allclose(recording.qpos[:, :3], qpos[:, :3], atol=1e-5)
    np.testing.assert_allclose(recording.qpos[:, 7:], qpos[:, 7:], atol=1e-5)
    assert (rotation(recording.qpos) * rotation(qpos).inv()).magnitude().max() < 1e-5
    return recording


def write_rows(path, *columns, header=()):
    np.savetxt(path, np.column_stack(columns), delimiter=",", header=",".join(header), comments="")
    return path


@pytest.fixture
def bodies(replay):
    def poses(qpos, order):
        """Positions and quaternions of the pelvis, and of the link that each joint in `order` moves."""
        ids = [1, *(j + 2 for j in order)]
        frames = [(data.xpos[ids], data.xquat[ids]) for _, data in replay(qpos)]
        return tuple(map(np.array, zip(*frames, strict=True)))

    return poses


@pytest.mark.parametrize(("quaternion", "form"), [(XYZW, "unitree_csv"), (WXYZ, "kimodo_csv")])
@pytest.mark.parametrize("order", [MUJOCO, ISAAC, NO_WRISTS, UNITREE23])
def test_headerless_csv(tmp_path, walk, quaternion, form, order):
    path = write_rows(tmp_path / "a.csv", walk[:, :3], walk[:, quaternion], walk[:, 7:][:, order])
    check(path, only(walk, order), form, None)


@pytest.mark.parametrize("name", ["walk", "squat", "side_step"])
@pytest.mark.parametrize("heading", [0, np.pi / 2, np.pi])
def test_quaternion_order_is_found_where_both_readings_are_upright(tmp_path, starter, name, heading):
    qpos, turn = starter[name].qpos[100:400:2].copy(), Rotation.from_euler("z", heading)
    qpos[:, :3], qpos[:, XYZW] = turn.apply(qpos[:, :3]), (turn * rotation(qpos)).as_quat()
    for quaternion, form in ((XYZW, "unitree_csv"), (WXYZ, "kimodo_csv")):
        check(write_rows(tmp_path / "a.csv", qpos[:, :3], qpos[:, quaternion], qpos[:, 7:]), qpos, form, None)


def test_a_still_pose_that_differs_only_in_heading_says_so(tmp_path, starter):
    qpos = starter["stand"].qpos[:20]
    path = write_rows(tmp_path / "a.csv", qpos[:, :3], qpos[:, XYZW], qpos[:, 7:])
    assert "--quaternion wxyz" in check(path, qpos, "unitree_csv", None).notes[0]


def test_an_undecidable_quaternion_order_asks_for_the_option(tmp_path):
    qpos = np.tile(np.r_[0, 0, 0.2, 0.5, 0.5, 0.5, -0.5, np.zeros(29)], (20, 1))  # face down, or face up
    path = write_rows(tmp_path / "a.csv", qpos)
    with pytest.raises(UserError, match="--quaternion xyzw"):
        read_file(path, Hints(), "a")
    check(path, qpos, "kimodo_csv", None, quaternion="wxyz")


def test_an_undecidable_joint_layout_asks_for_the_option(tmp_path, walk):
    qpos = only(walk, range(13))
    path = write_rows(tmp_path / "a.csv", qpos[:, :3], qpos[:, XYZW], qpos[:, 7:30])
    with pytest.raises(UserError, match=r"no_wrists as in unitree23.*--joints"):
        read_file(path, Hints(), "a")
    check(path, qpos, "unitree_csv", None, joints="unitree23")


def test_soma_csv(tmp_path, walk):
    root = [f"root_{kind}{axis}" for kind in ("translate", "rotate") for axis in "XYZ"]
    header = ["Frame", *root, *(f"{name}_dof" for name in joint_names(ISAAC))]
    matrix = rotation(walk).as_matrix()  # Rz Ry Rx
    roll, yaw = np.arctan2(matrix[:, 2, 1], matrix[:, 2, 2]), np.arctan2(matrix[:, 1, 0], matrix[:, 0, 0])
    angles = np.degrees(np.column_stack([roll, -np.arcsin(matrix[:, 2, 0]), yaw, walk[:, 7:][:, ISAAC]]))
    path = write_rows(tmp_path / "a.csv", np.arange(len(walk)), walk[:, :3] * 100, angles, header=header)
    check(path, walk, "soma_csv", 120)
    check(path, walk, "soma_csv", 30, fps=30)


def test_ufo_csv_goes_by_its_header_and_its_clock(tmp_path, walk):
    root = [f"root_pos_{axis}" for axis in "xyz"] + [f"root_quat_{axis}" for axis in "xyzw"]
    header = np.array(["time", *root, *(f"dof_{j}" for j in MUJOCO)])
    rows = np.column_stack([np.arange(len(walk)) / 40, walk[:, :3], walk[:, XYZW], walk[:, 7:]])
    shuffle = np.random.default_rng(0).permutation(37)
    check(write_rows(tmp_path / "a.csv", rows[:, shuffle], header=header[shuffle]), walk, "ufo_csv", 40, fps=30)
    with pytest.raises(UserError, match=r"line 7: time goes from 0.1 to 0.15"):
        read_file(write_rows(tmp_path / "a.csv", np.delete(rows, 5, 0), header=header), Hints(), "a")


def test_csv_with_named_joints(tmp_path, walk):
    header = ["x", "y", "z", "qw", "qx", "qy", "qz", *joint_names(ISAAC)]
    check(
        write_rows(tmp_path / "a.csv", walk[:, :7], walk[:, 7:][:, ISAAC], header=header),
        walk,
        "ufo_csv",
        None,
    )


@pytest.mark.parametrize("quaternion", [[0, 1, 2, 3], [1, 2, 3, 0]])
@pytest.mark.parametrize(
    ("order", "named", "form"),
    [
        (MUJOCO, False, "mjlab_npz"),
        (ISAAC, False, "beyondmimic_npz"),
        (UNITREE23, True, "mjlab_npz"),
        (UNITREE23, False, "mjlab_npz"),
        (NO_WRISTS, False, "mjlab_npz"),
        (UNITREE23_ISAAC, False, "beyondmimic_npz"),
    ],
)
def test_tracking_npz(tmp_path, walk, bodies, order, named, form, quaternion):
    qpos = only(walk, order)
    positions, quats = bodies(qpos, order)
    arrays = {
        "joint_pos": qpos[:, 7:][:, order],
        "body_pos_w": positions,
        "body_quat_w": quats[..., quaternion],
    }
    np.savez(tmp_path / "a.npz", fps=[50], **arrays, **({"joint_names": joint_names(order)} if named else {}))
    check(tmp_path / "a.npz", qpos, form, 50)


def test_npz_of_another_robot_is_refused(tmp_path, walk, bodies):
    positions, quats = bodies(walk, MUJOCO)
    taller = walk[:, None, :3] + 1.4 * (positions - walk[:, None, :3])
    np.savez(tmp_path / "a.npz", fps=[50], joint_pos=walk[:, 7:], body_pos_w=taller, body_quat_w=quats)
    with pytest.raises(UserError, match=r"miss the stored bodies.*another robot"):
        read_file(tmp_path / "a.npz", Hints(), "a")


def test_holosoma_npz(tmp_path, walk, bodies):
    positions, quats = (np.pad(x, [(0, 0), (1, 0), (0, 0)]) for x in bodies(walk, MUJOCO))
    names = {"joint_names": g1.JOINT_NAMES, "body_names": ["world", *g1.LINK_NAMES]}
    np.savez(tmp_path / "a.npz", fps=[50], joint_pos=walk, body_pos_w=positions, body_quat_w=quats, **names)
    check(tmp_path / "a.npz", walk, "holosoma_npz", 50)


def test_isaac_lab_amp_npz(tmp_path, walk, bodies):
    positions, quats = (x[:, ::-1] for x in bodies(walk, [3, 5, 9, 11, 18, 25]))
    np.savez_compressed(
        tmp_path / "a.npz",
        fps=60,
        dof_names=joint_names(ISAAC),
        body_names=[g1.LINK_NAMES[link] for link in (26, 19, 12, 10, 6, 4, 0)],
        dof_positions=walk[:, 7:][:, ISAAC],
        body_positions=positions,
        body_rotations=quats,
        record_time="noon",
    )
    check(tmp_path / "a.npz", walk, "isaaclab_amp_npz", 60)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("with_bodies", [True, False])
@pytest.mark.parametrize(("order", "form"), [(MUJOCO, "gmr_pkl"), (NO_WRISTS, "gmt_pkl"), (UNITREE23, "gmr_pkl")])
def test_gmr_pickle(tmp_path, walk, bodies, order, form, with_bodies, protocol):
    qpos = only(walk, order)
    at_origin = np.column_stack([np.tile([0, 0, 0, 1, 0, 0, 0], (len(qpos), 1)), qpos[:, 7:]])
    data = {
        "fps": np.float64(29.9),
        "root_pos": np.asfortranarray(qpos[:, :3]),
        "root_rot": (0.97 * qpos[:, XYZW]).astype(">f4"),
        "dof_pos": qpos[:, 7:][:, order],
        "local_body_pos": bodies(at_origin, MUJOCO)[0] if with_bodies else None,
        "link_body_list": list(g1.LINK_NAMES) if with_bodies else None,
    }
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(data, protocol))
    check(tmp_path / "a.pkl", qpos, form, 29.9)


def test_mimickit_pickle(tmp_path, walk):
    frames = np.column_stack([walk[:, :3], rotation(walk).as_rotvec(), walk[:, 7:]]).tolist()
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"loop_mode": 1, "fps": 120, "frames": frames}, 3))
    check(tmp_path / "a.pkl", walk, "mimickit_pkl", 120)


@pytest.mark.parametrize(
    ("order", "form"), [(NO_WRISTS, "asap_pkl"), (UNITREE23, "asap_pkl"), (MUJOCO, "bfm_zero_pkl")]
)
def test_joblib_pickle(tmp_path, walk, replay, order, form):
    model, _ = next(replay(walk))
    turns = walk[:, 7:, None][:, order] * model.jnt_axis[1:][order]
    pose = np.concatenate([rotation(walk).as_rotvec()[:, None], turns, np.zeros((len(walk), 3, 3))], 1)
    motion = {"fps": 30, "root_trans_offset": walk[:, :3], "pose_aa": np.asfortranarray(pose)}
    joblib.dump({"some/long/path": motion | {"labels": np.array(["a", None])}}, tmp_path / "a.pkl")
    check(tmp_path / "a.pkl", only(walk, order), form, 30)
    joblib.dump({"one": motion, "two": motion}, tmp_path / "a.pkl")
    assert [recording.name for recording in read_file(tmp_path / "a.pkl", Hints(), "a")] == ["a/one", "a/two"]
