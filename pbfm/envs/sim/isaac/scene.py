"""The robots and the terrain as an Isaac Lab scene."""

from pathlib import Path

import numpy as np
from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sensors import ContactSensorCfg
from isaaclab.sim import UsdFileCfg

from pbfm.envs.config import PhysicsConfig
from pbfm.envs.sim.isaac.assets import LIFT, write_robot, write_terrain
from pbfm.robot import g1
from pbfm.terrains.map import TerrainMap


def scene_config(
    robot: g1.Robot, terrain: TerrainMap, physics: PhysicsConfig, count: int, folder: Path
) -> InteractiveSceneCfg:
    """`count` robots that share the terrain's frame and pass through each other. Its files go in `folder`."""

    def by_joint(values: np.ndarray) -> dict[str, float]:
        return dict(zip(g1.JOINT_NAMES, values.tolist(), strict=True))

    motors = ImplicitActuatorCfg(
        joint_names_expr=[".*"],
        stiffness=by_joint(robot.kp),
        damping=by_joint(robot.kd),
        armature=by_joint(robot.armature),
        friction=physics.joint_friction,
        dynamic_friction=physics.joint_friction,
        joint_effort_limit=1e9,  # the simulator applies the motors' limits
    )
    scene = InteractiveSceneCfg(num_envs=count, env_spacing=0.0)
    scene.terrain = AssetBaseCfg(
        prim_path="/World/terrain", spawn=UsdFileCfg(usd_path=write_terrain(terrain, folder)), collision_group=-1
    )
    scene.robot = ArticulationCfg(
        prim_path="{ENV_REGEX_NS}/Robot",
        spawn=UsdFileCfg(usd_path=write_robot(robot, folder), activate_contact_sensors=True),
        init_state=ArticulationCfg.InitialStateCfg(pos=(0.0, 0.0, LIFT + g1.DEFAULT_HEIGHT)),
        actuators={"motors": motors},
        joint_ordering=g1.JOINT_NAMES,
        body_ordering=g1.LINK_NAMES,
    )
    scene.contacts = ContactSensorCfg(prim_path="{ENV_REGEX_NS}/Robot/.*(pelvis|_link)")
    return scene
