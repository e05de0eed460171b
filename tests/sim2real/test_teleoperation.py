import select
import socket

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pbfm.cli.main import main
from pbfm.errors import UserError
from pbfm.motions.clip import Clip
from pbfm.motions.starter import starter_clips
from pbfm.robot import g1
from pbfm.sim2real.config import DeployConfig
from pbfm.sim2real.cues import Director, NamedPrompt, Steering
from pbfm.sim2real.following import Follower
from pbfm.sim2real.teleoperation import BUFFER, FRAME, MAGIC, PoseReceiver, PoseSender
from pbfm.sim2real.unitree.remote import Remote

LAG = round(BUFFER * 50)


class Wire:
    """A sender and a receiver on loopback. The receiver's clock is ours to set."""

    def __init__(self, receiver):
        self.receiver, self.address = receiver, "{}:{}".format(*receiver.address)

    def deliver(self, now, send):
        with PoseSender(self.address) as sender:
            send(sender)
        assert select.select([self.receiver._socket], [], [], 30)[0]
        self.receiver.poll(now)

    def send(self, now, pose, seconds):
        self.deliver(now, lambda sender: sender.send(pose, seconds))

    def follow(self, runtime, poses, fps=50, steps=None):
        """The follower's motion and cues, for poses that arrive on time. None is a lost frame."""
        follower, motion, cues, sent = Follower(runtime, self.receiver), [], [], 0
        for step in range(steps or int(len(poses) * 50 / fps)):
            now = 100 + step / 50
            while sent < len(poses) and sent / fps <= step / 50 + 1e-9:
                if poses[sent] is not None:
                    self.send(now, poses[sent], 5e8 + sent / fps)
                sent += 1
            cues.append(follower.cue(now))
            motion.append(follower.frames[-1])
        return np.array(motion), cues


@pytest.fixture
def wire():
    with PoseReceiver("127.0.0.1:0") as receiver:
        yield Wire(receiver)


@pytest.fixture(scope="module")
def walk():
    return next(clip for clip in starter_clips() if clip.name == "slalom").qpos[50:250]


def changed(place, value):
    pose = g1.STANDING.copy()
    pose[place] = value
    return pose


def test_the_socket_is_on_loopback_by_default():
    assert DeployConfig().listen.startswith("127.0.0.1:")


def test_following_gives_the_cues_of_tracking_the_same_motion(wire, runtime, walk):
    elsewhere, turn = walk.copy(), Rotation.from_rotvec([0, 0, 3.0])
    elsewhere[:, :3] = turn.apply(walk[:, :3]) + np.array([7, -3, 0])
    elsewhere[:, 3:7] = (turn * Rotation.from_quat(walk[:, 3:7], scalar_first=True)).as_quat(True, scalar_first=True)
    _, cues = wire.follow(runtime, elsewhere)
    qvel, delay = Clip("walk", walk, 50).qvel(), LAG + 9
    turns = []
    for step in range(60, len(walk)):
        wanted = runtime.describe(walk[step - delay :][:9], qvel[step - delay :][:9])
        np.testing.assert_allclose(cues[step].latent, wanted.latent, atol=0.01)
        np.testing.assert_allclose(cues[step].velocity, wanted.velocity, atol=0.01)
        turns.append(cues[step].heading - wanted.heading)
    assert np.abs(turns).max() < 0.2 and np.ptp(turns) < 1e-3 and np.ptp([cue.heading for cue in cues]) > 0.8


def test_a_dropout_blends_to_standing_and_following_resumes(wire, runtime, walk):
    far_away = walk + np.r_[50, np.zeros(35)]
    motion, cues = wire.follow(runtime, [*walk[:100], *[None] * 70, *far_away[100:]])
    np.testing.assert_allclose(motion[165, 7:], g1.STANDING[7:], atol=1e-9)
    np.testing.assert_allclose(cues[165].velocity, 0, atol=1e-6)
    np.testing.assert_allclose(motion[-1, 7:], walk[-1 - LAG, 7:], atol=0.01)
    steps, natural = np.abs(np.diff(motion, axis=0)), np.abs(np.diff(walk, axis=0))
    assert steps[:, :3].max() < 0.025 and steps[:, 7:].max() < 1.5 * natural[:, 7:].max()


def test_a_few_lost_frames_and_a_jump_of_the_tracker_do_not_show(wire, runtime, walk):
    poses = list(walk)
    poses[80:82] = None, None
    poses[120:] = walk[120:] + np.r_[2.0, np.zeros(35)]
    motion, cues = wire.follow(runtime, poses)
    np.testing.assert_allclose(motion[60:120, 7:], walk[60 - LAG : 120 - LAG, 7:], atol=0.1)
    assert max(np.linalg.norm(cue.velocity) for cue in cues) < 1


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"hello",
        FRAME.pack(MAGIC, 1, *g1.STANDING) + b"!",
        FRAME.pack(b"G1Q2", 1, *g1.STANDING),
        FRAME.pack(MAGIC, np.nan, *g1.STANDING),
        *(FRAME.pack(MAGIC, 1, *changed(*change)) for change in [(0, np.inf), (2, 78), (3, 0), (10, 45), (20, np.nan)]),
    ],
    ids=lambda data: "",
)
def test_malformed_frames_are_dropped_and_counted(wire, data):
    with socket.socket(type=socket.SOCK_DGRAM) as raw:
        wire.deliver(0, lambda _: raw.sendto(data, wire.receiver.address))
    assert wire.receiver.counts == {"accepted": 0, "malformed": 1, "late": 0}


def test_late_frames_are_dropped_and_counted_and_a_new_sender_is_taken_up(wire):
    arrivals = [(0, 10), (0.02, 10.02), (0.03, 10.01), (0.04, 10.02), (0.3, 10.04), (0.32, 99), (0.34, 10.34)]
    for now, seconds in arrivals:
        wire.send(now, g1.STANDING, seconds)
    assert wire.receiver.counts == {"accepted": 3, "malformed": 0, "late": 4}
    for now, height in ((2.0, 0.6), (2.1, 0.7)):
        wire.send(now, changed(2, height), now - 2)
    assert wire.receiver.pose(2.05 + BUFFER)[2] == pytest.approx(0.65)


def test_mistakes_are_named(wire):
    with PoseSender(wire.address) as sender, pytest.raises(UserError, match="radians"):
        sender.send(changed(10, 45))
    with pytest.raises(UserError, match="HOST:PORT"):
        PoseSender("5577")
    with pytest.raises(UserError, match="cannot listen"):
        PoseReceiver(wire.address)


def test_the_command_streams_a_motion_file(wire, walk, tmp_path):
    np.savetxt(tmp_path / "walk.csv", walk[:40:2, [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]], delimiter=",")
    assert main(["teleop", str(tmp_path / "walk.csv"), "--fps", "25", "--to", wire.address]) == 0
    frames = np.array([FRAME.unpack(wire.receiver._socket.recv(999))[1:] for _ in range(39)])
    np.testing.assert_allclose(np.diff(frames[:, 0]), 0.02, atol=1e-6)
    np.testing.assert_allclose(frames[::2, 8:], walk[:40:2, 7:], atol=1e-5)


def test_a_bvh_streams_through_retargeting_into_the_socket(wire, runtime, shared):
    pytest.importorskip("mink")
    from pbfm.motions.retargeting.bone_map import LAFAN, read_bone_map
    from pbfm.motions.retargeting.bvh import read_bvh
    from pbfm.motions.retargeting.retargeter import Retargeter

    human = read_bvh(next((shared / "motions").rglob("dance1_subject2*.bvh")))
    retargeter = Retargeter(read_bone_map(LAFAN), human.names, human.fps)
    frames = slice(len(human.positions) - 120, None)
    poses = list(map(retargeter.step, human.positions[frames], human.rotations[frames]))
    motion, cues = wire.follow(runtime, poses, human.fps, steps=195)
    assert wire.receiver.counts == {"accepted": 117, "malformed": 0, "late": 0}
    wanted = Clip("dance", np.array(poses), human.fps).resampled().qpos[60 - LAG : 195 - LAG]
    assert wanted[:, 7:].std(0).mean() > 0.1
    np.testing.assert_allclose(motion[60:, 7:], wanted[:, 7:], atol=0.02)
    np.testing.assert_allclose(motion[60:, 2], wanted[:, 2], atol=0.005)
    assert np.isfinite([cue.packed() for cue in cues]).all()


@pytest.mark.parametrize(
    ("remote", "velocity", "turn"),
    [
        (Remote(left_x=0.08, left_y=-0.09, right_x=0.05), (0, 0), 0),
        (Remote(left_y=1), (0.8, 0), 0),
        (Remote(left_y=-7, left_x=1), (-0.4, -0.25), 0),
        (Remote(right_x=1), (0, 0), -np.pi / 4),
    ],
)
def test_sticks_give_bounded_velocity_and_heading(bundle, remote, velocity, turn):
    steering = Steering(bundle)
    steering.begin(3.0)
    cues = [steering.cue(remote, 3.0) for _ in range(200)]
    assert (*cues[-1].velocity, cues[-1].heading - 3) == pytest.approx((*velocity, turn))
    assert np.abs(np.diff([cue.velocity for cue in cues], axis=0)).max() <= 0.02 + 1e-9


def test_a_named_prompt_fades_in_and_starts_from_the_robots_heading(bundle):
    director = Director(bundle, NamedPrompt(bundle, "walk_forward"))
    cues = [director.cue(0, Remote(), 1.0)]
    director.toggle()
    cues += [director.cue(0, Remote(), 2.0) for _ in range(20)]
    assert (cues[0].heading, cues[-1].heading) == (1, 2)
    speeds = [cue.velocity[0] for cue in cues]
    assert speeds == sorted(speeds) and speeds[1] < 0.02 and speeds[-1] == pytest.approx(0.7)
    with pytest.raises(UserError, match="nearest are walk_forward"):
        NamedPrompt(bundle, "walk_foward")
