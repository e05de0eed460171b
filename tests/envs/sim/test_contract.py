"""What every engine must do. The truth is mechanics, or plain MuJoCo driven here without any adapter."""

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pbfm.envs import camera
from pbfm.envs.config import NOMINAL, CameraConfig, EnvConfig
from pbfm.envs.env import VectorEnv
from pbfm.envs.frames import MAX_DEPTH
from pbfm.envs.resets import Start, lying_down, place
from pbfm.envs.sim.protocol import CONTACT_LINKS, Counting, Drive, Push
from pbfm.robot import g1
from pbfm.robot.model import robot_spec
from pbfm.terrains.config import FAMILY_NAMES, TerrainConfig

N = len(FAMILY_NAMES)
CONFIG = EnvConfig(
    terrain=TerrainConfig(rows=(9,)), randomisation=NOMINAL, camera=CameraConfig(period=1, noise=0, holes=0)
)
ROBOT = g1.g1(CONFIG.variant)
ELBOW = g1.JOINT_NAMES.index("left_elbow_joint")
EVERYONE = torch.ones(N, dtype=torch.bool)


@pytest.fixture(scope="module")
def env(engine):
    return VectorEnv(CONFIG, N, engine=engine)


@pytest.fixture
def sim(env):
    torch.manual_seed(0)
    env.sim.set_bodies(torch.ones(N, 30), torch.zeros(N, 3), torch.ones(N))
    if isinstance(env.sim, Counting):
        env.sim.counters()
    yield env.sim
    if isinstance(env.sim, Counting):
        assert not any(env.sim.counters().values())


def rows(values):
    return torch.tensor(values, dtype=torch.float32).repeat(N, 1)


def holding(qpos):
    torque = rows(ROBOT.torque)
    return Drive(qpos[:, 7:].clone(), rows(ROBOT.kp), rows(ROBOT.kd), -torque, torque, 0 * torque)


def standing():
    """At rest on the flat apron."""
    qpos = rows(g1.STANDING)
    qpos[:, :2] = -1.5
    return Start(qpos, torch.zeros(N, 35))


def tumbling():
    """High in the air, each in a state of its own."""
    qpos, _ = standing()
    qpos[:, 2] = 8
    qpos[:, 3:7] = torch.nn.functional.normalize(torch.randn(N, 4))
    qpos[:, 7:] += 0.03 * torch.randn(N, 29)
    return Start(qpos, torch.randn(N, 35))


def run(sim, start, steps, drive=None, push=None):
    sim.write(EVERYONE, *start)
    for _ in range(steps):
        state = sim.step(drive or holding(start.qpos), push)
    return state


def momentum(qpos, qvel):
    model = robot_spec(ROBOT).compile()
    data, found = mujoco.MjData(model), []
    for data.qpos[:], data.qvel[:] in zip(qpos.numpy(), qvel.numpy(), strict=True):
        mujoco.mj_forward(model, data)
        mujoco.mj_subtreeVel(model, data)
        found.append(data.subtree_linvel[1] * model.body_mass.sum())
    return np.array(found)


def test_a_written_state_comes_back_after_a_step_of_free_fall(sim):
    qpos, qvel = tumbling()
    qvel[:, 3:] = 0
    after = run(sim, Start(qpos, qvel), 1)

    fall = g1.GRAVITY * g1.CONTROL_DT
    qpos[:, :3] += g1.CONTROL_DT * qvel[:, :3]
    qpos[:, 2] -= fall * g1.CONTROL_DT * (1 + 1 / CONFIG.physics.substeps) / 2  # semi-implicit Euler
    qvel[:, 2] -= fall
    torch.testing.assert_close(after.qpos, qpos, atol=1e-4, rtol=0)
    torch.testing.assert_close(after.qvel, qvel, atol=2e-3, rtol=0)
    assert after.contact.shape == (N, len(CONTACT_LINKS), 3) and not after.contact.any()


def test_randomised_robots_move_as_in_plain_mujoco(sim):
    """This fixes the engine's link frames, inertias and joint order, and the frames of its velocities."""
    start, scale, shift = tumbling(), 0.7 + 0.6 * torch.rand(N, 30), 0.05 * torch.randn(N, 3)
    drive = holding(start.qpos)._replace(extra=0.3 * torch.randn(N, 29))
    push = Push(g1.TORSO, 100 * torch.randn(N, 3))
    sim.set_bodies(scale, shift, torch.ones(N))
    after = run(sim, start, 5, drive, push)

    for world in range(N):
        model = robot_spec(ROBOT).compile()
        model.opt.timestep = g1.CONTROL_DT / CONFIG.physics.substeps
        model.body_mass[1:] *= scale[world].numpy()
        model.body_inertia[1:] *= scale[world, :, None].numpy()
        model.body("torso_link").ipos += shift[world].numpy()
        data = mujoco.MjData(model)
        data.qpos, data.qvel, data.ctrl = start.qpos[world], start.qvel[world], drive.target[world]
        data.qfrc_applied[6:] = drive.extra[world]
        data.body("torso_link").xfrc_applied[:3] = push.force[world]
        mujoco.mj_step(model, data, 5 * CONFIG.physics.substeps)
        np.testing.assert_allclose(after.qpos[world], data.qpos, atol=3e-4)
        np.testing.assert_allclose(after.qvel[world], data.qvel, atol=5e-3)


def test_a_joint_settles_where_its_own_gains_and_torque_limits_put_it(sim):
    qpos, qvel = standing()
    qpos[:, 2] = 8  # in free fall, no weight loads a joint
    drive = holding(qpos)
    drive.target[:, ELBOW] -= 0.3
    drive.extra[1:3, ELBOW] = 2.0
    drive.kp[2, ELBOW] *= 2
    drive.kd[3, ELBOW] = 0.5 * ROBOT.kd[ELBOW]
    drive.low[4, ELBOW] = 0  # it cannot pull this way
    drive.high[5, ELBOW] = 0  # nor brake
    early = run(sim, Start(qpos, qvel), 3, drive).qpos[:, 7 + ELBOW] - qpos[:, 7 + ELBOW]
    assert early[3] < early[0] - 0.02 and early[5] <= early[0] + 0.01

    moved = run(sim, Start(qpos, qvel), 30, drive).qpos[:, 7 + ELBOW] - qpos[:, 7 + ELBOW]
    give = 2.0 / ROBOT.kp[ELBOW]
    np.testing.assert_allclose(moved[:5], [-0.3, give - 0.3, give / 2 - 0.3, -0.3, 0], atol=0.01)


def test_the_feet_carry_each_worlds_own_weight(sim):
    scale = torch.linspace(0.7, 1.3, N)
    sim.set_bodies(scale[:, None].repeat(1, 30), torch.zeros(N, 3), torch.ones(N))
    contact = run(sim, standing(), 15).contact
    torch.testing.assert_close(contact[:, :2, 2], scale[:, None].repeat(1, 2) * ROBOT.weight / 2, rtol=0.03, atol=0)
    assert not contact[:, 2:].any()


def test_a_contact_is_reported_on_the_link_that_has_it(sim):
    start = standing()
    start.qpos[:, 7:13] = torch.tensor([-0.8, 0, 0, 1.6, -0.7, 0])  # lift the left foot
    touching = run(sim, start, 3).contact.norm(dim=-1) > 0
    assert [g1.LINK_NAMES[CONTACT_LINKS[i]] for i in touching.any(0).nonzero()] == ["right_ankle_roll_link"]


def test_sliding_feet_meet_each_worlds_own_friction(sim):
    friction = torch.linspace(0.05, 0.15, N)
    sim.set_bodies(torch.ones(N, 30), torch.zeros(N, 3), friction)
    start = standing()
    start.qvel[:, 0] = 2.0
    after = run(sim, start, 8)
    impulse = momentum(after.qpos, after.qvel) - momentum(*start) + [0, 0, ROBOT.weight * 8 * g1.CONTROL_DT]
    np.testing.assert_allclose(-impulse[:, 0] / impulse[:, 2], friction, rtol=0.1)


def test_a_push_gives_its_impulse_in_the_world_frame_and_then_ends(sim):
    qpos, qvel = tumbling()
    force = 100 * torch.nn.functional.normalize(torch.randn(N, 3))
    force[0] = 0
    run(sim, Start(qpos, 0 * qvel), 5, push=Push(0, force))
    for _ in range(3):
        after = sim.step(holding(qpos), None)
    impulse = momentum(after.qpos, after.qvel) + np.array([0, 0, ROBOT.weight * 8 * g1.CONTROL_DT])
    np.testing.assert_allclose(impulse, force * 5 * g1.CONTROL_DT, atol=0.2)


def test_a_masked_write_moves_those_worlds_alone(sim):
    first, second, mask = tumbling(), tumbling(), torch.arange(N) % 3 == 0
    drive = holding(first.qpos)
    undisturbed, replaced = run(sim, first, 2, drive), run(sim, second, 1, drive)

    run(sim, first, 1, drive)
    sim.write(mask, *(torch.where(mask[:, None], x, torch.nan) for x in second))
    for found, new, old in zip(sim.step(drive, None), replaced, undisturbed, strict=True):
        torch.testing.assert_close(found[mask], new[mask], atol=1e-3, rtol=0)
        torch.testing.assert_close(found[~mask], old[~mask], atol=1e-3, rtol=0)


@pytest.mark.parametrize("speed", [1e12, torch.nan])
def test_a_diverged_world_spares_the_others_and_can_start_again(sim, speed):
    sound = run(sim, standing(), 1)
    start = standing()
    start.qvel[3, 10] = speed
    after = run(sim, start, 1)
    assert not torch.cat([after.qpos[3], after.qvel[3]]).abs().max() < 1e3
    others = torch.arange(N) != 3
    torch.testing.assert_close(after.qpos[others], sound.qpos[others], atol=1e-4, rtol=0)
    torch.testing.assert_close(run(sim, standing(), 1).qpos, sound.qpos, atol=1e-4, rtol=0)


def test_a_restored_environment_continues_as_it_did(env, sim):
    start = standing()
    start.qvel.normal_(std=0.2)
    run(sim, start, 2)
    saved = {name: tensor.clone() for name, tensor in env.state().items()}
    expected = sim.step(holding(start.qpos), None)
    run(sim, tumbling(), 1)
    env.restore(saved)
    torch.testing.assert_close(sim.step(holding(start.qpos), None).qvel, expected.qvel, atol=1e-3, rtol=0)


def test_the_camera_sees_the_stairs_where_they_are(env, sim):
    centre = torch.tensor(env.terrain.centres[0, FAMILY_NAMES.index("stairs_up")]).float()
    env.set_starts(standing(), centre.repeat(N, 1), torch.zeros(N))
    env.reset()
    for _ in range(3):
        seen = env.step(env.motors.actions.action(standing().qpos[:, 7:]))

    model = robot_spec(ROBOT).compile()
    data = mujoco.MjData(model)
    data.qpos = seen.bodies.qpos[0]
    mujoco.mj_kinematics(model, data)
    torso = data.body("torso_link")
    frame = Rotation.from_quat(torso.xquat, scalar_first=True)
    lens = frame * Rotation.from_euler("xyz", camera.MOUNT_ANGLES_DEG, degrees=True)
    rays = lens.apply(camera.pixel_rays(CONFIG.camera)[:, 16].double().numpy())
    reach = np.linspace(0, MAX_DEPTH, 2000)
    x, _, z = (torso.xpos + frame.apply(camera.MOUNT_POSITION) + reach[:, None, None] * rays).T
    # A floor at -1 m; from 0.8 m ahead, a riser of 0.2 m every 0.3 m.
    stairs = -1 + 0.2 * np.clip(np.ceil((x - centre[0].item() - 0.8) / 0.3), 0, 5)
    hit = (z < stairs).argmax(1)
    assert len(np.unique(stairs[np.arange(len(hit)), hit])) >= 3
    found = seen.depth[0, :, 16].numpy() * (MAX_DEPTH / 255)
    assert np.abs(found - reach[hit]).mean() < 0.025  # the image is blurred


@pytest.mark.parametrize("lying", [True, False], ids=["lying", "upright"])
def test_a_robot_thrown_at_each_terrain_does_not_sink(env, sim, lying):
    position = torch.tensor(env.terrain.centres[0] + [1.0, 0.3]).float()
    tipped = lying_down(standing(), EVERYONE & lying, torch.linspace(0, 6, N))
    start = place(tipped, position, torch.zeros(N), env.kinematics, env.ground)
    start.qvel[:, 2] = -2.0
    after = run(sim, start, 40 if lying else 10)

    bodies = env.kinematics(after.qpos, after.qvel)
    ends = bodies.to_world(env.kinematics.capsule_ends(bodies).flatten(1, 2))
    above = ends + torch.tensor([0.0, 0.0, 3.0])
    height = env.ground.cast(above, torch.tensor([0.0, 0.0, -1.0]).expand_as(above), 10.0) - 3
    assert height.min() > 0, "a capsule's axis is under the ground"
    gap = (height - env.kinematics.capsule_radius.repeat_interleave(2)).amin(1)
    assert gap[FAMILY_NAMES.index("flat")] > -0.01 and gap.max() < 0.05
