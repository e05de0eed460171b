"""The robot on the terrain, as a MuJoCo model."""

import mujoco
import numpy as np

from pbfm.envs.config import PhysicsConfig
from pbfm.envs.sim.protocol import CONTACT_LINKS
from pbfm.robot import g1
from pbfm.robot.model import GROUND, robot_spec
from pbfm.terrains.map import TerrainMap
from pbfm.terrains.shapes import BEDROCK, Box, Shape

# A contact sensor's integer parameters: report the force, reduced to its net value, in one slot.
_NET_FORCE = (1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value, 3, 1)


def scene_model(robot: g1.Robot, terrain: TerrainMap, physics: PhysicsConfig) -> mujoco.MjModel:
    return scene_spec(robot, terrain, physics).compile()


def scene_spec(robot: g1.Robot, terrain: TerrainMap, physics: PhysicsConfig) -> mujoco.MjSpec:
    """Its sensors give the net force that each of `CONTACT_LINKS` exerts, in the world frame."""
    spec = robot_spec(robot)
    spec.option.timestep = g1.CONTROL_DT / physics.substeps
    spec.option.iterations, spec.option.ls_iterations, spec.option.tolerance = 10, 10, 1e-5
    # Left on, MuJoCo would silently put a diverged robot back at the origin.
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
    for joint in spec.joints[1:]:
        joint.frictionloss = physics.joint_friction
    for index, shape in enumerate(terrain.shapes):
        _add_shape(spec, f"terrain{index}", shape)
    for link in CONTACT_LINKS:
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=mujoco.mjtObj.mjOBJ_BODY,
            objname=g1.LINK_NAMES[link],
            intprm=_NET_FORCE,
        )
    return spec


def _add_shape(spec: mujoco.MjSpec, name: str, shape: Shape) -> None:
    geom = spec.worldbody.add_geom(name=name, contype=GROUND, conaffinity=0)
    if isinstance(shape, Box):
        low, high = shape.bounds
        geom.type, geom.pos, geom.size = mujoco.mjtGeom.mjGEOM_BOX, (low + high) / 2, (high - low) / 2
        return
    heights, base = shape.heights, shape.heights.min()
    spec.add_hfield(
        name=name,
        nrow=heights.shape[1],
        ncol=heights.shape[0],
        size=(np.ptp(shape.x) / 2, np.ptp(shape.y) / 2, np.ptp(heights), base - BEDROCK),
        userdata=heights.T.flatten(),
    )
    geom.type, geom.hfieldname = mujoco.mjtGeom.mjGEOM_HFIELD, name
    geom.pos = (np.mean(shape.x), np.mean(shape.y), base)
