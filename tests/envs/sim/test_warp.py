"""What the GPU path needs, shown on Warp's CPU device."""

from contextlib import contextmanager

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from pbfm.envs.config import EnvConfig
from pbfm.envs.env import VectorEnv
from pbfm.envs.resets import Start
from pbfm.envs.sim.engines import missing
from pbfm.envs.task import TrainingTask
from pbfm.envs.task_config import TaskConfig
from pbfm.motions.clip import Clip
from pbfm.motions.library import MotionLibrary
from pbfm.robot import g1
from pbfm.terrains.config import TerrainConfig
from pbfm.terrains.ground import EmbreeRays
from pbfm.terrains.map import TerrainMap

if problem := missing("warp"):
    pytest.skip(problem, allow_module_level=True)

from pbfm.terrains.warp_rays import WarpRays

CPU = torch.device("cpu")
FLAT = EnvConfig(terrain=TerrainConfig(("flat",), (0,)))
STANDING = torch.tensor(g1.STANDING, dtype=torch.float32).repeat(2, 1)


class HostRead(AssertionError):
    pass


class _NoCopies(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func.__name__ in ("cpu", "numpy", "tolist", "__array__"):
            raise HostRead(func)
        return func(*args, **kwargs or {})


class _NoValues(TorchDispatchMode):
    """Refuses operations whose Python result, or whose shape, depends on a tensor's values."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket in (torch.ops.aten.index, torch.ops.aten.index_put_):
            reads = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            reads = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(func.tags)
        if reads:
            raise HostRead(func)
        return func(*args, **kwargs or {})


@contextmanager
def no_host_reads():
    with _NoCopies(), _NoValues():
        yield


@pytest.mark.parametrize("read", ["x.sum().item()", "bool(x[0])", "x[x > 0]", "x.nonzero()", "x.numpy()", "x.tolist()"])
def test_the_guard_catches_a_read(read):
    with pytest.raises(HostRead), no_host_reads():
        eval(read, {"x": torch.ones(3)})


def test_a_training_step_reads_no_tensor_back_to_the_host():
    env = VectorEnv(FLAT, 2, engine="warp")
    env.ground._rays = WarpRays(env.terrain.mesh, CPU)  # as on a GPU
    clips = [Clip("stand", STANDING.repeat(20, 1).double().numpy(), g1.CONTROL_HZ)]
    task = TrainingTask(TaskConfig(episode_steps=5), env, MotionLibrary(clips, env.robot, FLAT.features, CPU))
    task.reset()
    with no_host_reads():
        ages = [task.step(torch.zeros(2, g1.NUM_JOINTS)).observation.age for _ in range(20)]
        env.sim.counters()
    assert (torch.stack(ages) == 0).any(0).all(), "the guarded steps include resets"


def test_lost_contacts_are_counted_once(monkeypatch):
    monkeypatch.setattr("pbfm.envs.sim.warp.CONTACTS", 3)  # a standing robot has eight
    env = VectorEnv(FLAT, 2, engine="warp")
    env.set_starts(Start(STANDING, torch.zeros(2, 35)), torch.ones(2, 2), torch.zeros(2))
    env.reset()
    for _ in range(3):
        env.step(torch.zeros(2, g1.NUM_JOINTS))
    counted = {name: int(total) for name, total in env.sim.counters().items()}
    assert counted == {"contact_overflow": 2 * 3, "constraint_overflow": 0, "height_field_overflow": 0}
    assert not any(env.sim.counters().values())


def test_warp_rays_agree_with_embree():
    terrain, random = TerrainMap(TerrainConfig(rows=(9,))), torch.Generator().manual_seed(0)
    origins = torch.rand(4000, 3, generator=random) * torch.tensor([*terrain.size, 1.0]).float()
    origins[:, 2] += 1.1
    directions = torch.randn(4000, 3, generator=random)
    expected = EmbreeRays(terrain.mesh)(origins, directions, 2.5)
    assert 0.1 < (expected < 2.5).float().mean() < 0.9
    torch.testing.assert_close(WarpRays(terrain.mesh, CPU)(origins, directions, 2.5), expected, atol=1e-4, rtol=0)
