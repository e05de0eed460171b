import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pbfm.robot import features, g1
from pbfm.robot.kinematics import BODY_NAMES, Kinematics
from pbfm.robot.model import robot_spec
from pbfm.robot.rotations import quat_about, quat_multiply, rotate_xy

HEAD = BODY_NAMES.index("head")


@pytest.fixture
def states():
    rng = np.random.default_rng(0)
    root = np.hstack([rng.normal(size=(8, 3)), Rotation.random(8, 0).as_quat()])
    qpos = np.hstack([root, rng.uniform(*g1.JOINT_LIMITS.T, (8, 29))])
    return torch.tensor(qpos).float(), torch.tensor(rng.normal(size=(8, 35))).float()


def assert_moves_like(model, robot, states):
    """Yields MuJoCo's data for each state, once its links' poses and velocities have been compared."""
    bodies, data = Kinematics(robot)(*states), mujoco.MjData(model)
    position, linear = bodies.to_world(bodies.position), bodies.turn_to_world(bodies.linear_velocity)
    angular = bodies.turn_to_world(bodies.angular_velocity)
    axes = bodies.turn_to_world(bodies.rotation.mT.flatten(1, 2)).unflatten(1, (-1, 3)).mT
    for i, (data.qpos[:], data.qvel[:]) in enumerate(zip(*states, strict=True)):
        mujoco.mj_forward(model, data)
        for link, name in [*enumerate(g1.LINK_NAMES), (HEAD, "torso_link")]:
            body = data.body(name)
            point = body.xpos + body.xmat.reshape(3, 3) @ g1.HEAD_OFFSET * (link == HEAD)
            jacobian = np.zeros((2, 3, model.nv))
            mujoco.mj_jac(model, data, *jacobian, point, body.id)
            np.testing.assert_allclose(position[i, link], point, atol=2e-5)
            np.testing.assert_allclose(axes[i, link].flatten(), body.xmat, atol=2e-5)
            np.testing.assert_allclose(np.stack([linear[i, link], angular[i, link]]), jacobian @ data.qvel, atol=1e-4)
        yield data


@pytest.mark.parametrize("variant", ["mode15", "rev1"])
def test_links_and_capsules_move_as_in_our_mujoco_model(variant, states):
    robot = g1.g1(variant)
    model, kinematics = robot_spec(robot).compile(), Kinematics(robot)
    bodies = kinematics(*states)
    ends = bodies.to_world(kinematics.capsule_ends(bodies).flatten(1, 2)).unflatten(1, (-1, 2))
    order = np.argsort([g1.LINK_NAMES.index(capsule.link) for capsule in g1.CAPSULES], kind="stable")
    np.testing.assert_allclose(kinematics.capsule_radius[order], model.geom_size[:, 0], atol=1e-7)
    for ours, data in zip(ends[:, order], assert_moves_like(model, robot, states), strict=True):
        half = data.geom_xmat[:, 2::3] * model.geom_size[:, 1:2]
        np.testing.assert_allclose(ours, np.stack([data.geom_xpos + half, data.geom_xpos - half], 1), atol=2e-5)


def test_revision_one_is_unitrees_robot(shared, states):
    theirs, robot = mujoco.MjModel.from_xml_path(str(shared / "robot/g1.xml")), g1.g1("rev1")
    ours = robot_spec(robot).compile()
    assert len(list(assert_moves_like(theirs, robot, states))) == 8
    assert tuple(theirs.joint(j).name for j in range(1, theirs.njnt)) == g1.JOINT_NAMES
    np.testing.assert_allclose(theirs.jnt_range[1:], g1.JOINT_LIMITS)
    for name in g1.LINK_NAMES:
        for field in ("mass", "ipos", "iquat", "inertia"):
            np.testing.assert_allclose(getattr(ours.body(name), field), getattr(theirs.body(name), field), atol=1e-6)
    assert robot.weight == pytest.approx(9.81 * theirs.body_mass.sum())


@pytest.mark.parametrize("kind", ["compact", "full"])
def test_features_ignore_place_and_heading_and_the_mask_stills_them(kind, states):
    qpos, qvel = states

    def describe(qpos, qvel):
        return features.BodyFeatures(kind)(Kinematics(g1.g1())(qpos, qvel), qpos[:, 2])

    turn = torch.linspace(-3, 3, 8)
    moved, turned = qpos.clone(), qvel.clone()
    moved[:, :2] += 30
    moved[:, 3:7] = quat_multiply(quat_about(2, turn), qpos[:, 3:7])
    turned[:, :2] = rotate_xy(qvel[:, :2], turn)
    described = describe(qpos, qvel)
    assert described.shape == (8, features.FEATURE_SIZES[kind])
    torch.testing.assert_close(describe(moved, turned), described, atol=1e-4, rtol=0)
    torch.testing.assert_close(described * features.pose_mask(kind), describe(qpos, 0 * qvel))

    gravity = Rotation.from_quat(qpos[:, 3:7], scalar_first=True).inv().apply([0, 0, -1])
    np.testing.assert_allclose(described[:, features.GRAVITY], gravity, atol=1e-5)
    torch.testing.assert_close(described[:, features.GYRO], 0.25 * qvel[:, 3:6])
    feet = Kinematics(g1.g1())(qpos, qvel).position[:, g1.FEET]
    torch.testing.assert_close(described[:, features.FOOT_POSITION], feet.flatten(1))
