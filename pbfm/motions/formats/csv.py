"""CSV files: Unitree's and Kimodo's, which have no header, and SOMA's and UFO's, which do."""

import re
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from pbfm.errors import UserError, require
from pbfm.motions.formats.raw import Raw, listed
from pbfm.motions.formats.table import Table, read_table
from pbfm.motions.recording import Hints, checked_fps

SOMA_FPS = 120.0
_ROOT_COLUMN = re.compile(r"(?:root_?)?(?:(?P<quat>q|quat_?|rot_?)|pos_?)?(?P<axis>[wxyz])")


def read_csv(path: Path, hints: Hints) -> list[Raw]:
    table = read_table(path)
    header = [re.sub(r"[\s-]+", "_", name.lower()) for name in table.header]
    if not header:
        return [_headerless(table)]
    repeated = {name for name in header if header.count(name) > 1}
    require(not repeated, f"the header names {listed(sorted(repeated))} more than once")
    columns = dict(zip(header, table.values.T, strict=True))
    return [_soma(columns, table, hints) if "root_translatex" in columns else _ufo(columns, table)]


def write_csv(path: Path, qpos: np.ndarray) -> None:
    """Write Unitree's form: root position, quaternion as x y z w, and 29 joints."""
    np.savetxt(path, np.hstack([qpos[:, :3], qpos[:, [4, 5, 6, 3]], qpos[:, 7:]]), fmt="%.8f", delimiter=",")


def _headerless(table: Table) -> Raw:
    width = table.values.shape[1]
    require(
        width in (36, 30),
        f"line {table.lines[0]}: {width} columns; a G1 motion has 36 or 30 (3 for the root's position, "
        "4 for its quaternion, and 29 or 23 joints), so this may be another robot's",
    )
    position, quaternion, angles = np.split(table.values, [3, 7], axis=1)
    return Raw("unitree_csv", position, quaternion, angles, lines=table.lines)


def _soma(columns: dict[str, np.ndarray], table: Table, hints: Hints) -> Raw:
    position = _stack(columns, [f"root_translate{axis}" for axis in "xyz"]) / 100
    euler = _stack(columns, [f"root_rotate{axis}" for axis in "xyz"])
    joints = [name for name in columns if name.endswith("_dof")]
    stride = _interval(columns["frame"], "Frame", table) if "frame" in columns else 1.0
    fps = hints.fps or checked_fps(SOMA_FPS / stride)
    return Raw(
        "soma_csv",
        position,
        Rotation.from_euler("xyz", euler, degrees=True).as_quat(),
        np.radians(_stack(columns, joints)),
        fps,
        quaternion_order="xyzw",
        joint_names=[name.removesuffix("_dof") for name in joints],
        lines=table.lines,
        notes=() if hints.fps else (f"{fps:g} fps, as in BONES-SEED; --fps gives another rate",),
    )


def _ufo(columns: dict[str, np.ndarray], table: Table) -> Raw:
    """UFO's columns, under its names or the usual variations on them."""
    for name in list(columns):
        if match := _ROOT_COLUMN.fullmatch(name):
            columns[f"root_{'quat' if match['quat'] else 'pos'}_{match['axis']}"] = columns[name]
    position = _stack(columns, [f"root_pos_{axis}" for axis in "xyz"])
    quaternion = _stack(columns, [f"root_quat_{axis}" for axis in "xyzw"])
    named = [name for name in columns if re.fullmatch(r"(left|right|waist)_[a-z_]+(?<!_vel)", name)]
    numbered = [f"dof_{j}" for j in range(sum(bool(re.fullmatch(r"dof_\d+", name)) for name in columns))]
    return Raw(
        "ufo_csv",
        position,
        quaternion,
        _stack(columns, named or numbered),
        checked_fps(round(1 / _interval(columns["time"], "time", table), 3)) if "time" in columns else None,
        quaternion_order="xyzw",
        joint_names=named or None,
        lines=table.lines,
    )


def _stack(columns: dict[str, np.ndarray], wanted: list[str]) -> np.ndarray:
    missing = [name for name in wanted if name not in columns] if wanted else ["the joints"]
    require(not missing, f"no column for {listed(missing)}; the header has {listed(columns)}")
    return np.column_stack([columns[name] for name in wanted])


def _interval(clock: np.ndarray, name: str, table: Table) -> float:
    """The step of a column that must rise evenly."""
    require(len(clock) > 1, "one frame is not a motion; at least 2 are needed")
    steps = np.diff(clock)
    usual = np.median(steps)
    for row in np.flatnonzero((steps <= 0) | (np.abs(steps - usual) > 0.5 * usual))[:1]:
        raise UserError(
            f"line {table.lines[row + 1]}: {name} goes from {clock[row]:g} to {clock[row + 1]:g}; "
            "frames must be in order and evenly spaced"
        )
    return float(steps.mean())
