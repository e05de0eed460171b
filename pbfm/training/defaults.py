"""The settings that a new run starts from, before the user's own."""

from dataclasses import replace

import torch

from pbfm.agents.config import LearnerConfig
from pbfm.agents.policy import Policy, policy_file
from pbfm.settings import from_dict
from pbfm.storage import read_header
from pbfm.training.config import TrainConfig
from pbfm.training.presets import PRESETS, Preset


def default_config(preset: Preset | None, device: str | None, init: str | None) -> TrainConfig:
    """The preset, or the one that suits the hardware. A policy to start from brings its networks and sensors."""
    on_gpu = torch.cuda.is_available() and device != "cpu"
    config = replace(
        PRESETS[preset or ("gpu" if on_gpu else "cpu")],
        device="cuda" if on_gpu and preset != "cpu" else "cpu",
    )
    if init is None:
        return config
    policy = Policy.load(init)
    trained = from_dict(LearnerConfig, read_header(policy_file(init), "policy")["learner"])
    sensors = {name: getattr(policy.env, name) for name in ("variant", "features", "history", "scan", "camera")}
    return replace(
        config,
        env=replace(config.env, **sensors),
        model=policy.model,
        # The critics' values go with these.
        learner=replace(config.learner, discount=trained.discount, weights=trained.weights),
    )
