"""Tracking measures of motions that were simulated outside the training environment."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pbfm.envs.config import ScanConfig
from pbfm.envs.heights import HeightSensor
from pbfm.envs.penalties import CONTACT_THRESHOLD
from pbfm.envs.resets import Start, place
from pbfm.evaluation.metrics import Trajectory, tracking_metrics
from pbfm.robot import g1
from pbfm.robot.kinematics import Kinematics
from pbfm.robot.rotations import rotate_xy, wrap_angle
from pbfm.terrains.config import TerrainConfig
from pbfm.terrains.ground import Ground
from pbfm.terrains.map import TerrainMap


class Motion(NamedTuple):
    """T states, 20 ms apart."""

    qpos: np.ndarray  # (T, 36)
    qvel: np.ndarray  # (T, 35)

    def tensors(self) -> Start:
        return Start(*(torch.tensor(x, dtype=torch.float32) for x in self))


class Tile:
    """The ground of one tile, on which trials are placed and scored."""

    def __init__(self, variant: g1.Variant, family: str, row: int) -> None:
        terrain, device = TerrainMap(TerrainConfig((family,), (row,))), torch.device("cpu")
        self.centre, self._robot = terrain.centres[0, 0], g1.g1(variant)
        self._ground, self._kinematics = Ground(terrain.mesh, device), Kinematics(self._robot)
        self._heights = HeightSensor(ScanConfig(), self._ground, device)

    def place(self, motion: Motion, offset: np.ndarray, facing: float) -> tuple[np.ndarray, np.ndarray]:
        """The first state of a flat-ground motion, set onto the tile at `offset` (2,) from its centre."""
        position, start = torch.tensor(self.centre + offset).float()[None], Start(*(x[:1] for x in motion.tensors()))
        qpos, qvel = place(start, position, torch.tensor([facing]).float(), self._kinematics, self._ground)
        return qpos[0].numpy(), qvel[0].numpy()

    def score(
        self, motion: Motion, reference: Motion, foot_forces: np.ndarray, estimates: np.ndarray
    ) -> dict[str, Tensor]:
        """`tracking_metrics` of one trial. The first states only align the headings of the two motions.

        `foot_forces` (T, 2) and the policy's `estimates` (T, 3) of its velocity belong to the same states.
        """
        ours, theirs = self._kinematics(*motion.tensors()), self._kinematics(*reference.tensors())
        error = wrap_angle(theirs.heading - ours.heading - (theirs.heading - ours.heading)[0])
        velocity, joints = ours.linear_velocity, ours.qpos[:, 7:] - theirs.qpos[:, 7:]
        contact = torch.from_numpy(foot_forces > CONTACT_THRESHOLD * self._robot.weight)
        columns = Trajectory(
            active=torch.ones_like(error, dtype=torch.bool),
            joint_error=joints.abs().mean(1),
            velocity_error=(velocity[:, 0, :2] - rotate_xy(theirs.linear_velocity[:, 0, :2], error)).norm(dim=1),
            heading_error=error.abs(),
            clearance=ours.qpos[:, 2] - self._heights(ours).floor,
            reference_clearance=theirs.qpos[:, 2],
            foot_contacts=contact.sum(1),
            foot_sliding=(velocity[:, g1.FEET, :2].norm(dim=2) * contact).sum(1),
            estimator_error=(torch.from_numpy(estimates) - velocity[:, 0]).norm(dim=1),
            impulse=torch.zeros_like(error),
            diverged=torch.zeros_like(error, dtype=torch.bool),
        )
        return tracking_metrics(Trajectory(*(column[1:, None] for column in columns)))
