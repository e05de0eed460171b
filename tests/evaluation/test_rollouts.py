import math
from functools import partial

import mujoco
import numpy as np
import pytest
import torch

from pbfm.errors import UserError
from pbfm.evaluation.config import EvalConfig
from pbfm.evaluation.controller import PolicyController, library_for
from pbfm.evaluation.metrics import tracking_metrics
from pbfm.evaluation.rollouts import Rollouts, Shove, Trial
from pbfm.evaluation.windows import Windows
from pbfm.motions.clip import Clip
from pbfm.motions.library import MotionLibrary
from pbfm.robot import g1
from pbfm.robot.model import robot_spec
from pbfm.terrains.config import TerrainConfig
from tests.evaluation.statue import Statue
from tests.prompts.random_policy import circling, random_policy


def roll(controller, clip, trials, config=EvalConfig(), **options):
    """The trajectory of one batch, and its observations."""
    library, seen = MotionLibrary([clip], controller.robot, "compact", "cpu"), []
    rollouts = Rollouts(controller, library, TerrainConfig((trials[0].family,), (trials[0].row,)), len(trials), config)
    [(_, trajectory)] = rollouts.run(trials, watch=lambda step, observation: seen.append(observation), **options)
    return trajectory, seen


def test_a_statue_errs_by_exactly_what_its_reference_does():
    clip = circling(seconds=2, speed=0.5, turn=0.4, facing=2.0, swing=0.8)
    trials = [Trial(0, 100, "flat", 0, repeat) for repeat in range(3)]
    trajectory, seen = roll(Statue(), clip, trials, from_standing=True)
    result, joints = tracking_metrics(trajectory), np.stack([each.bodies.qpos[:, 7:].numpy() for each in seen], 1)
    assert not result["fell"].any()
    assert result["velocity_error_mps"].tolist() == pytest.approx([0.5] * 3, abs=0.03)
    assert result["heading_error_deg"].tolist() == pytest.approx([math.degrees(0.4)] * 3, abs=1.5)
    assert result["joint_mae_rad"].tolist() == pytest.approx(np.abs(joints - clip.qpos[1:, 7:]).mean((1, 2)), abs=1e-6)
    assert result["foot_slip_mps"].max() < 0.02


def test_a_push_changes_the_robots_momentum_by_the_recorded_impulse_in_the_direction_asked():
    airborne = Clip.still("falling", g1.STANDING + 2 * np.eye(36)[2])
    trials = [Trial(0, 12, "flat", 0, i, force, angle) for i, (force, angle) in enumerate([(0, 0), (100, 0), (200, 2)])]
    trajectory, seen = roll(Statue(), airborne, trials, shove=Shove(0, start=0.03, duration=0.15))
    assert trajectory.impulse.sum(0).tolist() == pytest.approx([0, 15, 30])

    model = robot_spec(g1.g1()).compile()
    data = mujoco.MjData(model)
    for trial, qpos, qvel in zip(trials, seen[-1].bodies.qpos, seen[-1].bodies.qvel, strict=True):
        data.qpos, data.qvel = qpos.numpy(), qvel.numpy()
        mujoco.mj_forward(model, data)
        mujoco.mj_subtreeVel(model, data)
        angle = trial.placement(seed=0)[2] + trial.direction
        expected = 0.15 * trial.force * np.array([math.cos(angle), math.sin(angle)])
        assert data.subtree_linvel[1, :2] * model.body_subtreemass[1] == pytest.approx(expected, abs=1.0)


def test_trials_repeat_exactly_and_each_ablation_changes_them():
    policy, trials = random_policy(), [Trial(0, 12, "stairs_up", 9, repeat) for repeat in range(2)]

    def end(config=EvalConfig(), **withheld):
        return roll(PolicyController(policy, **withheld), circling(), trials, config)[1][-1].bodies.qpos

    usual = end()
    assert torch.equal(usual, end())
    for other in (end(heading=False), end(velocity=False), end(EvalConfig(blind=True))):
        assert not torch.equal(usual, other)


def test_a_controller_that_gives_nan_has_fallen():
    class Broken(Statue):
        def act(self, observation, cue):
            return self.targets * torch.nan

    result = tracking_metrics(roll(Broken(), circling(), [Trial(0, 3, "flat", 0)])[0])
    assert result["fell"].all() and result["joint_mae_rad"].isfinite().all()


def test_starts_cover_the_tile_and_do_not_depend_on_the_force():
    places = np.array([Trial(0, 1, "boxes", 3, repeat).placement(0) for repeat in range(200)])
    assert (np.abs(places[:, :2]) < 2.5).all() and (np.ptp(places, axis=0) > (3.5, 3.5, 6)).all()
    assert (Trial(0, 1, "boxes", 3, 7, force=200).placement(0) == places[7]).all()


def test_clips_are_cut_into_windows_and_short_ones_run_whole_or_are_skipped():
    clips = [circling(3, name="short"), circling(25, name="long")]

    def cut(clips, whole_only, per_window=1):
        return Windows(clips, partial(library_for, Statue()), EvalConfig(), per_window, whole_only)

    found = [tuple(label.values()) for label in cut(clips, False).labels.values()]
    assert found == [("long", 0, 10), ("long", 10, 10), ("short", 0, 3)]
    whole = cut(clips, True)
    assert (whole.skipped, whole.available) == (["short"], 2)
    assert whole.library.qpos[list(whole.steps)[1]].tolist() == pytest.approx(clips[1].qpos[500], abs=1e-6)
    assert len(cut(clips, True, per_window=10**6).steps) == 1
    with pytest.raises(UserError, match="long enough"):
        cut(clips[:1], True)
