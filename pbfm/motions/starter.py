"""The starter set: generated motions to train on when the user has none."""

from pbfm.motions.clip import Clip
from pbfm.motions.gait import Command, perform
from pbfm.robot import g1

# Arm poses: shoulder pitch, roll, yaw; elbow, which is square at 0 and straight near 1.5.
_AHEAD = (-1.4, 0.15, 0.0, 1.3)
_OUT = (0.0, 1.45, 0.0, 1.4)
_UP = (-2.6, 0.45, 0.0, 1.2)
_CARRY = (-0.15, 0.25, 0.0, 0.1)
_GUARD = (-0.7, 0.3, 0.0, -0.5)

_START, _PAUSE, _END = Command(1.2), Command(1.8), Command(1.8)

# Name: seconds per step, and what happens between standing at the start and standing at the end.
_SCRIPTS: dict[str, tuple[float, list[Command]]] = {
    "stand": (0.5, [Command(7.2)]),
    "walk_slow": (0.5, [Command(10, 0.25)]),
    "walk": (0.46, [Command(10, 0.5)]),
    "walk_brisk": (0.42, [Command(10, 0.75)]),
    "walk_fast": (0.42, [Command(0.8, 0.5), Command(9, 1.0), Command(0.8, 0.5)]),
    "walk_changing_speed": (0.42, [Command(2.2, speed) for speed in (0.3, 0.6, 0.9, 0.5, 0.2)]),
    "walk_backward": (0.44, [Command(5, -0.25), Command(5, -0.5)]),
    "start_and_stop": (0.44, [Command(2.4, 0.4), _PAUSE, Command(2.4, 0.7), _PAUSE, Command(2.4, -0.35)]),
    "side_step": (0.42, [Command(4.5, leftward=0.25), Command(1), Command(4.5, leftward=-0.25)]),
    "walk_diagonal": (
        0.42,
        [
            Command(3, 0.45, 0.2),
            Command(3, 0.45, -0.2),
            Command(2.5, -0.25, -0.15),
            Command(2.5, -0.25, 0.15),
        ],
    ),
    "turn_left": (0.44, [Command(4, turn=0.5), Command(4, turn=1.0)]),
    "turn_right": (0.44, [Command(4, turn=-0.5), Command(4, turn=-1.0)]),
    "walk_left": (0.44, [Command(5, 0.4, turn=0.7), Command(5, 0.7, turn=0.4)]),
    "walk_right": (0.44, [Command(5, 0.4, turn=-0.7), Command(5, 0.7, turn=-0.4)]),
    "slalom": (0.42, [Command(2.5, 0.6, turn=turn) for turn in (0.6, -0.6, 0.6, -0.6)]),
    "walk_carrying": (0.46, [Command(8, 0.45, left=_CARRY, right=_CARRY)]),
    "squat": (
        0.5,
        [
            Command(2, crouch=0.1),
            Command(1.5),
            Command(2.5, crouch=0.25, left=_AHEAD, right=_AHEAD),
            Command(1.5),
            Command(2.5, crouch=0.18, left=_CARRY, right=_CARRY),
        ],
    ),
    "both_arms": (0.5, [Command(2, left=arm, right=arm) for arm in (_AHEAD, _UP, _OUT, _CARRY, _GUARD)]),
    "one_arm": (
        0.5,
        [command for arm in (_OUT, _AHEAD, _GUARD) for command in (Command(1.8, left=arm), Command(1.8, right=arm))],
    ),
    "twist_and_bow": (
        0.5,
        [
            Command(2, waist=waist, left=_CARRY, right=_CARRY)
            for waist in ((0.7, 0, 0), (-0.7, 0, 0), (0, 0.2, 0), (0, -0.2, 0), (0, 0, 0.35))
        ],
    ),
}


def starter_clips() -> list[Clip]:
    """About four minutes of standing, walking, turning, squatting and arm poses, the same on every call."""
    return [starter_clip(name) for name in _SCRIPTS]


def starter_clip(name: str) -> Clip:
    step_seconds, script = _SCRIPTS[name]
    return Clip(name, perform([_START, *script, _END], step_seconds), g1.CONTROL_HZ)
