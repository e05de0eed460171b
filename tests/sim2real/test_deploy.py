"""The real `pbfm deploy` against the simulated G1, over DDS in a network namespace."""

import re
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("cyclonedds")

from pbfm.cli.main import main
from pbfm.robot import g1
from pbfm.sim2real.recording import Recording
from tests.sim2real.scenarios import CAUSES


@pytest.fixture(scope="module")
def rehearsed(isolated_run, bundle, tmp_path_factory):
    results = isolated_run("scenarios", bundle.folder, tmp_path_factory.mktemp("recordings"))

    def result(name):
        assert "error" not in results[name], results[name]["error"]
        return results[name]

    return result


def recording_path(result):
    return Path(re.search(r"recording to (.*);", result["log"])[1])


def test_a_run_goes_through_its_phases_and_rides_out_brief_gaps(rehearsed):
    run = rehearsed("whole run")
    assert run["untouched"]
    assert re.findall(r"^(damping|ramp|wait|run|stopped):", run["before_stop"], re.M) == [
        "damping",
        "ramp",
        "wait",
        "run",
    ]
    np.testing.assert_allclose(run["gains"], [g1.g1().kp, g1.g1().kd], rtol=1e-6)
    assert (run["rejected"], run["status"]) == (0, 0)


def test_the_stop_button_latches(rehearsed):
    run = rehearsed("whole run")
    assert "stopped: the operator pressed stop" in run["log"]
    assert run["latched"] == [True, True]


def test_sticks_and_teleoperation_reach_the_policy(rehearsed):
    run = rehearsed("whole run")
    cues = [step.decision.cue for step in Recording(recording_path(run)).steps if step.decision]
    steered, followed = ([cue for cue in cues if cue.flags[2] == relative] for relative in (1, 0))
    assert steered[0].velocity[0] < 0.1 < max(cue.velocity[0] for cue in steered)
    assert not np.allclose(followed[-1].latent, followed[len(followed) // 3].latent, atol=1e-3)
    accepted, malformed, late = map(int, re.search(r"(\d+) accepted, (\d+) malformed, (\d+) late", run["log"]).groups())
    assert (accepted + late, malformed) == (60, 1)
    assert accepted > late >= 1


def test_a_run_replays_exactly(rehearsed, bundle, capsys):
    assert main(["replay", str(bundle.folder), str(recording_path(rehearsed("whole run")))]) == 0
    printed = capsys.readouterr().out
    assert "the operator pressed stop" in printed
    assert "the largest difference is 0.0e+00" in printed


@pytest.mark.parametrize(("mishap", "cause"), CAUSES.items())
def test_every_mishap_ends_in_damping(rehearsed, mishap, cause):
    run = rehearsed(mishap)
    assert (run["driven"], run["damping"], run["rejected"]) == (True, True, 0)
    assert run["status"] == {"terminate": 0, "policy killed": -9}.get(mishap, 1)
    assert cause is None or f"stopped: {cause}" in run["log"]
    assert "Traceback" not in run["log"]
    assert Recording(recording_path(run)).steps


@pytest.mark.parametrize(
    ("scenario", "status", "words"),
    [
        ("dry run", 0, "Nothing was sent"),
        ("wrong variant", 2, "mode_machine is 5, but the bundle was trained for 15"),
        ("too slow", 2, "too slow or too busy"),
    ],
)
def test_motors_stay_untouched_without_the_flag_or_after_a_failed_check(rehearsed, scenario, status, words):
    run = rehearsed(scenario)
    assert (run["status"], run["untouched"], run["rejected"]) == (status, True, 0)
    assert words in run["log"]


def test_it_does_not_fight_another_controller(rehearsed):
    run = rehearsed("rival")
    assert run["status"] == 2
    assert "another program is sending motor commands" in run["log"]


def test_corrupt_and_repeated_states_do_not_count_as_new(rehearsed):
    assert rehearsed("unsound states") == {"None": 10, "frozen": 1, "crc": 1}
