"""The frozen policy: what a run produces, and what prompts, evaluations and the viewer use."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from pbfm.agents.config import LearnerConfig, ModelConfig
from pbfm.agents.depth import DepthMemory
from pbfm.agents.model import Actor, Backward
from pbfm.devices import checked_device
from pbfm.envs.config import EnvConfig
from pbfm.envs.env import Observation
from pbfm.errors import require
from pbfm.manifest import MANIFEST_FILE, read_manifest
from pbfm.settings import from_dict
from pbfm.state import section
from pbfm.storage import checksum, read_tensors, write_tensors

LATEST_FILE, BEST_FILE = "policy.safetensors", "best.safetensors"
BUILTIN_FILE = Path(__file__).with_name("builtin.safetensors")


class Policy:
    """An actor and its B, with the settings of the sensors that they were trained on."""

    def __init__(self, env: EnvConfig, model: ModelConfig, actor: Actor, backward: Backward, states: Tensor) -> None:
        self.env, self.model, self.actor, self.backward = env, model, actor, backward
        self.states = states
        """Simulated states (n, 71) for reward inference: `qpos` with clearance for height, then `qvel`."""

    @classmethod
    def load(cls, source: str | Path, device: torch.device | str = "cpu") -> "Policy":
        """`source` is `builtin`, a policy file, a bundle, or a run folder (its best policy, or else its latest)."""
        device = checked_device(device)
        tensors, header = read_tensors(policy_file(source), "policy")
        env, model = from_dict(EnvConfig, header["env"]), from_dict(ModelConfig, header["model"])
        with torch.random.fork_rng(devices=[]):
            networks = Actor(model, env), Backward(model, env)
        for network, name in zip(networks, ("actor", "backward"), strict=True):
            network.load_state_dict(section(tensors, name))
            network.to(device).requires_grad_(False)
        return cls(env, model, *networks, tensors["states"].float().to(device))

    def save(self, path: Path, training_networks: Mapping[str, Tensor], learner: LearnerConfig) -> None:
        """The critics and their `learner` settings go along, so that a new run can start from this policy."""
        header = {"env": asdict(self.env), "model": asdict(self.model), "learner": asdict(learner)}
        write_tensors(path, "policy", {**training_networks, **self._weights(), "states": self.states}, header)

    @property
    def device(self) -> torch.device:
        return self.states.device

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights. A latent means something only to the policy that made it."""
        return checksum(self._weights())

    def _weights(self) -> dict[str, Tensor]:
        return self.actor.state_dict(prefix="actor.") | self.backward.state_dict(prefix="backward.")


class Pilot:
    """A policy driving N robots. It holds their memory of depth, and changes no weight."""

    def __init__(self, policy: Policy, count: int) -> None:
        self.actor = policy.actor
        self.memory = DepthMemory(policy.actor.encoder, policy.env.camera, count)
        self.velocity = torch.zeros(count, 3, device=policy.device)
        """The latest estimate of each pelvis's velocity, in its heading frame (m/s)."""

    @torch.no_grad()
    def act(self, observation: Observation, latent: Tensor, instructions: Tensor) -> Tensor:
        """Mean actions (N, 29). Call it once per observation."""
        code = self.memory.step(observation.depth, observation.depth_arrived, observation.age == 0)
        percept = self.actor.perceive(observation.sensed, code)
        self.velocity = percept.estimate[:, :3]
        return self.actor(percept, instructions, latent)


def policy_file(source: str | Path) -> Path:
    """The file that a `POLICY` argument stands for. A bundle must be intact as a whole."""
    path = BUILTIN_FILE if source == "builtin" else Path(source)
    if (path / MANIFEST_FILE).is_file():
        read_manifest(path)
        return path / LATEST_FILE
    candidates = [path / BEST_FILE, path / LATEST_FILE] if path.is_dir() else [path]
    found = [candidate for candidate in candidates if candidate.is_file()]
    require(found, f"no policy at {source}: give a run folder, a bundle, a policy file or 'builtin'")
    return found[0]
