import math

import pytest
import torch

from pbfm.evaluation.goal import goal_metrics
from pbfm.evaluation.metrics import Trajectory, recovery_metrics, tracking_metrics


def trial(length=10.0, **spans):
    """A perfect trial of `length` s in a 10 s batch. Each span sets a field from one time to another, inclusive."""
    fields = {name: torch.zeros(500, 1) for name in Trajectory._fields}
    fields |= {name: torch.full((500, 1), 0.75) for name in ("clearance", "reference_clearance")}
    fields |= {"active": torch.arange(500)[:, None] < round(length * 50), "diverged": torch.zeros(500, 1).bool()}
    for name, (begin, end, value) in spans.items():
        fields[name][round(begin * 50) - 1 : round(end * 50)] = value
    return Trajectory(**fields)


def numbers(metrics):
    return {name: value.item() for name, value in metrics.items()}


def test_tracking_errors_go_on_counting_after_a_fall():
    fallen = trial(
        clearance=(4.02, 5, 0.1),
        joint_error=(4.02, 10, 0.5),
        velocity_error=(9.02, 10, 2.0),
        heading_error=(5.02, 10, math.pi / 2),
        foot_contacts=(0.02, 2, 2),
        foot_sliding=(0.02, 1, 0.8),
        estimator_error=(0.02, 10, 0.25),
    )
    expected = {"fell": 1, "upright_s": 4, "joint_mae_rad": 0.3, "velocity_error_mps": 0.2, "heading_error_deg": 45}
    expected |= {"foot_slip_mps": 0.2, "estimator_error_mps": 0.25, "diverged": 0}
    assert {name: float(x) for name, x in numbers(tracking_metrics(fallen)).items()} == pytest.approx(expected)


def test_nothing_after_a_short_trials_end_counts():
    short = numbers(tracking_metrics(trial(2, joint_error=(1.02, 10, 1.0), clearance=(2.02, 10, 0.1))))
    assert (short["fell"], short["upright_s"], short["joint_mae_rad"]) == (False, 2, 0.5)


@pytest.mark.parametrize(
    ("spans", "fell"),
    [
        ({"clearance": (3, 3, 0.46)}, False),
        ({"clearance": (3, 3, 0.44)}, True),
        ({"clearance": (3, 6, 0.1), "reference_clearance": (3, 6, 0.2)}, False),
        ({"diverged": (3, 3, True)}, True),
    ],
)
def test_a_fall_is_30_cm_below_the_reference_or_a_broken_simulation(spans, fell):
    assert tracking_metrics(trial(**spans))["fell"].item() == fell


@pytest.mark.parametrize(
    ("trajectory", "seconds"),
    [
        pytest.param(trial(), 0, id="never disturbed"),
        pytest.param(trial(velocity_error=(0.02, 2, 3.0)), 0, id="errors before release"),
        pytest.param(trial(velocity_error=(2, 7.18, 0.51)), 5, id="settles at exactly 5 s"),
        pytest.param(trial(velocity_error=(2, 7.2, 0.51)), None, id="settles a step late"),
        pytest.param(trial(velocity_error=(2, 10, 0.5)), 0, id="0.5 m/s is inside"),
        pytest.param(trial(heading_error=(2, 10, math.radians(29.99))), 0, id="just under 30 degrees"),
        pytest.param(trial(heading_error=(2, 10, math.radians(30))), None, id="30 degrees is outside"),
        pytest.param(trial(velocity_error=(10, 10, 0.6)), None, id="relapses on the last step"),
        pytest.param(trial(velocity_error=(2, 3, 1), heading_error=(5, 5.18, 1)), 3, id="relapses in time"),
        pytest.param(trial(5, velocity_error=(2, 3.98, 1)), 1.8, id="holds for exactly 1 s"),
        pytest.param(trial(5, velocity_error=(2, 4, 1)), None, id="holds for a step less"),
        pytest.param(trial(diverged=(3, 3, True)), None, id="reset"),
    ],
)
def test_the_edges_of_the_recovery_rule(trajectory, seconds):
    result = numbers(recovery_metrics(trajectory, release=2.2))
    assert result["recovered"] == result["upright_recovered"] == (seconds is not None)
    assert result["recovery_s"] == pytest.approx(math.nan if seconds is None else seconds, nan_ok=True)


def test_a_robot_lying_still_passes_the_published_rule_but_not_the_strict_one():
    result = numbers(recovery_metrics(trial(clearance=(3, 10, 0.1), impulse=(2.02, 2.2, 2.0)), release=2.2))
    assert (result["recovered"], result["upright_recovered"], result["impulse_ns"]) == (True, False, 20)


@pytest.mark.parametrize(
    ("spans", "reached"),
    [
        ({"joint_error": (0.02, 9, 1.0)}, True),
        ({"joint_error": (9.02, 10, 0.14)}, True),
        ({"joint_error": (9.02, 10, 0.16)}, False),
        ({"clearance": (1, 2, 0.1)}, False),
    ],
)
def test_a_goal_is_judged_on_its_last_second_and_any_fall(spans, reached):
    assert goal_metrics(trial(**spans))["reached"].item() == reached
