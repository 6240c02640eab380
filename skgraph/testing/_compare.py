"""Equality of anything that flows between steps."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..containers import CohortGraph, GraphSet, Histories, Reference

# Room for the rounding of 32-bit floats, which may differ with the size of a batch.
_TOLERANCE: dict[str, Any] = {"rtol": 1e-5, "atol": 1e-6}


def require(condition: Any, message: str) -> None:
    """Fail a check. Unlike ``assert``, this holds under ``python -O``."""
    if not condition:
        raise AssertionError(message)


def same(first: Any, second: Any) -> bool:
    """Tell whether two containers hold the same, to within rounding."""
    if isinstance(first, CohortGraph | Reference | GraphSet | Histories):
        return type(first) is type(second) and same(vars(first), vars(second))
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(same(first[k], second[k]) for k in first)
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(same, first, second))
    if isinstance(first, pd.DataFrame):
        return (
            isinstance(second, pd.DataFrame)
            and first.index.equals(second.index)
            and first.columns.equals(second.columns)
            and all(same(first.iloc[:, i], second.iloc[:, i]) for i in range(first.shape[1]))
        )
    a, b = (x.toarray() if sparse.issparse(x) else np.asarray(x) for x in (first, second))
    if a.shape != b.shape:
        return False
    if a.dtype.kind == b.dtype.kind == "f":
        return np.allclose(a, b, equal_nan=True, **_TOLERANCE)
    if a.dtype.names:
        return np.array_equal(a, b)
    missing = pd.isna(a)
    return np.array_equal(missing, pd.isna(b)) and a[~missing].tolist() == b[~missing].tolist()
