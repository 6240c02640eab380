"""Training batches that are cut out on a GPU, from graphs that stay there.

Every size is known to the host beforehand, so no step waits for the device. Finding colours would
need such a wait, so here each node has a row of its own.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...containers import GraphSet, blocks
from ..bags import Bags
from ._batch import Batch, Collator, Level
from ._epoch import Epoch

# Edges that the host prepares at once: a rule of thumb, which bounds its memory.
_UPLOAD_EDGES = 5_000_000


class ResidentEpoch(Epoch):
    """An epoch whose only transfer to the device is the order of the graphs."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        graphs, collate = self.graphs, self.collate
        n_edges = _n_heard(graphs, collate)
        scored = np.minimum(graphs.n_nodes, self.loss_nodes or graphs.n_nodes)
        self.sizes = np.stack([graphs.n_nodes, n_edges, scored]).astype(np.int64)
        self.counts = torch.as_tensor(self.sizes, device=collate.device)
        self.starts = self.counts.cumsum(1) - self.counts
        parts = [_uploaded(graphs[rows], collate) for rows in blocks(n_edges, _UPLOAD_EDGES)]
        *self.nodes, self.sources, self.weights = map(torch.cat, zip(*parts, strict=True))

    def __iter__(self) -> Iterator[tuple[Batch, Any]]:
        batches = self.batches()
        order = torch.as_tensor(np.concatenate(batches), device=self.collate.device)
        for rows, known in zip(order.split(list(map(len, batches))), batches, strict=True):
            batch = self._batch(rows, *self.sizes[:, known].sum(axis=1).tolist())
            yield batch, (batch,)

    def _batch(self, rows: Tensor, n_nodes: int, n_edges: int, n_scored: int) -> Batch:
        counts, starts = self.counts[:, rows], self.starts[:, rows]
        first = counts[0].cumsum(0) - counts[0]
        graph, nodes = _spans(starts[0], counts[0], n_nodes)
        owner, edges = _spans(starts[1], counts[1], n_edges)
        codes, degrees, features, n_heard = (values[nodes] for values in self.nodes)
        heard = Bags(_offsets(n_heard), self.sources[edges] + first[owner], self.weights[edges])
        everyone = torch.arange(n_nodes, device=rows.device)
        ones = self.weights.new_ones(n_nodes)
        members = Bags(_offsets(counts[0]), everyone, ones)
        sizes = counts[0].to(ones.dtype)
        scored, stand_ins = everyone, members
        if n_scored < n_nodes:
            shuffled = (graph + torch.rand_like(ones, dtype=torch.float64)).argsort()
            graph, places = _spans(first, counts[2], n_scored)
            scored = shuffled[places]
            stand_ins = Bags(_offsets(counts[2]), everyone[:n_scored], (sizes / counts[2])[graph])
        parts = everyone, heard, members, ones / n_nodes, scored, stand_ins
        levels = [Level(*parts) for _ in range(self.collate.spec.n_layers + 1)]
        return Batch(codes, degrees, features, sizes, levels, self.collate.lineage)


def _n_heard(graphs: GraphSet, collate: Collator) -> np.ndarray:
    """Return each graph's number of edges, with the self-loops that the collator adds."""
    return graphs.n_edges + graphs.n_nodes if collate.spec.is_built_in else graphs.n_edges


def _uploaded(graphs: GraphSet, collate: Collator) -> tuple[Tensor, ...]:
    """Return each node's inputs and edges in, and each edge's source in its graph and weight."""
    adjacency, inputs = collate.nodes(graphs)
    first = np.repeat(graphs.n_nodes.cumsum() - graphs.n_nodes, _n_heard(graphs, collate))
    sources = torch.as_tensor(adjacency.indices - first, dtype=torch.int32, device=collate.device)
    nodes = map(collate.tensor, (*inputs, np.diff(adjacency.indptr)))
    return *nodes, sources, collate.tensor(adjacency.data)


def _spans(starts: Tensor, counts: Tensor, total: int) -> tuple[Tensor, Tensor]:
    """Return, for runs of `counts` from `starts` laid end to end, each item's run and position."""
    run = torch.repeat_interleave(counts, output_size=total)
    shift = starts - counts.cumsum(0) + counts
    return run, torch.arange(total, device=starts.device) + shift[run]


def _offsets(counts: Tensor) -> Tensor:
    return torch.nn.functional.pad(counts.cumsum(0), (1, 0))
