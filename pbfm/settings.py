"""Checks and JSON conversion for the tree of frozen dataclasses that holds all settings."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, get_type_hints

from pbfm.errors import require

IF_ABSENT = "if_absent"
"""In a field's metadata: the value that holds for files stored before the setting existed, if not its default."""


def _check(rule: Callable[[float], bool], wanted: str) -> Callable[..., None]:
    def check(config: object, *names: str) -> None:
        for name in names:
            require(rule(getattr(config, name)), f"{name} must be {wanted}, not {getattr(config, name)}")

    return check


positive = _check(lambda value: 0 < value < float("inf"), "more than 0")
non_negative = _check(lambda value: 0 <= value < float("inf"), "0 or more")
shares = _check(lambda value: 0 <= value <= 1, "from 0 to 1")


def from_dict[T](kind: type[T], values: Mapping[str, Any]) -> T:
    """Rebuild a dataclass tree from `dataclasses.asdict`, after its trip through JSON."""
    assert is_dataclass(kind)
    unknown = values.keys() - {field.name for field in fields(kind)}
    require(not unknown, f"unknown settings in {kind.__name__}: {', '.join(sorted(unknown))}")
    types = get_type_hints(kind)

    def rebuilt(name: str, value: Any) -> Any:
        if is_dataclass(types[name]):
            return from_dict(types[name], value)
        return tuple(value) if isinstance(value, list) else value

    implied = {field.name: field.metadata[IF_ABSENT] for field in fields(kind) if IF_ABSENT in field.metadata}
    return kind(**implied | {name: rebuilt(name, value) for name, value in values.items()})
