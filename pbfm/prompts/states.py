"""Body states by name, for reward functions."""

from dataclasses import dataclass
from difflib import get_close_matches

from torch import Tensor

from pbfm.errors import UserError
from pbfm.robot import g1
from pbfm.robot.kinematics import BODY_NAMES, Bodies

_ALIASES = {
    "torso": "torso_link",
    **{f"{side}_hand": f"{side}_wrist_yaw_link" for side in ("left", "right")},
    **{f"{side}_foot": f"{side}_ankle_roll_link" for side in ("left", "right")},
}


@dataclass(frozen=True)
class States:
    """N body states. Vectors are in each robot's heading frame: x forward, y left, z up.

    A body is `pelvis`, `torso`, `head`, `left_hand`, `left_foot` and so on, or any link, with or without `_link`.
    """

    bodies: Bodies
    clearance: Tensor  # (N,) of the pelvis over the ground (m)

    def __len__(self) -> int:
        return len(self.clearance)

    def height(self, body: str = "pelvis") -> Tensor:
        """Over the ground under the pelvis (N,), in m."""
        return self.clearance + self.position(body)[:, 2]

    def position(self, body: str) -> Tensor:
        """From the pelvis (N, 3), in m."""
        return self.bodies.position[:, _body(body)]

    def velocity(self, body: str = "pelvis") -> Tensor:
        """(N, 3), in m/s."""
        return self.bodies.linear_velocity[:, _body(body)]

    def angular_velocity(self, body: str = "pelvis") -> Tensor:
        """(N, 3), in rad/s."""
        return self.bodies.angular_velocity[:, _body(body)]

    def uprightness(self, body: str = "torso") -> Tensor:
        """The cosine (N,) of the angle between the body's z axis and the vertical."""
        return self.bodies.rotation[:, _body(body), 2, 2]

    def angle(self, joint: str) -> Tensor:
        """(N,), in rad. The name may leave out `_joint`."""
        return self.bodies.qpos[:, 7 + _find(joint, "_joint", g1.JOINT_NAMES)]

    def speed(self, joint: str) -> Tensor:
        """A joint's velocity (N,), in rad/s."""
        return self.bodies.qvel[:, 6 + _find(joint, "_joint", g1.JOINT_NAMES)]


def _body(name: str) -> int:
    return _find(_ALIASES.get(name, name), "_link", BODY_NAMES)


def _find(name: str, suffix: str, names: tuple[str, ...]) -> int:
    for candidate in (name, name + suffix):
        if candidate in names:
            return names.index(candidate)
    raise UserError(f"the G1 has no {name!r}; the nearest names are {', '.join(get_close_matches(name, names, 3, 0))}")
