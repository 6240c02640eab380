"""The risk score that outcome-guided cuts keep."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.preprocessing import SplineTransformer
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import type_of_target

from ..containers._encoder import TableEncoder
from ..containers._table import as_numbers, is_numeric
from ..survival._outcome import check_outcome, is_outcome, log_rank_scores

# Against a loss summed over patients.
_PENALTY = 10.0
_LEAST_FOR_CURVES = 10


def risk_score(table: pd.DataFrame, y: Any) -> np.ndarray:
    """Fit an additive ridge model of `y`, and return its standardised score for the same rows.

    Cuts follow this smooth score rather than `y`, whose noise they would chase and publish.
    """
    if y is None:
        raise ValueError("strategy='outcome' requires y to be passed, but the target y is None.")
    target = y if is_outcome(y) else column_or_1d(y)
    check_consistent_length(table, target)
    features = _features(table)
    score = _log_hazard(features, y) if is_outcome(y) else _label_score(features, target)
    return (score - score.mean()) / (score.std() or 1)


def _features(table: pd.DataFrame) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        parts = [TableEncoder().set_output(transform="default").fit_transform(table)]
    for _, column in table.items():
        if is_numeric(column) and column.nunique() >= _LEAST_FOR_CURVES:
            ranks = pd.Series(as_numbers(column)).rank(pct=True).fillna(0.5).to_numpy()
            curves = SplineTransformer(n_knots=4, degree=1).set_output(transform="default")
            parts.append(curves.fit_transform(ranks[:, None]))
    return np.hstack(parts)


def _log_hazard(features: np.ndarray, y: Any) -> np.ndarray:
    """Regress events on those expected of the average patient, which approximates Cox's model."""
    event, time = check_outcome(y)
    expected = event - log_rank_scores(event, time)
    if not (at_risk := expected > 0).any():
        raise ValueError("strategy='outcome' needs at least one event in y.")
    model = PoissonRegressor(alpha=_PENALTY / expected.sum(), solver="newton-cholesky")
    model.fit(features[at_risk], event[at_risk] / expected[at_risk], expected[at_risk])
    return features @ model.coef_


def _label_score(features: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the direction in which the fitted numbers or class shares vary most."""
    is_number = type_of_target(y, raise_unknown=True) == "continuous"
    target = y if is_number else pd.get_dummies(y).to_numpy(float)
    fitted = Ridge(_PENALTY).fit(features, target).predict(features).reshape(len(y), -1)
    left, sizes, _ = np.linalg.svd(fitted - fitted.mean(axis=0), full_matrices=False)
    return left[:, 0] * sizes[0]
