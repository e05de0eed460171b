"""The losses, as functions of network outputs. All take and return fp32."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss, softplus


def off_diagonal_square(u: Tensor, v: Tensor) -> Tensor:
    """The mean over i != j of (u_i . v_j)², for u (..., n, d) and v (n, d), in time linear in n.

    The squares of all entries of U Vᵀ sum to those of (UᵀU) ⊙ (VᵀV), and its diagonal is the row-wise product.
    """
    n = len(v)
    return (((u.mT @ u) * (v.T @ v)).sum((-2, -1)) - (u * v).sum(-1).square().sum(-1)) / (n * (n - 1))


def fb_loss(f: Tensor, b: Tensor, discounted_f: Tensor, target_b: Tensor, visits: Tensor) -> Tensor:
    """The TD loss of the successor measure M(s_i, a_i, x_j) = F_i . B_j, summed over F's twins.

    `f` is (twins, n, d). `b` and `target_b` (n, d) embed a state that each row reached, which stands for
    `visits` (n,) discounted visits. `discounted_f` (n, d) is the target F where the row bootstraps, discounted.
    """
    u = torch.cat([f, -discounted_f.expand_as(f)], -1)
    v = torch.cat([b, target_b], -1)
    return (0.5 * off_diagonal_square(u, v) - (visits * (u * v).sum(-1)).mean(-1)).sum()


def orthonormality_loss(b: Tensor) -> Tensor:
    """Least when the second moment of `b` (n, d) is the identity."""
    return 0.5 * off_diagonal_square(b, b) - b.square().sum(-1).mean()


def discriminator_loss(
    discriminator: Callable[[Tensor], Tensor], expert: Tensor, policy: Tensor, mix: Tensor, penalty: float
) -> Tensor:
    """The logistic loss on (x, z) pairs (n, size), with a gradient penalty at the interpolates `mix` (n, 1)."""
    expert_logit, policy_logit = discriminator(torch.cat([expert, policy])).chunk(2)
    between = policy.lerp(expert, mix).requires_grad_()
    (slope,) = torch.autograd.grad(discriminator(between).sum(), between, create_graph=True)
    return (softplus(-expert_logit) + softplus(policy_logit) + penalty * (slope.norm(dim=1) - 1).square()).mean()


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean over the last axis of the entries in `mask`; zero if there are none."""
    return (values * mask).sum(-1) / mask.sum().clamp(min=1)


def effective_rank(b: Tensor) -> Tensor:
    """How many directions the embeddings (n, d) use: the participation ratio of their second moment."""
    moment = b.T @ b
    return moment.trace().square() / moment.square().sum()


def td_loss(value: Tensor, target: Tensor, huber: float) -> Tensor:
    """Half the squared error or, with `huber`, the Huber loss whose slope beyond that error is one."""
    if huber:
        return smooth_l1_loss(value, target.expand_as(value), reduction="none", beta=huber)
    return 0.5 * (value - target).square()
