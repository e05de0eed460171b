"""One G1 in plain MuJoCo, at a finer time step than training's, with a D435i that MuJoCo's own rays render."""

from functools import cached_property

import mujoco
import numpy as np

from pbfm.envs.config import PhysicsConfig
from pbfm.envs.sim.scene import scene_model
from pbfm.robot import g1
from pbfm.sim2real.bundle import Bundle
from pbfm.sim2real.depth import HEIGHT, WIDTH, Alignment, Pinhole
from pbfm.sim2real.runtime import Readings
from pbfm.terrains.config import TerrainConfig
from pbfm.terrains.map import TILE, TerrainMap

SUBSTEPS = 10
TIME_STEP = g1.CONTROL_DT / SUBSTEPS
LENS = Pinhole(WIDTH, HEIGHT, 242.1, 242.1, (WIDTH - 1) / 2, (HEIGHT - 1) / 2)
_UNITS, _NEAREST, _FARTHEST = 0.001, 0.12, 10.0  # m


def tile_model(variant: g1.Variant, family: str, row: int, friction: float = 1.0, mass: float = 1.0) -> mujoco.MjModel:
    """The robot on one tile. `mass` scales every link's mass and inertia."""
    terrain = TerrainMap(TerrainConfig((family,), (row,)))
    model = scene_model(g1.g1(variant), terrain, PhysicsConfig(substeps=SUBSTEPS, joint_friction=0.01))
    model.geom_friction[:, 0] = friction
    model.body_mass *= mass
    model.body_inertia *= mass
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


class World:
    """Joints and motors are found in `model` by name. A robot that leaves the tile re-enters on the other side."""

    def __init__(self, bundle: Bundle, model: mujoco.MjModel) -> None:
        self.model, self.data = model, mujoco.MjData(model)
        self._robot, self._camera = g1.g1(bundle.variant), bundle.camera
        joints = [model.joint(name) for name in g1.JOINT_NAMES]
        self._qpos = np.r_[:7, [joint.qposadr[0] for joint in joints]]
        self._qvel = np.r_[:6, [joint.dofadr[0] for joint in joints]]
        self._motors = np.array([model.actuator(name).id for name in g1.JOINT_NAMES])
        self._torso = self.data.body(g1.LINK_NAMES[g1.TORSO])
        self._align = Alignment(bundle.camera, LENS)

    @property
    def qpos(self) -> np.ndarray:
        return self.data.qpos[self._qpos]

    @property
    def qvel(self) -> np.ndarray:
        return self.data.qvel[self._qvel]

    @property
    def readings(self) -> Readings:
        return Readings.of_state(self.qpos, self.qvel)

    @property
    def foot_forces(self) -> np.ndarray:
        """The size (2,) of the contact force on each foot (N)."""
        return np.linalg.norm(self.data.sensordata[:6].reshape(2, 3), axis=1)

    def reset(self, qpos: np.ndarray, qvel: np.ndarray) -> None:
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[self._qpos], self.data.qvel[self._qvel] = qpos, qvel

    def drive(self, target: np.ndarray, kp: np.ndarray, kd: np.ndarray) -> None:
        """Give the motors a PD command, which stands until the next."""
        model, motors = self.model, self._motors
        self.data.ctrl[motors], model.actuator_gainprm[motors, 0] = target, kp
        model.actuator_biasprm[motors, 1], model.actuator_biasprm[motors, 2] = -kp, -kd

    def advance(self, substeps: int) -> None:
        """Each substep's torque is limited by each motor's speed at that moment."""
        for _ in range(substeps):
            speed = self.data.qvel[self._qvel[6:]] / self._robot.speed
            limits = np.stack([(-1 - speed).clip(-1, 0), (1 - speed).clip(0, 1)], 1)
            self.model.actuator_forcerange[self._motors] = self._robot.torque[:, None] * limits
            mujoco.mj_step(self.model, self.data)
        self.data.qpos[:2] %= TILE

    def depth(self, whole: bool = True) -> np.ndarray:
        """The policy's image, aligned from a `frame`. Casting only the pixels that it keeps gives the same one."""
        return self._align(self.frame(None if whole else self._align.pixels), _UNITS)

    def frame(self, pixels: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
        """The camera's frame (270, 480) in millimetres, with 0 for no reading and outside `pixels`."""
        mujoco.mj_kinematics(self.model, self.data)
        torso, where = self._torso.xmat.reshape(3, 3), pixels or (slice(None), slice(None))
        origin, rays = (
            self._torso.xpos + torso @ self._camera.mount_position,
            self._rays[where] @ (torso @ self._camera.mount_rotation).T,
        )
        count = rays.size // 3
        depth, hit = np.empty(count), np.empty(count, np.int32)
        # The torso is left out, since the camera is inside its head. A ray's x is 1, so its multiple is the depth.
        mujoco.mj_multiRay(
            self.model, self.data, origin, rays.ravel(), None, True, self._torso.id, hit, depth, None, count, _FARTHEST
        )
        frame = np.zeros((HEIGHT, WIDTH), np.uint16)
        frame[where] = np.rint(depth / _UNITS * ((depth > _NEAREST) & (depth < _FARTHEST))).reshape(rays.shape[:-1])
        return frame

    @cached_property
    def _rays(self) -> np.ndarray:
        rows, columns = np.indices((HEIGHT, WIDTH))
        return np.stack([np.ones(rows.shape), (LENS.ppx - columns) / LENS.fx, (LENS.ppy - rows) / LENS.fy], -1)
