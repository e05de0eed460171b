"""Mirrored rows beside what a mirrored robot, which follows a mirrored clip, really meets."""

from dataclasses import replace

import pytest
import torch

from pbfm.agents.mirror import Mirror
from pbfm.agents.replay import Step
from pbfm.envs import camera
from pbfm.envs.config import NOMINAL, CameraConfig, ScanConfig
from pbfm.envs.task import GUIDED_FLAG
from pbfm.errors import UserError
from pbfm.robot import g1
from pbfm.terrains.config import TerrainConfig
from pbfm.terrains.map import TILE
from pbfm.training.trainer import Trainer
from tests.small_runs import few_clips, small, trained

CPU, WORLDS, STEPS = torch.device("cpu"), 8, 4
EVERYONE = torch.ones(WORLDS, dtype=torch.bool)
ORDER, SIGN = torch.tensor(g1.MIRROR_ORDER), torch.tensor(g1.MIRROR_SIGN).float()


def reflected(state, root_signs):
    root, joints = state.tensor_split([len(root_signs)], 1)
    return torch.cat([root * torch.tensor(root_signs), joints[:, ORDER] * SIGN], 1)


def mirrored_trainer(trainer):
    """With mirrored clips, starts and requests. The stairs are symmetric about the middle of their tile."""
    other = Trainer(trainer.config, [clip.mirrored() for clip in few_clips()])
    task, original = other.collector.task, trainer.collector.task
    task.env.start_qpos = reflected(original.env.start_qpos, [1, -1, 1, 1, -1, 1, -1])
    task.env.start_qpos[:, 1] += TILE
    task.env.start_qvel = reflected(original.env.start_qvel, [1, -1, 1, -1, 1, -1])
    asked = original.upcoming
    task.upcoming = asked._replace(turn=-asked.turn, offset=asked.offset * torch.tensor([1, -1]))
    return other


def lived(trainer, mirrored):
    """The last of a few steps, and its depth."""
    collector, task = trainer.collector, trainer.collector.task
    for action in 0.1 * torch.randn(STEPS, WORLDS, 29, generator=torch.Generator().manual_seed(0)):
        collector._explore = lambda mean, a=action: a[:, ORDER] * SIGN if mirrored else a
        collector.absorb(step := collector.advance(), trainer.means)
    row = Step(*trainer.replay.values[(STEPS - 1) * WORLDS : STEPS * WORLDS].split(trainer.replay.sizes, 1))
    return row, task.env.camera.render(step.observation.bodies, step.observation.heights.floor)[:, None]


@pytest.mark.parametrize("kind", ["compact", "full"])
def test_a_mirrored_step_is_that_of_the_mirrored_robot(monkeypatch, kind):
    monkeypatch.setattr(camera, "MOUNT_POSITION", (0.05, 0, 0.44))
    monkeypatch.setattr(camera, "MOUNT_ANGLES_DEG", (0, 48, 0))
    config = small()
    env = replace(config.env, features=kind, randomisation=NOMINAL, camera=CameraConfig(noise=0, holes=0))
    config = replace(
        config,
        env=replace(env, terrain=TerrainConfig(("stairs_up",), (3,))),
        task=replace(config.task, guided=1, strict=1, perturbed=0.5, max_lag=10),
        collection=replace(config.collection, mirror=False, varied=0),
    )
    trainer = Trainer(config, few_clips())
    (other, other_depth), (step, depth) = lived(mirrored_trainer(trainer), True), lived(trainer, False)
    mirrored = Mirror(config.env, CPU).step(step, EVERYONE)
    for name in set(Step._fields) - {"latent", "code"}:
        # A contact that falls a hair differently changes a whole robot, so compare the typical one.
        error, asymmetry = ((getattr(x, name) - getattr(other, name)).abs() for x in (mirrored, step))
        assert error.median(0).values.max() < 0.03 < asymmetry.max(), name
    assert (Mirror.depth(depth, EVERYONE) - other_depth).abs().mean() < 0.1 * (depth - other_depth).abs().mean()


def test_half_the_rows_that_follow_a_clip_are_mirrored_with_the_latent_of_the_mirrored_clip():
    config = small(mirror=True, batch=400, backward_rate=1e-12)
    config = replace(
        config,
        task=replace(config.task, guided=0.75, strict=0.75, goals=0.3, intents=0.3),
        collection=replace(config.collection, varied=0),
    )
    trainer = trained(config, 1)
    batch, replay, library = trainer.sample(True, trainer.random), trainer.replay, trainer.library
    for step, rows, depth in zip(batch.transitions[:2], batch.transitions.rows, batch[1:3], strict=True):
        stored = Step(*replay.values[rows].split(replay.sizes, 1))
        flipped, guided = (step.action != stored.action).any(1), stored.guide[:, GUIDED_FLAG] > 0
        assert not flipped[~guided].any() and 0.4 < flipped[guided].float().mean() < 0.6
        assert torch.equal(step.latent[~flipped], stored.latent[~flipped])
        assert torch.equal(depth[flipped].flip(-1), replay.depth(rows)[flipped])

        # The library's second half holds the mirror images of its first.
        frames = (replay.clip_frames(rows) + len(library.qpos) // 2) % len(library.qpos)
        stride = (stored.guide[:, -2] + 6 * stored.guide[:, -1]).long()
        latent = trainer.learner.objective.backward.describe(library.window(frames, stride))
        assert set(stride[flipped].tolist()) == {0, 1, 6}
        torch.testing.assert_close(step.latent[flipped], latent[flipped], atol=0.02, rtol=0)


def test_a_lopsided_scan_is_refused():
    config = small(mirror=True)
    with pytest.raises(UserError, match="has no mirror image"):
        replace(config, env=replace(config.env, scan=ScanConfig(y=(-0.2, 0.4))))
