"""Writing a file whole, or not at all."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any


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
