"""Settles what a file leaves open, by the evidence in it, and refuses what is not a G1 motion."""

import numpy as np
from scipy.spatial.transform import Rotation

from pbfm.errors import UserError, require
from pbfm.motions import lafan
from pbfm.motions.evidence import body_distances, joint_doubt, limit_excess, root_doubt
from pbfm.motions.formats.raw import Raw, listed
from pbfm.motions.geometry import sample_rows
from pbfm.motions.orders import JOINT_ORDERS, QUATERNION_ORDERS, all_joints, breadth_first
from pbfm.motions.recording import Hints, Recording, how_to_give
from pbfm.robot import g1

MARGIN = 0.4
"""How much less doubtful a reading must be to win. In real clips no wrong reading led by more than 0.25."""
BODY_MARGIN, BODY_TOLERANCE = 0.003, 0.03
"""Metres: how much closer to the stored bodies a reading must be to win, and how close at least."""


def recognise(raw: Raw, hints: Hints) -> Recording:
    """Put a motion in our conventions. Names come first, then stored bodies, hints and plausibility."""
    _check_frames(raw)
    notes = list(raw.notes)
    orders = _joint_orders(raw)
    quaternions = [order for order in QUATERNION_ORDERS if raw.quaternion_order in (None, order)]
    if raw.bodies is not None:
        orders, quaternions = _fitting_bodies(raw, raw.bodies, orders, quaternions)

    order = _choose_joints(raw, orders, hints, notes)
    joints = all_joints(raw.angles, orders[order])
    _check_joints(raw, joints)
    quaternion = _choose_quaternion(raw, quaternions, joints, hints, notes)

    fps = raw.fps or (hints.fps and float(hints.fps))
    if fps is None and (take := lafan.identify(raw.position, joints)):
        fps = lafan.FPS
        notes.append(f"recognised as LaFAN's {take}, at {fps:g} fps")
    if len(orders[order]) < g1.NUM_JOINTS:
        notes.append(f"{len(orders[order])} joints ({order}); the others are held at zero")
    form = raw.form
    if (form, quaternion) == ("unitree_csv", "wxyz"):
        form = "kimodo_csv"
    elif form == "mjlab_npz" and order.endswith("isaaclab"):
        form = "beyondmimic_npz"
    elif (form, order) == ("gmr_pkl", "no_wrists"):
        form = "gmt_pkl"
    return Recording(form, _qpos(raw, quaternion, joints), fps, raw.name, tuple(notes), raw.weight)


def _qpos(raw: Raw, quaternion: str, joints: np.ndarray) -> np.ndarray:
    unit = raw.quaternion / np.linalg.norm(raw.quaternion, axis=1, keepdims=True)
    return np.hstack([raw.position, unit[:, QUATERNION_ORDERS[quaternion]], joints])


def _check_frames(raw: Raw) -> None:
    require(len(raw.position) > 1, "one frame is not a motion; at least 2 are needed")
    largest = np.abs(np.hstack([raw.position, raw.quaternion, raw.angles])).max(1)
    for frame in np.flatnonzero(~(largest < 1e6))[:1].tolist():
        raise UserError(f"{raw.where(frame)}: {largest[frame]:.3g} is too large for a position or an angle")
    length = np.linalg.norm(raw.quaternion, axis=1)
    for frame in np.flatnonzero(np.abs(length - 1) > 0.2)[:1].tolist():
        raise UserError(f"{raw.where(frame)}: the root quaternion has length {length[frame]:.3g}; expected 1")
    height = np.median(raw.position[:, 2])
    require(abs(height) < 5, f"the pelvis is typically at height {height:.3g}; expected metres, with z up")


def _check_joints(raw: Raw, joints: np.ndarray) -> None:
    """Retargeting overshoots a limit now and then. Staying far outside, or going a turn past, is misread."""
    excess = limit_excess(joints)
    for joint in np.flatnonzero((np.median(excess, axis=0) > 0.35) | (excess.max(0) > np.pi))[:1]:
        frame = int(excess[:, joint].argmax())
        low, high = g1.JOINT_LIMITS[joint]
        raise UserError(
            f"{raw.where(frame)}: {g1.JOINT_NAMES[joint]} is {joints[frame, joint]:.3g}, far outside its "
            f"range of {low:.2f} to {high:.2f} rad; the file may be in degrees, or another robot's"
        )


def _joint_orders(raw: Raw) -> dict[str, list[int]]:
    """The orders that the joints could be in."""
    width = raw.angles.shape[1]
    if raw.joint_names is None:
        orders = {name: order for name, order in JOINT_ORDERS.items() if len(order) == width}
        require(orders, f"{width} joints; the G1 has 29 or 23, so this may be another robot's motion")
        if width < g1.NUM_JOINTS and raw.bodies is not None:
            orders |= {f"{name}, isaaclab": breadth_first(order) for name, order in orders.items()}
        return orders
    names = [name.removesuffix("_joint") + "_joint" for name in raw.joint_names]
    require(len(names) == width, f"{width} joints, but {len(names)} joint names")
    unknown = [name for name in names if name not in g1.JOINT_NAMES]
    require(not unknown, f"the G1 has no {listed(unknown)}; this may be another robot's motion")
    order = [g1.JOINT_NAMES.index(name) for name in names]
    kinds = [kind for kind, known in JOINT_ORDERS.items() if sorted(known) == sorted(order)]
    missing = [name for name in g1.JOINT_NAMES if name not in names]
    require(kinds, f"expected each of the G1's 29 or 23 joints once; missing: {listed(missing)}")
    return {"isaaclab" if order == JOINT_ORDERS["isaaclab"] else kinds[0]: order}


def _fitting_bodies(
    raw: Raw, bodies: np.ndarray, orders: dict[str, list[int]], quaternions: list[str]
) -> tuple[dict[str, list[int]], list[str]]:
    """The readings whose forward kinematics reproduce the stored bodies."""
    frames = sample_rows(np.arange(len(bodies)), 32)
    distances = {}
    for name, order in orders.items():
        for quaternion in quaternions:
            qpos = _qpos(raw, quaternion, all_joints(raw.angles, order))[frames]
            if raw.bodies_are_local:
                qpos[:, :7] = [0, 0, 0, 1, 0, 0, 0]
            distances[name, quaternion] = body_distances(qpos, bodies[frames])
    best = min(distances.values(), key=np.mean)
    require(
        np.median(best) < BODY_TOLERANCE,
        f"in any known joint order, the G1's links miss the stored bodies by {np.median(best):.2f} m; "
        "this may be another robot's motion",
    )
    close = [key for key, distance in distances.items() if distance.mean() < best.mean() + BODY_MARGIN]
    return {name: orders[name] for name, _ in close}, list(dict.fromkeys(order for _, order in close))


def _choose_joints(raw: Raw, orders: dict[str, list[int]], hints: Hints, notes: list[str]) -> str:
    if len(orders) == 1 or hints.joints in orders:
        return hints.joints if hints.joints in orders else next(iter(orders))
    angles = sample_rows(raw.angles)
    doubts = {name: joint_doubt(all_joints(angles, order)) for name, order in orders.items()}
    usual = "mujoco" if "mujoco" in orders and raw.bodies is None else None
    winner = _winner(doubts, usual)
    if winner is None:
        raise UserError(
            f"the joints are not named, and fit the G1's limits about as well in {' as in '.join(orders)} "
            f"order; {how_to_give('joints', next(iter(orders)))}"
        )
    if usual and winner != usual:
        notes.append(f"joints in {winner} order, unusually for this form")
    return winner


def _choose_quaternion(raw: Raw, orders: list[str], joints: np.ndarray, hints: Hints, notes: list[str]) -> str:
    if len(orders) == 1 or hints.quaternion in orders:
        return hints.quaternion if hints.quaternion in orders else orders[0]
    readings = {order: _qpos(raw, order, joints) for order in orders}
    usual = raw.usual_quaternion_order
    winner = _winner({order: root_doubt(qpos) for order, qpos in readings.items()}, usual)
    if usual and winner != usual:
        notes.append(f"quaternion in {winner} order, unusually for this form")
    if winner is None and _differ_only_in_heading(*readings.values()):
        notes.append("read as xyzw; `--quaternion wxyz` gives the same motion, facing another way")
        return "xyzw"
    if winner is None:
        raise UserError(
            "the robot is about as upright and as steady on the floor with the root quaternion read as xyzw "
            f"(Unitree) as with wxyz (Kimodo); {how_to_give('quaternion', 'xyzw')}"
        )
    return winner


def _winner(doubts: dict[str, float], usual: str | None) -> str | None:
    """The clearly least doubtful reading or, if there is none, the one that the file's form prescribes."""
    best, second, *_ = sorted(doubts, key=doubts.__getitem__)
    return best if doubts[second] - doubts[best] > MARGIN else usual


def _differ_only_in_heading(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two readings are the same motion on the spot, turned about the vertical."""
    first, second = (Rotation.from_quat(qpos[:, 3:7], scalar_first=True) for qpos in (a, b))
    turn = first * second.inv()
    steady = (turn * turn[0].inv()).magnitude().max() < 0.01 and np.ptp(a[:, :2], axis=0).max() < 0.01
    return bool(steady and turn[0].apply([0, 0, 1])[2] > np.cos(0.01))
