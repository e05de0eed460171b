"""Which bones of a human skeleton stand for which parts of the G1. `lafan.toml` shows the form."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pbfm.errors import UserError, require
from pbfm.robot import g1

LAFAN = Path(__file__).with_name("lafan.toml")
LIMBS = ("left_leg", "right_leg", "left_arm", "right_arm")
TURNED_LINKS = (0, g1.TORSO, *g1.FEET, *g1.HANDS)


@dataclass(frozen=True, eq=False)
class BoneMap:
    metres_per_unit: float
    upright: np.ndarray  # (3, 3), from the file's axes to ours, in which z is up
    ankle_height: float
    limbs: list[list[str]]  # three bones for each of `LIMBS`
    turning_bones: list[str]  # one for each of `TURNED_LINKS`
    link_frames: np.ndarray  # (6, 3, 3): each of those links' axes, as columns, in its bone's frame


def read_bone_map(path: Path = LAFAN) -> BoneMap:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        limbs = [list(table["limbs"][limb]) for limb in LIMBS]
        require(all(len(bones) == 3 for bones in limbs), "each limb needs three bones")
        unit, ankle_height = float(table["metres_per_unit"]), float(table["ankle_height"])
        require(0 < unit < np.inf, f"metres_per_unit is {unit}; expected a positive number")
        require(0 <= ankle_height < 0.3, f"ankle_height is {ankle_height}; expected 0 to 0.3 m")
        links = [table["links"][g1.LINK_NAMES[link]] for link in TURNED_LINKS]
        return BoneMap(
            unit,
            _frame(table["forward"], table["left"]).T,
            ankle_height,
            limbs,
            [link["bone"] for link in links],
            np.array([_frame(link["forward"], link["left"]) for link in links]),
        )
    except KeyError as error:
        raise UserError(f"{path}: {error} is missing; {LAFAN} shows the form") from error
    except (OSError, TypeError, ValueError) as error:
        raise UserError(f"{path}: {error}") from error


def _unit(vector: list[float] | np.ndarray) -> np.ndarray:
    length = np.linalg.norm(vector)
    require(np.shape(vector) == (3,) and 0 < length < np.inf, f"{vector} is not a direction in space")
    return np.divide(vector, length)


def _frame(forward: list[float], left: list[float]) -> np.ndarray:
    x, y = _unit(forward), _unit(left)
    require(abs(x @ y) < 0.5, f"forward {forward} and left {left} are far from square to each other")
    z = _unit(np.cross(x, y))
    return np.column_stack([x, np.cross(z, x), z])
