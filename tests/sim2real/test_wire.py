import os

import numpy as np
import pytest

pytest.importorskip("cyclonedds")

from pbfm.errors import UserError
from pbfm.sim2real.unitree import messages
from pbfm.sim2real.unitree.bus import Bus
from pbfm.sim2real.unitree.remote import Button, Remote


def test_the_crc_of_an_empty_command_is_unitrees():
    empty = messages.LowCmd(0, 0, [messages.MotorCmd(0, 0, 0, 0, 0, 0, 0)] * 35, [0] * 4, 0)
    assert messages.command_crc(empty) == 0xFE172F9F


@pytest.mark.parametrize(
    ("place", "bit", "name"), [(2, 0, "R1"), (2, 4, "R2"), (2, 5, "L2"), (3, 0, "A"), (3, 1, "B"), (3, 3, "Y")]
)
def test_buttons_are_at_their_bits(place, bit, name):
    data = bytearray(40)
    data[place] = 1 << bit
    assert Remote.decode(bytes(data)) == Remote(Button[name])


def test_only_zeros_mean_no_remote():
    assert Remote.decode(bytes(40)) is None
    assert Remote.decode(Remote().encode()) == Remote()


def test_an_unknown_interface_is_named():
    with pytest.raises(UserError, match=r"no network interface 'nosuch0'; there are .*lo"):
        Bus("nosuch0")


def test_a_peer_on_the_robots_cyclonedds_understands_us(isolated_run):
    python = os.environ.get("PBFM_OLD_DDS_PYTHON")
    if not python:
        pytest.skip("set PBFM_OLD_DDS_PYTHON to a Python 3.10 that has cyclonedds==0.10.2")
    heard = isolated_run("wire", python)
    slots = np.arange(29)
    assert heard["readings"] == [list(slots / 64), list(-slots / 8), [0.5, 0.5, -0.5, 0.5], [1, 2, 3]]
    assert heard["remote"] == list(Remote(Button.R2 | Button.A, left_x=0.25, right_x=-0.5, right_y=0.125, left_y=0.75))
    assert heard["faults"] == {"left_knee_joint": 0x20}

    peer = heard["peer"]
    assert (peer["commands"], peer["crc"]) == (50, True)
    assert peer["calls"][0] == peer["calls"][-1] == 1001
    mode_pr, mode_machine, motors, *_ = peer["last"]
    assert (mode_pr, mode_machine) == (0, 15)
    assert motors == [[1, i / 4, 0, 0, (29 + i) / 4, (58 + i) / 4, 0] for i in range(29)] + [[0] * 7] * 6
