"""CPU physics on `mujoco.batch`, with as many threads as torch has."""

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from torch import Tensor

from pbfm.envs.config import PhysicsConfig
from pbfm.envs.sim.inputs import Inputs
from pbfm.envs.sim.protocol import Drive, Push, SimState
from pbfm.envs.sim.scene import scene_model
from pbfm.robot import g1
from pbfm.state import Stateful
from pbfm.terrains.map import TerrainMap


class MujocoSimulator(Stateful):
    """A `Simulator`. MuJoCo counts the world as body 0, so link i is body i + 1."""

    saved = ("rows",)

    def __init__(
        self, robot: g1.Robot, terrain: TerrainMap, physics: PhysicsConfig, count: int, device: torch.device
    ) -> None:
        self.device = device
        self.substeps = physics.substeps
        self.model = scene_model(robot, terrain, physics)
        # MuJoCo must restart a diverged world at once: a NaN position over a height field crashes it.
        self.model.opt.disableflags &= ~mujoco.mjtDisableBit.mjDSBL_AUTORESET.value
        self.batch = batch = Batch(self.model, count, torch.get_num_threads())
        self.rows = torch.from_numpy(batch.state)

        def bound(name: str) -> Tensor:
            return torch.from_numpy(batch.bind(name))

        self._qpos, self._qvel, self._warmstart = map(bound, ("qpos", "qvel", "qacc_warmstart"))
        self._inputs = Inputs(lambda name: torch.from_numpy(batch.expand(name)), bound)
        self._time = batch.bind("time")
        self._contact = batch.bind("sensordata")
        # Diverged worlds are counted by the environment; MuJoCo would also log each to the working folder.
        mujoco.set_mju_user_warning(lambda message: None)

    def set_bodies(self, mass_scale: Tensor, torso_com: Tensor, friction: Tensor) -> None:
        scale, model, expand = mass_scale.cpu().numpy(), self.model, self.batch.expand
        expand("body_mass")[:, 1:] = model.body_mass[1:] * scale
        expand("body_inertia")[:, 1:] = model.body_inertia[1:] * scale[..., None]
        expand("body_ipos")[:, g1.TORSO + 1] = model.body_ipos[g1.TORSO + 1] + torso_com.cpu().numpy()
        expand("geom_friction")[:, :, 0] = friction.cpu().numpy()[:, None]
        self.batch.set_const()

    def write(self, mask: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        worlds = mask.cpu().nonzero()[:, 0]
        self._qpos[worlds] = qpos.cpu()[worlds].double()
        self._qvel[worlds] = qvel.cpu()[worlds].double()
        self._warmstart[worlds] = 0

    def step(self, drive: Drive, push: Push | None) -> SimState:
        self._time[:] = 1  # such a restart shows as a clock that went back to zero
        with self._inputs.applied(drive, push):
            try:
                self.batch.step(nstep=self.substeps)
            except SimulationError as error:
                self._time[error.ids] = 0
        self._qpos[self._time < 1] = torch.nan
        contact = torch.from_numpy(np.negative(self._contact)).unflatten(1, (-1, 3))
        return SimState(*(x.to(self.device, torch.float32) for x in (self._qpos, self._qvel, contact)))
