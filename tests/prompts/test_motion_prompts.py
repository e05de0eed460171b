import numpy as np
import pytest
import torch
from torch.testing import assert_close

import pbfm
from pbfm.errors import UserError
from pbfm.robot import g1
from pbfm.robot.features import BodyFeatures
from pbfm.robot.kinematics import Kinematics
from tests.prompts.random_policy import circling


def embedded(policy, qpos, qvel):
    qpos, qvel = torch.tensor(qpos).float(), torch.tensor(qvel).float()
    return policy.backward(BodyFeatures("compact")(Kinematics(g1.g1())(qpos, qvel), qpos[:, 2]))


def test_a_tracking_latent_is_the_mean_of_the_next_eight_frames_on_the_sphere(policy):
    clip = circling()
    mean = embedded(policy, clip.qpos, clip.qvel())[11:19].mean(0)
    assert_close(pbfm.track(policy, clip).latent[10], mean / mean.norm() * 8**0.5)


@pytest.mark.parametrize("facing", [0.0, 3.0])
def test_tracking_instructs_the_clips_own_turn_and_speed_wherever_it_faces(policy, facing):
    rows = pbfm.track(policy, circling(speed=0.5, turn=0.4, facing=facing)).at(torch.tensor([25, 25]))
    # After half a second the clip has turned 0.2 rad. One robot has kept up; the other has not turned at all.
    expected = [[0, 0, 1, 0.5, 0, 1], [1 - np.cos(0.2), np.sin(0.2), 1, 0.5 * np.cos(0.2), 0.5 * np.sin(0.2), 1]]
    assert_close(rows.instructions(torch.tensor([0.2, 0.0])), torch.tensor(expected).float(), atol=1e-4, rtol=0)


def test_after_its_clip_a_prompt_holds_the_last_pose_and_heading_and_stops(policy):
    clip = circling(turn=0.4)
    end = pbfm.track(policy, clip).at(torch.tensor([10_000]))
    assert_close(end.latent, pbfm.goal(policy, clip.qpos[-1]).latent, atol=1e-4, rtol=0)
    assert_close(end.instructions(torch.tensor([0.4])), torch.tensor([[0.0, 0, 1, 0, 0, 1]]), atol=1e-4, rtol=0)


def test_a_live_stream_gives_the_rows_of_the_whole_clip_after_its_delay(policy):
    clip, stream = circling(facing=1.0), pbfm.MotionStream(policy)
    rows, whole = [stream.push(frame) for frame in clip.qpos], pbfm.track(policy, clip)
    for step in (1, 20, 40):
        assert_close(rows[step + stream.delay].columns(), whole.at(torch.tensor([step])).columns(), atol=1e-4, rtol=0)


def test_a_goal_is_b_of_the_pose_at_rest_with_no_instructions(policy):
    pose = circling().qpos[20]
    prompt = pbfm.goal(policy, pose)
    assert_close(prompt.latent, embedded(policy, pose[None], np.zeros((1, 35))))
    assert not prompt.instructions(torch.ones(1)).any()


@pytest.mark.parametrize(
    ("pose", "cause"),
    [
        (g1.STANDING[7:], "36 values"),
        (g1.STANDING * np.nan, "not finite"),
        (np.zeros(36), "quaternion"),
        (np.append(g1.STANDING[:7], np.degrees(g1.STANDING[7:])), "radians"),
    ],
)
def test_a_bad_pose_is_refused(policy, pose, cause):
    with pytest.raises(UserError, match=cause):
        pbfm.goal(policy, pose)
    with pytest.raises(UserError, match=cause):
        pbfm.MotionStream(policy).push(pose)
