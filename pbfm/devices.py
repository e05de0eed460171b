"""The torch device that a user names."""

import torch

from pbfm.errors import require


def checked_device(device: torch.device | str) -> torch.device:
    """The device, if this machine has it."""
    name = str(device)
    kind, _, index = name.partition(":")
    if kind == "cuda" and (index or "0").isdigit():
        found = torch.cuda.device_count()
        require(int(index or 0) < found, f"there is no device {name}: torch sees {found} GPUs. Use --device cpu.")
    else:
        require(name == "cpu", f"the device must be cpu, cuda or cuda:N, not {name!r}")
    return torch.device(name)
