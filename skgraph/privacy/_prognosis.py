"""The risk score that outcome-guided cuts keep."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import type_of_target

from ..containers._categories import category_counts, category_weights
from ..containers._table import as_numbers, is_numeric
from ..survival._outcome import check_outcome, is_outcome, log_rank_scores

# Against a loss summed over patients.
_PENALTY = 10.0
_MOST_CATEGORIES = 200
_MOST_KNOTS = 5
_ROWS_A_KNOT = 20


class RiskScore:
    """An additive ridge model of `y`. It keeps means and coefficients, and no patient's value.

    Cuts follow this smooth score rather than `y`, whose noise they would chase and publish.
    """

    def __init__(self, table: pd.DataFrame, y: Any) -> None:
        if y is None:
            raise ValueError(
                "strategy='outcome' requires y to be passed, but the target y is None."
            )
        target = y if is_outcome(y) else column_or_1d(y)
        check_consistent_length(table, target)
        self.terms = {name: (_Curve if is_numeric(c) else _Levels)(c) for name, c in table.items()}
        features = self._features(table)
        weights = (_log_hazard if is_outcome(y) else _label_weights)(features, target)
        spread = (features @ weights).std()
        self.weights = weights / spread if spread > 1e-9 else 0 * weights

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        """Return scores of unit variance."""
        # Not a matrix product, whose last bits depend on the batch and could change a class.
        return np.ascontiguousarray(self._features(table) * self.weights).sum(axis=1).round(9)

    def _features(self, table: pd.DataFrame) -> np.ndarray:
        return np.hstack([term(table[name]) for name, term in self.terms.items()])


class _Curve:
    """A line, bends at the means of even groups of patients, and being missing."""

    def __init__(self, column: pd.Series) -> None:
        known = np.sort(as_numbers(column.dropna()))
        self.mean, self.scale = known.mean(), known.std() or 1
        groups = np.array_split(known, np.clip(len(known) // _ROWS_A_KNOT, 1, _MOST_KNOTS))
        self.knots = np.unique([group.mean() for group in groups])

    def __call__(self, column: pd.Series) -> np.ndarray:
        values = as_numbers(column)
        filled = np.nan_to_num(values, nan=self.mean)
        bends = [np.interp(filled, self.knots, peak) for peak in np.eye(len(self.knots))]
        line = np.clip((filled - self.mean) / self.scale, -4, 4)
        return np.column_stack([line, *bends, np.isnan(values)])


class _Levels:
    def __init__(self, column: pd.Series) -> None:
        commonest = list(category_counts(column))[:_MOST_CATEGORIES]
        self.positions = {category: i for i, category in enumerate(commonest)}

    def __call__(self, column: pd.Series) -> np.ndarray:
        return category_weights(column, self.positions, len(self.positions)).toarray()


def _log_hazard(features: np.ndarray, y: Any) -> np.ndarray:
    """Regress events on those expected of the average patient, which approximates Cox's model."""
    event, time = check_outcome(y)
    expected = event - log_rank_scores(event, time)
    if not (at_risk := expected > 0).any():
        raise ValueError("strategy='outcome' needs at least one event in y.")
    model = PoissonRegressor(alpha=_PENALTY / expected.sum(), solver="newton-cholesky")
    model.fit(features[at_risk], event[at_risk] / expected[at_risk], expected[at_risk])
    return model.coef_


def _label_weights(features: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the direction in which the fitted numbers or class shares vary most."""
    is_number = type_of_target(y, raise_unknown=True) == "continuous"
    target = y if is_number else pd.get_dummies(y).to_numpy(float)
    weights = np.atleast_2d(Ridge(_PENALTY).fit(features, target).coef_).T
    fitted = (features - features.mean(axis=0)) @ weights
    return weights @ np.linalg.svd(fitted, full_matrices=False).Vh[0]
