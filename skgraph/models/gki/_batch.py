"""Batches of graphs, with a row for each colour in place of each node.

Nodes of one Weisfeiler-Lehman colour at depth l have one embedding at layer l. So the layers, the
kernels and the losses run once for each colour, weighted by its count, and give what a pass over
every node does. A colour is a 64-bit hash: two that should differ coincide once in 10**19 pairs.

That is known only of the built-in layers. A user's layer gets a row for each node.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from ...containers import GraphSet, offsets_of, owners
from ..bags import Bags
from ..convs import LayerMaker
from ._coding import NodeCoding

# Degrees up to this have a code each. Above it, a code covers degrees within about 20%: four
# codes to a doubling. These are rules of thumb, which stored weights depend on.
_EXACT_DEGREES, _CODES_PER_DOUBLING = 16, 4
N_DEGREES = 64
# From the graphs' sizes to the nodes that enter the losses over nodes, or None for all.
Sampler = Callable[[np.ndarray], np.ndarray | None]


class Architecture(NamedTuple):
    """What decides the weights' shapes and meaning."""

    n_codes: int
    n_features: int
    use_degree: bool
    encoder: str | LayerMaker
    n_layers: int
    hidden_size: int
    n_landmarks: int
    gamma: float
    pseudo_inverse: bool
    pooling: str
    normalize: bool
    include_inputs: bool

    @property
    def depths(self) -> range:
        """The layers that have landmarks. The nodes' inputs are layer 0."""
        return range(0 if self.include_inputs else 1, self.n_layers + 1)

    @property
    def is_built_in(self) -> bool:
        """Whether the layers are skgraph's own, which get a self-loop on every node."""
        return isinstance(self.encoder, str)


class Level(NamedTuple):
    """The colours of one layer."""

    own: Tensor  # the colour that each had in the layer below
    heard: Bags  # colours by colours of the layer below: the edges in, and any self-loop
    counts: Bags  # graphs by colours: the number of nodes
    shares: Tensor  # each colour's share of the batch's nodes
    scored: Tensor  # the colours that enter the losses over nodes
    scored_counts: Bags  # graphs by scored colours: the number of nodes that each stands for


@dataclass
class Batch:
    """The inputs of the first colours, and the levels above them."""

    codes: Tensor
    degrees: Tensor
    features: Tensor
    n_nodes: Tensor
    levels: list[Level]
    lineage: Bags | None  # codes by codes: each itself, and its ancestors

    def __len__(self) -> int:
        return len(self.n_nodes)


@dataclass(frozen=True)
class Collator:
    """Turn graphs into a Batch."""

    coding: NodeCoding
    spec: Architecture
    device: torch.device
    dtype: torch.dtype = torch.float32

    def __call__(self, graphs: GraphSet, sample: np.ndarray | None = None) -> Batch:
        """Collate `graphs`. Only the nodes in `sample`, if given, enter the losses over nodes."""
        adjacency, inputs = self.nodes(graphs)
        if self.spec.is_built_in:
            levels, example = self._levels_by_color(graphs, adjacency, inputs, sample)
            inputs = tuple(values[example] for values in inputs)
        else:
            levels = self._levels_by_node(graphs.n_nodes, adjacency, sample)
        codes, degrees, features = map(self.tensor, inputs)
        sizes = self.tensor(graphs.n_nodes.astype(float))
        return Batch(codes, degrees, features, sizes, levels, self.lineage)

    def _levels_by_color(
        self,
        graphs: GraphSet,
        adjacency: sparse.csr_array,
        inputs: tuple[np.ndarray, ...],
        sample: np.ndarray | None,
    ) -> tuple[list[Level], np.ndarray]:
        """Return the levels, and a node of each of the first colours."""
        graph = owners(graphs.n_nodes)
        links = _hashed(adjacency, graphs.weights is None and self.spec.encoder != "gcn")
        below, first = _first_colors(*inputs)
        levels = []
        color, example = below, first
        for depth in range(self.spec.n_layers + 1):
            if depth:
                color, example = _next_colors(below, links)
            counts = self._counts(graph, color, np.ones(len(graph)))
            scored, scored_counts = np.arange(len(example)), counts
            if sample is not None:
                scored, position = np.unique(color[sample], return_inverse=True)
                stands_for = (graphs.n_nodes / np.bincount(graph[sample]))[graph[sample]]
                scored_counts = self._counts(graph[sample], position, stands_for)
            levels.append(
                Level(
                    self.tensor(below[example]),
                    self._heard(adjacency[example], below),
                    counts,
                    self.tensor(np.bincount(color) / len(color)),
                    self.tensor(scored),
                    scored_counts,
                )
            )
            below = color
        return levels, first

    def _levels_by_node(
        self, n_nodes: np.ndarray, heard: sparse.csr_array, sample: np.ndarray | None
    ) -> list[Level]:
        """Return levels in which each node is a colour of its own."""
        graph = owners(n_nodes)
        everyone, ones = np.arange(len(graph)), np.ones(len(graph))
        scored = everyone if sample is None else np.sort(sample)
        stands_for = (n_nodes / np.bincount(graph[scored]))[graph[scored]]
        parts = (
            self.tensor(everyone),
            self._bags(heard),
            self._counts(graph, everyone, ones),
            self.tensor(ones / len(ones)),
            self.tensor(scored),
            self._counts(graph[scored], np.arange(len(scored)), stands_for),
        )
        return [Level(*parts) for _ in range(self.spec.n_layers + 1)]

    def step(self, graphs: GraphSet, sampled: Sampler) -> tuple[Batch, tuple[Any, ...]]:
        """Return a training batch, and what its loss needs."""
        batch = self(graphs, sampled(graphs.n_nodes))
        return batch, (batch,)

    @functools.cached_property
    def lineage(self) -> Bags | None:
        """The codes' lineages, if any has an ancestor."""
        return None if self.coding.ancestors is None else self._bags(self.coding.lineage())

    def nodes(self, graphs: GraphSet) -> tuple[sparse.csr_array, tuple[np.ndarray, ...]]:
        """Return the weights with which each node hears the others, and the nodes' inputs."""
        adjacency = self._adjacency(*_edges(graphs), graphs.n_nodes.sum())
        return adjacency, self._inputs(graphs, np.diff(adjacency.indptr) - self.spec.is_built_in)

    def _adjacency(
        self, source: np.ndarray, target: np.ndarray, weights: np.ndarray, n_nodes: int
    ) -> sparse.csr_array:
        """Return the edges by target, as the layers take them.

        Parallel edges stay apart, which SciPy's own conversion would not allow.
        """
        if self.spec.is_built_in:
            source, target = (np.r_[ends, np.arange(n_nodes)] for ends in (source, target))
            weights = np.r_[weights, np.ones(n_nodes)]
        order = np.argsort(target, kind="stable")
        starts = offsets_of(np.bincount(target, minlength=n_nodes))
        adjacency = sparse.csr_array((weights[order], source[order], starts), (n_nodes, n_nodes))
        if self.spec.encoder == "gcn":
            _normalize_symmetrically(adjacency)
        return adjacency

    def _inputs(self, graphs: GraphSet, degree: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the nodes' codes, with 0 for none or unknown; their degrees; and features."""
        coarse = _EXACT_DEGREES + _CODES_PER_DOUBLING * np.log2(
            degree.clip(_EXACT_DEGREES) / _EXACT_DEGREES
        )
        degrees = np.minimum(degree, coarse.clip(max=N_DEGREES - 1)).astype(np.int64)
        if not self.spec.use_degree:
            degrees[:] = 0
        return self.coding.rows(graphs), degrees, self.coding.features(graphs)

    def _heard(self, rows: sparse.csr_array, below: np.ndarray) -> Bags:
        shape = (rows.shape[0], below.max() + 1)
        heard = sparse.csr_array((rows.data, below[rows.indices], rows.indptr), shape=shape)
        # Attention is not linear in the weights, so its edges stay apart.
        if self.spec.encoder != "gat":
            heard.sum_duplicates()
        return self._bags(heard)

    def _counts(self, graph: np.ndarray, color: np.ndarray, weight: np.ndarray) -> Bags:
        return self._bags(sparse.csr_array((weight, (graph, color))))

    def _bags(self, matrix: sparse.csr_array) -> Bags:
        return Bags(*map(self.tensor, (matrix.indptr, matrix.indices, matrix.data)))

    def tensor(self, values: np.ndarray) -> Tensor:
        """Move an array to the device."""
        dtype = self.dtype if values.dtype.kind == "f" else torch.int64
        return torch.as_tensor(values, dtype=dtype, device=self.device)


def _edges(graphs: GraphSet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the sources, targets and weights, with the nodes numbered through the batch."""
    source, target = graphs.edges.T + np.repeat(offsets_of(graphs.n_nodes)[:-1], graphs.n_edges)
    weights = np.ones(len(source)) if graphs.weights is None else graphs.weights.astype(float)
    return source, target, weights


def _normalize_symmetrically(adjacency: sparse.csr_array) -> None:
    """Scale the weights in place, as a GCN does."""
    scale = np.add.reduceat(adjacency.data, adjacency.indptr[:-1]) ** -0.5
    adjacency.data *= np.repeat(scale, np.diff(adjacency.indptr)) * scale[adjacency.indices]


def _scramble(values: np.ndarray) -> np.ndarray:
    """Hash each number."""
    return pd.util.hash_array(values.view(f"u{values.itemsize}").astype(np.uint64) + np.uint64(1))


def _group(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's colour, counted from zero, and one node of each colour."""
    color, distinct = pd.factorize(hashes)
    example = np.empty(len(distinct), np.int64)
    example[color] = np.arange(len(color))
    return color, example


def _first_colors(*inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Colour nodes by their rows of `inputs`."""
    hashes = np.zeros(len(inputs[0]), np.uint64)
    for values in inputs:
        columns = values.reshape(len(values), -1)
        place = _scramble(np.arange(columns.shape[1])) | np.uint64(1)
        hashes = _scramble(hashes) + _scramble(columns.ravel()).reshape(columns.shape) @ place
    return _group(hashes)


def _hashed(adjacency: sparse.csr_array, is_uniform: bool) -> sparse.csr_array:
    """Return `adjacency` with an odd hash in place of each weight."""
    data = np.full(adjacency.nnz, 1, np.uint64)
    if not is_uniform:
        data |= _scramble(adjacency.data)
    return sparse.csr_array((data, adjacency.indices, adjacency.indptr), shape=adjacency.shape)


def _next_colors(color: np.ndarray, links: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Colour nodes by their own colour, and the colours and hashed weights that they hear."""
    own = _scramble(np.arange(color.max() + 1))
    return _group(_scramble(own)[color] + links @ own[color])
