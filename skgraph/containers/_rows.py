"""Row selection, and runs of items packed end to end."""

import itertools
from typing import Any

import numpy as np


def selected_rows(container: Any, key: Any) -> np.ndarray:
    """Return the rows that ``container[key]`` asks for. scikit-learn writes ``[rows, ...]``."""
    if isinstance(key, tuple):
        if len(key) != 2 or not (key[1] is ... or str(key[1]) == str(slice(None))):
            raise IndexError(f"{type(container).__name__} is sliced by row only.")
        key = key[0]
    return np.atleast_1d(np.arange(len(container))[key])


def offsets_of(lengths: Any) -> np.ndarray:
    """Return where each run starts, and then where the last ends."""
    return np.r_[0, np.cumsum(lengths, dtype=np.int64)]


def owners(lengths: np.ndarray) -> np.ndarray:
    """Return the run that each item belongs to."""
    return np.repeat(np.arange(len(lengths)), lengths)


def spans(starts: Any, lengths: np.ndarray) -> np.ndarray:
    """Join the ranges of the given starts and lengths."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def blocks(sizes: np.ndarray, limit: int) -> list[slice]:
    """Slice runs into blocks of about `limit` items, without dividing a run."""
    block = offsets_of(sizes)[:-1] // limit
    cuts = np.r_[np.flatnonzero(np.diff(block, prepend=-1)), len(sizes)].tolist()
    return [slice(*ends) for ends in itertools.pairwise(cuts)]
