"""Training in several processes, as torchrun starts them. In a single process, none of this costs anything."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed._functional_collectives import all_reduce, wait_tensor


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def averaged(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """Each tensor's mean over all processes. They travel as one bucket, in a call that can be traced."""
    if world_size() == 1:
        return tensors
    bucket = torch.cat([tensor.flatten() for tensor in tensors])
    total = wait_tensor(all_reduce(bucket, "sum", cast(dist.ProcessGroup, dist.group.WORLD)))
    parts = (total / world_size()).split([x.numel() for x in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def largest(*values: float) -> list[float]:
    """Each value's maximum over all processes, so that all decide alike on time and on signals."""
    tensor = torch.tensor(values, dtype=torch.float64)
    if world_size() > 1:
        dist.all_reduce(tensor, dist.ReduceOp.MAX)
    return tensor.tolist()


@contextmanager
def process_group(device: str) -> Iterator[None]:
    """Join the other processes, if torchrun started any. The device `cuda` then means each one's own GPU."""
    if device.startswith("cuda:"):
        torch.cuda.set_device(device)  # new streams and graphs belong to the current device
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("gloo" if device == "cpu" else "cpu:gloo,cuda:nccl")
    try:
        yield
    finally:
        dist.destroy_process_group()
