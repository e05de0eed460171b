"""Retargets a whole BVH file."""

from pathlib import Path

import numpy as np

from pbfm.errors import UserError
from pbfm.motions.clip import Clip
from pbfm.motions.retargeting.bone_map import LAFAN, read_bone_map
from pbfm.motions.retargeting.bvh import read_bvh
from pbfm.motions.retargeting.retargeter import Retargeter
from pbfm.progress import tracked


def retarget_bvh(path: Path, bone_map: Path = LAFAN) -> Clip:
    """The G1's version of the human motion in `path`, frame for frame."""
    human, bones = read_bvh(path), read_bone_map(bone_map)
    try:
        retargeter = Retargeter(bones, human.names, human.fps)
        frames = tracked(range(len(human.positions)), "Retargeting")
        qpos = np.array([retargeter.step(human.positions[t], human.rotations[t]) for t in frames])
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    return Clip(path.stem, qpos, human.fps)
