"""Output files, which are never written over a user's own."""

from collections.abc import Callable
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
