"""What graph builders share."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags

from ..containers._cohort_graph import PATIENT, CohortGraph, Reference, Relation
from ..containers._encoder import TableEncoder
from ..containers._table import check_table
from ..containers._tags import PATIENT_GRAPH, TABLE, with_flow

Links = dict[Relation, sparse.csr_array]


class BaseGraphBuilder(TransformerMixin, BaseEstimator, ABC, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """The base of a graph builder: write ``fit_transform`` and ``transform``.

    It supplies ``fit`` and the tags, and keeps ``set_output`` from turning a graph into a
    DataFrame.

    Attributes
    ----------
    takes : str, default="table"
        Set on the class: "table", "numbers" or "histories".
    gives : str, default="patient graph"
        Likewise: "patient graph", "knowledge graph" or "graph set".

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.neighbors import NearestNeighbors
    >>> class NearestBuilder(sg.BaseGraphBuilder):
    ...     def fit_transform(self, X, y=None):
    ...         self.encoder_ = sg.TableEncoder()
    ...         features = self.encoder_.fit_transform(sg.check_table(self, X, reset=True))
    ...         self.search_ = NearestNeighbors().fit(features)
    ...         self.graph_ = sg.CohortGraph.from_edges(features, self.search_.kneighbors_graph())
    ...         return self.graph_
    ...
    ...     def transform(self, X):
    ...         table = sg.check_table(self, X, reset=False)
    ...         features = self.encoder_.transform(table)
    ...         return self.graph_.link(features, self.search_.kneighbors_graph(features))
    >>> X, y = sg.make_cohort(100, random_state=0)
    >>> NearestBuilder().fit(X[:90]).transform(X[90:])
    <CohortGraph: 10 patients, 1 relations, mean degree 5.0>
    """

    takes: ClassVar[str] = TABLE
    gives: ClassVar[str] = PATIENT_GRAPH

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs | {"auto_wrap_output_keys": None})

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the training rows `X`, as ``fit_transform`` does."""
        self.fit_transform(X, y)
        return self

    @abstractmethod
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn from the training rows, and return their graph."""

    @abstractmethod
    def transform(self, X: Any) -> Any:
        """Return the graph of new patients, each of whom is unaffected by the others."""

    def set_output(self, *, transform: Any = None) -> Self:
        """Do nothing: the output is always a graph."""
        return self

    def __sklearn_tags__(self) -> Tags:
        return with_flow(super().__sklearn_tags__(), takes=self.takes, gives=self.gives)


class GraphBuilder(BaseGraphBuilder):
    """Learn a reference graph from the training rows, and link any rows to it."""

    encoder: Any

    @abstractmethod
    def _build(self, frame: pd.DataFrame, features: np.ndarray, y: Any) -> Reference:
        """Return the reference graph of the training rows."""

    @abstractmethod
    def _link(self, frame: pd.DataFrame, features: np.ndarray) -> Links:
        """Return the links of new rows to the reference."""

    def fit_transform(self, X: Any, y: Any = None) -> CohortGraph:
        """Learn the reference graph, and return its patients as a :class:`CohortGraph`.

        This is not ``fit(X).transform(X)``: here no patient is their own neighbour. Only the
        encoder sees `y`.
        """
        frame = check_table(self, X, reset=True)
        self.encoder_ = self._new_encoder()
        features = as_features(self.encoder_.fit_transform(frame, y))
        self.reference_ = self._build(frame, features, y)
        links = {key: rows for key, rows in self.reference_.edges.items() if key.target == PATIENT}
        return CohortGraph(features, links, self.reference_)

    def transform(self, X: Any) -> CohortGraph:
        """Link each row of `X`, as a new patient, to the reference graph."""
        frame = check_table(self, X, reset=False)
        features = as_features(self.encoder_.transform(frame))
        return CohortGraph(features, self._link(frame, features), self.reference_)

    def _new_encoder(self) -> Any:
        return TableEncoder() if self.encoder is None else clone(self.encoder)


def as_features(encoded: Any) -> np.ndarray:
    """Copy an encoder's output into a dense array of node features."""
    dense = encoded.toarray() if sparse.issparse(encoded) else encoded
    features = np.array(dense, dtype=np.float32, order="C")
    if not np.isfinite(features).all():
        raise ValueError(
            "The encoder returned missing or infinite values. Use one that imputes, such as "
            "TableEncoder."
        )
    return features
