import json
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from pbfm.cli.motions import main
from pbfm.errors import UserError
from pbfm.motions.loading import load_clips

UNITREE = [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]


def run(*args):
    main([str(arg) for arg in args])


@pytest.fixture
def flawed(tmp_path, walk):
    """A Kimodo file that floats by 6 cm, starts with a jump, and bends a wrist 0.1 rad too far."""
    qpos = walk.copy()
    qpos[:, 2] += 0.06
    qpos[0, 0] += 2
    qpos[40, -1] = 1.61443 + 0.1
    np.savetxt(tmp_path / "flawed.csv", qpos, delimiter=",")
    return tmp_path / "flawed.csv", qpos


def test_inspect_json(flawed, capsys):
    run("inspect", flawed[0], "--json", "--fps", 50)
    (report,) = json.loads(capsys.readouterr().out)
    expected = {"form": "kimodo_csv", "frames": 100, "seconds": 1.98, "root_jumps": [1]}
    assert expected.items() <= report.items()
    assert report["joint_limit_excess_joint"] == "right_wrist_yaw_joint"
    measured = [report[key] for key in ("foot_height_m", "floor_shift_m", "joint_limit_excess_rad")]
    assert measured == pytest.approx([0.06, -0.06, 0.1], abs=1e-4)


def test_inspect_needs_no_rate_and_plots(flawed, tmp_path, capsys):
    run("inspect", flawed[0], "--plot", tmp_path / "a.png")
    printed = capsys.readouterr().out
    assert "grounded: lowered by 6.0 cm" in printed
    assert "--fps" in printed
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_inspect_shows_the_good_files_and_fails_on_the_bad(flawed, tmp_path, capsys):
    (tmp_path / "bad.csv").touch()
    with pytest.raises(UserError, match=r"bad\.csv"):
        run("inspect", tmp_path, "--json")
    assert len(json.loads(capsys.readouterr().out)) == 1


def test_convert_to_csv_needs_no_rate_and_changes_only_the_form(flawed, tmp_path):
    run("convert", flawed[0], "--out", tmp_path / "new/a.csv")
    np.testing.assert_allclose(np.loadtxt(tmp_path / "new/a.csv", delimiter=","), flawed[1][:, UNITREE], atol=1e-7)


def test_convert_can_repair(flawed, tmp_path, walk):
    run("convert", flawed[0], "--out", tmp_path / "a.csv", "--repair", "--fps", 50)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "a.csv", delimiter=",")[:, :3], walk[1:, :3], atol=1e-4)


def test_packed_form_keeps_names_rates_weights_and_poses(tmp_path, walk):
    for name, fps in (("slow", 30), ("fast", 59.94)):
        (tmp_path / name).mkdir()
        np.savetxt(tmp_path / name / f"{name}.csv", walk[:, UNITREE], delimiter=",")
        (tmp_path / name / "motions.toml").write_text(f"fps = {fps}\nweight = {fps // 10}")
    packed = tmp_path / "set.safetensors"
    run("convert", tmp_path / "slow", tmp_path / "fast", "--out", packed)
    clips = load_clips([packed])
    assert [(clip.name, clip.fps) for clip in clips] == [("set/slow", 30), ("set/fast", 59.94)]
    assert [clip.weight for clip in clips] == [3, 5]
    np.testing.assert_allclose(clips[1].qpos, walk, atol=1e-6)
    with pytest.raises(UserError, match="--clip"):
        run("convert", packed, "--out", tmp_path / "a.csv")
    assert not (tmp_path / "a.csv").exists()
    run("convert", packed, "--out", tmp_path / "a.csv", "--clip", "set/fast")


def test_a_later_packed_version_is_refused(tmp_path):
    save_file({}, tmp_path / "a.safetensors", {"format": "pbfm-motions", "version": "2"})
    with pytest.raises(UserError, match="version 2"):
        load_clips([tmp_path / "a.safetensors"])


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("a.safetensors", "--fps"),
        ("a.npy", r"\.csv"),
        ("flawed.csv", "source"),
        ("flawed.csv/a.csv", "cannot write"),
    ],
)
def test_convert_refuses(flawed, tmp_path, out, cause):
    with pytest.raises(UserError, match=cause):
        run("convert", flawed[0], "--out", tmp_path / out)


def test_help_imports_nothing_heavy():
    code = "import sys, pbfm.cli.motions; assert not {'numpy', 'torch', 'mujoco'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
