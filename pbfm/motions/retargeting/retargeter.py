"""Human poses to G1 poses, one frame at a time, by differential inverse kinematics."""

from collections.abc import Sequence

import mink
import mujoco
import numpy as np

from pbfm.errors import require
from pbfm.motions.formats.raw import listed
from pbfm.motions.retargeting.bone_map import TURNED_LINKS, BoneMap
from pbfm.motions.retargeting.planting import PlantedFoot
from pbfm.robot import g1
from pbfm.robot.model import robot_spec

ITERATIONS, FIRST_ITERATIONS = 3, 60
# Limbs start bent, so that they fold the right way, and stop short of where they could change sides:
# a straight knee or elbow, and the shoulder's gimbal lock.
_BENT = {"hip_pitch": -0.3, "knee": 0.6, "ankle_pitch": -0.3, "elbow": 0.8}
_RANGES = {
    "knee": (0.1, np.inf),
    "elbow": (-np.inf, 1.4),
    "shoulder_pitch": (-np.inf, 1.3),
    "shoulder_roll": (-1.6, 1.6),
}

# The links at each limb's three joints, in the order of `bone_map.LIMBS`.
_LIMBS = [
    [f"{side}_{part}_link" for part in parts]
    for parts in (("hip_pitch", "knee", "ankle_roll"), ("shoulder_roll", "elbow", "wrist_yaw"))
    for side in ("left", "right")
]
# Costs of position (per m) and rotation (per rad). Feet come first, as they must not slide.
_END_COSTS = [(40.0, 5.0), (0.0, 4.0), (150.0, 3.0), (150.0, 3.0), (10.0, 0.7), (10.0, 0.7)]  # `TURNED_LINKS`
_MIDDLE_COST = 5.0  # knees and elbows
_POSTURE_COST = 0.1
_SMOOTHNESS_COST = 0.4


class Retargeter:
    """Follows one person. Each pose depends only on the frames so far, so the input can be live.

    The hips and soles follow the person's, scaled by the ratio of hip heights, from the origin. Upper arms,
    forearms and thighs point as the person's do.
    """

    def __init__(self, bone_map: BoneMap, bone_names: Sequence[str], fps: float) -> None:
        """`bone_names` gives the order of the bones in the frames, which come `fps` times a second."""
        names = list(bone_names)
        wanted = [*bone_map.turning_bones, *(bone for limb in bone_map.limbs for bone in limb)]
        missing = [bone for bone in dict.fromkeys(wanted) if bone not in names]
        require(not missing, f"the skeleton has no {listed(missing)}; give a map of its bones with --bone-map")
        self._map, self._count = bone_map, len(names)
        self._limb_bones = np.array([[names.index(bone) for bone in limb] for limb in bone_map.limbs])
        self._turning_bones = [names.index(bone) for bone in bone_map.turning_bones]

        robot = g1.g1()
        model = robot_spec(robot).compile()
        self._rest = model.qpos0.copy()
        for joint, name in enumerate(g1.JOINT_NAMES):
            part = name.partition("_")[2].removesuffix("_joint")
            self._rest[7 + joint] = _BENT.get(part, 0.0)
            model.joint(name).range = model.joint(name).range.clip(*_RANGES.get(part, (-np.inf, np.inf)))
        self._ik = mink.Configuration(model)
        self._limb_bodies = np.array([[model.body(link).id for link in limb] for limb in _LIMBS])
        joints = self._ik.data.xpos[self._limb_bodies]  # with every angle at zero, so with straight legs
        self._lengths = np.linalg.norm(np.diff(joints, axis=1), axis=-1)
        self._hip_height = joints[0, 0, 2] - joints[0, 2, 2] + g1.SOLE_DEPTH
        self._hips_in_pelvis = joints[:2, 0].mean(0) - model.qpos0[:3]

        self._ends = [
            mink.FrameTask(g1.LINK_NAMES[link], "body", *costs, lm_damping=0.1)
            for link, costs in zip(TURNED_LINKS, _END_COSTS, strict=True)
        ]
        self._middles = [mink.FrameTask(limb[1], "body", _MIDDLE_COST, 0.0) for limb in _LIMBS]
        joints_only = np.r_[np.zeros(6), np.ones(g1.NUM_JOINTS)]
        posture = mink.PostureTask(model, _POSTURE_COST * joints_only)
        posture.set_target(self._rest)
        self._previous = mink.PostureTask(model, _SMOOTHNESS_COST * joints_only)
        self._tasks = [*self._ends, *self._middles, posture, self._previous]
        speeds = dict(zip(g1.JOINT_NAMES, robot.speed, strict=True))
        self._limits = [mink.ConfigurationLimit(model), mink.VelocityLimit(model, speeds)]
        self._dt = 1 / fps / ITERATIONS
        self._feet = [PlantedFoot(fps), PlantedFoot(fps)]
        self._started, self._scale, self._origin = False, 1.0, np.zeros(3)

    def step(self, positions: np.ndarray, rotations: np.ndarray) -> np.ndarray:
        """The G1's `qpos` (36,) for bones at `positions` (J, 3) and `rotations` (J, 3, 3).

        Both are in the world frame, with the units and axes that the bone map gives, over a floor at zero.
        """
        shapes = (positions.shape, rotations.shape)
        require(shapes == ((self._count, 3), (self._count, 3, 3)), f"{shapes} do not fit {self._count} bones")
        require(np.isfinite(positions).all() and np.isfinite(rotations).all(), "the pose is not finite")
        joints = positions[self._limb_bones] @ self._map.upright.T * self._map.metres_per_unit  # (4, 3, 3)
        turns = self._map.upright @ rotations[self._turning_bones] @ self._map.link_frames  # (6, 3, 3)
        bones = np.diff(joints, axis=1)
        lengths = np.linalg.norm(bones, axis=-1, keepdims=True)
        require(lengths.all(), "two joints of a limb coincide; check the bone map")
        hips = joints[:2, 0].mean(0)
        if not self._started:
            leg = lengths[:2].sum() / 2
            require(0.3 < leg < 1.5, f"the legs are {leg:.3g} m long; check metres_per_unit in the bone map")
            self._scale, self._origin = self._hip_height / (leg + self._map.ankle_height), hips * [1, 1, 0]

        pelvis = self._scale * (hips - self._origin) - turns[0] @ self._hips_in_pelvis
        soles = self._scale * (joints[:2, 2] - self._map.ankle_height * turns[2:4, :, 2] - self._origin)
        for foot, sole, turn in zip(self._feet, soles, turns[2:4], strict=True):
            foot.follow(sole, turn)
        quats = np.empty((len(turns), 4))
        for quat, turn in zip(quats, turns, strict=True):
            mujoco.mju_mat2Quat(quat, turn.ravel())
        if not self._started:
            self._ik.update(np.r_[pelvis, quats[0], self._rest[7:]])

        reach = np.cumsum(bones / lengths * self._lengths[..., None], axis=1)  # from each hip and shoulder
        self._previous.set_target(self._ik.q)
        for _ in range(ITERATIONS if self._started else FIRST_ITERATIONS):
            middles, ends = (self._ik.data.xpos[self._limb_bodies[:, :1]] + reach).swapaxes(0, 1)
            reached = self._ik.data.xmat[self._limb_bodies[:2, 2]].reshape(2, 3, 3)
            ankles = map(PlantedFoot.ankle, self._feet, reached)
            for task, quat, place in zip(self._ends, quats, [pelvis, pelvis, *ankles, *ends[2:]], strict=True):
                task.set_target(mink.SE3(np.concatenate([quat, place])))
            for task, place in zip(self._middles, middles, strict=True):
                task.set_target(mink.SE3.from_translation(place))
            dt = self._dt if self._started else 0.01
            velocity = mink.solve_ik(self._ik, self._tasks, dt, "daqp", damping=1e-2, limits=self._limits)
            self._ik.integrate_inplace(velocity, dt)
        self._started = True
        return self._ik.q
