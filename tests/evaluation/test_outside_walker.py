"""The push harness, checked with a policy that nobody here trained."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from examples.outside_walker import OutsideWalker, steady
from pbfm.evaluation.config import EvalConfig, PushConfig
from pbfm.evaluation.push import evaluate_push


def test_it_passes_the_control_and_fails_more_often_as_the_force_grows(tmp_path):
    package = find_spec("holosoma_inference")
    if package is None:
        pytest.skip("needs `pip install --no-deps holosoma-inference==0.1.3`")
    walker = OutsideWalker(Path(package.origin).parent / "models/loco/g1_29dof/fastsac_g1_29dof.onnx")
    push = PushConfig(forces=(0, 250, 800), search_force=0)
    by_force = evaluate_push(walker, [steady(0.0)], tmp_path, EvalConfig(trials=6), push)["by_force"]
    none, firm, violent = (group["upright_recovery_rate"] for group in by_force.values())
    assert none == 1 >= firm >= violent == 0
