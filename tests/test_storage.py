import errno

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from pbfm import storage
from pbfm.errors import UserError
from pbfm.storage import read_tensors, write_tensors


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "file.safetensors"
    values = torch.arange(100.0)
    write_tensors(path, "checkpoint", {"values": values, "view": values[:3]}, {"steps": 7})
    return path


def test_what_is_written_is_read(path):
    tensors, header = read_tensors(path, "checkpoint")
    assert (tensors["values"].tolist(), tensors["view"].tolist(), header) == (list(range(100)), [0, 1, 2], {"steps": 7})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-20], "cannot read"),
        (lambda data: b"", "cannot read"),
        (lambda data: data[:-20] + b"\x01" + data[-19:], "damaged"),
        (lambda data: data.replace(b": 7", b": 8"), "damaged"),
    ],
)
def test_a_truncated_or_altered_file_is_refused(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=message):
        read_tensors(path, "checkpoint")


def test_another_kind_or_a_newer_version_is_refused(path):
    with pytest.raises(UserError, match="not a pbfm policy"):
        read_tensors(path, "policy")
    newer = path.with_name("newer")
    with safe_open(path, "pt") as file:
        save_file(load_file(path), newer, file.metadata() | {"version": "2"})
    with pytest.raises(UserError, match="version 2; upgrade"):
        read_tensors(newer, "checkpoint")


def test_a_full_disk_leaves_the_previous_file(path, monkeypatch):
    def fill(tensors, partial, metadata):
        partial.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(storage, "save_file", fill)
    with pytest.raises(UserError, match="No space left"):
        write_tensors(path, "checkpoint", {"values": torch.zeros(1)}, {})
    assert read_tensors(path, "checkpoint")[1] == {"steps": 7}
    assert list(path.parent.iterdir()) == [path]


def test_a_file_has_the_usual_permissions_and_a_killed_write_leaves_nothing_for_long(path):
    (left := path.with_name(f"{path.name}.partial")).mkdir()
    (left / ".tmp123").write_bytes(b"half a file")
    write_tensors(path, "policy", {"x": torch.ones(2)}, {})
    assert list(path.parent.iterdir()) == [path]
    (usual := path.with_name("usual")).touch()
    assert path.stat().st_mode == usual.stat().st_mode
