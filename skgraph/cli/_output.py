"""Output files, which are written whole and never over a user's own."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any


def require_own(path: Path | None, require: Callable[[Path], Any]) -> None:
    """Raise if `path` holds something that `require` does not take for an earlier output."""
    if path and path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file.")
    try:
        if path and path.is_file() and path.stat().st_size:
            require(path)
    except ValueError:
        raise ValueError(
            f"{path} exists, and is not an earlier output of this kind. Choose another name."
        ) from None


@contextlib.contextmanager
def staged(path: Path | None) -> Iterator[Any]:
    """Yield a place to write, which becomes `path` only if all goes well."""
    if path is None:
        yield None
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".skgraph-") as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path)
