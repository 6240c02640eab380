"""Finding columns that tell how long a patient could be followed.

Among recent patients only those who died have a known outcome, so a model that can see the
calendar looks accurate without knowing anything about prognosis. Weighting does not cure this.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from ..containers._categories import factorize
from ..containers._table import as_numbers, is_numeric
from ..survival._metrics import concordance
from ..survival._outcome import log_rank_scores, make_outcome

THRESHOLD = 0.65
_LEAST_CENSORED = 10
_BINS = 12


def censoring_concordance(
    X: pd.DataFrame, event: np.ndarray, time: np.ndarray, horizon: float
) -> dict[Hashable, float]:
    """Return how well each column alone, out of fold, ranks who is censored before the horizon."""
    censored = ~event & (time < horizon)
    codes = np.column_stack([_codes(column) for _, column in X.items()])
    folds = KFold(5, shuffle=True, random_state=0)
    encoder = TargetEncoder(target_type="continuous", cv=folds).set_output(transform="default")
    time = np.minimum(time, horizon)
    predicted = encoder.fit_transform(codes, log_rank_scores(censored, time))
    y = make_outcome(censored, time)
    return {name: concordance(y, scores) for name, scores in zip(X, predicted.T, strict=True)}


def censoring_predictors(
    X: pd.DataFrame, event: np.ndarray, time: np.ndarray, horizon: float
) -> dict[Hashable, float]:
    """Return the columns whose concordance with censoring is high, and too high for chance."""
    n_censored = np.count_nonzero(~event & (time < horizon))
    if n_censored < _LEAST_CENSORED:
        return {}
    # Under chance, each censored patient's share of concordant pairs is uniform.
    least = max(THRESHOLD, 0.5 + 4 / np.sqrt(12 * n_censored))
    found = censoring_concordance(X, event, time, horizon)
    return {name: value for name, value in found.items() if value >= least}


def _codes(column: pd.Series) -> np.ndarray:
    if not is_numeric(column) or column.nunique() <= _BINS:
        return factorize(column)[0]
    values = as_numbers(column)
    edges = np.nanquantile(values, np.linspace(0, 1, _BINS + 1)[1:-1])
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values))
