"""What the environment asks of a physics engine.

Every call takes and returns whole-batch float32 tensors on the environment's device, and selects worlds
by mask, so an engine on a GPU never has to synchronise with the host. An adapter only moves state in
and out; kinematics, observations, rewards and resets are computed above it.
"""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

from torch import Tensor

from pbfm.robot import g1

_IMPACT_PARTS = ("pelvis", "hip", "shoulder")
IMPACT_LINKS = sorted(
    {g1.LINK_NAMES.index(c.link) for c in g1.CAPSULES if any(part in c.link for part in _IMPACT_PARTS)}
)
CONTACT_LINKS = [*g1.FEET, *IMPACT_LINKS]
"""The links whose contact forces an engine reports."""


class Drive(NamedTuple):
    """Joint control for one step, each (N, 29): torque = clip(kp (target - q) - kd dq, low, high) + extra."""

    target: Tensor
    kp: Tensor
    kd: Tensor
    low: Tensor
    high: Tensor
    extra: Tensor


class Push(NamedTuple):
    """A world-frame force (N, 3), in newtons, on the centre of mass of one link for one control step."""

    link: int
    force: Tensor


class SimState(NamedTuple):
    """The end of a control step. A world that diverged may hold any values."""

    qpos: Tensor  # (N, 36)
    qvel: Tensor  # (N, 35)
    contact: Tensor  # (N, len(CONTACT_LINKS), 3): net force on each link, world frame, last substep


class Simulator(Protocol):
    """N independent worlds, each with one G1 on the same terrain."""

    def set_bodies(self, mass_scale: Tensor, torso_com: Tensor, friction: Tensor) -> None:
        """Scale each link's mass and inertia (N, 30), shift the torso's centre (N, 3), set friction (N,)."""

    def write(self, mask: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        """Put the worlds in `mask` (N,) in a new state. The other rows are ignored."""

    def step(self, drive: Drive, push: Push | None) -> SimState:
        """Advance every world by one control step."""

    def state(self) -> dict[str, Tensor]:
        """All that the engine needs to continue exactly."""

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Continue from a result of `state()`."""


@runtime_checkable
class Counting(Protocol):
    """A `Simulator` with buffers of fixed size, which can run out."""

    def counters(self) -> dict[str, Tensor]:
        """Events since the last call, each a scalar on the device. Any above zero means that contacts were lost."""
