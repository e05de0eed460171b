"""What a policy does under constant prompts, from standing: follow speeds, turn, and cross each terrain family.

python benchmarks/skills.py [POLICY] [--robots 20] [--row 0]
"""

import math
from typing import NamedTuple

import torch
import tyro
from torch import Tensor

import pbfm
from pbfm.envs.task import FALL_DROP
from pbfm.robot import features, g1
from pbfm.robot.rotations import wrap_angle
from pbfm.terrains.config import FAMILY_NAMES
from pbfm.terrains.families import HALF

SPEEDS = (0.0, 0.2, 0.4, 0.6, 0.8)
CROSSED = HALF + 0.3  # m from a tile's centre: the pelvis is then well over its level rim


class Walk(NamedTuple):
    """Every field is (steps, robots, ...)."""

    offset: Tensor  # from the start, in the plane
    velocity: Tensor  # forward and left
    heading: Tensor
    fallen: Tensor  # by then


def walk(policy: pbfm.Policy, prompt: pbfm.Prompt, seconds: float, robots: int, **world: object) -> Walk:
    simulation = pbfm.Simulation(policy, prompt, count=robots, **world)
    start, steps = simulation.observation.bodies.qpos[:, :2].clone(), []
    for _ in range(round(seconds * g1.CONTROL_HZ)):
        seen = simulation.step()
        low = seen.features[:, features.CLEARANCE] < g1.STANDING[2] - FALL_DROP
        velocity = seen.features[:, features.PLANAR_VELOCITY]
        steps.append((seen.bodies.qpos[:, :2] - start, velocity, seen.bodies.heading, low))
    offset, velocity, heading, low = map(torch.stack, zip(*steps, strict=True))
    return Walk(offset, velocity, heading, low.cummax(0).values)


def share(mask: Tensor) -> str:
    return f"{mask.float().mean():.0%}"


def main(source: tyro.conf.Positional[str] = "builtin", robots: int = 20, row: int = 0) -> None:
    policy, settled = pbfm.Policy.load(source), slice(3 * g1.CONTROL_HZ, None)
    print("Instructions alone, for 6 s; means are over the last 3 s.")
    for speed in SPEEDS:
        result = walk(policy, pbfm.steer(policy, heading=0.0, velocity=(speed, 0.0)), 6, robots)
        print(f"  {speed:.1f} m/s: {result.velocity[settled, :, 0].mean():.2f} m/s, {share(result.fallen[-1])} fall")
    for speed, turn in ((0.0, 90), (0.0, -90), (0.4, 90), (0.4, -90)):
        result = walk(policy, pbfm.steer(policy, heading=math.radians(turn), velocity=(speed, 0.0)), 6, robots)
        error = wrap_angle(result.heading[settled] - math.radians(turn)).abs().mean().rad2deg()
        print(f"  to {turn:+}° at {speed:.1f} m/s: {error:.0f}° off, {share(result.fallen[-1])} fall")

    intent = pbfm.steer(policy, heading=0.0, velocity=(0.5, 0.0))
    cases = {"0.5 m/s": (intent, False), "walk_forward": (pbfm.reward(policy, "walk_forward"), False)}
    cases["0.5 m/s, blind"] = (intent, True)
    print(f"From the centre of row {row} to its rim within 10 s, with no fall before.")
    print(f"{'':14}", *(f"{name:>15}" for name in cases))
    for family in FAMILY_NAMES:
        rates = []
        for prompt, blind in cases.values():
            result = walk(policy, prompt, 10, robots, terrain=family, row=row, blind=blind)
            rates.append(share(((result.offset.abs().amax(2) > CROSSED) & ~result.fallen).any(0)))
        print(f"  {family:12}", *(f"{rate:>15}" for rate in rates), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
