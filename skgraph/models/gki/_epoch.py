"""The batches of a pass over the training graphs, which may come in parts."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...containers import GraphSet, joined_graphs, offsets_of, owners, spans
from ._batch import Batch, Collator

# A node of the paper's network takes about 7 kB while it trains.
_BATCH_NODES = 80_000
# Of several parts, a sample of about this many graphs, or nodes, stands for all: a rule of thumb.
_SAMPLE_GRAPHS, _SAMPLE_NODES = 5_000, 1_000_000


def n_batches(n_nodes: np.ndarray, batch_size: int) -> int:
    """Return the steps in a pass. Each has two graphs or more: one has nothing to be told from."""
    wanted = math.ceil(max(len(n_nodes) / batch_size, n_nodes.sum() / _BATCH_NODES))
    return min(wanted, len(n_nodes) // 2)


@dataclass
class Epoch:
    """Training batches, drawn afresh on each pass so that a graph meets other negatives."""

    graphs: GraphSet
    collate: Collator
    batch_size: int
    loss_nodes: int | None
    rng: np.random.RandomState

    def __len__(self) -> int:
        return n_batches(self.graphs.n_nodes, self.batch_size)

    def __iter__(self) -> Iterator[tuple[Batch, Any]]:
        for rows in self.batches():
            yield self.collate.step(self.graphs[rows], self._sample)

    def batches(self) -> list[np.ndarray]:
        """Return the rows of each batch."""
        order = self.rng.permutation(len(self.graphs))
        if not len(self):
            return []
        if len(self) <= math.ceil(len(order) / self.batch_size):
            return np.array_split(order, len(self))
        # The nodes are the limit, so the large graphs are dealt out evenly.
        order = order[np.argsort(-np.log2(self.graphs.n_nodes[order]).round(), kind="stable")]
        return [order[start :: len(self)] for start in self.rng.permutation(len(self))]

    def _sample(self, n_nodes: np.ndarray) -> np.ndarray | None:
        if self.loss_nodes is None:
            return None
        graph = owners(n_nodes)
        shuffled = np.lexsort((self.rng.random_sample(len(graph)), graph))
        return shuffled[spans(offsets_of(n_nodes)[:-1], np.minimum(n_nodes, self.loss_nodes))]


@dataclass
class EpochInParts:
    """A pass over parts in a random order, with one of them in memory at a time."""

    parts: Sequence[GraphSet]
    epoch_of: Callable[[GraphSet], Epoch]
    n_batches: int
    rng: np.random.RandomState

    def __len__(self) -> int:
        return self.n_batches

    def __iter__(self) -> Iterator[tuple[Batch, Any]]:
        for part in self.rng.permutation(len(self.parts)):
            yield from self.epoch_of(self.parts[part])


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
        if part.node_types is not None and len(parts) > 1:
            raise ValueError("Graphs with types of node cannot come in parts. Give them to fit.")
        if part.codes is not None:
            codes = np.union1d(codes, np.unique(part.codes))
        if part.values is not None:
            measured = np.union1d(measured, np.unique(part.codes[~np.isnan(part.values)]))
        n_graphs += len(part)
        n_nodes += part.n_nodes.sum()
        n_steps += n_batches(part.n_nodes, batch_size)
    if not n_steps:
        raise ValueError("GKIEmbedder learns by telling graphs apart, so it needs two or more.")
    if len(parts) == 1:
        return Overview(parts[0], codes, measured, n_steps)
    rng = np.random.RandomState(seed)
    share = min(_SAMPLE_GRAPHS / n_graphs, _SAMPLE_NODES / n_nodes)
    drawn = [part[rng.permutation(len(part))[: math.ceil(share * len(part))]] for part in parts]
    return Overview(joined_graphs(drawn), codes, measured, n_steps)
