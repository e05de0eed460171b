"""Our own form: any number of clips, with their names, rates and weights, in one safetensors file."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from pbfm.errors import UserError, require
from pbfm.motions.clip import Clip
from pbfm.motions.formats.raw import Raw, check_size, names, numbers, stored_fps
from pbfm.motions.recording import Hints, checked_weight
from pbfm.robot import g1

FORMAT, VERSION = "pbfm-motions", "1"


def write_packed(path: Path, clips: Sequence[Clip]) -> None:
    tensors = {f"qpos/{index}": np.ascontiguousarray(clip.qpos, np.float32) for index, clip in enumerate(clips)}
    entries = [{"name": clip.name, "fps": clip.fps, "weight": clip.weight} for clip in clips]
    index = {"joint_names": g1.JOINT_NAMES, "clips": entries}
    content = save(tensors, {"format": FORMAT, "version": VERSION, "index": json.dumps(index)})
    check_size(len(content), str(path))
    path.write_bytes(content)


def read_packed(path: Path, hints: Hints) -> list[Raw]:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            require(metadata.get("format") == FORMAT, "this safetensors file does not hold motions")
            version = metadata.get("version")
            require(version == VERSION, f"format version {version}; this release of pbfm reads {VERSION}")
            index = json.loads(metadata["index"])
            motions = []
            for number, clip in enumerate(index["clips"]):
                qpos = numbers({"qpos": file.get_tensor(f"qpos/{number}")}, "qpos", None, 7 + g1.NUM_JOINTS)
                position, quaternion, angles = np.split(qpos, [3, 7], axis=1)
                name, fps, joints = str(clip["name"]), stored_fps(clip), names(index, "joint_names")
                raw = Raw("packed", position, quaternion, angles, fps, name, "wxyz", joint_names=joints)
                motions.append(replace(raw, weight=checked_weight(clip.get("weight", 1.0))))
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise UserError(f"not a file of packed motions, or one that is cut short: {error}") from error
    require(motions, "the file holds no clips")
    return motions
