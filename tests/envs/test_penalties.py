import pytest
import torch

from pbfm.envs.config import PenaltyConfig
from pbfm.envs.penalties import PENALTY_NAMES, Penalties
from pbfm.envs.sim.protocol import CONTACT_LINKS
from pbfm.robot import g1

W = g1.g1().weight
KNEE_RANGE = 2.8798 + 0.087267


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"contact": {0: (0, 0, W / 2), 1: (0, 0, W / 2)}}, {}),
        ({"change": {0: 0.2, 9: -0.4}}, {"action_change": 0.1 * (1 + 4)}),
        ({"joints": {3: 2.8798, 9: -0.187267}}, {"joint_limits": 10 * (2 * 0.025 * KNEE_RANGE + 0.1)}),
        ({"joints": {5: 0.1, 11: -0.2}}, {"ankle_roll": 0.05}),
        ({"contact": {2: (0, 0, 0.25 * W)}, "velocity": {2: (0, 0, 3)}}, {"impact": 2 * 0.2**2}),
        ({"contact": {3: (0, 0, 0.55 * W)}, "velocity": {3: (5, 0, -1)}}, {"impact": (0.5 - 0.125) * 2}),
        ({"contact": {2: (0, 0, 9 * W)}}, {"impact": 4}),
        ({"contact": {0: (0, 0, W), 1: (0, 0, 0.04 * W)}, "velocity": {0: (0.3, 0.4, 9), 1: (1, 0, 0)}}, {"slip": 2}),
        ({"contact": {0: (60, 80, 30), 1: (40, 0, 0)}}, {"stumble": 2 * 0.5}),
    ],
)
def test_by_hand(inputs, expected):
    links = (len(CONTACT_LINKS), 3)
    state = {"change": torch.zeros(29), "joints": torch.tensor(g1.DEFAULT_POSE).float()}
    state |= {"contact": torch.zeros(links), "velocity": torch.zeros(links)}
    for name, entries in inputs.items():
        for index, value in entries.items():
            state[name][index] = torch.tensor(value)
    result = Penalties(PenaltyConfig(), g1.g1(), torch.device("cpu"))(*(x[None] for x in state.values()))
    assert result[0].tolist() == pytest.approx([expected.get(name, 0) for name in PENALTY_NAMES], abs=1e-4)
