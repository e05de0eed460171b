import numpy as np
import pytest

from pbfm.errors import UserError
from pbfm.motions.formats.csv import write_csv
from pbfm.motions.loading import load_clips


@pytest.fixture
def put(tmp_path, walk):
    def write(name, text=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_csv(path, walk) if text is None else path.write_text(text)
        return path

    return write


def test_folders_are_sorted_and_names_are_unique(tmp_path, put, walk):
    for name in ("b/walk.csv", "a/walk.csv", "a/run.CSV", "a/._run.csv", ".cache/old.csv", "a/notes.txt"):
        put(name)
    clips = load_clips([tmp_path, tmp_path / "a/walk.csv"], 50)
    assert [clip.name for clip in clips] == ["run", "a/walk.csv", "b/walk.csv"]
    np.testing.assert_allclose(clips[0].qpos, walk, atol=1e-7)


def test_the_nearest_hints_file_gives_the_rate(tmp_path, put):
    put("motions.toml", "fps = 30")
    put("fast/motions.toml", "fps = 60")
    put("fast/deep/a.csv")
    put("slow/b.csv")
    assert [clip.fps for clip in load_clips([tmp_path])] == [60, 30]


def test_no_rate_is_assumed(put):
    with pytest.raises(UserError, match=r"a\.csv: .*--fps 30.*motions\.toml"):
        load_clips([put("a.csv")])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fps = 30", "fps is 30 here, but --fps is 60"),
        ("fsp = 60", "unknown key 'fsp'"),
        ("fps: 60", "line 1"),
        ('quaternion = "zyxw"', "expected one of xyzw, wxyz"),
    ],
)
def test_bad_hints_file(put, text, cause):
    put("motions.toml", text)
    with pytest.raises(UserError, match=f"motions.toml: .*{cause}"):
        load_clips([put("a.csv")], 60)


def test_all_bad_files_are_reported_at_once(tmp_path, put):
    put("set/good.csv")
    put("set/first.csv", "")
    put("set/second.pkl", "text")
    (tmp_path / "bare").mkdir()
    with pytest.raises(UserError) as error:
        load_clips([tmp_path / "set", tmp_path / "absent.csv", tmp_path / "bare"], 50)
    for part in (
        "4 motion files",
        "first.csv: the file is empty",
        "second.pkl",
        "absent.csv: no such",
        "bare: no",
    ):
        assert part in str(error.value)
    assert "good" not in str(error.value)
