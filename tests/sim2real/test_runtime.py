import json
import re
import subprocess
import sys
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import numpy as np
import pytest
import torch
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pbfm.errors import UserError
from pbfm.robot import g1, rotations
from pbfm.sim2real.recording import Recorder, Recording
from pbfm.sim2real.replay import replay
from pbfm.sim2real.runtime import heading

ONLY_THESE = """
import importlib.abc, json, sys

class Absent(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name in json.loads(sys.argv[1]):
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Absent())
import pbfm.sim2real.deploy, pbfm.sim2real.following, pbfm.sim2real.realsense
from pbfm.cli.main import main
assert main(["deploy", sys.argv[2], "--interface", "nosuch0"]) == 2
assert main(["replay", sys.argv[2], sys.argv[2] + "/reference.rec"]) == 0
assert main(["export", sys.argv[2], "--out", "unused"]) == 2
"""


@pytest.fixture
def reference(bundle):
    return Recording(bundle.folder / "reference.rec")


def with_dependencies(names):
    found = {canonicalize_name(name) for name in names}
    for name in names:
        needed = [r.name for r in map(Requirement, requires(name) or ()) if not r.marker or r.marker.evaluate()]
        found |= with_dependencies(needed)
    return found


def test_the_documented_robot_install_is_enough_and_has_no_torch_or_simulator(bundle):
    pytest.importorskip("cyclonedds")
    pytest.importorskip("pyrealsense2", exc_type=ImportError)
    manual = (Path(__file__).parents[2] / "docs/deployment.md").read_text()
    installed = with_dependencies(re.search(r"^pip install (numpy .*)$", manual, re.M)[1].split()) | {"pbfm"}
    absent = [
        m for m, owners in packages_distributions().items() if not installed & set(map(canonicalize_name, owners))
    ]
    assert {"torch", "mujoco"} <= set(absent)
    done = subprocess.run([sys.executable, "-c", ONLY_THESE, json.dumps(absent), bundle.folder], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert b"no network interface" in done.stderr
    assert b"`pbfm export` needs the module" in done.stderr


def test_targets_keep_to_the_limits_of_training(runtime, reference):
    _, readings, decision = reference.steps[0]
    robot, far = g1.g1(), readings._replace(joints=g1.JOINT_LIMITS[:, 1], joint_velocity=np.full(29, 500.0))
    targets = np.array([far.joints, *(runtime.step(far, decision.cue, decision.depth) for _ in range(30))])
    assert np.abs(np.diff(targets, axis=0) / robot.target_slew).max() == pytest.approx(1, abs=1e-5)
    assert (np.abs(targets - targets.clip(*robot.target_limits.T)) < 1e-6).all()


def test_depth_is_taken_in_every_fifth_step_however_often_it_is_given(runtime, reference):
    _, readings, decision = reference.steps[0]

    def last_target(changed):
        runtime.reset()
        images = [decision.depth * (0.3 if step in changed else 1) for step in range(7)]
        return [runtime.step(readings, decision.cue, image) for image in images][-1]

    assert np.array_equal(last_target(()), last_target((1, 2, 3, 4, 6)))
    assert not np.array_equal(last_target(()), last_target((5,)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"gyro": [0, np.nan, 0]}, "gyro is not finite"),
        ({"joints": np.zeros(23)}, r"joints must have shape \(29,\), not \(23,\)"),
        ({"depth": np.full((18, 32), np.inf)}, "depth is not finite"),
        ({"depth": None}, r"depth must have shape \(18, 32\)"),
    ],
)
def test_bad_input_is_named_and_leaves_no_trace(runtime, reference, change, cause):
    _, readings, decision = reference.steps[0]
    change = dict(change)
    depth = change.pop("depth", decision.depth * 0.5)
    with pytest.raises(UserError, match=cause):
        runtime.step(readings._replace(**change), decision.cue, depth)
    np.testing.assert_allclose(runtime.step(readings, decision.cue, decision.depth), decision.target, atol=1e-5)


def test_heading_is_that_of_training():
    quaternions = torch.nn.functional.normalize(torch.randn(50, 4, generator=torch.Generator().manual_seed(0)))
    ours = torch.tensor([heading(q) for q in quaternions.numpy()])
    assert rotations.wrap_angle(ours - rotations.heading(quaternions)).abs().max() < 1e-4


def test_a_recording_cut_anywhere_keeps_its_whole_steps(bundle, runtime, tmp_path):
    data, counts = (bundle.folder / "reference.rec").read_bytes(), []
    for length in range(5000, len(data), 4999):
        (tmp_path / "cut.rec").write_bytes(data[:length])
        result = replay(runtime, Recording(tmp_path / "cut.rec"))
        assert result.error < 1e-5
        counts.append(result.steps)
    assert counts == sorted(set(counts))


def test_replay_shows_a_difference_and_refuses_another_policy(runtime, reference, tmp_path):
    for name, fingerprint in (("ours", reference.fingerprint), ("theirs", "0")):
        with Recorder(tmp_path / name, fingerprint) as recorder:
            seconds, readings, decision = reference.steps[0]
            recorder.step(seconds, readings, decision._replace(target=decision.target + 0.01))
    assert replay(runtime, Recording(tmp_path / "ours")).error == pytest.approx(0.01, abs=1e-5)
    with pytest.raises(UserError, match="is of policy 0"):
        replay(runtime, Recording(tmp_path / "theirs"))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_fuzzed_recordings_are_read_or_refused(bundle, runtime, tmp_path):
    data, random, refused = (bundle.folder / "reference.rec").read_bytes()[:6000], np.random.default_rng(0), 0
    for place in [*range(90), *random.integers(len(data), size=100)]:
        (tmp_path / "fuzzed.rec").write_bytes(data[:place] + random.bytes(1) + data[place + 1 :])
        try:
            replay(runtime, Recording(tmp_path / "fuzzed.rec"))
        except UserError:
            refused += 1
    assert 50 < refused < 150
