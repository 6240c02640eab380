"""What training needs to know beforehand of graphs that come in parts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...containers import GraphSet, joined_graphs
from ._epoch import n_batches

# Of several parts, a sample of about this many graphs, or nodes, stands for all.
_SAMPLE_GRAPHS, _SAMPLE_NODES = 5_000, 1_000_000


class Overview(NamedTuple):
    """The graphs or a sample of them; every code, and those with values; an epoch's steps."""

    sample: GraphSet
    codes: np.ndarray
    measured: np.ndarray
    n_batches: int


def overview(parts: Sequence[GraphSet], batch_size: int, seed: int) -> Overview:
    """Look through the parts, with one of them in memory at a time."""
    codes = measured = np.empty(0, np.int64)
    n_graphs = n_nodes = n_steps = 0
    for part in parts:
        if part.codes is not None:
            codes = np.union1d(codes, np.unique(part.codes))
        if part.values is not None:
            measured = np.union1d(measured, np.unique(part.codes[~np.isnan(part.values)]))
        n_graphs, n_nodes = n_graphs + len(part), n_nodes + part.n_nodes.sum()
        n_steps += n_batches(part.n_nodes, batch_size)
    if not n_steps:
        raise ValueError("GKIEmbedder learns by telling graphs apart, so it needs two or more.")
    if len(parts) == 1:
        return Overview(parts[0], codes, measured, n_steps)
    rng, share = (
        np.random.RandomState(seed),
        min(_SAMPLE_GRAPHS / n_graphs, _SAMPLE_NODES / n_nodes),
    )
    drawn = [part[rng.permutation(len(part))[: int(np.ceil(share * len(part)))]] for part in parts]
    return Overview(joined_graphs(drawn), codes, measured, n_steps)
