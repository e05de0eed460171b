import json

import pytest

from pbfm.agents.policy import Policy
from pbfm.cli.main import main
from pbfm.errors import UserError
from pbfm.manifest import read_manifest, write_manifest
from pbfm.sim2real.bundle import Bundle
from pbfm.sim2real.replay import replay_reference

FILES = ("arrays.safetensors", "depth.onnx", "policy.safetensors", "poses.onnx", "reference.rec", "step.onnx")


def test_format_version_1_opens_and_gives_the_same_actions(runtime):
    result = replay_reference(runtime)
    assert (result.steps, result.error < 1e-5) == (60, True)


@pytest.mark.parametrize("name", [*FILES, "bundle.json"])
@pytest.mark.parametrize("damage", ["truncated", "emptied", "altered"])
def test_a_damaged_file_is_named(copied, name, damage):
    data = bytearray((copied / name).read_bytes())
    if damage == "altered":
        data[-20] ^= 1
    else:
        del data[len(data) // 2 if damage == "truncated" else 0 :]
    (copied / name).write_bytes(data)
    for open_bundle in (Bundle, Policy.load):
        with pytest.raises(UserError, match=f"{name} is damaged"):
            open_bundle(copied)


@pytest.mark.parametrize("name", FILES)
def test_a_missing_file_is_named(copied, name):
    (copied / name).unlink()
    with pytest.raises(UserError, match=f"lacks its {name}"):
        Bundle(copied)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"kp": 300.0', '"kp": 30.0', "was edited"),
        ('"version": 1', '"version": 2', "format version 2; upgrade pbfm"),
        ("pbfm bundle", "other", "not a pbfm bundle"),
    ],
)
def test_an_edited_or_newer_manifest_is_refused_by_every_command(copied, tmp_path, capsys, old, new, cause):
    manifest = copied / "bundle.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    out = ["--out", str(tmp_path / "out")]
    for command, options in ((["export"], out), (["eval", "reward"], out)):
        assert main([*command, str(copied), *options]) == 2
        assert cause in capsys.readouterr().err
    with pytest.raises(UserError, match=cause):
        Bundle(copied)


def test_joints_in_another_order_are_refused(copied):
    description = {key: value for key, value in read_manifest(copied).items() if key != "checksum"}
    description["robot"]["joints"] = dict(reversed(description["robot"]["joints"].items()))
    write_manifest(copied, description)
    assert json.loads((copied / "bundle.json").read_text())["version"] == 1
    with pytest.raises(UserError, match="another order"):
        Bundle(copied)


def test_a_run_folder_is_sent_to_export(tmp_path):
    with pytest.raises(UserError, match=r"not a bundle.*pbfm export"):
        Bundle(tmp_path)
