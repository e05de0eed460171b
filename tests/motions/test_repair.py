import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pbfm.errors import UserError
from pbfm.motions.clip import Clip
from pbfm.motions.repair import repair


def moved(qpos, frames, shift=(0, 0, 0), axis="z", angle=0.0):
    """`qpos` with the root of some frames shifted, and turned about where the first of them is."""
    qpos, turn = qpos.copy(), Rotation.from_euler(axis, angle)
    part = qpos[frames]
    part[:, :3] = part[0, :3] + shift + turn.apply(part[:, :3] - part[0, :3])
    part[:, 3:7] = (turn * Rotation.from_quat(part[:, 3:7], scalar_first=True)).as_quat(scalar_first=True)
    return qpos


def test_sound_motion_is_left_alone(starter):
    for clip in starter.values():
        for stride in (1, 5):
            done = repair(clip.qpos[::stride], clip.fps / stride)
            assert not done.notes()
            np.testing.assert_array_equal(done.pieces[0], clip.qpos[::stride])


@pytest.mark.parametrize("height", [0.08, -0.04])
def test_grounding(walk, height):
    done = repair(moved(walk, slice(None), (0, 0, height)), 50)
    np.testing.assert_allclose(done.pieces[0], walk, atol=1e-4)
    assert f"{abs(height) * 100:.1f} cm" in done.notes()[0]


def test_flight_is_not_taken_for_floating(walk):
    qpos = walk.copy()
    qpos[20:80, 2] += 0.3 * np.sin(np.linspace(0, np.pi, 60))
    assert not repair(qpos, 50).notes()


@pytest.mark.parametrize(("frames", "kept"), [(slice(2), slice(2, None)), (slice(99, None), slice(99))])
def test_a_jump_at_either_end_is_dropped(walk, frames, kept):
    np.testing.assert_array_equal(repair(moved(walk, frames, (3, 1, 0)), 50).pieces[0], walk[kept])


@pytest.mark.parametrize("frames", [slice(50, None), slice(50, 51)])
@pytest.mark.parametrize(("shift", "angle"), [((2, -1, 0), 0), ((0, 0, 0), 2.5), ((0.1, 0, 0.1), -1)])
def test_a_jump_in_the_middle_never_becomes_a_velocity(walk, frames, shift, angle):
    done = repair(moved(walk, frames, shift, angle=angle), 50)
    assert done.jumps[0] == 50
    (piece,) = done.pieces
    np.testing.assert_allclose(Clip("", piece, 50).qvel(), Clip("", walk, 50).qvel(), atol=0.15)


@pytest.mark.parametrize("change", [{"shift": (0, 0, 0.5)}, {"axis": "x", "angle": 1.5}])
def test_a_jump_that_cannot_be_mended_cuts_the_motion(starter, change):
    done = repair(moved(starter["stand"].qpos[:100], slice(40, None), **change), 50)
    assert [len(piece) for piece in done.pieces] == [40, 60]


def test_nothing_but_jumps_is_refused(walk):
    qpos = walk.copy()
    qpos[:, :3] = np.random.default_rng(0).normal(size=(len(walk), 3))
    with pytest.raises(UserError, match="no continuous motion"):
        repair(qpos, 50)
