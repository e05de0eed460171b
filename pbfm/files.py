"""Writing a file whole or not at all."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pbfm.errors import UserError


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A draft to write to, which becomes `path` only once it is whole."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
            yield Path(folder, path.name)
            Path(folder, path.name).replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
