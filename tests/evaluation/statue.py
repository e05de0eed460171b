"""A controller whose results can be worked out by hand."""

import csv
from dataclasses import replace

import numpy as np
import torch

from pbfm.envs.config import EnvConfig
from pbfm.robot import g1

LEGS = np.arange(g1.NUM_JOINTS) < g1.NUM_LEG_JOINTS


class Statue:
    """Holds the standing pose so stiffly that it stays up, whatever the reference does."""

    name, device, sensors = "statue", torch.device("cpu"), EnvConfig()
    robot = replace(g1.g1(), kp=g1.g1().kp + 600 * LEGS, kd=g1.g1().kd + 4 * LEGS)

    def __init__(self, lasts=10**9):
        self.steps_left = lasts

    def prepare(self, library, count):
        self.targets = torch.tensor(g1.STANDING[7:]).float().repeat(count, 1)

    def act(self, observation, cue):
        self.steps_left -= 1
        if self.steps_left < 0:
            raise RuntimeError("the controller broke")
        return self.targets


def rows(folder, name="trials.csv"):
    with (folder / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
