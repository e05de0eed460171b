"""Copy a policy with its matrices in half precision. It loads like any other, and one of `gpu` then fits in 16 MB.

python scripts/halve_policy.py POLICY OUT.safetensors
"""

from pathlib import Path

import tyro

from pbfm.agents.policy import policy_file
from pbfm.storage import read_tensors, write_tensors


def main(policy: str, out: Path, /) -> None:
    tensors, header = read_tensors(policy_file(policy), "policy")
    write_tensors(out, "policy", {name: x.half() if x.ndim == 2 else x for name, x in tensors.items()}, header)


if __name__ == "__main__":
    tyro.cli(main)
