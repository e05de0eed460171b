"""The graphs of a bundle, as torch modules for one robot. Each only wires up the modules that training uses."""

import logging
import warnings
from typing import ClassVar

import torch
from torch import Tensor, nn

from pbfm.agents.depth import DepthMemory
from pbfm.agents.layers import project
from pbfm.agents.policy import Policy
from pbfm.envs.env import SENSED_SIZE, push_history
from pbfm.envs.frames import COLUMNS, ROWS, encode_depth
from pbfm.motions.library import LOOK_AHEAD
from pbfm.prompts.prompt import Prompt
from pbfm.robot import features, g1
from pbfm.robot.actions import ActionMap
from pbfm.robot.kinematics import BODY_NAMES, Bodies, Kinematics
from pbfm.robot.rotations import heading, quat_to_matrix


class Graph(nn.Module):
    """`examples` names the inputs of `forward`, in order. Those that are memory hold their values at a reset."""

    outputs: ClassVar[tuple[str, ...]]
    examples: dict[str, Tensor]

    def to_onnx(self) -> bytes:
        # They warn of their own deprecations and missed optimisations, and that torchvision is absent.
        for library in ("torch.onnx", "onnxscript"):
            logging.getLogger(library).setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            exported = torch.onnx.export(
                self.eval(),
                tuple(self.examples.values()),
                input_names=list(self.examples),
                output_names=list(self.outputs),
                verbose=False,
            )
        assert exported is not None
        model = exported.model_proto
        for node in model.graph.node:
            node.ClearField("metadata_props")  # stack traces, with this machine's paths
        return model.SerializeToString()


class DepthGraph(Graph):
    """A depth image in metres and the memory of earlier ones, to the new memory and the depth feature."""

    outputs = ("next_embeddings", "code")

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.encoder = policy.actor.encoder
        image, yes = torch.zeros(ROWS, COLUMNS), torch.ones(1, dtype=torch.bool)
        self.blank = DepthMemory(self.encoder, policy.env.camera, 1)
        self.blank.step(encode_depth(image)[None], ~yes, yes)
        self.examples = {"depth": image, "embeddings": self.blank.embeddings[0]}

    def forward(self, depth: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        embeddings = torch.cat([embeddings[1:], self.encoder.embed(encode_depth(depth)[None])])
        return embeddings, self.encoder.summarise(embeddings[None, :: self.blank.spacing])[0]


class StepGraph(Graph):
    """One control step: readings, a cue and memory, to joint targets within the limits of training."""

    outputs = ("target", "action", "next_history", "estimated_velocity")

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.actor = policy.actor
        self.actions = ActionMap(g1.g1(policy.env.variant))
        self.describe = features.BodyFeatures("compact")
        shapes = {
            **{"joints": (g1.NUM_JOINTS,), "joint_velocity": (g1.NUM_JOINTS,), "quaternion": (4,), "gyro": (3,)},
            **{"latent": (policy.model.latent,), "heading": (), "velocity": (2,), "flags": (3,)},
            **{"previous": (g1.NUM_JOINTS,), "history": (1 + policy.env.history, SENSED_SIZE)},
            "code": (policy.actor.encoder.size,),
        }
        self.examples = {name: torch.zeros(shape) for name, shape in shapes.items()}

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        *readings, latent, facing, velocity, flags, previous, history, code = (x[None] for x in inputs)
        bodies = _sensed_bodies(*readings)
        proprio = self.describe(bodies, bodies.qpos[:, 2])[:, : features.PROPRIO_SIZE]
        newest = torch.cat([proprio, g1.ACTION_GAIN * self.actions.action(previous)], 1)
        history = push_history(history, newest, torch.zeros(1, dtype=torch.bool))

        has_heading, has_velocity, relative = (flags > 0).unbind(1)
        prompt = Prompt("", project(latent), facing, has_heading, velocity, has_velocity, relative)
        percept = self.actor.perceive(history, code)
        action = self.actor(percept, prompt.instructions(bodies.heading), prompt.latent)
        target = self.actions.limited(self.actions.target(action), previous)
        return target[0], action[0], history[0], percept.estimate[0, :3]


def _sensed_bodies(joints: Tensor, joint_velocity: Tensor, quaternion: Tensor, gyro: Tensor) -> Bodies:
    """Bodies that are right in all that proprioception reads, without the cost of forward kinematics."""
    zeros = torch.zeros(1, len(BODY_NAMES), 3)
    quaternion = nn.functional.normalize(quaternion)
    qpos, qvel = torch.cat([zeros[:, 0], quaternion, joints], 1), torch.cat([zeros[:, 0], gyro, joint_velocity], 1)
    rotation = quat_to_matrix(quaternion)[:, None].expand(-1, len(BODY_NAMES), -1, -1)
    return Bodies(qpos, qvel, heading(quaternion), zeros, rotation, zeros, zeros)


class PosesGraph(Graph):
    """A state and the eight that follow it, to their latent and to the first one's root and torso."""

    outputs = ("latent", "heading", "velocity", "torso_rotation", "torso_height")

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.backward = policy.backward
        self.kinematics = Kinematics(g1.g1(policy.env.variant))
        self.describe = features.BodyFeatures(policy.env.features)
        self.examples = {"qpos": torch.zeros(1 + LOOK_AHEAD, 36), "qvel": torch.zeros(1 + LOOK_AHEAD, 35)}

    def forward(self, qpos: Tensor, qvel: Tensor) -> tuple[Tensor, ...]:
        bodies = self.kinematics(qpos, qvel)
        state = self.describe(bodies, qpos[:, 2])
        heights = bodies.position[0, :, 2]
        return (
            self.backward.describe(state[1:]),
            bodies.heading[0],
            state[0, features.PLANAR_VELOCITY],
            bodies.rotation[0, g1.TORSO],
            heights[g1.TORSO] - heights[g1.FEET].amin(0) + g1.SOLE_DEPTH,
        )
