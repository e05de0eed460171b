"""Keeps a retargeted foot out of the floor, and still while it stands."""

import numpy as np

from pbfm.robot import g1

CONTACT_HEIGHT = 0.015
"""A sole this close to the floor (m) is drawn down to it, and held."""
RELEASE_SECONDS = 0.1
LONGEST_HOLD = 0.04
"""How far (m) the person's foot may move from where the robot's is held. Beyond that it is a real slide."""

_RAILS = [capsule for capsule in g1.CAPSULES if capsule.link == g1.LINK_NAMES[g1.FEET[0]]]
_CORNERS = np.array([(x, y, -g1.SOLE_DEPTH) for rail in _RAILS for x, y, _ in (rail.start, rail.end)])


class PlantedFoot:
    """Where one of the robot's feet should be, frame by frame."""

    def __init__(self, fps: float) -> None:
        self._fade = np.exp(-1 / (fps * RELEASE_SECONDS))
        self._hold = np.zeros(2)
        self._corners: np.ndarray | None = None
        self._pivot, self._place, self._clearance = np.zeros(3), np.zeros(2), 0.0

    def follow(self, sole: np.ndarray, rotation: np.ndarray) -> None:
        """Take the person's next pose: the sole's point (3,) below the ankle, and its rotation (3, 3)."""
        corners = sole + _CORNERS[:, :2] @ rotation[:, :2].T
        height = corners[:, 2].min()
        load = np.exp((height - corners[:, 2]) / 0.01)  # passes smoothly from heel to toe
        load /= load.sum()
        airborne = np.clip(height / CONTACT_HEIGHT - 1, 0, 1)  # fully so at twice the contact height
        if self._corners is not None:
            held = self._hold - load @ (corners - self._corners)[:, :2]
            held *= LONGEST_HOLD / max(float(np.linalg.norm(held)), LONGEST_HOLD)
            self._hold = (1 - airborne) * held + airborne * self._fade * self._hold
        self._corners, self._clearance = corners, airborne * height
        self._pivot, self._place = load @ _CORNERS, load @ corners[:, :2] + self._hold

    def ankle(self, rotation: np.ndarray) -> np.ndarray:
        """The foot link's origin (3,) for the `rotation` that the robot's stiffer ankle has reached."""
        return np.append(self._place - rotation[:2] @ self._pivot, self._clearance - (_CORNERS @ rotation[2]).min())
