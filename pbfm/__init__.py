"""A perceptive behavioural foundation model for the Unitree G1.

The names here are the public API. Each is imported on first use, so that `import pbfm` loads no torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pbfm.agents.policy import Policy as Policy
    from pbfm.motions.loading import load_clips as load_clips
    from pbfm.prompts.inference import reward as reward
    from pbfm.prompts.inference import steer as steer
    from pbfm.prompts.motion import MotionStream as MotionStream
    from pbfm.prompts.motion import goal as goal
    from pbfm.prompts.motion import track as track
    from pbfm.prompts.prompt import Prompt as Prompt
    from pbfm.prompts.search import refine as refine
    from pbfm.prompts.simulation import Simulation as Simulation

_HOMES = {
    "MotionStream": "prompts.motion",
    "Policy": "agents.policy",
    "Prompt": "prompts.prompt",
    "Simulation": "prompts.simulation",
    "goal": "prompts.motion",
    "load_clips": "motions.loading",
    "refine": "prompts.search",
    "reward": "prompts.inference",
    "steer": "prompts.inference",
    "track": "prompts.motion",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pbfm' has no attribute {name!r}")
    return getattr(importlib.import_module(f"pbfm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
