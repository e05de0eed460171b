"""How a control step's inputs go into MuJoCo's arrays, which MuJoCo Warp lays out alike."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from torch import Tensor

from pbfm.envs.sim.protocol import Drive, Push

MOTOR_FIELDS = ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange")


class Inputs:
    def __init__(self, model: Callable[[str], Tensor], data: Callable[[str], Tensor]) -> None:
        """`model` and `data` give a view of the field of that name, with a row per world."""
        self._gain, self._bias, self._range = map(model, MOTOR_FIELDS)
        self._target, self._extra, self._wrench = map(data, ("ctrl", "qfrc_applied", "xfrc_applied"))

    @contextmanager
    def applied(self, drive: Drive, push: Push | None) -> Iterator[None]:
        """The push ends with the block."""
        self._target.copy_(drive.target)
        self._gain[..., 0], self._bias[..., 1], self._bias[..., 2] = drive.kp, -drive.kp, -drive.kd
        self._range[..., 0], self._range[..., 1] = drive.low, drive.high
        self._extra[:, 6:] = drive.extra
        if push:
            self._wrench[:, push.link + 1, :3] = push.force
        yield
        if push:
            self._wrench[:, push.link + 1] = 0
