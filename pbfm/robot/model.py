"""The G1 as a mesh-free MuJoCo model."""

import mujoco
import numpy as np

from pbfm.robot import g1

# Collision bits. Everything meets the ground; of the robot's own parts, only the pairs that matter do.
GROUND, _LEFT_LEG, _TRUNK = 1, 2, 4


def _collision_bits(link: str) -> tuple[int, int]:
    """MuJoCo's (contype, conaffinity): the legs meet each other, and forearms meet the trunk and thighs."""
    leg = any(part in link for part in ("hip_yaw", "knee", "ankle"))
    trunk = link in ("pelvis", "torso_link") or "hip_yaw" in link
    forearm = "elbow" in link or "wrist" in link
    left = link.startswith("left")
    return _LEFT_LEG * (leg and left) | _TRUNK * trunk, GROUND | _LEFT_LEG * (leg and not left) | _TRUNK * forearm


def robot_spec(robot: g1.Robot) -> mujoco.MjSpec:
    """A free-floating G1 with one position actuator per joint, and no ground."""
    spec = mujoco.MjSpec()
    spec.modelname = f"g1_{robot.variant}"
    spec.compiler.degree = False
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    bodies = {"": spec.worldbody}
    for link in robot.links:
        bodies[link.name] = bodies[link.parent].add_body(
            name=link.name,
            pos=link.position,
            quat=link.rotation,
            mass=link.mass,
            ipos=link.com,
            iquat=link.inertia_rotation,
            inertia=link.inertia,
            explicitinertial=True,
        )
    bodies["pelvis"].pos = (0.0, 0.0, g1.DEFAULT_HEIGHT)
    bodies["pelvis"].add_freejoint()

    for j, link in enumerate(robot.links[1:]):
        bodies[link.name].add_joint(
            name=link.joint,
            axis=link.axis,
            range=link.limits,
            armature=robot.armature[j],
        )
        motor = spec.add_actuator(name=link.joint, target=link.joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_position(kp=robot.kp[j], kv=robot.kd[j])
        motor.forcerange = np.array([-1, 1]) * robot.torque[j]

    for capsule in g1.CAPSULES:
        contype, conaffinity = _collision_bits(capsule.link)
        bodies[capsule.link].add_geom(
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=(*capsule.start, *capsule.end),
            size=(capsule.radius, 0, 0),
            contype=contype,
            conaffinity=conaffinity,
            priority=1,  # so that the robot's friction, which is randomised, decides
        )
    return spec
