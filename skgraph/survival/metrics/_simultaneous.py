"""Intervals that hold for many cross-validated fits at once, and so for the best of them.

They rest on the covariance of the AUCs. Each patient's influence gives it in one pass, where the
bootstrap would take a pass for each draw and add noise of its own to a recommendation.
"""

import functools
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

# A fit, and any other whose score is taken from its score.
Contrast = tuple[Hashable, Hashable | None]

_CONFIDENCE = 0.95
# The normal quantile for one interval, which no family can undercut.
_LEAST_CRITICAL = 1.96
# They give a critical value to about 0.01.
_SIMULATIONS = 20_000
# Widens a variance for the training rows that folds share. Without it, 93% of intervals held the
# true AUC on generated cohorts under k-anonymity. benchmarks/intervals.py measures the coverage.
_SHARED_TRAINING = 1.5
# A variance below this is rounding, as in the difference of two equal fits.
_NO_VARIANCE = 1e-16


def influence_covariance(influence: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """Return the covariance of some scores, given a column of the rows' influences on each.

    The rows of a group are not independent, so they are added up first.
    """
    if groups is not None:
        rows = np.arange(len(influence))
        influence = sparse.csr_array((np.ones(len(rows)), (groups, rows))) @ influence
    return influence.T @ influence


class SimultaneousIntervals:
    """Intervals for mean AUCs and their paired differences. `aucs` has fits by folds.

    The variance is that over the scored patients, widened for the training rows that folds share.
    If the folds differ by more than that explains, as when noise upsets training, theirs is taken.
    Each standard error is multiplied by the 95th percentile of the family's largest standardised
    error. `luck` uses the mean of that largest error instead. Without a `covariance`, the limits
    are NaN.
    """

    def __init__(self, aucs: pd.DataFrame, covariance: np.ndarray | None) -> None:
        self.aucs = aucs
        self.covariance = covariance

    def of(self, chosen: Contrast, family: Sequence[Contrast]) -> np.ndarray:
        """Return the estimate and limits of a fit's AUC, less another's, as one of a family."""
        mean, margin, _ = self._estimate(chosen, family)
        return np.array([mean, mean - margin, mean + margin])

    def luck(self, chosen: Contrast, family: Sequence[Contrast]) -> float:
        """Return how much too good it would look on average, as the best of a family of equals."""
        return self._estimate(chosen, family)[2]

    def _estimate(self, chosen: Contrast, family: Sequence[Contrast]) -> tuple[float, float, float]:
        """Return the chosen contrast's mean, half its interval's width, and its luck."""
        contrasts = np.zeros((len(family), len(self.aucs)))
        for row, (first, second) in zip(contrasts, family, strict=True):
            row[self.aucs.index.get_loc(first)] += 1
            if second is not None:
                row[self.aucs.index.get_loc(second)] -= 1
        place = family.index(chosen)
        folds = contrasts[place] @ self.aucs.to_numpy()
        if self.covariance is None:
            return folds.mean(), np.nan, np.nan
        covariance = contrasts @ self.covariance @ contrasts.T
        between = folds.var(ddof=1) if len(folds) > 1 else 0
        error = np.sqrt(max(_SHARED_TRAINING * covariance[place, place], between / len(folds)))
        critical, excess = _extremes(covariance.tobytes(), len(covariance))
        return folds.mean(), critical * error, excess * error


# A report asks the same of one family for each of its levels, and again for each of its parts.
@functools.lru_cache(256)
def _extremes(content: bytes, size: int) -> tuple[float, float]:
    """Simulate normal estimates with this covariance, each in units of its own error.

    Return the bound that all stay within, and how far the largest exceeds their mean on average.
    """
    covariance = np.frombuffer(content).reshape(size, size)
    varies = np.diag(covariance) > _NO_VARIANCE
    if not varies.any():
        return _LEAST_CRITICAL, 0.0
    errors = np.sqrt(np.diag(covariance)[varies])
    values, vectors = np.linalg.eigh(covariance[varies][:, varies] / np.outer(errors, errors))
    normal = np.random.default_rng(0).standard_normal((_SIMULATIONS, len(errors)))
    estimates = normal @ (vectors * np.sqrt(values.clip(0))) @ vectors.T
    critical = float(np.quantile(np.abs(estimates).max(axis=1), _CONFIDENCE))
    excess = float((estimates.max(axis=1) - estimates.mean(axis=1)).mean())
    return max(critical, _LEAST_CRITICAL), excess
