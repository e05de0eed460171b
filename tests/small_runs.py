"""Each preset's method at a size that trains in a second."""

import functools
from dataclasses import replace

from pbfm.agents.config import SeparateCritics
from pbfm.motions.starter import starter_clips
from pbfm.terrains.config import TerrainConfig
from pbfm.training.presets import PRESETS
from pbfm.training.trainer import Trainer


@functools.cache
def few_clips():
    return [replace(clip, qpos=clip.qpos[:100]) for clip in starter_clips()[:6:2]]


def small(preset="cpu", **learner):
    config, widths = PRESETS[preset], (16, 16)
    sizes = {"actor": widths, "trunk": widths, "discriminator": widths, "estimator": widths, "backward": 16}
    return replace(
        config,
        num_envs=8,
        env=replace(config.env, terrain=TerrainConfig(("flat", "stairs_up"), (0,))),
        task=replace(config.task, episode_steps=30, segment_steps=20, hold_steps=12),
        model=replace(config.model, latent=8, depth_code=8, separate=SeparateCritics(*[widths] * 4), **sizes),
        learner=replace(config.learner, **{"batch": 16, "windows": 2, "precision": "fp32", "compile": "off"} | learner),
        collection=replace(config.collection, replay=400, warm_up=32, steps_per_update=8),
        validation=replace(config.validation, scored=3, prioritised=2),
    )


def trained(config, updates=3):
    trainer = Trainer(config, few_clips())
    while trainer.learner.updates < updates:
        trainer.iterate()
    return trainer
