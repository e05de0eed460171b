"""What a run was asked to do, as kept in its `config.json`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pbfm.errors import UserError, require
from pbfm.settings import from_dict
from pbfm.training.config import TrainConfig

CONFIG_FILE = "config.json"


@dataclass(frozen=True)
class Plan:
    """The resolved settings, the clips and the starting point."""

    config: TrainConfig
    motions: tuple[str, ...] = ()
    """Files and folders; none means the starter set."""
    fps: float | None = None
    """Frame rate of the files that store none."""
    init: str | None = None
    """The policy whose networks the run starts from."""

    def write(self, folder: Path) -> None:
        partial = folder / f"{CONFIG_FILE}.partial"
        partial.write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")
        partial.replace(folder / CONFIG_FILE)

    @classmethod
    def read(cls, folder: Path) -> "Plan":
        path = folder / CONFIG_FILE
        require(path.is_file(), f"there is no run to resume in {folder}")
        try:
            return from_dict(cls, json.loads(path.read_bytes()))
        except (ValueError, TypeError, AttributeError) as error:
            raise UserError(f"{path}: {error}") from error


def differences(old: Any, new: Any, prefix: str = "") -> list[str]:
    """The dotted names of the settings in which two trees differ."""
    if not hasattr(old, "__dataclass_fields__"):
        return [prefix[:-1]] if old != new else []
    return [name for key in vars(old) for name in differences(getattr(old, key), getattr(new, key), f"{prefix}{key}.")]
