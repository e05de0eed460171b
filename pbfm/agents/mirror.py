"""Left-right mirror images of replayed transitions. The robot is symmetric, so each could have happened too."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pbfm.agents.replay import Step
from pbfm.envs.config import EnvConfig
from pbfm.robot import g1
from pbfm.robot.features import FeatureSet
from pbfm.robot.kinematics import BODY_NAMES


class Flip(NamedTuple):
    """The mirror image of values x (..., size) is `x[..., order] * sign`."""

    order: Sequence[int]
    sign: Sequence[float]

    @classmethod
    def in_place(cls, *sign: float) -> "Flip":
        return cls(range(len(sign)), sign)

    def each(self, partners: Sequence[int]) -> "Flip":
        """For a row of such items, of which the i-th changes places with `partners[i]`."""
        return Flip([len(self.sign) * k + i for k in partners for i in self.order], [*self.sign] * len(partners))


def _joined(*parts: Flip) -> Flip:
    order: list[int] = []
    for part in parts:
        order += [len(order) + i for i in part.order]
    return Flip(order, [sign for part in parts for sign in part.sign])


_SIDES = (1, 0)
_SCALAR, _ANGLE, _PLANAR = Flip.in_place(1), Flip.in_place(-1), Flip.in_place(1, -1)
_VECTOR, _SPIN = Flip.in_place(1, -1, 1), Flip.in_place(-1, 1, -1)
_JOINTS = Flip(g1.MIRROR_ORDER.tolist(), g1.MIRROR_SIGN.tolist())
_PROPRIO = _joined(_JOINTS, _JOINTS, _VECTOR, _SPIN)
_MATCH = _joined(_JOINTS, _VECTOR, _SCALAR, _VECTOR, _SPIN, _PLANAR.each(_SIDES), _SCALAR.each(_SIDES))


def _features(kind: FeatureSet) -> Flip:
    parts = [_PROPRIO, _SCALAR, _VECTOR, *[_VECTOR.each(_SIDES)] * 2]
    if kind == "full":
        others = [name for body, name in enumerate(BODY_NAMES) if body and body not in g1.FEET]
        some, every = ([names.index(g1.other_side(name)) for name in names] for names in (others, BODY_NAMES))
        parts += [*[_VECTOR.each(some)] * 2, *[_VECTOR.each(every)] * 2, _SPIN.each(every)]
    return _joined(*parts)


def _flips(env: EnvConfig) -> dict[str, Flip]:
    """By field of a `Step`. Latents and depth features have none: they must be computed again."""
    along, across = env.scan.shape
    return {
        "sensed": _joined(_PROPRIO, _JOINTS),
        "features": _features(env.features),
        "scan": _joined(
            _SCALAR.each(range(across)[::-1]).each(range(along)),
            _SCALAR.each(range(len(env.scan.from_feet))).each(_SIDES),
        ),
        "feet": _SCALAR.each(_SIDES).each(range(2)),
        "heading": _ANGLE,
        "instructions": _joined(_SCALAR, _ANGLE, _SCALAR, _PLANAR, _SCALAR),
        "guide": _joined(_MATCH, _PLANAR, _SCALAR.each(range(4))),
        "anchor": _JOINTS,
        "action": _JOINTS,
    }


class Mirror:
    """Each method mirrors the rows that are `chosen` (n,), and leaves the others."""

    def __init__(self, env: EnvConfig, device: torch.device) -> None:
        self._flips = {
            name: (torch.tensor(order, device=device), torch.tensor(sign, dtype=torch.float32, device=device))
            for name, (order, sign) in _flips(env).items()
        }

    def step(self, step: Step, chosen: Tensor) -> Step:
        """All but its latent and its depth feature."""
        return step._replace(**{name: self._field(name, getattr(step, name), chosen) for name in self._flips})

    def features(self, features: Tensor, chosen: Tensor) -> Tensor:
        """Body features (n, ..., size)."""
        return self._field("features", features, chosen)

    @staticmethod
    def depth(stacks: Tensor, chosen: Tensor) -> Tensor:
        """The camera is 1 cm off centre, which is within its mount's error."""
        return torch.where(chosen[:, None, None, None], stacks.flip(-1), stacks)

    def _field(self, name: str, values: Tensor, chosen: Tensor) -> Tensor:
        order, sign = self._flips[name]
        return torch.where(chosen.view(-1, *[1] * (values.ndim - 1)), values[..., order] * sign, values)
