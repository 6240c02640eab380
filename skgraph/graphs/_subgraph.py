"""The builder for a graph that the user already has."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..containers import KNOWLEDGE_GRAPH, PATIENT, PATIENT_GRAPH, CohortGraph, with_flow
from ._builder import BaseGraphBuilder


class SubgraphBuilder(BaseGraphBuilder):
    """Keep only the training patients in the reference of a graph from PyG.

    It takes rows of the graph that :meth:`CohortGraph.from_pyg` returns. The patients in ``fit``
    and the edges among them become the reference. In ``transform`` a patient keeps their links
    from that reference, and no others. So in cross-validation a held-out patient is heard by
    nobody, just as a future patient would be.

    Nodes of other types all stay in the reference. They should be things that patients share, such
    as wards or drugs, and nothing that was worked out from the patients' outcomes. For nodes that
    belong to one patient, such as visits, give each patient's graph to :class:`GKIEmbedder`.

    A later graph may have more patients, numbered after those it had in ``fit``.

    Attributes
    ----------
    reference_ : object
        The training patients' subgraph, as :class:`CohortGraph` describes it.
    rows_ : ndarray
        Those patients' numbers in the whole graph.

    Examples
    --------
    >>> import skgraph as sg, torch
    >>> from torch_geometric.data import Data
    >>> everyone = 1 - torch.eye(5)
    >>> graph = sg.CohortGraph.from_pyg(Data(torch.eye(5), everyone.nonzero().T))
    >>> sg.SubgraphBuilder().fit(graph[:3]).transform(graph[3:])
    <CohortGraph: 2 patients, 1 relations, mean degree 3.0>
    """

    def fit_transform(self, X: Any, y: Any = None) -> CohortGraph:
        """Make the patients `X` the reference, and return their graph. `y` is ignored."""
        _require_graph(X)
        if X.rows is None:
            raise ValueError(
                "These patients are not nodes of their graph's reference. Fit on rows of "
                "CohortGraph.from_pyg(data), where data has no mask named own."
            )
        if not len(X):
            raise ValueError("The graph has no patients.")
        self.rows_ = np.unique(X.rows)
        self.reference_ = X.reference.among(self.rows_)
        self.n_features_in_ = X.shape[1]
        return self.reference_.adopt(X, self.rows_)

    def transform(self, X: Any) -> CohortGraph:
        """Return the patients `X`, who hear only the fitted reference."""
        check_is_fitted(self)
        _require_graph(X)
        given, fitted = dict(X.reference.features), self.reference_.features
        if len(given[PATIENT]) > self.rows_[-1]:
            given[PATIENT] = given[PATIENT][self.rows_]
        for kind in given | fitted:
            if not (kind in given and kind in fitted and _are_equal(given[kind], fitted[kind])):
                raise ValueError(
                    f"The nodes {kind!r} are not those seen in fit. Keep the earlier nodes and "
                    "their features as they were, and add only patients, after the others."
                )
        if set(X.links) != set(self.reference_.graph().links):
            raise ValueError("The patients have other types of edge than those seen in fit.")
        return self.reference_.adopt(X, self.rows_)

    def __sklearn_tags__(self) -> Tags:
        tags = super(BaseGraphBuilder, self).__sklearn_tags__()
        return with_flow(tags, takes=(PATIENT_GRAPH, KNOWLEDGE_GRAPH), gives=self.gives)


def _require_graph(X: Any) -> None:
    if not isinstance(X, CohortGraph):
        raise TypeError(
            f"SubgraphBuilder takes a CohortGraph, not a {type(X).__name__}. "
            "CohortGraph.from_pyg makes one."
        )


def _are_equal(first: Any, second: Any) -> bool:
    if first.shape != second.shape:
        return False
    differs = first != second
    return not (differs.nnz if sparse.issparse(differs) else differs.any())
