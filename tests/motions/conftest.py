import mujoco
import numpy as np
import pytest

from pbfm.motions.starter import starter_clips
from pbfm.robot import g1
from pbfm.robot.model import robot_spec


@pytest.fixture(scope="session")
def starter():
    return {clip.name: clip for clip in starter_clips()}


@pytest.fixture(scope="session")
def walk(starter):
    """Two seconds of a walk on a curve, in which every leg joint moves, with asymmetric arms and wrists."""
    qpos = starter["walk_left"].qpos[200:300].copy()
    qpos[:, 7 + 12 :] += np.linspace(0.02, 0.2, 17)
    return qpos


@pytest.fixture(scope="session")
def replay():
    """Yields MuJoCo's data for each pose: truth that owes nothing to our kinematics."""
    model = robot_spec(g1.g1()).compile()
    data = mujoco.MjData(model)

    def poses(qpos):
        for data.qpos[:] in qpos:
            mujoco.mj_kinematics(model, data)
            yield model, data

    return poses


@pytest.fixture(scope="session")
def sole_points(replay):
    """Heel and toe points (T, 2 feet, 4, 3) on the underside of each sole, by MuJoCo."""

    def points(qpos):
        local = np.array([c[1:3] for c in g1.CAPSULES if c.link == "left_ankle_roll_link"]).reshape(4, 3)
        feet = np.array(g1.FEET) + 1
        world = [d.xpos[feet, None] + local @ d.xmat[feet].reshape(2, 3, 3).mT for _, d in replay(qpos)]
        return np.array(world) - [0, 0, g1.SOLE_DEPTH + local[0, 2]]

    return points
