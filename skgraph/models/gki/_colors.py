"""Weisfeiler-Lehman colours, which find the nodes that a layer cannot tell apart.

A colour is a 64-bit hash, so two that should differ coincide about once in 10**19 pairs.
"""

import numpy as np
import pandas as pd
from scipy import sparse


def scramble(values: np.ndarray) -> np.ndarray:
    """Hash each number."""
    return pd.util.hash_array(values.view(f"u{values.itemsize}").astype(np.uint64) + np.uint64(1))


def group(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's colour, counted from zero, and one node of each colour."""
    color, distinct = pd.factorize(hashes)
    example = np.empty(len(distinct), np.int64)
    example[color] = np.arange(len(color))
    return color, example


def initial(*inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Colour nodes by their rows of `inputs`."""
    hashes = np.zeros(len(inputs[0]), np.uint64)
    for values in inputs:
        columns = values.reshape(len(values), -1)
        place = scramble(np.arange(columns.shape[1])) | np.uint64(1)
        hashes = scramble(hashes) + scramble(columns.ravel()).reshape(columns.shape) @ place
    return group(hashes)


def hashed(adjacency: sparse.csr_array, is_uniform: bool) -> sparse.csr_array:
    """Return `adjacency` with an odd hash in place of each weight."""
    data = np.full(adjacency.nnz, 1, np.uint64)
    if not is_uniform:
        data |= scramble(adjacency.data)
    return sparse.csr_array((data, adjacency.indices, adjacency.indptr), shape=adjacency.shape)


def refine(color: np.ndarray, links: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Colour nodes by their own colour, and the colours and `hashed` weights that they hear."""
    own = scramble(np.arange(color.max() + 1))
    return group(scramble(own)[color] + links @ own[color])
