"""The base of every graph builder."""

from abc import ABC
from collections.abc import Hashable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..containers import (
    DENSE_CODES,
    PATIENT_GRAPH,
    TABLE,
    CohortGraph,
    TableEncoder,
    check_table,
    with_flow,
    with_traits,
)


class BaseGraphBuilder(TransformerMixin, BaseEstimator, ABC, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """The base of a graph builder: write ``learn`` and ``link``.

    It validates the table and encodes it, by the parameter ``encoder`` if there is one, and keeps
    ``set_output`` from turning a graph into a DataFrame. ``get_feature_names_out`` names the
    patients' features. A builder of histories, or one that makes its own features, writes
    ``fit_transform`` and ``transform`` instead.

    A builder links new patients to the training graph, and never to each other. One that makes a
    graph for each patient sets ``gives = "graph set"``, and returns a :class:`GraphSet`. It must
    read histories through ``histories.known()``.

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
    ...     def learn(self, table, features, y):
    ...         self.search_ = NearestNeighbors().fit(features)
    ...         return sg.CohortGraph.from_edges(features, self.search_.kneighbors_graph())
    ...
    ...     def link(self, table, features):
    ...         return self.search_.kneighbors_graph(features)
    >>> X, y = sg.make_cohort(100, random_state=0)
    >>> NearestBuilder().fit(X[:90]).transform(X[90:])
    <CohortGraph: 10 patients, 1 relations, mean degree 5.0>
    """

    takes: ClassVar[str] = TABLE
    gives: ClassVar[str] = PATIENT_GRAPH
    _columns: list[Hashable]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs | {"auto_wrap_output_keys": None})

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the training rows `X`, as ``fit_transform`` does."""
        self.fit_transform(X, y)
        return self

    def learn(self, table: pd.DataFrame, features: np.ndarray, y: Any) -> CohortGraph:
        """Return the graph of the training rows, made by :meth:`CohortGraph.from_edges`."""
        raise NotImplementedError(f"{type(self).__name__} must write learn or fit_transform.")

    def link(self, table: pd.DataFrame, features: np.ndarray) -> Any:
        """Return the links of new rows to that graph, as :meth:`CohortGraph.link` takes them."""
        raise NotImplementedError(f"{type(self).__name__} must write link or transform.")

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn from the training rows, and return their graph.

        This is not ``fit(X).transform(X)``: here no patient is their own neighbour.
        """
        table, self.encoder_ = check_table(self, X, reset=True), new_encoder(self)
        encoded = self.encoder_.fit_transform(self._own_columns(table), y)
        graph = self.learn(table, as_features(encoded), y)
        self.reference_ = graph.reference
        return graph

    def transform(self, X: Any) -> Any:
        """Return the graph of new patients, each of whom is unaffected by the others."""
        table = check_table(self, X, reset=False)
        features = as_features(self.encoder_.transform(self._own_columns(table)))
        return self.reference_.graph().link(features, self.link(table, features))

    def _own_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return what is encoded as the patients' own features."""
        return table

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each column of the graph's ``features``.

        A builder that makes its own features has the one output "graph".
        """
        check_is_fitted(self)
        if not hasattr(self, "encoder_"):
            return np.array(["graph"], object)
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        if hasattr(self.encoder_, "feature_names_in_"):
            return self.encoder_.get_feature_names_out()
        # The encoder saw no names, so it gets those of the columns that it was given.
        own = self._own_columns(pd.DataFrame([names], columns=self._columns))
        return self.encoder_.get_feature_names_out(own.iloc[0].astype(str).to_numpy(object))

    def set_output(self, *, transform: Any = None) -> Self:
        """Do nothing: the output is always a graph."""
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = with_flow(super().__sklearn_tags__(), takes=self.takes, gives=self.gives)
        return with_traits(tags, lists=self.takes == TABLE)


def new_encoder(builder: Any) -> Any:
    """Return an unfitted copy of a builder's ``encoder``, by default a TableEncoder."""
    if getattr(builder, "encoder", None) is None:
        return TableEncoder(max_codes=DENSE_CODES, sparse_output=False)
    return clone(builder.encoder)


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
