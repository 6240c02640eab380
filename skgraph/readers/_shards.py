"""The files of a MEDS dataset, in groups that can be read one at a time."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from ..containers import blocks
from ..utils import Note, tell

# Small shards are read together, up to about this many events.
_PART_EVENTS = 1_000_000


def data_files(path: Path) -> tuple[Path, list[Path]]:
    """Return the folder that holds a dataset's events, and its files."""
    root = path / "data" if (path / "data").is_dir() else path
    root.stat()
    return root, sorted(root.rglob("[!.]*.parquet")) if root.is_dir() else [root]


def shard_groups(path: Path, apart: bool = False) -> list[list[Path]]:
    """Return groups of files that share no patient. With `apart`, each file is a group."""
    files = data_files(path)[1]
    try:
        sizes = np.array([parquet.read_metadata(name).num_rows for name in files], int)
        groups = [
            files[rows] for rows in blocks(sizes, 1 if apart else _PART_EVENTS) if sizes[rows].any()
        ]
        if len(files) < 2:
            return [files]
        ids = np.concatenate([_patients(name) for name in files])
    except (pa.ArrowException, KeyError):
        # The reader says what is wrong.
        return [files]
    if len(np.unique(ids)) < len(ids):
        fact = "Some patients are in two shards, so the dataset is read whole."
        tell(Note("shards", fact, "If a shard was copied, its events count twice."))
        return [files]
    return groups


def _patients(name: Path) -> np.ndarray:
    ids = parquet.ParquetFile(name).read(["subject_id"])["subject_id"].unique().drop_null()
    return np.array(ids.cast(pa.string()).to_pylist(), str)
