"""What the embedders share: their input, and their tags."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

import skgraph as sg


class Embedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer from graphs to a vector each."""

    _node_types: dict[str, int] | None = None

    def _graphs(self, X: Any, reset: bool) -> sg.GraphSet:
        """Return `X` as a GraphSet whose nodes are described as those seen in fit."""
        if not reset:
            check_is_fitted(self)
        graphs = X if isinstance(X, sg.GraphSet) else sg.GraphSet.from_pyg(X)
        if not len(graphs):
            raise ValueError("There are no graphs.")
        if reset:
            self._node_types = graphs.node_types
        graphs = graphs.with_node_types(self._node_types)
        n_features = 0 if graphs.features is None else graphs.features.shape[1]
        codes = "no codes" if graphs.codes is None else "codes"
        layout = f"{codes} and {n_features} continuous features"
        if reset:
            self._layout = layout
            self._vocabulary = graphs.vocabulary
        elif layout != self._layout:
            raise ValueError(f"It was fitted on nodes with {self._layout}, but got {layout}.")
        elif self._vocabulary and graphs.vocabulary and graphs.vocabulary != self._vocabulary:
            raise ValueError(
                "These graphs have another vocabulary than those seen in fit. Use the fitted "
                "builder's transform, not a new fit."
            )
        return graphs

    def __sklearn_tags__(self) -> Tags:
        return sg.with_flow(super().__sklearn_tags__(), takes="graph set", gives="numbers")


def owners(graphs: sg.GraphSet) -> np.ndarray:
    """Return the graph of each node."""
    return np.repeat(np.arange(len(graphs)), graphs.n_nodes)


def adjacency(graphs: sg.GraphSet, weights: np.ndarray) -> sparse.csr_array:
    """Return one matrix for all the graphs, whose rows are the targets of the edges."""
    first = np.repeat(graphs.n_nodes.cumsum() - graphs.n_nodes, graphs.n_edges)
    sources, targets = graphs.edges.T + first
    return sparse.csr_array((weights, (targets, sources)), shape=(graphs.n_nodes.sum(),) * 2)


def node_labels(graphs: sg.GraphSet) -> np.ndarray:
    """Return the codes, or the in-degrees if there are none."""
    if graphs.codes is not None:
        return graphs.codes
    return adjacency(graphs, np.ones(len(graphs.edges), np.int64)).sum(axis=1)


def positions(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each value's place in the sorted array `known`, or -1."""
    place = np.searchsorted(known, values, side="right") - 1
    return np.where(known[place] == values, place, -1)
