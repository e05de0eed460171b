"""All that differs between Isaac Lab's two physics back ends."""

import atexit
import functools
from contextlib import ExitStack
from typing import Any

import torch
import warp as wp
from isaaclab.app import launch_simulation
from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg
from isaaclab_physx.physics import PhysxCfg
from isaaclab_physx.sim.spawners.materials import PhysxRigidBodyMaterialCfg
from torch import Tensor

from pbfm.envs.sim.overflow import CONSTRAINTS, CONTACTS, Overflows


class Newton:
    """Newton with its MuJoCo Warp solver, which needs neither Isaac Sim nor a GPU."""

    def start(self, device: torch.device) -> dict[str, Any]:
        """Get ready, and return this back end's fields of `SimulationCfg`."""
        solver = MJWarpSolverCfg(
            njmax=CONSTRAINTS, nconmax=CONTACTS, integrator="implicitfast", iterations=10, ls_iterations=10
        )
        return {"physics": NewtonCfg(solver_cfg=solver, load_visual_shapes=False)}

    def set_friction(self, robot: Any, manager: Any, friction: Tensor) -> None:
        from newton import ModelFlags

        wp.to_torch(robot.root_view.get_attribute("shape_material_mu", manager.get_model()))[:, 0] = friction[:, None]
        manager.add_model_change(ModelFlags.SHAPE_PROPERTIES)

    def overflows(self, manager: Any) -> Overflows | None:
        solver = manager._solver  # Isaac Lab has no public way to it
        solver.mjw_model.opt.warn_overflow = False
        return Overflows(wp.to_torch(solver.mjw_data.overflow))


class PhysX:
    """PhysX under Isaac Sim. Written from Isaac Lab's source, and never run."""

    def start(self, device: torch.device) -> dict[str, Any]:
        _launch_isaac_sim(str(device))
        # The terrain takes this default material, so that the robot's friction decides.
        ground = PhysxRigidBodyMaterialCfg(static_friction=1.0, dynamic_friction=1.0, friction_combine_mode="multiply")
        return {"physics": PhysxCfg(), "physics_material": ground}

    def set_friction(self, robot: Any, manager: Any, friction: Tensor) -> None:
        materials = wp.to_torch(robot.root_view.get_material_properties())
        # Rounded, because PhysX holds a limited number of distinct materials.
        materials[..., :2] = friction.cpu().round(decimals=2)[:, None, None]
        worlds = torch.arange(len(friction), dtype=torch.int32)
        robot.root_view.set_material_properties(wp.from_torch(materials), wp.from_torch(worlds))

    def overflows(self, manager: Any) -> Overflows | None:
        return None


@functools.cache
def _launch_isaac_sim(device: str) -> None:
    """It starts once, and lasts as long as the process."""
    stack = ExitStack()
    stack.enter_context(launch_simulation(PhysxCfg(), {"device": device}))
    atexit.register(stack.close)
