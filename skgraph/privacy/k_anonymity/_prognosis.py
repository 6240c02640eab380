"""The risk score that outcome-guided cuts keep."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import type_of_target

from ...containers import as_numbers, category_counts, category_weights, is_numeric
from ...survival import Outcome, is_outcome

# Against a loss summed over patients.
_PENALTY = 10.0
_MOST_CATEGORIES = 200
_MOST_KNOTS = 5
_ROWS_A_KNOT = 20


class RiskScore:
    """An additive ridge model of `y`, in which each term rests on at least k patients.

    Cuts follow this smooth score rather than `y`, whose noise they would chase and publish. The
    weight of a term that one patient has alone would be that patient's outcome.
    """

    def __init__(self, table: pd.DataFrame, y: Any, k: int) -> None:
        if y is None:
            raise ValueError(
                "strategy='outcome' requires y to be passed, but the target y is None."
            )
        target = y if is_outcome(y) else column_or_1d(y)
        check_consistent_length(table, target)
        self.terms = {
            name: (_Curve if is_numeric(column) else _Levels)(column, k)
            for name, column in table.items()
        }
        features = self._features(table)
        # Such as being missing, if few are. The penalty gives a column of zeros no weight.
        features[:, (features != np.median(features, axis=0)).sum(axis=0) < k] = 0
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

    # Beyond the outer knots the line is level, or an outlier would have a term to itself. Scores
    # that were saved without `ends` keep their whole line.
    ends = (-np.inf, np.inf)

    def __init__(self, column: pd.Series, k: int) -> None:
        known = np.sort(as_numbers(column.dropna()))
        self.knots = _knots(known, k)
        self.ends = float(self.knots[0]), float(self.knots[-1])
        inner = np.clip(known, *self.ends)
        # The line must not reach its limit, where a bend could set a few patients apart.
        self.mean, self.scale = inner.mean(), max(inner.std(), np.ptp(self.knots) / 4) or 1

    def __call__(self, column: pd.Series) -> np.ndarray:
        values = as_numbers(column)
        filled = np.clip(np.nan_to_num(values, nan=self.mean), *self.ends)
        bends = [np.interp(filled, self.knots, peak) for peak in np.eye(len(self.knots))]
        line = np.clip((filled - self.mean) / self.scale, -4, 4)
        return np.column_stack([line, *bends, np.isnan(values)])


def _knots(known: np.ndarray, k: int) -> np.ndarray:
    """Return the means of even groups of k or more rising values, with equal values together."""
    n_groups = np.clip(len(known) // max(k, _ROWS_A_KNOT), 2, _MOST_KNOTS)
    steps = np.flatnonzero(np.diff(known)) + 1
    cuts = [0]
    for even in np.arange(1, n_groups) * len(known) / n_groups:
        if len(allowed := steps[(steps >= cuts[-1] + k) & (steps <= len(known) - k)]):
            cuts.append(allowed[np.abs(allowed - even).argmin()])
    if len(cuts) == 1:
        return np.zeros(1)
    return np.unique([group.mean() for group in np.split(known, cuts[1:])])


class _Levels:
    """An indicator for each category that k patients have. Any other counts as their average."""

    # Scores that were saved without `shares` give other categories zeros.
    shares: Any = 0.0

    def __init__(self, column: pd.Series, k: int) -> None:
        counts = {category: n for category, n in category_counts(column).items() if n >= k}
        commonest = list(counts)[:_MOST_CATEGORIES]
        self.positions = {category: i for i, category in enumerate(commonest)}
        sizes = np.array([counts[category] for category in commonest], float)
        self.shares = sizes / max(sizes.sum(), 1)

    def __call__(self, column: pd.Series) -> np.ndarray:
        own = category_weights(column, self.positions, len(self.positions)).toarray()
        # With zeros, the sum of the weights would be a term for the patients who are left over.
        return own + (1 - own.sum(axis=1, keepdims=True)) * self.shares


def _log_hazard(features: np.ndarray, y: Any) -> np.ndarray:
    """Regress events on those expected of the average patient, which approximates Cox's model."""
    event = (outcome := Outcome.of(y)).event
    expected = event - outcome.log_rank_scores()
    if not (at_risk := expected > 0).any():
        raise ValueError("strategy='outcome' needs at least one event in y.")
    if not features[at_risk].any():
        return np.zeros(features.shape[1])
    model = PoissonRegressor(alpha=_PENALTY / expected.sum(), solver="newton-cholesky")
    model.fit(features[at_risk], event[at_risk] / expected[at_risk], expected[at_risk])
    return model.coef_


def _label_weights(features: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the direction in which the fitted numbers or class shares vary most."""
    is_number = type_of_target(y, raise_unknown=True) == "continuous"
    if not features.any():
        return np.zeros(features.shape[1])
    target = y if is_number else pd.get_dummies(y).to_numpy(float)
    weights = np.atleast_2d(Ridge(_PENALTY).fit(features, target).coef_).T
    fitted = (features - features.mean(axis=0)) @ weights
    return weights @ np.linalg.svd(fitted, full_matrices=False).Vh[0]
