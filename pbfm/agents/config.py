"""Settings of the networks and of the learner. Defaults are those of the `cpu` preset."""

from dataclasses import dataclass, field
from typing import Literal

from pbfm.errors import require
from pbfm.settings import IF_ABSENT, non_negative, positive, shares


@dataclass(frozen=True)
class SeparateCritics:
    """Layer widths of each value network, when they share no trunk."""

    fb: tuple[int, ...] = (2048,) * 6
    style: tuple[int, ...] = (1024,) * 4
    auxiliary: tuple[int, ...] = (2048,) * 4
    root: tuple[int, ...] = (1024,) * 3
    """Of the heading, velocity and match critics."""


@dataclass(frozen=True)
class ModelConfig:
    """The networks. A tuple gives the width of each hidden layer."""

    latent: int = 64
    """Size of z."""
    constant_feature: bool = True
    """B's first value is 1 before projection, and networks divide z by its own. They then see it at its true size."""
    bounded_backward: bool = field(default=False, metadata={IF_ABSENT: True})
    """B normalises its hidden layer and its output, as published. That hides how far a pose is from the usual."""
    architecture: Literal["plain", "published"] = "plain"
    """Of the actor and the value networks: plain MLPs, or the published residual blocks, all of the first width."""
    actor: tuple[int, ...] = (320, 192, 128)
    shared_trunk: bool = True
    """One network with heads for F and all critics, in place of one network each."""
    trunk: tuple[int, ...] = (384, 256, 256)
    separate: SeparateCritics = SeparateCritics()
    twins: Literal[1, 2] = 1
    """Independent copies of each value network; with two, values are pessimistic."""
    critic_history: bool = False
    """Also show the critics the noisy proprioception and its history."""
    backward: int = 192
    """Hidden width of B."""
    discriminator: tuple[int, ...] = (128, 128)
    estimator: tuple[int, ...] = (128, 64)
    encoder: Literal["light", "published"] = "light"
    """The depth CNN."""
    depth_channels: int = 16
    """Of the light CNN's first layer."""
    depth_code: int = 32
    """Size of the depth feature, and of the GRU."""
    predict_scan: bool = True
    """Have the estimator predict the height scan too, which trains the depth encoder directly."""
    normaliser_momentum: float = 0.0
    """How fast input statistics forget, per vector step; at 0 they cover the whole run."""
    normaliser_floor: float = 0.1
    """The least standard deviation, so that a feature that barely varied in training is not blown up."""

    def __post_init__(self) -> None:
        positive(self, "latent", "backward", "depth_channels", "depth_code", "normaliser_floor")
        require(self.latent > self.constant_feature, "latent must be 2 or more, since one value is constant")
        shares(self, "normaliser_momentum")
        layers = {name: getattr(self, name) for name in ("actor", "trunk", "discriminator", "estimator")}
        for name, widths in (layers | vars(self.separate)).items():
            require(widths and min(widths) > 0, f"{name} needs at least one positive width, not {widths}")


@dataclass(frozen=True)
class ValueWeights:
    """How much each value counts in the actor's loss. Q_FB is first divided by its mean size."""

    fb: float = 2.0
    style: float = 0.005
    auxiliary: float = 0.12
    heading: float = 1.0
    velocity: float = 0.8
    match: float = 1.0
    """At 0 there is no match critic, and no critic sees the clip."""

    def __post_init__(self) -> None:
        non_negative(self, *vars(self))
        require(any(weight for name, weight in vars(self).items() if name != "fb"), "some critic needs a weight")


@dataclass(frozen=True)
class LearnerConfig:
    """The update."""

    batch: int = 1024
    """Replay transitions per update."""
    windows: int = 16
    """Eight-frame clip windows per update."""
    discount: float = 0.97
    horizon: int = 4
    """Steps of reward summed before bootstrapping, on rows that are not relabelled."""
    relabel: float = 0.1
    """Chance that a row's latent and instructions are replaced."""
    mirror: bool = False
    """Replay half of the rows as their left-right mirror images, whose depth is always encoded again."""
    weights: ValueWeights = ValueWeights()
    huber: float = 0.4
    """A critic's error counts linearly beyond this size, so that falls do not drown small differences. 0 is off."""
    bounded_values: bool = True
    """Bootstrap only from values that the rewards can add up to. Unchecked, a critic can run away within seconds."""
    scale_by_fb: bool = False
    """Multiply the actor's value terms by the size of Q_FB, as published."""
    leg_anchor: float = 0.8
    """Weight of the squared distance from the action that holds the clip's pose, times a leg joint's scale."""
    upper_anchor: float = 6.0
    """The same for the waist and arms."""
    upper_influence: float = 0.2
    """Share of the values' gradient that reaches the waist and arms, where it is mostly the critics' error."""
    smoothness: float = 1.0
    """Weight of the squared change of leg actions. Beyond the slew limit, no critic can tell actions apart."""
    least_guidance: float = 0.3
    """The legs' anchor and smoothness fall with the critics' rate, to this share: later they hold the actor back."""
    distillation: float = 0.5
    """Weight of making leg actions under a clip's one-second mean latent like those that track it."""
    estimator_weight: float = 15.0
    """Weight of the estimator's errors. At 1, the values' noisy gradient drowns them in the depth encoder."""
    scan_weight: float = 20.0
    """Weight of the squared error of the predicted height scan, beside that of the velocity."""
    fb_weight: float = 0.003
    """Weight of the FB loss beside the critics' losses, with which it may share a trunk."""
    orthonormality: float = 100.0
    reconstruction: float = 10.0
    """Weight of reading body features back from B linearly, which makes z a precise description."""
    gradient_penalty: float = 10.0
    actor_every: int = 2
    """Updates per actor step."""
    discriminator_every: int = 4
    """Updates per discriminator step."""
    actor_rate: float = 5e-4
    perception_rate: float = 1.5e-3
    """Of the depth encoder and the estimator. It falls as the critics' does."""
    critic_rate: float = 1e-3
    discriminator_rate: float = 1e-4
    backward_rate: float = 2e-5
    backward_boost: float = 100.0
    """B's rate starts this many times higher, and settles over `backward_settling` updates."""
    backward_settling: int = 4000
    cooling_updates: int = 4000
    """The critics' rate falls as 1 / sqrt(1 + updates / this), and the actor's as the power 1.5 of that."""
    coolest: float = 0.25
    """The share of its first value at which the critics' rate stays. At 1 nothing cools."""
    final_cooling: float = 0.0
    """Share of the run's steps or minutes, at its end, over which that rate falls in a straight line to a tenth."""
    weight_decay: float = 0.1
    """Of the actor's and critics' matrices. Without it, weights that nothing needs wander and add noise."""
    adam_beta2: float = 0.99
    precondition: int = 512
    """Weight matrices are optimised in their gradients' eigenbasis along sides up to this size. 0 is plain Adam."""
    turn_every: int = 100
    """Optimiser steps between new eigenbases. On a GPU, finding them takes as long as dozens of updates."""
    fb_target_rate: float = 0.05
    """Of the targets of B, and of the network that holds F."""
    critic_target_rate: float = 0.005
    """Of the targets of separate critics."""
    average_rate: float = 0.005
    """How fast the actor that is saved follows the one that is trained; at 1 they are the same."""
    noise: float = 0.03
    """Standard deviation of action noise inside updates."""
    reuse_depth_codes: bool = True
    """Compute next actions from the depth features stored at collection, without encoding them again."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """Of hidden layers; losses and outputs are always fp32. `auto` is bf16 where the hardware has it."""
    compile: Literal["auto", "on", "off"] = "auto"
    """`auto` captures the update as a CUDA graph. `on` first compiles it, which takes minutes and a C++ compiler."""

    def __post_init__(self) -> None:
        positive(
            self, "windows", "horizon", "actor_every", "discriminator_every", "backward_settling", "cooling_updates"
        )
        positive(self, "actor_rate", "perception_rate", "critic_rate", "discriminator_rate")
        positive(self, "backward_rate", "backward_boost", "turn_every")
        non_negative(self, "leg_anchor", "upper_anchor", "scan_weight", "fb_weight", "orthonormality")
        non_negative(self, "reconstruction", "gradient_penalty", "noise", "precondition", "smoothness")
        non_negative(self, "distillation", "weight_decay", "huber", "estimator_weight")
        shares(self, "upper_influence", "least_guidance", "coolest", "final_cooling")
        shares(self, "relabel", "fb_target_rate", "critic_target_rate", "average_rate")
        for name in ("discount", "adam_beta2"):
            require(0 <= getattr(self, name) < 1, f"{name} must be from 0 to below 1, not {getattr(self, name)}")
        require(
            self.batch >= 8 * self.windows,
            f"batch ({self.batch}) must be at least 8 x windows ({self.windows})",
        )
