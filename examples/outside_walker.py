"""Push-test a walking policy that others trained: a worked example of the `Controller` protocol.

The policy is Amazon FAR's, from the holosoma-inference wheel:

    pip install --no-deps --target holosoma holosoma-inference==0.1.3
    python examples/outside_walker.py --out results/walker \
        holosoma/holosoma_inference/models/loco/g1_29dof/fastsac_g1_29dof.onnx
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import onnxruntime
import torch
import tyro
from torch import Tensor

from pbfm.envs.config import EnvConfig
from pbfm.envs.env import Observation
from pbfm.evaluation.config import EvalConfig, PushConfig
from pbfm.evaluation.controller import Cue
from pbfm.evaluation.push import evaluate_push
from pbfm.evaluation.terminal import print_summary
from pbfm.motions.clip import Clip
from pbfm.motions.library import MotionLibrary
from pbfm.robot import features, g1

LEG = (-0.312, 0.0, 0.0, 0.669, -0.363, 0.0)
REST = torch.tensor([*LEG, *LEG, 0, 0, 0, 0.2, 0.2, 0, 0.6, 0, 0, 0, 0.2, -0.2, 0, 0.6, 0, 0, 0])
"""The pose that the policy's joint angles and actions count from."""
GAIT_HZ = 1.0
TURNING_GAIN = 2.0
"""Yaw rate asked for per radian of heading error (1/s)."""


class OutsideWalker:
    """Follows a reference's velocity and heading, and ignores its pose."""

    name, device, sensors = "holosoma FastSAC walker", torch.device("cpu"), EnvConfig(history=0)

    def __init__(self, model: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.network = onnxruntime.InferenceSession(model, options)
        metadata = self.network.get_modelmeta().custom_metadata_map
        if tuple(json.loads(metadata["dof_names"])) != g1.JOINT_NAMES:
            raise ValueError(f"{model} does not list the G1's 29 joints in the usual order")
        kp, kd = (np.array(json.loads(metadata[gain])) for gain in ("kp", "kd"))
        self.robot = replace(g1.g1("rev1"), kp=kp, kd=kd)

    def prepare(self, library: MotionLibrary, count: int) -> None:
        self.yaw_rates = library.turn * g1.CONTROL_HZ
        self.action = torch.zeros(count, g1.NUM_JOINTS)

    def act(self, observation: Observation, cue: Cue) -> Tensor:
        # `observation.sensed[:, 0]` has the same fields with sensor noise, under which this policy staggers.
        sensed = observation.features
        phase = 2 * torch.pi * (observation.age[:, None] * g1.CONTROL_DT * GAIT_HZ + torch.tensor([0.0, 0.5]))
        phase[cue.velocity.norm(dim=1) < 0.01] = torch.pi  # how the policy is told to stand
        yaw_rate = self.yaw_rates[cue.frame] + TURNING_GAIN * cue.heading_error
        inputs = [
            self.action * (observation.age > 0)[:, None],
            sensed[:, features.GYRO],  # scaled by 0.25 already
            yaw_rate[:, None].clamp(-1, 1),
            cue.velocity.clamp(-1, 1),
            phase.cos(),
            sensed[:, features.JOINTS] + REST.new_tensor(g1.DEFAULT_POSE) - REST,
            sensed[:, features.JOINT_VELOCITY] * 0.05,
            sensed[:, features.GRAVITY],
            phase.sin(),
        ]
        rows = torch.cat(inputs, 1).numpy()[:, None]  # the graph takes one robot at a time
        self.action = torch.from_numpy(np.vstack([self.network.run(None, {"actor_obs": row})[0] for row in rows]))
        return REST + 0.25 * self.action


def steady(speed: float) -> Clip:
    """Ten seconds of the rest pose, gliding forward at `speed` (m/s)."""
    qpos = np.tile([0, 0, 0.755, 1, 0, 0, 0, *REST.tolist()], (11, 1))
    qpos[:, 0] = speed * np.arange(11)
    return Clip(f"{speed:g} m/s", qpos, fps=1)


def main(
    model: tyro.conf.Positional[Path],
    out: Path,
    speeds: tuple[float, ...] = (0.0, 0.4),
    config: Annotated[EvalConfig, tyro.conf.arg(name="")] = EvalConfig(),
    push: Annotated[PushConfig, tyro.conf.arg(name="")] = PushConfig(),
) -> None:
    """Run the push protocol, with a steady reference at each of `speeds` (m/s)."""
    print_summary(evaluate_push(OutsideWalker(model), [steady(speed) for speed in speeds], out, config, push), out)


if __name__ == "__main__":
    tyro.cli(main)
