from dataclasses import replace

import pytest
import torch
from torch.utils._pytree import tree_map_only

from pbfm.agents.learner import Learner
from tests.small_runs import small, trained

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


# On the CPU, all of the compiler but its last stage, which takes minutes.
@pytest.mark.parametrize(
    ("device", "backend"),
    [("cpu", "aot_eager"), *(pytest.param("cuda", x, marks=needs_cuda) for x in (None, "inductor"))],
)
def test_the_update_runs_as_one_graph_that_trains_as_eager_code_does(device, backend):
    # Plain Adam: eigenvectors would blow rounding differences up.
    config = small("gpu", actor_every=1, discriminator_every=1, precondition=0)
    source, learners = trained(config, 1), []
    for settings in (config.learner, replace(config.learner, compile="auto")):
        torch.manual_seed(0)
        learners.append(Learner(settings, config.model, config.env, torch.device(device)))
    eager, compiled = learners
    compiled.backend = backend
    for _ in range(5):
        batch = tree_map_only(torch.Tensor, lambda x: x.to(device), source.sample(True, source.random))
        torch.testing.assert_close(compiled.update(batch), eager.update(batch), rtol=1e-3, atol=1e-3)
    assert len(compiled.kinds) == 1
    torch.testing.assert_close(compiled.objective.state_dict(), eager.objective.state_dict(), rtol=0, atol=2e-3)


@pytest.mark.parametrize("preset", ["gpu", "paper"])
def test_neither_sampling_nor_an_update_reads_a_tensor_back_to_the_host(preset):
    trainer, read = trained(small(preset), 1), []

    class Watch(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            masks = op is torch.ops.aten.index.Tensor and any(x is not None and x.dtype == torch.bool for x in args[1])
            sized_by_data = torch.Tag.dynamic_output_shape in op.tags and op is not torch.ops.aten.index.Tensor
            if masks or sized_by_data or torch.Tag.data_dependent_output in op.tags:
                read.append(op)
            return op(*args, **(kwargs or {}))

    with Watch():
        for _ in range(4):
            trainer.learn()
        assert not read
        trainer.means.drain()
        trainer.learner.recent_latents[0, 0].item()
    assert read


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_each_precision_learns(precision):
    trainer = trained(small(precision=precision, batch=32, actor_every=1, actor_rate=3e-3, critic_rate=3e-3), 1)
    batch = trainer.sample(True, trainer.random)
    first, *_, last = (trainer.learner.update(batch) for _ in range(40))
    assert all(value.dtype == torch.float32 and value.isfinite() for value in last.values())
    for name in ("loss/anchor", "loss/reconstruction", "estimator/error_mps"):
        assert last[name] < 0.8 * first[name], name
