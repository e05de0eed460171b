"""Steers and teleoperates a policy through the real `pbfm deploy`, on the simulated G1 in real time, beside the
same prompts in the training simulator. The status is 1 if it does worse there.

python benchmarks/rehearsal.py [POLICY [OPTIONS OF pbfm deploy]]
"""

import math
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from pbfm.agents.policy import Policy
from pbfm.manifest import MANIFEST_FILE
from pbfm.motions.clip import Clip
from pbfm.motions.starter import starter_clip
from pbfm.prompts.motion import track
from pbfm.prompts.prompt import Prompt
from pbfm.prompts.simulation import Simulation
from pbfm.robot import g1
from pbfm.sim2real.bundle import Bundle
from pbfm.sim2real.cues import Steering
from pbfm.sim2real.export import export
from pbfm.sim2real.sim.rehearsal import Rehearsal, isolate
from pbfm.sim2real.sim.robot import SimulatedG1
from pbfm.sim2real.sim.scoring import Motion, Tile
from pbfm.sim2real.teleoperation import BUFFER, PoseSender
from pbfm.sim2real.unitree.remote import Button, Remote

# Seconds, then the sticks: forward, left and turn.
SCRIPT = [(1, 0, 0, 0), (3, 0.7, 0, 0), (2.5, 0.5, 0, 0.7), (2, 0, 1, 0), (2, -0.8, 0, 0), (1.5, 0, 0, 0)]
STICKS = [sticks for seconds, *sticks in SCRIPT for _ in range(round(seconds * g1.CONTROL_HZ))]
CLIP, ROBOTS = "slalom", 16
TELEOPERATION_LAG = round(BUFFER * g1.CONTROL_HZ) + 9  # the buffer, the look-ahead, and a frame for velocities
MEASURES = {"upright_s": -1, "joint_mae_rad": 1, "velocity_error_mps": 1, "heading_error_deg": 1}  # 1: less is better
SLACK = 0.1
"""A deployment does as well as training if it is within this share of the worst of the simulator's robots."""


def steered(policy: Policy, bundle: Bundle) -> tuple[Prompt, Clip]:
    """What the sticks ask for: as a prompt, and as the path of a robot that obeys exactly."""
    steering, cues, poses = Steering(bundle), [], [g1.STANDING]
    for forward, left, turn in STICKS:
        cue = steering.cue(Remote(left_y=forward, left_x=-left, right_x=-turn), cues[-1].heading if cues else 0.0)
        travel = complex(*cue.velocity) * np.exp(1j * cue.heading) * g1.CONTROL_DT
        poses.append(poses[-1] + np.r_[travel.real, travel.imag, np.zeros(34)])
        poses[-1][3:7] = math.cos(cue.heading / 2), 0, 0, math.sin(cue.heading / 2)
        cues.append(cue)
    latent, heading, velocity, _ = (torch.tensor(np.array(column)).float() for column in zip(*cues, strict=True))
    prompt = Prompt.of_latents(policy, latent).steered(heading=0.0, velocity=(0.0, 0.0))
    return replace(prompt, heading=heading, velocity=velocity), Clip("sticks", np.array(poses[:-1]), g1.CONTROL_HZ)


def in_training(policy: Policy, prompt: Prompt, steps: int) -> list[Motion]:
    simulation = Simulation(policy, prompt, count=ROBOTS)
    bodies = [simulation.observation.bodies, *(simulation.step().bodies for _ in range(steps - 1))]
    qpos, qvel = (torch.stack([getattr(state, name) for state in bodies], 1).numpy() for name in ("qpos", "qvel"))
    return list(map(Motion, qpos, qvel))


def operated(run: Rehearsal, steps: int, operate: Callable[[int, float], None]) -> Motion:
    """The robot's state every 20 ms of real time. `operate` is called with each step's number and time."""
    start, states = time.monotonic(), []
    for step in range(steps):
        due = start + step * g1.CONTROL_DT
        operate(step, due)
        states.append((run.robot.world.qpos, run.robot.world.qvel))
        run.run(due + g1.CONTROL_DT - time.monotonic())
    if "stopped:" in run.log:
        sys.exit(f"The run stopped; is the machine busy? pbfm deploy said:\n{run.log}")
    return Motion(*map(np.array, zip(*states, strict=True)))


def deployed(bundle: Bundle, clip: Clip, *options: str) -> tuple[Motion, Motion]:
    robot = SimulatedG1(bundle)
    with Rehearsal(robot, bundle.folder, *options) as run:
        run.start_policy()
        by_sticks = operated(run, len(STICKS), lambda step, _: robot.steer(*STICKS[step]))
    with Rehearsal(robot, bundle.folder, *options) as run, PoseSender() as sender:
        run.start_policy()
        run.press(Button.B, "following")
        poses = [*clip.qpos, *[clip.qpos[-1]] * TELEOPERATION_LAG]
        by_socket = operated(run, len(poses), lambda step, due: sender.send(poses[step], due))
    print(run.log.splitlines()[-1])
    return by_sticks, Motion(*(x[TELEOPERATION_LAG:] for x in by_socket))


def compare(title: str, tile: Tile, reference: Clip, ours: Motion, theirs: list[Motion], measures: dict) -> bool:
    steps, wanted = len(reference.qpos), Motion(reference.qpos, reference.qvel())
    scores = [tile.score(motion, wanted, np.zeros((steps, 2)), np.zeros((steps, 3))) for motion in (ours, *theirs)]
    title += f", {reference.seconds:.1f} s"
    print(f"\n{title:30}{'pbfm deploy':>12}   training simulator: mean (range of {ROBOTS})")
    verdicts = []
    for name, sign in measures.items():
        value, *others = (float(score[name]) for score in scores)
        worst = max(sign * other for other in others)
        verdicts.append(sign * value <= worst + SLACK * abs(worst))
        spread = f"{np.mean(others):.3f} ({min(others):.3f} to {max(others):.3f})"
        print(f"  {name:28}{value:12.3f}   {spread}{'' if verdicts[-1] else '  WORSE'}")
    return all(verdicts)


def main(source: str = "builtin", *options: str) -> int:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(source)
        if not (folder / MANIFEST_FILE).is_file():
            export(source, folder := Path(scratch, "bundle"), reference_steps=150)
        bundle, policy = Bundle(folder), Policy.load(folder)
        clip = starter_clip(CLIP)
        by_sticks, by_socket = deployed(bundle, clip, "--drive", "--teleop", "--recordings", scratch, *options)
    prompt, path = steered(policy, bundle)
    tile, root = Tile(bundle.variant, "flat", 0), {name: sign for name, sign in MEASURES.items() if "joint" not in name}
    steering = compare("Steered", tile, path, by_sticks, in_training(policy, prompt, len(STICKS)), root)
    tracked = in_training(policy, track(policy, clip), len(clip.qpos))
    teleoperation = compare(f"Teleoperated ({CLIP})", tile, clip, by_socket, tracked, MEASURES)
    print("\nAs good as in training." if steering and teleoperation else "\nWorse than in training.")
    return int(not (steering and teleoperation))


if __name__ == "__main__":
    isolate()
    sys.exit(main(*sys.argv[1:]))
