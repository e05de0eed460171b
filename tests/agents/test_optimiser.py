import torch

from pbfm.agents.optimiser import Soap


def fit(largest, steps, rate=0.02):
    """Least squares on inputs whose scales differ thirtyfold, along axes that are not theirs."""
    torch.manual_seed(0)
    mixing = torch.logspace(0, -1.5, 12)[:, None] * torch.linalg.qr(torch.randn(12, 12)).Q
    x, truth, layer = torch.randn(256, 12) @ mixing, torch.randn(5, 12), torch.nn.Linear(12, 5)
    optimiser = torch.optim.Adam(layer.parameters(), rate, (0.9, 0.99)) if largest is None else None
    soap = Soap(layer.parameters(), rate, 0.99, largest or 0)
    for _ in range(steps):
        layer.zero_grad()
        (layer(x) - x @ truth.T).square().mean().backward()
        if optimiser:
            optimiser.step()
        else:
            soap.step(gradients := [weight.grad for weight in layer.parameters()])
            soap.adapt(gradients, 100)
    return layer.weight.detach(), truth


def test_without_preconditioning_it_is_adam():
    torch.testing.assert_close(fit(0, 30)[0], fit(None, 30)[0])


def test_it_finds_the_weak_directions_that_adam_misses():
    (adam, truth), (soap, _) = fit(0, 400), fit(64, 400)
    assert (soap - truth).norm() < 0.7 * (adam - truth).norm()


def test_a_zero_gradient_moves_nothing():
    weight = torch.nn.Parameter(torch.ones(4, 6))
    soap = Soap([weight], 0.1, 0.99, 64)
    for _ in range(25):
        soap.step([torch.zeros(4, 6)])
        soap.adapt([torch.zeros(4, 6)], 100)
    assert torch.equal(weight, torch.ones(4, 6))
