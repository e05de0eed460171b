"""Pickles: GMR's, GMT's and MimicKit's, and the joblib files of ASAP, PBHC and BFM-Zero."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from pbfm.errors import UserError, require
from pbfm.motions.formats.raw import Raw, g1_bodies, listed, names, numbers, stored_fps
from pbfm.motions.formats.unpickle import unpickle
from pbfm.motions.orders import JOINT_ORDERS
from pbfm.motions.recording import Hints
from pbfm.robot import g1


def read_pickle(path: Path, hints: Hints) -> list[Raw]:
    data = unpickle(path.read_bytes())
    require(isinstance(data, dict) and data, "expected a pickled dict that holds a motion")
    if not all(isinstance(value, dict) for value in data.values()):
        return [_motion(data)]
    motions = []
    for name, fields in data.items():
        try:
            motions.append(replace(_motion(fields), name=str(name)))
        except UserError as error:
            raise UserError(f"motion {name!r}: {error}") from error
    return motions


def _motion(data: dict[str, Any]) -> Raw:
    for key, read in (("root_pos", _gmr), ("root_trans_offset", _asap), ("frames", _mimickit)):
        if key in data:
            return read(data)
    raise UserError(f"expected 'root_pos', 'root_trans_offset' or 'frames'; found {listed(data)}")


def _gmr(data: dict[str, Any]) -> Raw:
    position = numbers(data, "root_pos", None, 3)
    bodies = None
    if body_names := names(data, "link_body_list"):
        bodies = g1_bodies(numbers(data, "local_body_pos", len(position), len(body_names), 3), body_names)
    return Raw(
        "gmr_pkl",
        position,
        numbers(data, "root_rot", len(position), 4),
        numbers(data, "dof_pos", len(position), None),
        stored_fps(data),
        usual_quaternion_order="xyzw",
        bodies=bodies,
        bodies_are_local=True,
    )


def _mimickit(data: dict[str, Any]) -> Raw:
    frames = numbers(data, "frames", None, None)
    require(frames.shape[1] > 6, f"'frames' has rows of {frames.shape[1]} numbers; a G1's have 35")
    position, rotation, angles = np.split(frames, [3, 6], axis=1)
    quaternion = Rotation.from_rotvec(rotation).as_quat()
    return Raw("mimickit_pkl", position, quaternion, angles, stored_fps(data), quaternion_order="xyzw")


def _asap(data: dict[str, Any]) -> Raw:
    position = numbers(data, "root_trans_offset", None, 3)
    count = len(position)
    form, fps = "pbhc_pkl" if "contact_mask" in data else "asap_pkl", stored_fps(data)
    if "pose_aa" not in data:
        quaternion, angles = numbers(data, "root_rot", count, 4), numbers(data, "dof", count, None)
        return Raw(form, position, quaternion, angles, fps, usual_quaternion_order="xyzw")

    # Each row after the root's is a joint's axis times its angle, and the axes tell the joints apart.
    pose = numbers(data, "pose_aa", count, None, 3)
    quaternion = Rotation.from_rotvec(pose[:, 0]).as_quat()
    all_axes = np.array([link.axis for link in g1.g1().links[1:]])
    for order in (JOINT_ORDERS["mujoco"], JOINT_ORDERS["no_wrists"], JOINT_ORDERS["unitree23"]):
        vectors, unused = np.split(pose[:, 1:], [len(order)], axis=1)
        if vectors.shape[1] < len(order) or unused.any():
            continue
        if np.abs(np.cross(vectors, all_axes[order])).max() < 1e-3:
            angles, joints = (vectors * all_axes[order]).sum(-1), [g1.JOINT_NAMES[j] for j in order]
            form = "bfm_zero_pkl" if len(order) == g1.NUM_JOINTS else form
            return Raw(form, position, quaternion, angles, fps, quaternion_order="xyzw", joint_names=joints)
    raise UserError(f"'pose_aa' {pose.shape} does not turn about the G1's joint axes; is it another robot's?")
