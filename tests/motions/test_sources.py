import pytest

from pbfm.motions.formats.csv import write_csv
from pbfm.motions.sources import absolute, clips_or_starter
from pbfm.motions.starter import starter_clips


def test_the_starter_set_can_be_mixed_in_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "mine.csv", starter_clips()[2].qpos)
    mine, *others = clips_or_starter(["mine.csv", "starter"], 50)
    assert [clip.name for clip in others] == [clip.name for clip in starter_clips()]
    mixed_in = sum(clip.weight * clip.seconds for clip in others)
    assert mixed_in / (mixed_in + mine.seconds) == pytest.approx(0.15)


def test_a_folder_of_that_name_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert absolute("starter") == "starter"
    (tmp_path / "starter").mkdir()
    assert absolute("starter") == str(tmp_path.resolve() / "starter")
