"""What a fitted embedder remembers of the nodes' codes and features."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ...containers import GraphSet, offsets_of, own_cells


@dataclass(frozen=True)
class NodeCoding:
    """The codes that training met, their names if they have any, and the features' moments."""

    codes: np.ndarray
    vocabulary: tuple[str, ...] | None
    center: np.ndarray
    scale: np.ndarray
    # Pairs of a code and its ancestor, each by its place among the codes, from 1.
    ancestors: np.ndarray | None = None
    node_types: dict[str, int] | None = None

    @classmethod
    def learn(cls, graphs: GraphSet, codes: np.ndarray, of_patients: bool) -> "NodeCoding":
        """Return the coding of the training graphs, or of a sample of those that have `codes`.

        With `of_patients`, only each graph's first node has features that count.
        """
        features = _features(graphs)
        if of_patients:
            features = features[offsets_of(graphs.n_nodes)[:-1]]
        own = _own_cells(graphs)
        scale = features.std(axis=0, dtype=float, where=own)
        center = features.mean(axis=0, dtype=float, where=own)
        scale = np.where(scale > 0, scale, 1)
        coding = cls(codes, graphs.vocabulary, center, scale, node_types=graphs.node_types)
        return coding.met(graphs, codes)

    def met(self, graphs: GraphSet, codes: np.ndarray) -> "NodeCoding":
        """Return a coding in the graphs' vocabulary, which also has `codes` and their ancestors."""
        own = self.renumbered(self.codes, graphs)
        codes = np.union1d(own[own >= 0], codes)
        ancestors = None
        if graphs.ancestors is not None:
            pairs = graphs.ancestors
            codes = np.union1d(codes, pairs[np.isin(pairs[:, 0], codes), 1])
            pairs = pairs[np.isin(pairs, codes).all(axis=1)]
            ancestors = 1 + np.searchsorted(codes, pairs) if len(pairs) else None
        vocabulary = graphs.vocabulary or self.vocabulary
        return replace(self, codes=codes, vocabulary=vocabulary, ancestors=ancestors)

    def renumbered(self, codes: np.ndarray, graphs: GraphSet) -> np.ndarray:
        """Return codes as the vocabulary of `graphs` numbers them, or -1 if it lacks their name."""
        if self.vocabulary is None or graphs.vocabulary in (None, self.vocabulary):
            return codes
        place = {name: i for i, name in enumerate(graphs.vocabulary or ())}
        return np.array([*(place.get(name, -1) for name in self.vocabulary), -1])[codes]

    def lineage(self) -> sparse.csr_array:
        """Return rows by rows: 1 for each code itself, and for its ancestors."""
        own = np.arange(1, len(self.codes) + 1)
        pairs = np.c_[own, own]
        if self.ancestors is not None:
            pairs = np.vstack([pairs, self.ancestors])
        return sparse.csr_array((np.ones(len(pairs)), pairs.T), shape=(len(own) + 1,) * 2)

    def check(self, graphs: GraphSet, may_grow: bool = False) -> None:
        """Require graphs whose nodes are described as the training graphs' were."""
        fitted = _described(len(self.codes) > 0, len(self.scale))
        given = _described(graphs.codes is not None, _features(graphs).shape[1])
        if given != fitted:
            raise ValueError(f"The embedder was fitted on nodes with {fitted}, but got {given}.")
        if (
            not may_grow
            and None not in (self.vocabulary, graphs.vocabulary)
            and self.vocabulary != graphs.vocabulary
        ):
            raise ValueError(
                "These graphs have another vocabulary than those the embedder was fitted on, so "
                "their codes mean other things. Use the fitted builder's transform, not a new fit."
            )

    def rows(self, graphs: GraphSet) -> np.ndarray:
        """Return each node's place among the codes, from 1, or 0 if it has no known code."""
        if graphs.codes is None:
            return np.zeros(graphs.n_nodes.sum(), np.int64)
        row = np.searchsorted(self.codes, graphs.codes, side="right")
        return np.where(self.codes[row - 1] == graphs.codes, row, 0)

    def features(self, graphs: GraphSet) -> np.ndarray:
        """Return the nodes' standardised features."""
        return np.where(_own_cells(graphs), (_features(graphs) - self.center) / self.scale, 0)


def feature_sums(graphs: GraphSet) -> np.ndarray:
    """Return the sum of each continuous feature over each graph's nodes."""
    return np.add.reduceat(_features(graphs), offsets_of(graphs.n_nodes)[:-1], dtype=float)


def _features(graphs: GraphSet) -> np.ndarray:
    return np.empty((graphs.n_nodes.sum(), 0)) if graphs.features is None else graphs.features


def _own_cells(graphs: GraphSet) -> np.ndarray | bool:
    """Return where the features are a node's own, and not the zeros of another type's columns."""
    return True if graphs.node_types is None else own_cells(graphs.codes, graphs.node_types)


def _described(has_codes: bool, n_features: int) -> str:
    return f"{'codes' if has_codes else 'no codes'} and {n_features} continuous features"
