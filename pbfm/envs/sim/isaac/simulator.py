"""Physics on Isaac Lab 3."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import warp as wp
from isaaclab.sim import SimulationCfg, SimulationContext
from torch import Tensor

from pbfm.envs.config import PhysicsConfig
from pbfm.envs.sim.isaac.backends import Newton, PhysX
from pbfm.envs.sim.protocol import CONTACT_LINKS, Drive, Push, SimState
from pbfm.errors import require
from pbfm.robot import g1
from pbfm.robot.rotations import quat_to_matrix
from pbfm.state import Stateful
from pbfm.terrains.map import TerrainMap


class IsaacLabSimulator(Stateful):
    """A `Simulator`. Isaac Lab holds one scene per process, so making another of these closes this one."""

    backend: Newton | PhysX = Newton()

    def __init__(
        self, robot: g1.Robot, terrain: TerrainMap, physics: PhysicsConfig, count: int, device: torch.device
    ) -> None:
        settings = self.backend.start(device)
        # These load USD, which under Isaac Sim must come from the running application.
        from isaaclab.scene import InteractiveScene

        from pbfm.envs.sim.isaac.assets import LIFT
        from pbfm.envs.sim.isaac.scene import scene_config

        self.count, self.device, self.substeps = count, device, physics.substeps
        self.dt = g1.CONTROL_DT / physics.substeps
        SimulationContext.clear_instance()
        name = str(torch.empty(0, device=device).device)  # with its index
        self._context = SimulationContext(SimulationCfg(dt=self.dt, device=name, save_logs_to_file=False, **settings))
        self._folder = TemporaryDirectory()
        self.scene = InteractiveScene(scene_config(robot, terrain, physics, count, Path(self._folder.name)))
        self._context.reset()

        self._robot, self._contacts = self.scene["robot"], self.scene["contacts"]
        data = self._robot.data
        # Newton would rather give these under other names, which PhysX lacks.
        with warnings.catch_warnings(action="ignore"):
            sensed = [self._contacts.body_names.index(g1.LINK_NAMES[link]) for link in CONTACT_LINKS]
            self._com = data.body_com_pose_b.torch.clone()
        self._sensed = torch.tensor(sensed, device=device)
        self._lift = torch.tensor([0.0, 0.0, LIFT], device=device)
        self._links = torch.arange(len(g1.LINK_NAMES), dtype=torch.int32, device=device)[:, None]
        self._kp, self._kd, self._mass, self._inertia = (
            x.torch.clone() for x in (data.joint_stiffness, data.joint_damping, data.body_mass, data.body_inertia)
        )
        self._overflows = self.backend.overflows(self._context.physics_manager)

    def set_bodies(self, mass_scale: Tensor, torso_com: Tensor, friction: Tensor) -> None:
        robot, com = self._open(), self._com.clone()
        com[:, g1.TORSO, :3] += torso_com
        robot.set_masses_index(masses=self._mass * mass_scale)
        robot.set_inertias_index(inertias=self._inertia * mass_scale[..., None])
        robot.set_coms_index(coms=com)
        self.backend.set_friction(robot, self._context.physics_manager, friction)

    def write(self, mask: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        robot, worlds = self._open(), wp.from_torch(mask.contiguous())
        pose = torch.cat([qpos[:, :3] + self._lift, qpos[:, 3:7].roll(-1, 1)], 1)  # Isaac Lab's order is x, y, z, w
        spin = (quat_to_matrix(qpos[:, 3:7]) @ qvel[:, 3:6, None])[..., 0]
        robot.write_root_link_pose_to_sim_mask(root_pose=pose, env_mask=worlds)
        robot.write_root_link_velocity_to_sim_mask(root_velocity=torch.cat([qvel[:, :3], spin], 1), env_mask=worlds)
        robot.write_joint_state_to_sim_mask(
            position=qpos[:, 7:].contiguous(), velocity=qvel[:, 6:].contiguous(), env_mask=worlds
        )

    def step(self, drive: Drive, push: Push | None) -> SimState:
        robot = self._open()
        command, wrenches = robot.actuators.target_command, robot.permanent_wrench_composer
        command.set_position_index(value=drive.target.contiguous())
        if push:
            force = push.force[:, None].contiguous()
            wrenches.set_forces_and_torques_index(forces=force, body_ids=self._links[push.link], is_global=True)
        for _ in range(self.substeps):
            command.set_effort_index(value=self._correction(drive))
            self.scene.write_data_to_sim()
            self._context.step(render=False)
            self.scene.update(self.dt)
        if push:
            wrenches.reset()
        if self._overflows:
            self._overflows.collect()
        return SimState(**self.state(), contact=self._contacts.data.net_forces_w.torch[:, self._sensed])

    def state(self) -> dict[str, Tensor]:
        """The solver's warm start is out of reach, so a restored run continues only to within its tolerance."""
        data = self._open().data
        pose, velocity = data.root_link_pose_w.torch, data.root_link_vel_w.torch
        quat = pose[:, 3:].roll(1, 1)
        spin = (velocity[:, None, 3:] @ quat_to_matrix(quat))[:, 0]
        return {
            "qpos": torch.cat([pose[:, :3] - self._lift, quat, data.joint_pos.torch], 1),
            "qvel": torch.cat([velocity[:, :3], spin, data.joint_vel.torch], 1),
        }

    def restore(self, state: Mapping[str, Tensor]) -> None:
        everyone = torch.ones(self.count, dtype=torch.bool, device=self.device)
        self.write(everyone, state["qpos"].to(self.device), state["qvel"].to(self.device))

    def counters(self) -> dict[str, Tensor]:
        return self._overflows.take() if self._overflows else {}

    def _correction(self, drive: Drive) -> Tensor:
        """The torque of `drive`, less that of the engine's own PD drive.

        That drive keeps its nominal gains: it is implicit, which keeps long steps stable, but slow to change.
        """
        data = self._robot.data
        error, speed = drive.target - data.joint_pos.torch, data.joint_vel.torch
        wanted = (drive.kp * error - drive.kd * speed).clamp(drive.low, drive.high) + drive.extra
        return wanted - (self._kp * error - self._kd * speed)

    def _open(self) -> Any:
        current = SimulationContext.instance() is self._context
        require(current, "Isaac Lab holds one environment per process, and a newer one has replaced this one")
        return self._robot


class PhysXSimulator(IsaacLabSimulator):
    backend = PhysX()
