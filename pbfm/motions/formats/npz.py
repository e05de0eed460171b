"""NPZ files: BeyondMimic's, mjlab's, holosoma's and Isaac Lab AMP's."""

from pathlib import Path

import numpy as np

from pbfm.errors import UserError, require
from pbfm.motions.formats.raw import Raw, check_size, g1_bodies, listed, names, numbers, stored_fps
from pbfm.motions.recording import Hints

_TRACKING = ("joint_pos", "joint_names", "body_pos_w", "body_quat_w")
_AMP = ("dof_positions", "dof_names", "body_positions", "body_rotations")


def read_npz(path: Path, hints: Hints) -> list[Raw]:
    data = _arrays(path)
    amp = _AMP[0] in data
    joints_key, names_key, positions_key, rotations_key = _AMP if amp else _TRACKING
    angles = numbers(data, joints_key, None, None)
    joint_names, body_names = names(data, names_key), names(data, "body_names")
    bodies = numbers(data, positions_key, len(angles), len(body_names) if body_names else None, 3)

    if joint_names and angles.shape[1] == 7 + len(joint_names):
        form = "holosoma_npz"
        position, quaternion, angles = np.split(angles, [3, 7], axis=1)
    else:
        form = "isaaclab_amp_npz" if amp else "mjlab_npz"
        require(not body_names or "pelvis" in body_names, f"no pelvis among {listed(body_names or [])}")
        root = body_names.index("pelvis") if body_names else 0
        position = bodies[:, root]
        quaternion = numbers(data, rotations_key, *bodies.shape[:2], 4)[:, root]
    raw = Raw(
        form,
        position,
        quaternion,
        angles,
        stored_fps(data),
        usual_quaternion_order="wxyz",
        joint_names=joint_names,
        bodies=g1_bodies(bodies, body_names),
    )
    return [raw]


def _arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays that we use. Others are left packed, so they may hold anything."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip is not None
            check_size(sum(entry.file_size for entry in archive.zip.infolist()), "unpacked, the file")
            known = _TRACKING[0] in archive or _AMP[0] in archive
            require(known, f"expected {_TRACKING[0]!r} or {_AMP[0]!r}; found {listed(archive)}")
            return {key: archive[key] for key in ("fps", "body_names", *_TRACKING, *_AMP) if key in archive}
    except UserError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy's header parser each raise several kinds
        raise UserError(f"not an NPZ file of plain arrays, or one that is cut short: {error}") from error
