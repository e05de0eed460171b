"""The engines by name. Each is imported on use, since no one environment can install them all."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import torch

    from pbfm.envs.config import PhysicsConfig
    from pbfm.envs.sim.protocol import Simulator
    from pbfm.robot.g1 import Robot
    from pbfm.terrains.map import TerrainMap

Engine = Literal["mujoco"]


def simulator(
    engine: Engine, robot: "Robot", terrain: "TerrainMap", physics: "PhysicsConfig", count: int, device: "torch.device"
) -> "Simulator":
    from pbfm.envs.sim.mujoco import MujocoSimulator

    return {"mujoco": MujocoSimulator}[engine](robot, terrain, physics, count, device)
