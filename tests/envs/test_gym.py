from dataclasses import replace

import numpy as np
import pytest

from pbfm.envs.config import EnvConfig
from pbfm.envs.tracking import TrackingConfig
from pbfm.errors import UserError
from pbfm.motions.formats.csv import write_csv
from pbfm.robot import g1
from pbfm.terrains.config import TerrainConfig

gymnasium = pytest.importorskip("gymnasium")
from gymnasium.utils.env_checker import check_env, data_equivalence  # noqa: E402

NAME = "pbfm.envs.gym:pbfm/G1Tracking-v0"
FLAT = TrackingConfig(env=EnvConfig(terrain=TerrainConfig(("flat",), (0,))))
BRIEF = replace(FLAT, task=replace(FLAT.task, episode_steps=6))
REST = np.zeros(g1.NUM_JOINTS, np.float32)


@pytest.fixture(scope="module")
def standing(tmp_path_factory):
    path = tmp_path_factory.mktemp("motions") / "standing.csv"
    write_csv(path, np.tile(g1.STANDING, (400, 1)))
    return {"motions": path, "fps": 50}


def episode(env, action):
    """The rewards, and whether it was terminated and truncated."""
    rewards = []
    while True:
        _, reward, *end, _ = env.step(action)
        rewards.append(reward)
        if any(end):
            return rewards, tuple(end)


@pytest.mark.filterwarnings("error", "ignore:.*infinity")
def test_it_passes_gymnasiums_checker(standing):
    check_env(gymnasium.make(NAME, config=FLAT, **standing).unwrapped)


def test_a_batch_of_one_is_the_single_environment(standing):
    single = gymnasium.make(NAME, config=BRIEF, **standing)
    batch = gymnasium.make_vec(NAME, 1, config=BRIEF, **standing)
    wrapped = gymnasium.vector.SyncVectorEnv([lambda: single])
    assert type(batch).__name__ == "TrackingVectorEnv"
    assert data_equivalence(wrapped.reset(seed=3)[0], batch.reset(seed=3)[0], exact=True)
    ends = 0
    for _ in range(20):
        ours, theirs = batch.step(REST[None]), wrapped.step(REST[None])
        assert data_equivalence(ours[0], theirs[0], exact=True)
        np.testing.assert_array_equal(ours[1:4], theirs[1:4])
        ends += ours[3].item()
    assert ends >= 2


def test_a_batch_keeps_to_its_spaces_and_suits_gymnasiums_wrappers(standing):
    batch = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec(NAME, 3, config=BRIEF, **standing))
    assert batch.reset(seed=0)[0] in batch.observation_space
    for _ in range(21):
        assert batch.step(np.tile(REST, (3, 1)))[0] in batch.observation_space
    assert list(batch.length_queue)[3:6] == [6, 6, 6]


def test_a_fall_terminates_and_a_time_limit_truncates(standing):
    env = gymnasium.make(NAME, config=BRIEF, **standing)
    env.reset(seed=0)
    episode(env, REST)
    env.reset()
    upright, end = episode(env, REST)
    assert len(upright) == 6 and end == (False, True)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(REST)

    env = gymnasium.make(NAME, config=FLAT, **standing)
    env.reset(seed=0)
    episode(env, REST + 1)
    env.reset()
    fallen, end = episode(env, REST + 1)
    assert end == (True, False) and fallen[-1] < min(upright) - 0.2


def test_no_depth_frame_outlives_its_episode(standing):
    batch = gymnasium.make_vec(NAME, 5, config=BRIEF, **standing)
    batch.reset(seed=0)
    ended, blank = np.zeros(5, bool), 0
    depth = None
    for _ in range(30):
        before = depth
        observation, _, terminated, truncated, _ = batch.step(np.tile(REST, (5, 1)))
        depth = observation["depth"]
        for world in ended.nonzero()[0]:
            assert not depth[world].any() or (depth[world] != before[world]).any()
            blank += not depth[world].any()
        ended = terminated | truncated
    assert blank and depth.any()


@pytest.mark.parametrize(("action", "message"), [(REST[:12], "shape"), (REST * np.nan, "not finite")])
def test_a_bad_action_is_refused(standing, action, message):
    env = gymnasium.make(NAME, config=FLAT, **standing).unwrapped
    env.reset()
    with pytest.raises(UserError, match=message):
        env.step(action)
