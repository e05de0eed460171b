import numpy as np
import pytest

from pbfm.errors import UserError
from pbfm.robot import g1
from pbfm.sim2real.config import Limits
from pbfm.sim2real.runtime import Readings
from pbfm.sim2real.safety import Phase, RobotState, Supervisor
from pbfm.sim2real.unitree.remote import Button, Remote

POSED = Readings.of_state(g1.STANDING, np.zeros(35))
NONE = Button(0)


class Bench:
    """A supervisor on a clock of our own."""

    def __init__(self, bundle, check=lambda: None):
        self.now, self.news, self.readings = 0.0, [], POSED
        self.supervisor = Supervisor(bundle, Limits(), check, self.news.append)

    def step(self, buttons=NONE, depth_age=0.0, state_age=0.0, **changes):
        self.now += 0.02
        state = RobotState(self.readings, Remote(buttons), {}, 15, self.now - state_age)._replace(**changes)
        self.supervisor.update(self.now, state, self.now - depth_age)
        return self.supervisor.motors(self.now, lambda: np.full(29, 0.123))

    def reach(self, phase):
        for buttons in [NONE, Button.A, *[NONE] * 60, Button.R1]:
            if self.supervisor.phase != phase:
                self.step(buttons)
        return self


def test_only_the_operators_buttons_in_their_order_start_the_policy(bundle):
    bench = Bench(bundle)
    for buttons in (Button.A, Button.A, Button.R1, NONE, Button.B):  # A was down from the start
        target, kp, kd = bench.step(buttons)
        assert (kp == 0).all() and (kd > 0).all()
    bench.step(Button.A)
    for _ in range(100):  # R1 went down during the ramp
        bench.step(Button.R1)
    assert bench.supervisor.phase == Phase.WAIT
    bench.step()
    target, kp, kd = bench.step(Button.R1)
    assert (target == 0.123).all() and (kp == g1.g1().kp).all() and (kd == g1.g1().kd).all()


def test_the_ramp_starts_where_the_joints_are_and_is_slow(bundle):
    bench = Bench(bundle)
    bench.readings = POSED._replace(joints=g1.JOINT_LIMITS[:, 0])
    bench.step()
    targets = np.array([bench.step(Button.A)[0] for _ in range(400)])
    np.testing.assert_allclose(targets[[0, -1]], [g1.JOINT_LIMITS[:, 0], g1.STANDING[7:]])
    assert np.abs(np.diff(targets, axis=0)).max() / 0.02 < 1.0
    bench.step(Button.R1)  # the joints never followed
    assert bench.supervisor.phase == Phase.WAIT
    assert "rad from the pose" in bench.news[-1]


def test_the_policy_does_not_start_with_a_stick_held(bundle):
    bench = Bench(bundle).reach(Phase.WAIT)
    bench.step(remote=Remote(Button.R1, left_y=0.3))
    assert (bench.supervisor.phase, "off centre" in bench.news[-1]) == (Phase.WAIT, True)
    bench.step()
    bench.step(remote=Remote(Button.R1, left_y=0.05))
    assert bench.supervisor.phase == Phase.RUN


def test_a_button_out_of_turn_is_answered_with_what_to_do(bundle):
    bench = Bench(bundle)
    bench.step()
    bench.step(Button.R1)
    assert bench.news[-1] == "R1 does nothing now: press A to move to the standing pose"


def test_a_failed_check_keeps_the_robot_waiting(bundle):
    def check():
        raise UserError("the floor is odd")

    bench = Bench(bundle, check).reach(Phase.RUN)
    assert (bench.supervisor.phase, bench.news[-1]) == (Phase.WAIT, "not started: the floor is odd")


@pytest.mark.parametrize("phase", [Phase.DAMPING, Phase.RAMP, Phase.WAIT, Phase.RUN])
@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        ({"buttons": Button.R2}, "operator"),
        ({"buttons": Button.L2 | Button.B}, "operator"),
        ({"state_age": 0.11}, "no state"),
        ({"depth_age": 0.26}, "no depth"),
        ({"motor_faults": {"waist_yaw_joint": 4}}, "waist_yaw_joint (0x4)"),
        ({"mode_machine": 6}, "mode_machine is 6"),
        ({"remote": Remote(left_x=np.nan)}, "not finite"),
        ({"readings": POSED._replace(joint_velocity=np.full(29, np.inf))}, "not finite"),
        ({"readings": POSED._replace(quaternion=np.zeros(4))}, "not a rotation"),
        ({"readings": POSED._replace(joints=np.eye(29)[3] * 4)}, "left_knee_joint reads"),
    ],
)
def test_a_fault_damps_at_once_and_for_good(bundle, phase, mishap, cause):
    bench = Bench(bundle).reach(phase)
    assert bench.supervisor.phase == phase
    assert not bench.step(**mishap)[1].any()
    assert cause in bench.supervisor.cause
    assert not bench.reach(Phase.RUN).step()[1].any()


def test_brief_gaps_and_lying_down_are_no_fault(bundle):
    bench = Bench(bundle).reach(Phase.RUN)
    bench.step(state_age=0.09, depth_age=0.24)
    bench.step(readings=POSED._replace(quaternion=np.array([0.7071, 0, -0.7071, 0])))
    for _ in range(145):
        bench.step(remote=None)
    assert bench.supervisor.phase == Phase.RUN
    for _ in range(10):
        bench.step(remote=None)
    assert "no remote" in bench.supervisor.cause


@pytest.mark.parametrize("seconds", [0, -1, 60, float("nan")])
def test_a_limit_cannot_be_switched_off(seconds):
    with pytest.raises(UserError, match="the state limit must be"):
        Limits(state=seconds)
