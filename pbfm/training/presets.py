"""Named values of the one config tree."""

from typing import Literal

from pbfm.agents.config import LearnerConfig, ModelConfig, ValueWeights
from pbfm.envs.config import CameraConfig, EnvConfig, PhysicsConfig, RandomisationConfig, ScanConfig
from pbfm.envs.task_config import TaskConfig
from pbfm.training.config import CollectionConfig, TrainConfig, ValidationConfig

Preset = Literal["cpu", "gpu", "paper"]

CPU = TrainConfig()

GPU = TrainConfig(
    steps=250_000_000,
    num_envs=16384,
    env=EnvConfig(randomisation=RandomisationConfig(gains=0.15, delay=0.75, push=0.6)),
    task=TaskConfig(guided=0.98, strict=0.92, goals=0.14, intents=0.2, wide_match=0.15, speed_lead=0.1),
    model=ModelConfig(
        actor=(1024, 640, 384), trunk=(1024, 1024, 768), twins=2, estimator=(512, 256), depth_channels=32, depth_code=64
    ),
    learner=LearnerConfig(
        batch=8192,
        windows=128,
        discount=0.975,
        mirror=True,
        weights=ValueWeights(auxiliary=0.15, velocity=1.0),
        huber=0.6,
        leg_anchor=1.0,
        upper_anchor=8.0,
        smoothness=1.7,
        coolest=0.35,
        final_cooling=0.5,
        precondition=1024,
        turn_every=500,
        reuse_depth_codes=False,
    ),
    # Each step is replayed eight times. At three times that, policies got worse.
    collection=CollectionConfig(replay=4_000_000, steps_per_update=1024, warm_up=500_000, tempos=(1.0, 0.75)),
    validation=ValidationConfig(every=30_000_000, scored=280, prioritised=0),
)

PAPER = TrainConfig(
    steps=192_020_480,
    num_envs=1024,
    env=EnvConfig(
        features="full",
        history=4,
        physics=PhysicsConfig(substeps=4, joint_friction=0.01),
        scan=ScanConfig(x=(-0.4, 1.6), y=(-0.6, 0.6), shape=(21, 13), from_feet=(), foresight=0),
        camera=CameraConfig(period=1, top_row=18, pitch_error_deg=10, noise=0, holes=0),
        # Published: 0.1 of peak torque in each of four substeps. One draw of half that has the same impulse.
        randomisation=RandomisationConfig(
            gains=0.25, torque=0.05, joint_offset=0.02, delay=0, push=0.5, push_interval=(1, 3)
        ),
    ),
    task=TaskConfig(
        hold_steps=100, guided=0.5, strict=0, goals=0, intents=0, dropped=0, perturbed=0, footing=False, sharp_heading=0
    ),
    model=ModelConfig(
        latent=256,
        constant_feature=False,
        bounded_backward=True,
        architecture="published",
        actor=(2048,) * 6,
        shared_trunk=False,
        twins=2,
        critic_history=True,
        backward=256,
        discriminator=(1024,) * 3,
        estimator=(512, 256),
        encoder="published",
        depth_code=256,
        predict_scan=False,
        normaliser_momentum=0.01,
        normaliser_floor=0.003,
    ),
    learner=LearnerConfig(
        batch=1024,
        windows=128,
        discount=0.98,
        horizon=1,
        relabel=0.8,
        weights=ValueWeights(fb=1, style=0.01, auxiliary=0.02, heading=0.002, velocity=0.002, match=0),
        huber=0,
        bounded_values=False,
        estimator_weight=1,
        scale_by_fb=True,
        leg_anchor=0,
        upper_anchor=0,
        upper_influence=1,
        smoothness=0,
        distillation=0,
        weight_decay=0,
        fb_weight=1,
        reconstruction=0,
        precondition=0,
        coolest=1,
        actor_every=1,
        discriminator_every=1,
        actor_rate=3e-4,
        perception_rate=3e-4,
        critic_rate=3e-4,
        discriminator_rate=5e-6,
        backward_rate=1e-5,
        backward_boost=1,
        adam_beta2=0.999,
        fb_target_rate=0.01,
        average_rate=1,
        noise=0.05,
        reuse_depth_codes=False,
        precision="fp32",
    ),
    collection=CollectionConfig(
        replay=5_120_000,
        steps_per_update=64,
        warm_up=10_240,
        random_steps=10,
        noise=0.05,
        upper_noise=0.05,
        noise_spread=0,
        noise_memory=0,
        mirror=False,
        varied=0,
    ),
    validation=ValidationConfig(every=9_600_000, scored=280, prioritised=1024, priority_base=4),
)

PRESETS: dict[Preset, TrainConfig] = {"cpu": CPU, "gpu": GPU, "paper": PAPER}
