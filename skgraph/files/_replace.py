"""What a command may replace: only what that command wrote, and never one of its inputs."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ._open import is_path

IsOwn = Callable[[Path], bool]


def require_replaceable(*outputs: tuple[Path | None, IsOwn], inputs: Any = ()) -> None:
    """Raise unless each output is new, empty, or an earlier output of the same command.

    Each output comes with a function that recognises what the command writes. It returns False, or
    raises ValueError, for anything else, such as an earlier output to which the user has added.
    `inputs` are the command's other arguments, at any depth; those that are paths count.
    """
    taken = list(_paths(inputs))
    for path, is_own in outputs:
        if path is None:
            continue
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Name a file.")
        if any(_is_same(path, other) for other in taken):
            raise ValueError(
                f"{path} is named twice: it is an input or another output, and not an earlier "
                "output to replace. Choose another name."
            )
        if path.is_file() and path.stat().st_size and not _recognises(is_own, path):
            raise ValueError(
                f"{path} exists, and is not an earlier output of this kind, or was changed since. "
                "Choose another name, or remove it."
            )
        taken.append(path)


def _recognises(is_own: IsOwn, path: Path) -> bool:
    try:
        return is_own(path)
    except ValueError:
        return False


def _paths(value: Any) -> Iterator[Path]:
    if is_path(value):
        yield Path(value)
    elif isinstance(value, Mapping):
        yield from _paths(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths(item)


def _is_same(first: Path, second: Path) -> bool:
    # A link, or a disk that ignores letter case, gives one file several names.
    if os.path.exists(first) and os.path.exists(second):
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)
