import json
from dataclasses import replace

import numpy as np
import pytest

from pbfm.cli.main import main
from pbfm.errors import UserError
from pbfm.evaluation.compare import compare
from pbfm.evaluation.config import EvalConfig, PushConfig
from pbfm.evaluation.push import evaluate_push
from pbfm.evaluation.tracking import evaluate_tracking
from pbfm.motions.formats.packed import write_packed
from tests.evaluation.statue import Statue, rows
from tests.prompts.random_policy import circling, random_policy, saved

TRACKING_KEYS = {"trials", "fall_rate", "joint_mae_rad", "velocity_error_mps", "heading_error_deg", "foot_slip_mps"}
SMALL = EvalConfig(terrain="flat", trials=2)
CLIPS = [circling(0.1, name="a"), circling(0.1, speed=1.0, name="b")]


@pytest.fixture(scope="module")
def evaluate(tmp_path_factory):
    """Runs `pbfm eval` on a random policy, and gives the summary."""
    folder = tmp_path_factory.mktemp("inputs")
    policy = saved(random_policy(), folder)
    write_packed(
        folder / "clips.safetensors", [circling(0.4, name="a"), circling(0.2, speed=0.01, turn=0.01, name="b")]
    )

    def run(protocol, out, options):
        motions = [] if protocol == "reward" else ["--motions", str(folder / "clips.safetensors")]
        assert main(["eval", protocol, policy, "--out", str(out), *motions, *options.split()]) == 0
        page = (out / "report.html").read_text(encoding="utf-8")
        assert "data:image/svg" in page and "http" not in page
        return json.loads((out / "summary.json").read_text(encoding="utf-8"))

    return run


def test_tracking_summarises_its_own_rows_over_every_family(evaluate, tmp_path):
    summary = evaluate("tracking", tmp_path, "--rows 0 9 --trials 1 --num-envs 16 --sim mujoco")
    trials = rows(tmp_path)
    assert summary["trials"] == len({(row["clip"], row["terrain"], row["row"]) for row in trials}) == 2 * 7 * 2
    assert all(group.keys() >= TRACKING_KEYS for group in (summary, *summary["by_terrain"].values()))
    on_boxes = [float(row["joint_mae_rad"]) for row in trials if row["terrain"] == "boxes"]
    assert summary["by_terrain"]["boxes"]["joint_mae_rad"] == pytest.approx(np.mean(on_boxes))
    assert "P-BFM, published" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_goals_are_distinct_poses_of_the_slow_clip(evaluate, tmp_path):
    summary = evaluate("goal", tmp_path, "--windows 2 --trials 1")
    assert len(summary["by_goal"]) == 2 and all("b at " in name for name in summary["by_goal"])
    assert (summary["fall_rate"], summary["success_rate"]) == (1, 0)


def test_every_reward_prompt_is_scored_on_every_reward(evaluate, tmp_path):
    summary = evaluate("reward", tmp_path, "--tasks stand crouch --trials 2")
    for name in ("stand", "crouch"):
        assert summary["reward_by_prompt"][name].keys() == {"stand", "crouch"}
        assert summary["reward_by_prompt"][name][name] == pytest.approx(summary["by_task"][name]["reward"], abs=1e-5)


def test_a_statue_passes_the_control_and_topples_under_a_hard_push(tmp_path):
    clips = [circling(10, speed=1e-3, turn=1e-3, swing=0, name="still"), circling(2, name="short")]
    push = PushConfig(forces=(0, 200), direction=180, search_force=300, search_trials=4)
    summary = evaluate_push(Statue(), clips, tmp_path, SMALL, push)
    control, pushed = summary["by_force"]["0"], summary["by_force"]["200"]
    assert (control["trials"], control["recovery_rate"], control["upright_recovery_rate"]) == (2, 1, 1)
    assert (pushed["upright_recovery_rate"], pushed["impulse_ns"]) == (0, pytest.approx(40))
    assert control["ci95"] == pytest.approx((0.342, 1), abs=1e-3)
    assert summary["trials"] == 2 and summary["skipped_clips"] == ["short"]
    assert "recovery_s" not in pushed
    assert summary["half_failure_force_n"] == {"180 deg": 50}
    assert [row["force_n"] for row in rows(tmp_path, "search.csv")] == ["0", "100", "200", "300"]


def test_a_report_says_when_its_figures_would_mislead(tmp_path):
    class Limp(Statue):
        robot = replace(Statue.robot, kp=Statue.robot.kp / 1000)

    class Broken(Statue):
        def act(self, observation, cue):
            return self.targets.numpy() * np.nan

    still = [circling(10, speed=1e-3, turn=1e-3, swing=0, name="still")]
    evaluate_push(Limp(), still, tmp_path / "limp", SMALL, PushConfig(forces=(1,), search_force=10, search_trials=2))
    page = (tmp_path / "limp/report.html").read_text(encoding="utf-8")
    assert "pass RR@5s although the robot fell" in page and "fails unpushed" in page
    assert evaluate_tracking(Broken(), CLIPS, tmp_path, SMALL)["diverged_rate"] == 1
    assert "were not finite" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"robot": "mode15"}, "`robot` must be like"),
        ({"sensors": None}, "`sensors` must be like"),
        ({"act": lambda *_: np.zeros((4, 12))}, r"targets \(4, 29\), not \(4, 12\)"),
    ],
)
def test_a_controllers_mistake_is_named(tmp_path, members, cause):
    with pytest.raises(UserError, match=cause):
        evaluate_tracking(type("Mistaken", (Statue,), members)(), CLIPS, tmp_path, SMALL)


def test_a_late_failure_loses_no_finished_trial_and_a_rerun_no_earlier_result(tmp_path):
    with pytest.raises(RuntimeError, match="broke"):
        evaluate_tracking(Statue(lasts=7), CLIPS, tmp_path, replace(SMALL, num_envs=2))
    summary = json.loads((tmp_path / "summary.json").read_text(encoding="utf-8"))
    assert (summary["trials"], summary["complete"], len(rows(tmp_path))) == (2, False, 2)
    assert "cut short" in (tmp_path / "report.html").read_text(encoding="utf-8")

    evaluate_tracking(Statue(), CLIPS[:1], tmp_path, replace(SMALL, trials=3))
    assert (len(rows(tmp_path)), len(rows(tmp_path / "previous-1"))) == (3, 2)


def test_a_clips_name_stays_text_in_the_page_and_the_spreadsheet(tmp_path):
    evaluate_tracking(Statue(), [circling(0.1, name=r"=<script>$\x$"), CLIPS[0]], tmp_path, SMALL)
    assert "<script>" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert rows(tmp_path)[0]["clip"] == r"'=<script>$\x$"


def test_a_comparison_is_the_paired_difference_and_refuses_other_trials(tmp_path):
    class Bent(Statue):
        def act(self, observation, cue):
            return self.targets + 0.2

    a, b, other, out = (tmp_path / name for name in ("a", "b", "other", "out"))
    first, second = evaluate_tracking(Statue(), CLIPS, a, SMALL), evaluate_tracking(Bent(), CLIPS, b, SMALL)
    difference = compare(a, b, out)
    assert difference["joint_mae_rad"] == pytest.approx(second["joint_mae_rad"] - first["joint_mae_rad"])
    assert difference["intervals"]["joint_mae_rad"][0] > 0

    assert f"+{difference['joint_mae_rad']:.3f}" in (out / "report.html").read_text(encoding="utf-8")

    evaluate_tracking(Statue(), CLIPS[:1], other, replace(SMALL, seed=1))
    with pytest.raises(UserError, match="differ in seed"):
        compare(a, other, out)
    evaluate_tracking(Statue(), CLIPS[:1], other, SMALL)
    with pytest.raises(UserError, match="another trial"):
        compare(a, other, out)
    with pytest.raises(UserError, match="no evaluation"):
        compare(a, tmp_path, out)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("tracking nowhere", "no policy at nowhere"),
        ("tracking nowhere --terrain moon", "moon"),
        ("tracking nowhere --rows 10", "row 10"),
        ("goal nowhere --trials 0", "trials"),
        ("goal nowhere --no-heading", "no instruction"),
        ("reward nowhere --windows 3", "--tasks"),
        ("push nowhere --body tail", "tail"),
        ("push nowhere --time 9.5", "within the first"),
        ("reward nowhere --tasks fly", "no reward 'fly'"),
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(arguments, cause, tmp_path, capsys):
    try:
        status = main(["eval", *arguments.split(), "--out", str(tmp_path / "out")])
    except SystemExit as stop:
        status = stop.code
    assert status == 2 and cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
