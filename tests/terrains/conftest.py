import mujoco
import numpy as np
import pytest
import torch

from pbfm.envs.config import PhysicsConfig
from pbfm.envs.sim.scene import scene_spec
from pbfm.robot import g1
from pbfm.terrains.ground import CELL, Ground
from pbfm.terrains.map import TerrainMap


@pytest.fixture(scope="session")
def surface():
    """Builds a map's first tile. Returns its height at points (x, y) from its centre, by the camera's rays."""

    def build(config):
        terrain = TerrainMap(config)
        ground = Ground(terrain.mesh, torch.device("cpu"))

        def height(x, y):
            x, y = np.broadcast_arrays(x, y)
            origins = torch.tensor(np.stack([x + 2.5, y + 2.5, np.full(x.shape, 6)], -1)).float()
            return 6 - ground.cast(origins, torch.tensor([0.0, 0.0, -1.0]).expand_as(origins), 9).numpy()

        return height

    return build


@pytest.fixture(scope="session")
def assert_one_shape():
    """Checks that MuJoCo's contacts and rays, the camera's rays and the height raster meet one surface."""

    def check(config):
        terrain, rng = TerrainMap(config), np.random.default_rng(0)
        ground = Ground(terrain.mesh, torch.device("cpu"))
        spec = scene_spec(g1.g1(), terrain, PhysicsConfig())
        spec.body("pelvis").pos = (-50, -50, 50)
        probe = spec.worldbody.add_body()
        probe.add_freejoint()
        probe.add_geom(size=(0.005, 0, 0), contype=0, conaffinity=1, group=1)
        model = spec.compile()
        data = mujoco.MjData(model)

        count = 200 * config.count
        xy = (rng.integers(terrain.size / CELL, size=(count, 2)) + 0.5) * CELL
        z = ground.height(*torch.tensor(xy).T).numpy()
        for point in np.column_stack([xy, z]):
            for lift, touching in ((0.009, False), (0.003, True)):
                data.qpos[36:39] = point + np.array([0, 0, lift])
                mujoco.mj_kinematics(model, data)
                mujoco.mj_collision(model, data)
                assert (probe.id in model.geom_bodyid[data.contact.geom]) == touching, point

        origins = np.column_stack([xy + rng.uniform(-0.02, 0.02, xy.shape), z + 0.1])
        rays = rng.normal(size=(count, 3)) * [1, 1, 0.1] - [0, 0, 0.3]
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        groups = np.array([1, 0, 0, 0, 0, 0], np.uint8)
        truth = np.array(
            [mujoco.mj_ray(model, data, *ray, groups, 1, -1, None) for ray in zip(origins, rays, strict=True)]
        )
        seen = ground.cast(torch.tensor(origins).float(), torch.tensor(rays).float(), 2.5)
        np.testing.assert_allclose(seen, np.where(truth < 0, 2.5, truth.clip(max=2.5)), atol=1e-3)

    return check
