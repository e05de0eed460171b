import pytest
import torch

from pbfm.agents import losses
from pbfm.agents.layers import Normaliser


def test_the_linear_time_form_equals_the_matrix():
    u, v = torch.randn(2, 40, 7, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    expected = (u @ v.T)[~torch.eye(40, dtype=torch.bool)].square().mean()
    torch.testing.assert_close(losses.off_diagonal_square(u, v), expected, rtol=1e-12, atol=0)


@pytest.mark.parametrize("horizon", [1, 3])
def test_fb_learns_the_successor_measure_of_a_small_mdp(horizon):
    torch.manual_seed(0)
    states, discount, n = 4, 0.7, 4096
    # Doubly stochastic, so that the states reached are uniform and the measure's density is 4 times its mass.
    eye = torch.eye(states)
    moves = 0.2 * eye + 0.7 * eye.roll(1, 1) + 0.1 * eye.roll(2, 1)
    truth = states * moves @ torch.linalg.inv(eye - discount * moves)

    f, b = torch.zeros(states, states, requires_grad=True), (2 * eye + 0.2 * torch.randn(4, 4)).requires_grad_()
    optimiser = torch.optim.Adam([f, b], 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 400)
    for _ in range(400):
        path = [torch.randint(states, (n,))]
        for _ in range(horizon):
            path.append(torch.multinomial(moves[path[-1]], 1)[:, 0])
        drawn = torch.randint(horizon, (n,))
        reached = b[torch.stack(path, 1)[torch.arange(n), drawn + 1]]
        following = discount**horizon * f[path[-1]].detach()
        loss = losses.fb_loss(f[path[0]][None], reached, following, reached.detach(), horizon * discount**drawn)
        optimiser.zero_grad()
        (loss + 100 * losses.orthonormality_loss(reached)).backward()
        optimiser.step()
        schedule.step()
    torch.testing.assert_close(f @ b.T, truth, atol=0.12, rtol=0)
    torch.testing.assert_close(b.T @ b / states, eye, atol=0.1, rtol=0)


def test_effective_rank_counts_the_directions_in_use():
    assert losses.effective_rank(torch.eye(8)[:3]) == pytest.approx(3)
    assert losses.effective_rank(torch.ones(5, 8)) == pytest.approx(1)


def test_a_mean_over_no_rows_is_zero():
    assert losses.masked_mean(torch.ones(4), torch.zeros(4)) == 0


def test_the_normaliser_has_the_moments_of_all_its_batches():
    batches = torch.randn(9, 50, 3, generator=torch.Generator().manual_seed(0)) + torch.arange(9.0)[:, None, None]
    normaliser = Normaliser(3, momentum=0.0, floor=0.1)
    for batch in batches:
        normaliser.update(batch)
    torch.testing.assert_close(normaliser.mean, batches.flatten(0, 1).mean(0))
    torch.testing.assert_close(normaliser.variance, batches.flatten(0, 1).var(0, correction=0))
