from importlib.util import find_spec

import pytest

from pbfm.envs.sim.engines import missing

if find_spec("warp"):
    import warp as wp

    # These tests take few steps, so unoptimised kernels, which compile several times faster, finish sooner.
    wp.config.optimization_level = 0


@pytest.fixture(scope="module", params=["mujoco", "warp", "isaaclab"])
def engine(request):
    if problem := missing(request.param):
        pytest.skip(problem)
    return request.param
