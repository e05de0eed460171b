"""What is measured in a trial, as functions of its recorded trajectory."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from pbfm.envs.task import FALL_DROP
from pbfm.robot import g1

RECOVERY_SECONDS, HOLD_SECONDS = 5.0, 1.0
RECOVERED_HEADING, RECOVERED_VELOCITY = math.radians(30), 0.5

TRACKING_MEASURES = (
    *("fell", "diverged", "upright_s", "joint_mae_rad", "velocity_error_mps"),
    *("heading_error_deg", "foot_slip_mps", "estimator_error_mps"),
)
RECOVERY_MEASURES = ("recovered", "upright_recovered", "fell", "diverged", "recovery_s", "impulse_ns")


class Trajectory(NamedTuple):
    """N trials of up to T steps. Each field is (T, N), and row t is the state at (t + 1) x 20 ms."""

    active: Tensor  # whether the trial lasts this long
    joint_error: Tensor  # mean absolute difference from the reference's joint angles (rad)
    velocity_error: Tensor  # size of the planar difference (m/s)
    heading_error: Tensor  # absolute (rad)
    clearance: Tensor  # of the pelvis over the ground (m)
    reference_clearance: Tensor
    foot_contacts: Tensor  # how many feet touch anything
    foot_sliding: Tensor  # the summed planar speed of those feet (m/s)
    estimator_error: Tensor  # of the pelvis velocity (m/s); NaN if the controller makes no estimate
    impulse: Tensor  # what the push delivered in this step (N s)
    diverged: Tensor  # the simulation went non-finite and was reset

    def mean(self, values: Tensor) -> Tensor:
        """Over each trial's steps, before and after any fall."""
        return torch.where(self.active, values, 0).sum(0) / self.active.sum(0)

    @property
    def broke(self) -> Tensor:
        """(N,): the simulation diverged during the trial."""
        return (self.diverged & self.active).any(0)

    @property
    def seconds(self) -> Tensor:
        return torch.arange(1, len(self.active) + 1, device=self.active.device)[:, None].double() * g1.CONTROL_DT


def down(trajectory: Trajectory) -> Tensor:
    """(T, N): the pelvis is more than 0.3 m lower than the reference's, or the simulation broke."""
    dropped = trajectory.reference_clearance - trajectory.clearance > FALL_DROP
    return (dropped | trajectory.diverged) & trajectory.active


def tracking_metrics(trajectory: Trajectory) -> dict[str, Tensor]:
    """Per trial (N,). There is no time alignment."""
    fallen = down(trajectory).cumsum(0) > 0
    contacts = trajectory.mean(trajectory.foot_contacts)
    return {
        "fell": fallen[-1],
        "diverged": trajectory.broke,
        "upright_s": (trajectory.active & ~fallen).sum(0) * g1.CONTROL_DT,
        "joint_mae_rad": trajectory.mean(trajectory.joint_error),
        "velocity_error_mps": trajectory.mean(trajectory.velocity_error),
        "heading_error_deg": trajectory.mean(trajectory.heading_error).rad2deg(),
        "foot_slip_mps": trajectory.mean(trajectory.foot_sliding) / contacts.clamp(min=1e-9),
        "estimator_error_mps": trajectory.mean(trajectory.estimator_error),
    }


def recovery_metrics(trajectory: Trajectory, release: float) -> dict[str, Tensor]:
    """RR@5s per trial, for a push that ends at `release` seconds.

    A trial recovers if, within 5 s of release, its heading error is below 30 degrees and its velocity error
    at most 0.5 m/s, and both stay so until its end, for at least 1 s. A reset is a failure.
    """
    seconds, slack = trajectory.seconds, 1e-6
    within = (trajectory.heading_error < RECOVERED_HEADING) & (trajectory.velocity_error <= RECOVERED_VELOCITY)
    last_outside = (seconds * (trajectory.active & ~within)).amax(0)
    settled, end = (last_outside + g1.CONTROL_DT).clamp(min=release), (seconds * trajectory.active).amax(0)
    recovered = (settled - release <= RECOVERY_SECONDS + slack) & (end - settled >= HOLD_SECONDS - slack)
    recovered &= ~trajectory.broke
    fell = down(trajectory).any(0)
    return {
        "recovered": recovered,
        "upright_recovered": recovered & ~fell,
        "fell": fell,
        "diverged": trajectory.broke,
        "recovery_s": torch.where(recovered & ~fell, settled - release, torch.nan),
        "impulse_ns": trajectory.impulse.sum(0),
    }
