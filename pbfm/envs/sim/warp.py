"""Physics on MuJoCo Warp, on a GPU or on Warp's CPU device."""

import gc
from functools import partial

import mujoco
import mujoco_warp as mjw
import torch
import warp as wp
from torch import Tensor

from pbfm.envs.config import PhysicsConfig
from pbfm.envs.sim.inputs import MOTOR_FIELDS, Inputs
from pbfm.envs.sim.overflow import CONSTRAINTS, CONTACTS, Overflows
from pbfm.envs.sim.protocol import Drive, Push, SimState
from pbfm.envs.sim.scene import scene_model
from pbfm.robot import g1
from pbfm.state import Stateful
from pbfm.terrains.map import TerrainMap

_BODY_FIELDS = ("body_mass", "body_inertia", "body_ipos", "geom_friction")
_DERIVED_FIELDS = ("body_subtreemass", "body_invweight0", "dof_invweight0", "actuator_acc0")


class WarpSimulator(Stateful):
    """A `Simulator` whose tensors are views of Warp's arrays, and whose control step is one captured graph.

    Warp's stream takes turns with torch's default stream, so call this from that stream.
    """

    saved = ("qpos", "qvel", "warmstart")

    def __init__(
        self, robot: g1.Robot, terrain: TerrainMap, physics: PhysicsConfig, count: int, device: torch.device
    ) -> None:
        scene = scene_model(robot, terrain, physics)
        scene.opt.disableflags &= ~mujoco.mjtDisableBit.mjDSBL_AUTORESET.value  # a flag that Warp refuses
        with wp.ScopedDevice(str(device)):
            per_world = dict.fromkeys((*MOTOR_FIELDS, *_BODY_FIELDS, *_DERIVED_FIELDS), count)
            self.model = model = mjw.put_model(scene, batch_sizes=per_world)
            model.opt.warn_overflow = False  # counted instead
            # Only a capsule against a height field needs the convex solver's large buffers.
            self.data = data = mjw.make_data(scene, count, nconmax=CONTACTS, nccdmax=CONTACTS // 3, njmax=CONSTRAINTS)
            gc.collect()  # an old simulator that was freed during the capture would become part of it
            with wp.ScopedCapture() as capture:
                for _ in range(physics.substeps):
                    mjw.step(model, data)
        self._graph = capture.graph

        of_model, of_data = partial(_view, model), partial(_view, data)
        self.qpos, self.qvel, self.warmstart = map(of_data, ("qpos", "qvel", "qacc_warmstart"))
        self._inputs, self._contact = Inputs(of_model, of_data), of_data("sensordata")
        self._bodies = [of_model(name) for name in _BODY_FIELDS]
        self._nominal = [field[0].clone() for field in self._bodies[:3]]
        self._overflows = Overflows(of_data("overflow"))

    def set_bodies(self, mass_scale: Tensor, torso_com: Tensor, friction: Tensor) -> None:
        (mass, inertia, com, sliding), (nominal_mass, nominal_inertia, nominal_com) = self._bodies, self._nominal
        mass[:, 1:] = nominal_mass[1:] * mass_scale
        inertia[:, 1:] = nominal_inertia[1:] * mass_scale[..., None]
        com[:, g1.TORSO + 1] = nominal_com[g1.TORSO + 1] + torso_com
        sliding[..., 0] = friction[:, None]
        with wp.ScopedDevice(self.data.qpos.device):
            mjw.set_const(self.model, self.data)

    def write(self, mask: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        rows = mask[:, None]
        torch.where(rows, qpos, self.qpos, out=self.qpos)
        torch.where(rows, qvel, self.qvel, out=self.qvel)
        self.warmstart.masked_fill_(rows, 0)

    def step(self, drive: Drive, push: Push | None) -> SimState:
        with self._inputs.applied(drive, push):
            wp.capture_launch(self._graph)
        self._overflows.collect()
        return SimState(self.qpos.clone(), self.qvel.clone(), -self._contact.unflatten(1, (-1, 3)))

    def counters(self) -> dict[str, Tensor]:
        return self._overflows.take()


def _view(owner: object, name: str) -> Tensor:
    return wp.to_torch(getattr(owner, name))
