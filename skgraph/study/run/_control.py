"""A graph model fitted again without its links, to show whether they help."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_array

from ...containers import CohortGraph, Relation


def unlinked_risk(
    name: str, model: Any, train: CohortGraph, y: np.ndarray, test: CohortGraph
) -> np.ndarray | None:
    """Return the test rows' risks from a clone that sees no link, or None if it needs some."""
    reference = replace(train.reference, edges=_emptied(train.reference.edges))
    train, test = (CohortGraph(g.features, _emptied(g.links), reference) for g in (train, test))
    try:
        with warnings.catch_warnings(action="ignore"):
            risk = clone(model).fit(train, y).predict(test)
        return check_array(risk, dtype=float, ensure_2d=False)
    except Exception as error:  # A plugin need not take an empty graph, and its own fit stands.
        warnings.warn(
            f"{name} failed without its links, so it has no control. "
            f"{type(error).__name__}: {error}",
            stacklevel=2,
        )
        return None


def _emptied(edges: dict[Relation, sparse.csr_array]) -> dict[Relation, sparse.csr_array]:
    return {key: sparse.csr_array(old.shape, dtype=old.dtype) for key, old in edges.items()}
