"""What a fitted embedder remembers of the nodes' codes and features."""

from dataclasses import dataclass

import numpy as np

from ...containers import GraphSet, offsets_of


@dataclass(frozen=True)
class NodeCoding:
    """The codes that training met, their names if they have any, and the features' moments."""

    codes: np.ndarray
    vocabulary: tuple[str, ...] | None
    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def learn(cls, graphs: GraphSet) -> "NodeCoding":
        """Return the coding of the training graphs."""
        codes = np.empty(0, np.int64) if graphs.codes is None else np.unique(graphs.codes)
        features = _features(graphs)
        scale = features.std(axis=0, dtype=float)
        center = features.mean(axis=0, dtype=float)
        return cls(codes, graphs.vocabulary, center, np.where(scale > 0, scale, 1))

    def check(self, graphs: GraphSet) -> None:
        """Require graphs whose nodes are described as the training graphs' were."""
        fitted = _described(len(self.codes) > 0, len(self.scale))
        given = _described(graphs.codes is not None, _features(graphs).shape[1])
        if given != fitted:
            raise ValueError(f"The embedder was fitted on nodes with {fitted}, but got {given}.")
        if (
            None not in (self.vocabulary, graphs.vocabulary)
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
        return (_features(graphs) - self.center) / self.scale


def feature_sums(graphs: GraphSet) -> np.ndarray:
    """Return the sum of each continuous feature over each graph's nodes."""
    return np.add.reduceat(_features(graphs), offsets_of(graphs.n_nodes)[:-1], dtype=float)


def _features(graphs: GraphSet) -> np.ndarray:
    return np.empty((graphs.n_nodes.sum(), 0)) if graphs.features is None else graphs.features


def _described(has_codes: bool, n_features: int) -> str:
    return f"{'codes' if has_codes else 'no codes'} and {n_features} continuous features"
