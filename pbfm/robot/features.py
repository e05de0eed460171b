"""Body features: the one description of a body state that B and the discriminator see."""

from typing import Literal

import torch
from torch import Tensor, nn

from pbfm.robot import g1
from pbfm.robot.kinematics import BODY_NAMES, Bodies

FeatureSet = Literal["compact", "full"]
FEATURE_SIZES: dict[FeatureSet, int] = {"compact": 80, "full": 527}

# Both sets begin with these. The first four are what the robot can sense.
JOINTS = slice(0, 29)  # angles less the default pose
JOINT_VELOCITY = slice(29, 58)
GRAVITY = slice(58, 61)  # its direction in the pelvis frame
GYRO = slice(61, 64)  # pelvis-frame angular velocity, times GYRO_SCALE
CLEARANCE = 64
ROOT_VELOCITY = slice(65, 68)
PLANAR_VELOCITY = slice(65, 67)
FOOT_POSITION = slice(68, 74)
FOOT_VELOCITY = slice(74, 80)

PROPRIO_SIZE = 64
GYRO_SCALE = 0.25


class BodyFeatures(nn.Module):
    """Maps `Bodies` and pelvis clearance (N,) to features (N, size) that ignore place, heading and terrain.

    `compact` has the fields named in this module. `full` goes on with the position and linear velocity of
    every other body, and the x and z axes and angular velocity of all bodies.
    """

    def __init__(self, kind: FeatureSet) -> None:
        super().__init__()
        self.kind = kind
        self.size = FEATURE_SIZES[kind]
        self.default_pose = nn.Buffer(torch.tensor(g1.DEFAULT_POSE, dtype=torch.float32), persistent=False)
        others = [body for body in range(1, len(BODY_NAMES)) if body not in g1.FEET]
        self.others = nn.Buffer(torch.tensor(others), persistent=False)

    def forward(self, bodies: Bodies, clearance: Tensor) -> Tensor:
        parts = [
            bodies.qpos[:, 7:] - self.default_pose,
            bodies.qvel[:, 6:],
            -bodies.rotation[:, 0, 2],
            bodies.qvel[:, 3:6] * GYRO_SCALE,
            clearance[:, None],
            bodies.linear_velocity[:, 0],
            bodies.position[:, g1.BOTH_FEET],
            bodies.linear_velocity[:, g1.BOTH_FEET],
        ]
        if self.kind == "full":
            parts += [
                bodies.position[:, self.others],
                bodies.linear_velocity[:, self.others],
                bodies.rotation[..., 0],
                bodies.rotation[..., 2],
                bodies.angular_velocity,
            ]
        return torch.cat([part.flatten(1) for part in parts], 1)


def feet_over_floor(state: Tensor) -> Tensor:
    """Each foot link's height (N, 2) over the floor under the pelvis, from body features (N, size)."""
    return state[:, FOOT_POSITION][:, 2::3] + state[:, CLEARANCE, None]


def pose_mask(kind: FeatureSet) -> Tensor:
    """Ones on the features that a pose fixes, zeros on velocities: a product with it stills a state."""
    mask = torch.ones(FEATURE_SIZES[kind])
    for velocity in (JOINT_VELOCITY, GYRO, ROOT_VELOCITY, FOOT_VELOCITY, slice(164, 248), slice(434, 527)):
        mask[velocity] = 0
    return mask
