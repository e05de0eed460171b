"""Untidy files give the tidy file's result. Broken ones give a message, never a traceback."""

import contextlib
import io
import pickle
import re
from pathlib import Path

import joblib
import numpy as np
import pytest

from pbfm.errors import UserError
from pbfm.motions.clip import Clip
from pbfm.motions.formats import raw
from pbfm.motions.formats.packed import write_packed
from pbfm.motions.loading import load_clips


@pytest.fixture(scope="module")
def rows(walk):
    return walk[:30, [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]]


def as_text(rows):
    return "".join(",".join(f"{value:.6f}" for value in row) + "\n" for row in rows)


def gmr(rows):
    return {"fps": 50, "root_pos": rows[:, :3], "root_rot": rows[:, 3:7], "dof_pos": rows[:, 7:]}


def load(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_clips([path], 50)[0].qpos


UNTIDY = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "   "),
    "comma and space": lambda text: text.replace(",", ", "),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": lambda text: text.replace(",", " ").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "title": lambda text: "Walk, take 2; 2024\n\n" + text,
    "padded title": lambda text: "Walk" + "," * 35 + "\n" + text,
    "title in Latin-1": lambda text: ("Démarche\n" + text).encode("latin1"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n \n,,,\n"),
    "trailing delimiters": lambda text: text.replace("\n", ",\n"),
    "numbered columns": lambda text: ",".join(map(str, range(36))) + "\n" + text,
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("change", UNTIDY)
def test_untidy_csv(tmp_path, rows, change):
    tidy = load(tmp_path / "a.csv", as_text(rows))
    np.testing.assert_array_equal(load(tmp_path / "a.csv", UNTIDY[change](as_text(rows))), tidy)


def with_cell(rows, row, column, text):
    lines = [line.split(",") for line in as_text(rows).splitlines()]
    lines[row][column] = text
    return "\n".join(map(",".join, lines))


BROKEN = [
    ("a.csv", lambda rows: "", "empty"),
    ("a.csv", lambda rows: "\n\n", "empty"),
    ("a.csv", lambda rows: as_text(rows[:1]), "one frame"),
    ("a.csv", lambda rows: as_text(rows)[:-100], r"line 30: \d+ values where others have 36.*cut short"),
    ("a.csv", lambda rows: "Title\n\n" + with_cell(rows, 4, 9, "nan"), "line 7, column 10: 'nan'"),
    ("a.csv", lambda rows: with_cell(rows, 0, 0, "#DIV/0!"), "line 1, column 1: '#DIV/0!'"),
    ("a.csv", lambda rows: with_cell(rows, 2, 20, ""), "line 3, column 21: ''"),
    ("a.csv", lambda rows: with_cell(rows, 2, 6, "5"), "line 3: the root quaternion has length"),
    ("a.csv", lambda rows: with_cell(rows, 2, 0, "1e300"), "line 3: .*too large"),
    ("a.csv", lambda rows: with_cell(rows, 2, 10, "12"), "line 3: left_knee_joint is 12"),
    ("a.csv", lambda rows: as_text(rows[:, :26]), "26 columns.*another robot"),
    ("a.csv", lambda rows: as_text(rows * np.r_[[1] * 7, [57.3] * 29]), "line .*degrees"),
    ("a.csv", lambda rows: as_text(rows * np.r_[[100] * 3, [1] * 33]), "expected metres"),
    ("a.csv", lambda rows: as_text(rows).encode("utf-16"), "UTF-8"),
    ("a.csv", lambda rows: "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ("a.bvh", lambda rows: "HIERARCHY", "pbfm motions retarget"),
    ("a.fbx", as_text, "unknown kind of file"),
    ("a.npz", as_text, "not an NPZ file"),
    ("a.safetensors", as_text, "not a file of packed motions"),
    ("a.pkl", lambda rows: pickle.dumps(gmr(rows))[:-500], "cut short"),
    ("a.pkl", lambda rows: pickle.dumps([1]), "expected a pickled dict"),
    ("a.pkl", lambda rows: pickle.dumps({"poses": 1}), "found poses"),
    ("a.pkl", lambda rows: pickle.dumps(gmr(rows[:, :26])), "19 joints.*another robot"),
    ("a.pkl", lambda rows: pickle.dumps(gmr(rows) | {"fps": 0}), "fps is 0"),
    ("a.pkl", lambda rows: pickle.dumps(gmr(rows) | {"dof_pos": rows[1:, 7:]}), r"shape \(29, 29\)"),
    ("a.pkl", lambda rows: pickle.dumps(gmr(np.where(rows == rows[3, 9], np.inf, rows))), "frame 3.*inf"),
    ("a.pkl", lambda rows: pickle.dumps({"frames": [[0.0] * 35, [0.0]]}), "not a rectangular array"),
    ("a.pkl", lambda rows: pickle.dumps({"frames": [[[0.0] * 999] * 999] * 999}), "over the limit"),
    ("a.pkl", lambda rows: pickle.dumps(gmr(rows) | {"fps": [1, [2]]}), "fps"),
    ("a.pkl", lambda rows: pickle.dumps(gmr(rows) | {"link_body_list": [1, [2]]}), "link_body_list"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BROKEN)
def test_broken_file(tmp_path, rows, name, content, cause):
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        load(tmp_path / name, content(rows))


def test_size_limit_holds_also_for_what_an_archive_unpacks_to(tmp_path, rows, monkeypatch):
    monkeypatch.setattr(raw, "MAX_BYTES", 5000)
    with pytest.raises(UserError, match="over the limit"):
        load(tmp_path / "a.csv", as_text(rows))
    np.savez_compressed(tmp_path / "a.npz", joint_pos=np.zeros((1000, 29)))
    with pytest.raises(UserError, match=r"unpacked.*over the limit"):
        load_clips([tmp_path / "a.npz"])


class Touches:
    """Creates a file if it is unpickled in the ordinary way."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_file_runs_code(tmp_path, rows):
    marker = tmp_path / "ran"
    inside_array = np.array([Touches(marker)])
    (tmp_path / "plain.pkl").write_bytes(pickle.dumps(gmr(rows) | {"extra": Touches(marker)}))
    joblib.dump(gmr(rows) | {"extra": inside_array}, tmp_path / "nested.pkl")
    np.savez(tmp_path / "objects.npz", joint_pos=inside_array)
    for name, cause in [
        ("plain.pkl", "not allowed"),
        ("nested.pkl", "not allowed"),
        ("objects.npz", "plain"),
    ]:
        with pytest.raises(UserError, match=cause):
            load_clips([tmp_path / name])
    assert not marker.exists()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("suffix", [".csv", ".pkl", ".joblib", ".npz", ".safetensors"])
def test_random_damage_gives_a_message_or_a_finite_motion(tmp_path, walk, rows, suffix):
    path, stream = tmp_path / f"a{suffix}", io.BytesIO()
    if suffix == ".safetensors":
        write_packed(path, [Clip("a", walk[:30], 50)])
        stream.write(path.read_bytes())
    elif suffix == ".npz":
        root = {"body_pos_w": walk[:30, None, :3], "body_quat_w": walk[:30, None, 3:7]}
        np.savez_compressed(stream, fps=50, joint_pos=rows[:, 7:], **root)
    elif suffix == ".csv":
        stream.write(as_text(rows).encode())
    else:
        (pickle if suffix == ".pkl" else joblib).dump(gmr(rows), stream)
    whole = stream.getvalue()
    load(path, whole)
    rng = np.random.default_rng(0)
    for trial in range(120):
        damaged = bytearray(whole[: rng.integers(len(whole))] if trial % 4 == 0 else whole)
        if trial % 4:
            damaged[rng.integers(-200, 400) if trial % 2 else rng.integers(len(whole))] = rng.integers(256)
        with contextlib.suppress(UserError):
            assert np.isfinite(load(path, bytes(damaged))).all()
