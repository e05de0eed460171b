"""BVH files: a tree of bones, and one row of channel values per frame."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pbfm.errors import UserError, require
from pbfm.motions.formats.raw import check_file
from pbfm.motions.formats.table import parse_rows
from pbfm.motions.recording import checked_fps

_MOTION = re.compile(r"\bMOTION\s+Frames:\s*(\d+)\s+Frame Time:\s*(\d*\.?\d+(?:[eE]-?\d+)?)")


class Bone(NamedTuple):
    name: str
    parent: int  # -1 for the root
    offset: list[float]
    channels: list[str]


@dataclass(frozen=True, eq=False)
class HumanMotion:
    """World poses of J bones, in the file's own units and axes."""

    names: list[str]
    positions: np.ndarray  # (T, J, 3)
    rotations: np.ndarray  # (T, J, 3, 3)
    fps: float


def read_bvh(path: Path) -> HumanMotion:
    try:
        check_file(path)
        return _parse(path.read_text(encoding="utf-8-sig", errors="replace"))
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _parse(text: str) -> HumanMotion:
    motion = _MOTION.search(text)
    if motion is None:
        raise UserError("not a BVH file: found no MOTION section with `Frames:` and `Frame Time:`")
    try:
        bones = _bones(iter(text[: motion.start()].split()))
    except (StopIteration, IndexError, ValueError) as error:
        raise UserError(f"the HIERARCHY section is malformed: {error}") from error
    first_line = text.count("\n", 0, motion.end()) + 1
    rows = {n: row for n, row in enumerate(text[motion.end() :].split("\n"), first_line) if row.strip()}
    require(len(rows) == int(motion[1]), f"{len(rows)} frames, but the header says {motion[1]}")
    require(len(rows) > 1, "a motion needs at least 2 frames")
    values = parse_rows(list(rows.values()), list(rows), None)
    width = sum(len(bone.channels) for bone in bones)
    require(values.shape[1] == width, f"line {min(rows)}: {values.shape[1]} values for {width} channels")
    require(float(motion[2]), "the frame time is zero")
    fps = 1 / float(motion[2])
    fps = round(fps) if abs(fps / max(round(fps), 1) - 1) < 5e-4 else fps  # 0.033333 means 30
    return HumanMotion([bone.name for bone in bones], *_poses(bones, values), checked_fps(fps))


def _bones(words: Iterator[str]) -> list[Bone]:
    bones: list[Bone] = []
    open_bones: list[int] = []
    for word in words:
        if word in ("ROOT", "JOINT", "End"):
            bones.append(Bone(next(words), open_bones[-1] if word != "ROOT" else -1, [0.0] * 3, []))
        elif word == "{":
            open_bones.append(len(bones) - 1)
        elif word == "}":
            open_bones.pop()
        elif word == "OFFSET":
            bones[-1].offset[:] = np.asarray_chkfinite([float(next(words)) for _ in range(3)])
        elif word == "CHANNELS":
            bones[-1].channels.extend([next(words) for _ in range(int(next(words)))])
            for channel in bones[-1].channels:
                require(re.fullmatch("[XYZ](position|rotation)", channel), f"unknown channel {channel!r}")
    require(bones and not open_bones, "it has no bones, or a brace is left open")
    return bones


def _poses(bones: list[Bone], values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns = iter(values.T)
    positions, rotations = np.empty((len(values), len(bones), 3)), np.empty((len(values), len(bones), 3, 3))
    for index, bone in enumerate(bones):
        offset, turn = np.tile(bone.offset, (len(values), 1)), Rotation.identity(len(values))
        for channel in bone.channels:
            if channel.endswith("position"):
                offset[:, "XYZ".index(channel[0])] = next(columns)
            else:
                turn = turn * Rotation.from_euler(channel[0], next(columns)[:, None], degrees=True)
        positions[:, index], rotations[:, index] = offset, turn.as_matrix()
        if bone.parent >= 0:
            parent = rotations[:, bone.parent]
            positions[:, index] = positions[:, bone.parent] + np.einsum("tij,tj->ti", parent, offset)
            rotations[:, index] = parent @ rotations[:, index]
    return positions, rotations
