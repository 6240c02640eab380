"""Writing a file, or the files of a folder, whole or not at all."""

import contextlib
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from filelock import FileLock

from ._open import FilePath

_STAGING = ".skgraph-"


@contextlib.contextmanager
def whole_folder(
    folder: Path, *, retiring: Iterable[str] = (), alone: bool = False
) -> Iterator[Path]:
    """Yield an empty folder. If all goes well, what is written there takes its place in `folder`.

    The files named in `retiring` go even if nothing replaces them, and any others stay. With
    `alone`, a second such writer is refused while the first is at work.
    """
    folder.mkdir(parents=True, exist_ok=True)
    _sweep(folder)
    staging = folder / (_STAGING + ("alone" if alone else uuid.uuid4().hex))
    try:
        staging.mkdir(0o700)
    except FileExistsError:
        raise ValueError(f"Another run is writing to {folder}. Name a new folder.") from None
    try:
        with FileLock(staging / "lock"):
            (new := staging / "new").mkdir()
            yield new
            _swap(new, folder, {*os.listdir(new), *retiring})
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a place to write, which becomes `path` only if all goes well."""
    with whole_folder(path.parent) as new:
        yield new / path.name


def holds_files(folder: Path) -> bool:
    """Tell whether a folder holds anything but unfinished writes."""
    return folder.exists() and any(not name.startswith(_STAGING) for name in os.listdir(folder))


def _swap(new: Path, folder: Path, names: set[str]) -> None:
    moves = [(new / name, folder / name) for name in sorted(os.listdir(new), reverse=True)]
    if len(names) > 1:
        # The old files all leave first, so that not even a kill leaves old beside new.
        old = [folder / name for name in names if (folder / name).is_file()]
        moves[:0] = [(path, new.with_name(f"old {path.name}")) for path in old]
    try:
        for source, target in moves:
            source.replace(target)
    except BaseException:
        for source, target in reversed(moves) if len(names) > 1 else ():
            if not source.exists():
                target.replace(source)
        raise


def _sweep(folder: Path) -> None:
    """Remove what killed runs left: it may hold patients' data. A live run holds its lock."""
    for new in folder.glob(f"{_STAGING}*/new"):
        with contextlib.suppress(OSError):
            with FileLock(new.with_name("lock"), timeout=0):
                shutil.rmtree(new)
            shutil.rmtree(new.parent)


def file_hash(path: FilePath) -> str:
    """Return the SHA-256 of a file."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
