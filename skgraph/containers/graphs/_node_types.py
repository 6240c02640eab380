"""Types of node, and how a GraphSet holds them in one array of codes and one of features.

A node's code holds a hash of its type's name, so it means the same in any set. Each type has its
own columns of the features, in which other nodes have zeros.
"""

import zlib
from collections.abc import Mapping

import numpy as np

PATIENT = "patient"
# A code's low bits are the node's own category, and its high bits the type's hash.
_OWN_BITS = 31


def typed_codes(kind: str, categories: np.ndarray) -> np.ndarray:
    """Return the codes of nodes of one type."""
    if not ((categories >= 0) & (categories < 2**_OWN_BITS) & (categories % 1 == 0)).all():
        raise ValueError(f"The codes of {kind!r} must be whole numbers from 0, below 2**31.")
    return categories.astype(np.int64) | (_hash(kind) << _OWN_BITS)


def columns_of(node_types: Mapping[str, int]) -> dict[str, slice]:
    """Return the columns of each type's features."""
    columns, start = {}, 0
    for kind, width in node_types.items():
        columns[kind] = slice(start, start + width)
        start += width
    return columns


def is_of_type(codes: np.ndarray, kind: str) -> np.ndarray:
    """Return which nodes have a type."""
    return codes >> _OWN_BITS == _hash(kind)


def own_cells(codes: np.ndarray, node_types: Mapping[str, int]) -> np.ndarray:
    """Return nodes by features: whether the feature is one of the node's type."""
    cells = np.zeros((len(codes), sum(node_types.values())), bool)
    for kind, columns in columns_of(node_types).items():
        cells[is_of_type(codes, kind), columns] = True
    return cells


def _hash(kind: str) -> int:
    return zlib.crc32(kind.encode())
