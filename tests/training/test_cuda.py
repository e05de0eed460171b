"""Training with the networks, replay and sensors on a GPU, and physics on the CPU."""

from dataclasses import replace

import pytest
import torch

from pbfm.agents.policy import Policy
from pbfm.training.loop import train
from pbfm.training.plan import Plan
from pbfm.training.trainer import Trainer
from tests.small_runs import few_clips, small

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def on_gpu(**learner):
    return replace(small("gpu", **learner), device="cuda")


def test_captured_graphs_in_a_thread_train_as_eager_code_does():
    eager = Trainer(on_gpu(precondition=0), few_clips())
    captured = Trainer(on_gpu(precondition=0, compile="auto"), few_clips(), threaded=True)
    for trainer in (eager, captured):
        while trainer.learner.updates < 20:
            trainer.iterate()
    torch.testing.assert_close(captured.learner.state(), eager.learner.state(), rtol=0.01, atol=0.01)


def test_a_run_validates_and_resumes_and_its_policy_opens_on_a_cpu(tmp_path):
    config = on_gpu(compile="auto", precision="auto")
    config = replace(config, steps=600, validation=replace(config.validation, every=500, prioritised=0))
    first = train(Plan(config), tmp_path)
    second = train(Plan(replace(config, steps=800)), tmp_path, resume=True)
    assert second.learner.updates == first.learner.updates + 200 // config.collection.steps_per_update
    assert Policy.load(tmp_path / "policy.safetensors").fingerprint == second.policy.fingerprint
