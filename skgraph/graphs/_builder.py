"""What the builders of patient graphs share."""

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

SIMILAR = Relation(PATIENT, "similar", PATIENT)


class GraphBuilder(TransformerMixin, BaseEstimator, ABC, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Learn a reference graph from the training rows, and link any rows to it."""

    _gives: ClassVar[str] = PATIENT_GRAPH
    encoder: Any

    @abstractmethod
    def _build(self, frame: pd.DataFrame, features: np.ndarray, y: Any) -> Reference:
        """Return the reference graph of the training rows."""

    @abstractmethod
    def _link(self, frame: pd.DataFrame, features: np.ndarray) -> Links:
        """Return the links of new rows to the reference."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the reference graph from the table `X`. Only the encoder sees `y`."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> CohortGraph:
        """Learn the reference graph, and return its patients as a :class:`CohortGraph`.

        This is not ``fit(X).transform(X)``: here no patient is their own neighbour.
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

    def set_output(self, *, transform: Any = None) -> Self:
        """Do nothing: the output is always a :class:`CohortGraph`."""
        return self

    def _new_encoder(self) -> Any:
        return TableEncoder() if self.encoder is None else clone(self.encoder)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return with_flow(tags, takes=(TABLE,), gives=self._gives)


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
