"""Replay beside a plain list of everything that the collector saw."""

from dataclasses import replace

import pytest
import torch

from pbfm.training.trainer import Trainer
from tests.small_runs import few_clips, small

DISCOUNT, HORIZON = 0.9, 4


@pytest.mark.parametrize("preset", ["cpu", "paper"])
def test_samples_are_what_happened_and_cross_no_reset_even_where_the_ring_wraps(preset):
    config = small(preset)
    trainer = Trainer(replace(config, collection=replace(config.collection, replay=160)), few_clips())
    collector, replay, log, lengths = trainer.collector, trainer.replay, [], set()
    for count in range(1, 121):
        step = collector.advance()
        collector.absorb(step, trainer.means)
        log.append((step, collector.task.env.camera.stack(), collector.action))
        if count < 50 or count % 7:
            continue
        runs = replay.sample(torch.full((60,), HORIZON), HORIZON, DISCOUNT, trainer.random)
        slots, worlds = runs.rows // replay.worlds, runs.rows[0] % replay.worlds
        times = count - 1 - (count - 1 - slots) % replay.slots
        for i, (world, start, end) in enumerate(zip(worlds.tolist(), *times.tolist(), strict=True)):
            between = [step for step, _, _ in log[start + 1 : end + 1]]
            lengths.add(len(between))
            assert all(step.continued[world] and step.observation.age[world] > 0 for step in between)
            assert len(between) == HORIZON or end == count - 1 or not log[end + 1][0].continued[world]
            for sampled, time, row in ((runs.now, start, runs.rows[0, i]), (runs.then, end, runs.rows[1, i])):
                step, stack, action = log[time]
                assert torch.equal(sampled.sensed[i], step.observation.sensed[world])
                assert torch.equal(sampled.action[i], action[world])
                assert torch.equal(replay.depth(row[None])[0], stack[world])
            torch.testing.assert_close(
                runs.rewards[i], sum(DISCOUNT**k * s.rewards[world] for k, s in enumerate(between))
            )
            assert runs.discount[i] == pytest.approx(DISCOUNT ** len(between))
            assert runs.lost[i] == between[-1].lost[world]
            (k,) = (k for k, s in enumerate(between) if torch.equal(s.observation.features[world], runs.reached[i]))
            assert runs.visits[i] == pytest.approx(len(between) * DISCOUNT**k)
    assert lengths == {1, 2, 3, 4}
    assert replay.steps > 3 * replay.slots


def test_the_estimate_of_memory_is_what_replay_allocates():
    config = small("gpu")
    config = replace(config, collection=replace(config.collection, replay=40_000))
    replay = Trainer(config, few_clips()).replay
    held = sum(x.nbytes for x in (replay.state() | {"values": replay.values}).values())
    assert held / len(replay.values) == pytest.approx(replay.bytes_per_step(config.env, config.model), rel=0.01)
