"""Files of named tensors with a JSON header: versioned, checksummed, atomic, and never able to run code."""

import json
import os
import shutil
import zlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from pbfm.errors import UserError, require

FORMAT_VERSION = 1


def write_tensors(path: Path, kind: str, tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
    """Replace `path` in one step. If the write fails or is killed, the file that was there survives."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    # safetensors refuses tensors that share memory. Copying only those spares a second copy of replay.
    owners = Counter(tensor.untyped_storage().data_ptr() for tensor in tensors.values())
    tensors = {name: x.clone() if owners[x.untyped_storage().data_ptr()] > 1 else x for name, x in tensors.items()}
    text = json.dumps(header)
    metadata = {
        "kind": kind,
        "version": str(FORMAT_VERSION),
        "header": text,
        "checksum": checksum(tensors, text),
    }
    # safetensors writes a private file of a random name first. In this folder, the next write clears a killed one's.
    scratch = path.with_name(f"{path.name}.partial")
    try:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        save_file(tensors, partial := scratch / path.name, metadata)
        partial.chmod(scratch.stat().st_mode & 0o666)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, SafetensorError) as error:
        raise UserError(f"could not write {path}: {error}. What was saved before is intact.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def read_header(path: Path, kind: str) -> dict[str, Any]:
    """A file's header alone, without reading or checking its tensors."""
    return json.loads(_metadata(path, kind)["header"])


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and header of a file that `write_tensors` wrote as this `kind`."""
    metadata = _metadata(path, kind)
    with safe_open(path, "pt") as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    intact = checksum(tensors, metadata["header"]) == metadata.get("checksum")
    require(intact, f"{path} is damaged: its contents do not match its checksum")
    return tensors, json.loads(metadata["header"])


def checksum(tensors: Mapping[str, Tensor], text: str = "") -> str:
    value = zlib.crc32(text.encode())
    for name in sorted(tensors):
        value = zlib.crc32(f"{name}{list(tensors[name].shape)}".encode(), value)
        value = zlib.crc32(tensors[name].cpu().flatten().view(torch.uint8).numpy().data, value)
    return f"{value:08x}"


def _metadata(path: Path, kind: str) -> dict[str, str]:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise UserError(f"cannot read {path}: {error}") from error
    require(metadata.get("kind") == kind and "header" in metadata, f"{path} is not a pbfm {kind} file")
    version = metadata.get("version")
    require(version == str(FORMAT_VERSION), f"{path} has format version {version}; upgrade pbfm to read it")
    return metadata
