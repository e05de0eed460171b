"""The engines by name. Each is imported on use, since no one environment can install them all."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal, NamedTuple

from pbfm.errors import require

if TYPE_CHECKING:
    import torch

    from pbfm.envs.config import PhysicsConfig
    from pbfm.envs.sim.protocol import Simulator
    from pbfm.robot.g1 import Robot
    from pbfm.terrains.map import TerrainMap

Engine = Literal["mujoco", "warp", "isaaclab", "isaaclab-physx"]


class _Adapter(NamedTuple):
    module: str
    name: str
    needs: tuple[str, ...]
    remedy: str
    beside: Engine | None = None


_ADAPTERS = {
    "mujoco": _Adapter(
        "mujoco",
        "MujocoSimulator",
        ("mujoco.batch",),
        "install mujoco 3.17 or later, or, for train, eval and bench, choose another with --sim",
    ),
    "warp": _Adapter("warp", "WarpSimulator", ("mujoco_warp",), "install pbfm with the extra `warp`"),
    "isaaclab": _Adapter(
        "isaac.simulator",
        "IsaacLabSimulator",
        ("isaaclab", "mujoco_usd_converter"),
        "use the environment that scripts/install_isaaclab.sh makes",
        beside="warp",
    ),
    "isaaclab-physx": _Adapter(
        "isaac.simulator",
        "PhysXSimulator",
        ("isaaclab", "mujoco_usd_converter", "isaacsim"),
        "install pbfm with the extra `isaacsim`, which has NVIDIA's own licence",
        beside="warp",
    ),
}


def missing(engine: Engine) -> str:
    """Why `engine` cannot run here and what to do about it, or nothing if it can."""
    require(engine in _ADAPTERS, f"no engine {engine!r}; choose from {', '.join(_ADAPTERS)}")
    adapter = _ADAPTERS[engine]
    absent = [module for module in adapter.needs if find_spec(module) is None]
    return f"the engine {engine} needs {' and '.join(absent)}: {adapter.remedy}" if absent else ""


def beside(engine: Engine) -> Engine:
    """The engine for a second environment, while one on `engine` lives. Isaac Lab holds only one, and brings Warp."""
    return _ADAPTERS[engine].beside or engine


def simulator(
    engine: Engine, robot: "Robot", terrain: "TerrainMap", physics: "PhysicsConfig", count: int, device: "torch.device"
) -> "Simulator":
    problem = missing(engine)
    require(not problem, problem)
    adapter = _ADAPTERS[engine]
    kind = getattr(import_module(f"pbfm.envs.sim.{adapter.module}"), adapter.name)
    return kind(robot, terrain, physics, count, device)
