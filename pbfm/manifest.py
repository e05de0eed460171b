"""The manifest of a bundle: a versioned description, with checksums of itself and of the files beside it."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pbfm.errors import UserError, require

MANIFEST_FILE = "bundle.json"
BUNDLE_VERSION = 1
_KIND = "pbfm bundle"


def write_manifest(folder: Path, description: Mapping[str, Any]) -> None:
    """Seal the files that are now in `folder`."""
    files = {path.name: _file_checksum(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST_FILE}
    manifest = {"kind": _KIND, "version": BUNDLE_VERSION, **description, "files": files}
    text = json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=1)
    (folder / MANIFEST_FILE).write_text(text + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest, once it and every file that it lists have matched their checksums."""
    path = folder / MANIFEST_FILE
    require(path.is_file(), f"{folder} is not a bundle: it has no {MANIFEST_FILE}. Make one with `pbfm export`.")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}") from error
    require(isinstance(manifest, dict) and manifest.get("kind") == _KIND, f"{path} is not a pbfm bundle's manifest")
    version = manifest.get("version")
    require(version == BUNDLE_VERSION, f"{folder} has format version {version}; upgrade pbfm to read it")

    damaged = "is damaged or was edited: it does not match its checksum. Export the bundle again."
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    require(manifest.get("checksum") == _checksum(content), f"{path} {damaged}")
    for name, checksum in manifest["files"].items():
        require(Path(name).name == name and (folder / name).is_file(), f"the bundle {folder} lacks its {name}")
        require(_file_checksum(folder / name) == checksum, f"{folder / name} {damaged}")
    return manifest


def _checksum(manifest: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
