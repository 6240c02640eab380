"""What training leaves behind, as plain arrays, and the embedding of graphs with it."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from ...containers import GraphSet, blocks
from ..training import Weights, restore
from ._batch import Architecture, Collator
from ._coding import NodeCoding, feature_sums
from ._network import Encoder
from ._whitening import Whitening

# A node costs about as much as this many edges.
_EDGES_PER_NODE = 100
# Nodes embedded at once. On a processor, few enough to stay in its cache.
_BLOCK_NODES = {"cpu": 2_000, "cuda": 200_000}


def costs(graphs: GraphSet) -> np.ndarray:
    """Return the work in each graph, counted in nodes."""
    return graphs.n_nodes + graphs.n_edges // _EDGES_PER_NODE


@dataclass(frozen=True)
class Fitted:
    """A trained encoder. The heads play no part in a vector, and serve only a warm start."""

    coding: NodeCoding
    spec: Architecture
    weights: Weights
    heads: Weights
    whitening: Whitening | None = None

    @property
    def n_outputs(self) -> int:
        """The length of a vector."""
        n_pooled = 2 * self.spec.n_landmarks * len(self.spec.depths)
        return n_pooled + (self.spec.n_features if self.whitening else 0)

    def whitened(self, graphs: GraphSet, layer_decay: float, device: torch.device) -> "Fitted":
        """Return a copy that whitens by the moments of `graphs`."""
        pooled = np.vstack([values for _, values in self._pooled(graphs, device)])
        return replace(self, whitening=Whitening.learn(pooled, feature_sums(graphs), layer_decay))

    def embed(self, graphs: GraphSet, device: torch.device) -> np.ndarray:
        """Return a vector for each graph."""
        self.coding.check(graphs)
        vectors = np.empty((len(graphs), self.n_outputs), np.float32)
        sums = feature_sums(graphs)
        for rows, values in self._pooled(graphs, device):
            whole = self.whitening(values, sums[rows]) if self.whitening else values
            vectors[rows] = whole.reshape(len(values), -1)
        return vectors

    def _pooled(self, graphs: GraphSet, device: torch.device) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield blocks of rows, with their values of shape (graphs, layers, 2 * landmarks)."""
        encoder = restore(functools.partial(Encoder, self.spec), self.weights, device)
        encoder.requires_grad_(False)
        collate = Collator(self.coding, self.spec, device, torch.float64)
        for rows in blocks(costs(graphs), _BLOCK_NODES.get(device.type, _BLOCK_NODES["cpu"])):
            yield rows, encoder(collate(graphs[rows])).numpy(force=True)
