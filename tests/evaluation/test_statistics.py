import numpy as np
import pytest
from scipy import stats

from pbfm.evaluation.statistics import Tally, halfway_force, wilson


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (10, 10), (1, 1), (81, 263)])
def test_wilson_agrees_with_scipy(successes, trials):
    expected = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson(successes, trials) == pytest.approx(tuple(expected), abs=1e-12)


def tallied(table):
    tally = Tally(["error"])
    for clip, values in enumerate(table):
        for value in values:
            tally.add({"clip": clip, "error": value})
    return tally.summary()


def test_with_equal_clips_the_interval_is_students_on_the_clip_means():
    table = np.random.default_rng(0).normal(size=(6, 1)) + np.random.default_rng(1).normal(size=(6, 40))
    expected = stats.ttest_1samp(table.mean(1), 0).confidence_interval()
    assert tallied(table)["intervals"]["error"] == pytest.approx(tuple(expected))
    assert tallied(table.repeat(5, 1))["intervals"]["error"] == pytest.approx(tuple(expected))


def test_one_clip_gives_no_interval_and_nan_is_left_out():
    assert tallied([[1, np.nan, 3]]) == {"trials": 3, "error": 2, "intervals": {"error": None}}


def test_the_halfway_force_is_found_through_noise():
    forces = np.linspace(0, 600, 2000)
    failed = np.random.default_rng(0).random(2000) < 1 / (1 + np.exp((230 - forces) / 30))
    assert halfway_force(forces, failed) == pytest.approx(230, abs=15)


@pytest.mark.parametrize(
    ("failed", "force"), [([0, 0, 0, 0], None), ([1, 1, 1, 1], 0), ([0, 0, 1, 1], 150), ([0, 1, 0, 1], 150)]
)
def test_the_halfway_force_at_its_extremes(failed, force):
    assert halfway_force([0, 100, 200, 300], failed) == force


@pytest.mark.parametrize(("clips", "chances"), [(1, (0.05, 0.9, 0.05)), (2, (0.0, 0.1, 0.9)), (3, (0.2, 0.4, 0.4))])
def test_a_difference_of_rates_has_a_possible_interval_that_covers_the_truth(clips, chances):
    covered = []
    for differences in np.random.default_rng(0).choice([-1, 0, 1], (300, 12), p=chances):
        tally = Tally(["fell"], paired=True)
        for trial, difference in enumerate(differences):
            tally.add({"clip": trial % clips, "fell": difference})
        low, high = tally.summary()["intervals"]["fall_rate"]
        assert -1 <= low < high <= 1
        covered.append(low <= chances[2] - chances[0] <= high)
    assert np.mean(covered) > 0.93
