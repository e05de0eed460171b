import shutil
from pathlib import Path

import torch
from safetensors.torch import load_file

from pbfm.agents.policy import Policy
from pbfm.cli.main import main
from pbfm.storage import read_header
from tests.training.old_run import actions

RUN = Path(__file__).with_name("run_v1")
EXPECTED = load_file(RUN / "expected.safetensors")["actions"]


def test_a_policy_of_format_version_1_gives_the_same_actions():
    torch.testing.assert_close(actions(Policy.load(RUN)), EXPECTED, rtol=1e-4, atol=1e-7)


def test_a_checkpoint_of_format_version_1_resumes_with_the_same_actions(tmp_path):
    shutil.copytree(RUN, tmp_path, dirs_exist_ok=True)
    (tmp_path / "policy.safetensors").unlink()
    assert main(["train", "--out", str(tmp_path), "--resume", "--steps", "200"]) == 0
    torch.testing.assert_close(actions(Policy.load(tmp_path)), EXPECTED, rtol=1e-4, atol=1e-7)
    assert main(["train", "--out", str(tmp_path), "--resume", "--steps", "400"]) == 0
    assert read_header(tmp_path / "checkpoint.safetensors", "checkpoint")["steps"] == 400
    assert not torch.equal(actions(Policy.load(tmp_path)), EXPECTED)
