"""From a CohortGraph to the tensors of one batch of patients."""

import functools
import warnings
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from ...containers import PATIENT, CohortGraph, Relation, offsets_of, owners
from ..bags import Bags
from ._layers import SparseRows, weighted_sum

Nodes = dict[str, np.ndarray]
# A rule of thumb: with fewer cells filled than this, a sparse product is the quicker.
_SPARSE_SHARE = 0.15


class Schema(NamedTuple):
    """The feature width of each node type of a graph, and its relations. Codes are kept apart."""

    widths: dict[str, int]
    relations: tuple[Relation, ...]
    codes: tuple[tuple[Relation, int], ...] = ()

    @classmethod
    def of(cls, graph: CohortGraph) -> "Schema":
        """Read the schema off a graph."""
        nodes = graph.reference.features
        widths = {kind: x.shape[1] for kind, x in nodes.items() if not sparse.issparse(x)}
        codes = {
            r: nodes[r.source].shape[1] for r in graph.links if sparse.issparse(nodes.get(r.source))
        }
        relations = [
            r for r in dict.fromkeys([*graph.links, *graph.reference.edges]) if r not in codes
        ]
        return cls(widths | {PATIENT: graph.shape[1]}, tuple(relations), tuple(codes.items()))

    def into(self, kind: str) -> list[Relation]:
        """Return the relations along which nodes of a type hear from others."""
        return [relation for relation in self.relations if relation.target == kind]

    def within(self, hops: int) -> list[str]:
        """Return the node types that reach a patient in at most `hops` steps."""
        kinds = [PATIENT]
        for _ in range(hops):
            kinds += [relation.source for kind in kinds for relation in self.into(kind)]
            kinds = list(dict.fromkeys(kinds))
        return kinds


class Hop(NamedTuple):
    """What one layer needs to update the nodes of one type."""

    own: torch.Tensor | None  # positions of these nodes among the layer's inputs; None for all
    heard: Any  # built in: sparse weights, with the sources of each relation side by side


@dataclass
class Batch:
    """The patients of a batch, and every node that can reach them."""

    features: torch.Tensor | SparseRows
    inputs: dict[str, tuple[Any, torch.Tensor | None]]  # a table and the rows in use; None for all
    hops: list[dict[str, Hop]]
    size: int
    codes: torch.Tensor | SparseRows | None  # sparse; the sum of each patient's codes
    member: int | None  # the one member that the batch is for; None for all

    def __len__(self) -> int:
        return self.size


class Sample(NamedTuple):
    """A draw of each node's neighbours, by their weights, that is the same in every batch."""

    size: int
    seed: int

    def of(self, means: sparse.csr_array) -> sparse.csr_array:
        """Return the weights of a mean over the drawn neighbours."""
        degrees = np.diff(means.indptr)
        is_large = np.repeat(degrees > self.size, degrees)
        if not is_large.any():
            return means
        # One wait for each source: nodes then share neighbours, which keeps batches small.
        waits = np.random.default_rng(self.seed).standard_exponential(means.shape[1])
        entries, large = np.flatnonzero(is_large), degrees[degrees > self.size]
        order = np.lexsort((waits[means.indices[entries]] / means.data[entries], owners(large)))
        drawn = entries[order[offsets_of(large)[:-1, None] + np.arange(self.size)]]
        sampled = means.copy()
        sampled.data[entries] = 0
        sampled.data[drawn] = 1 / self.size
        sampled.eliminate_zeros()
        return sampled


class BaseBatcher:
    """Cut a graph into batches that give the same outputs as the whole graph."""

    def __init__(
        self, graph: CohortGraph, n_layers: int, dtype: torch.dtype, device: torch.device
    ) -> None:
        self.schema, self.n_layers = Schema.of(graph), n_layers
        self.dtype, self.device = dtype, device
        reference = graph.reference
        # The graph's own patients follow the reference's, with edges into them only.
        known = reference.features.get(PATIENT, graph.features[:0])
        self.first = len(known)
        features: Any = {kind: reference.features.get(kind) for kind in self.schema.widths}
        features[PATIENT] = np.vstack([known, graph.features])
        self.codes = [(graph.links[r], reference.features[r.source]) for r, _ in self.schema.codes]
        self.features = {kind: self._tensor(x) for kind, x in features.items()}
        self.weights = {}
        for relation in self.schema.relations:
            weights = reference.edges[relation]
            if relation.target == PATIENT:
                weights = sparse.vstack([weights, graph.links[relation]], format="csr")
            shape = weights.shape[0], len(features[relation.source])
            parts = weights.data, weights.indices, weights.indptr
            self.weights[relation] = sparse.csr_array(parts, shape)

    @property
    def is_reused(self) -> bool:
        """Whether to lay out batches for many passes, which pays in training on a processor."""
        return self.dtype == torch.float32 and self.device.type == "cpu"

    def batch(self, rows: np.ndarray, member: int | None = None, learn: bool = False) -> Batch:
        """Return the batch of the patients at the ascending positions `rows`.

        It is for every member unless one is named. Gradients can pass through it only with `learn`.
        """
        inputs, hops = self._for_layers(rows, learn)
        features = self._packed(self.features[PATIENT], rows + self.first, learn)
        codes = None
        if self.codes:
            sums = sparse.hstack([links[rows] @ x for links, x in self.codes], "csr")
            codes = self._sparse_rows(sums, learn)
        return Batch(features, inputs, hops, len(rows), codes, member)

    def _for_layers(self, rows: np.ndarray, learn: bool) -> tuple[Any, Any]:
        """Return a batch's `inputs` and `hops`."""
        raise NotImplementedError

    def _packed(self, table: torch.Tensor, rows: np.ndarray, learn: bool) -> Any:
        """Return some rows, as a sparse matrix if they are mostly encoded categories."""
        if not self.is_reused:
            return table[rows]
        x = table.numpy().take(rows, axis=0)
        cells = np.flatnonzero(x != 0)
        if len(cells) >= _SPARSE_SHARE * x.size:
            return torch.from_numpy(x)
        starts = cells.searchsorted(np.arange(len(x) + 1) * x.shape[1])
        matrix = sparse.csr_array((x.take(cells), cells % x.shape[1], starts), shape=x.shape)
        return self._sparse_rows(matrix, learn)

    def _sparse_rows(self, matrix: sparse.csr_array, learn: bool) -> torch.Tensor | SparseRows:
        if not self.is_reused:
            return self._sparse(matrix)
        return SparseRows(_bags(matrix), _bags(matrix.tocsc()) if learn else None)

    def _positions(self, among: np.ndarray, nodes: np.ndarray) -> torch.Tensor | None:
        if len(among) == len(nodes):
            return None
        return torch.as_tensor(np.searchsorted(among, nodes), device=self.device)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, dtype=self.dtype, device=self.device)

    def _sparse(self, matrix: sparse.csr_array) -> torch.Tensor:
        matrix = matrix.sorted_indices()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
            return torch.sparse_csr_tensor(
                torch.tensor(matrix.indptr),
                torch.tensor(matrix.indices),
                torch.tensor(matrix.data, dtype=self.dtype),
                size=matrix.shape,
                device=self.device,
                check_invariants=False,
            )


class Batcher(BaseBatcher):
    """Batches for the built-in layers.

    The means that feed the first layer hold no learnt weight, so they are taken once here, over
    every neighbour. With a `sample`, later layers hear only some, which bounds a batch's size.
    """

    def __init__(
        self,
        graph: CohortGraph,
        n_layers: int,
        dtype: torch.dtype,
        device: torch.device,
        sample: Sample | None = None,
    ) -> None:
        super().__init__(graph, n_layers, dtype, device)
        means = {relation: row_means(weights) for relation, weights in self.weights.items()}
        self.weights = means
        if sample is not None and n_layers > 1:
            self.weights = {relation: sample.of(weights) for relation, weights in means.items()}
        self.nodes, _ = self._reach(np.arange(len(graph)))
        aggregate = weighted_sum()
        self.packed: dict[str, Any] = {}
        self.inputs = {
            kind: torch.hstack(
                [self.features[kind][nodes]]
                + [
                    aggregate(self.features[r.source], self._sparse(means[r][nodes]))
                    for r in self.schema.into(kind)
                ]
            )
            for kind, nodes in self.nodes.items()
        }

    def _for_layers(self, rows: np.ndarray, learn: bool) -> tuple[Any, Any]:
        nodes, steps = self._reach(rows)
        convert = functools.partial(self._sparse_rows, learn=learn)
        inputs = {kind: self._inputs(kind, used, len(rows), learn) for kind, used in nodes.items()}
        hops = [
            {kind: self._hop(kind, targets[kind], sources, convert) for kind in targets}
            for sources, targets in steps
        ]
        return inputs, hops

    def _inputs(self, kind: str, nodes: np.ndarray, size: int, learn: bool) -> tuple[Any, Any]:
        table, among = self.inputs[kind], self.nodes[kind]
        # Only a copy that is no longer than the batch keeps memory linear.
        if not self.is_reused or len(nodes) > size:
            return table, self._positions(among, nodes)
        if len(nodes) < len(among):
            return self._packed(table, among.searchsorted(nodes), learn), None
        if kind not in self.packed:
            self.packed[kind] = self._packed(table, np.arange(len(among)), learn=True)
        return self.packed[kind], None

    def _reach(self, rows: np.ndarray) -> tuple[Nodes, list[tuple[Nodes, Nodes]]]:
        """Return the first layer's nodes, and the (sources, targets) of each later layer."""
        targets = {PATIENT: rows + self.first}
        steps: list[tuple[Nodes, Nodes]] = []
        for _ in range(self.n_layers - 1):
            wanted = defaultdict(list)
            for kind, nodes in targets.items():
                wanted[kind].append(nodes)
                for relation in self.schema.into(kind):
                    wanted[relation.source].append(self.weights[relation][nodes].indices)
            sources = {kind: np.unique(np.concatenate(parts)) for kind, parts in wanted.items()}
            steps.insert(0, (sources, targets))
            targets = sources
        return targets, steps

    def _hop(self, kind: str, nodes: np.ndarray, sources: Nodes, convert: Any) -> Hop:
        parts = [self.weights[r][nodes][:, sources[r.source]] for r in self.schema.into(kind)]
        weights = convert(sparse.hstack(parts, format="csr")) if parts else None
        return Hop(self._positions(sources[kind], nodes), weights)


def _bags(matrix: Any) -> Bags:
    starts, columns = (torch.tensor(x, dtype=torch.int32) for x in (matrix.indptr, matrix.indices))
    return Bags(starts, columns, torch.tensor(matrix.data, dtype=torch.float32))


def row_means(weights: sparse.csr_array) -> sparse.csr_array:
    """Scale each row to add up to one, so that a weighted sum is the paper's mean (equation 3)."""
    totals = np.repeat(weights.sum(axis=1, dtype=float), np.diff(weights.indptr))
    data = weights.data / np.where(totals > 0, totals, 1)
    return sparse.csr_array((data, weights.indices, weights.indptr), weights.shape)
