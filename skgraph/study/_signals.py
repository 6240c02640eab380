"""What each column alone shows of censoring and of the outcome, measured out of fold.

Among recent patients only those who died have a known outcome, so a model that can see the
calendar looks accurate without knowing anything about prognosis. Weighting does not cure this.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from ..containers._categories import factorize
from ..containers._table import as_numbers, is_numeric
from ..survival._metrics import concordance, horizon_auc
from ..survival._outcome import log_rank_scores, make_outcome

_CENSORING_CONCORDANCE = 0.65
_LEAST_PATIENTS = 10
_BINS = 12
_BY_CHANCE = 1e-6


def censoring_concordance(
    X: pd.DataFrame, event: np.ndarray, time: np.ndarray, horizon: float
) -> dict[Hashable, float]:
    """Return how well each column alone ranks who is censored before the horizon."""
    censored, time = ~event & (time < horizon), np.minimum(time, horizon)
    y = make_outcome(censored, time)
    predictions = _out_of_fold(X, log_rank_scores(censored, time))
    return {name: concordance(y, predicted) for name, predicted in predictions.items()}


def censoring_predictors(
    X: pd.DataFrame, event: np.ndarray, time: np.ndarray, horizon: float
) -> dict[Hashable, float]:
    """Return the columns whose concordance with censoring is too high, and beyond chance."""
    n_censored = np.count_nonzero(~event & (time < horizon))
    if n_censored < _LEAST_PATIENTS:
        return {}
    # Under chance, each censored patient's share of concordant pairs is uniform.
    least = max(_CENSORING_CONCORDANCE, 0.5 + 4 / np.sqrt(12 * n_censored))
    found = censoring_concordance(X, event, time, horizon)
    return {name: value for name, value in found.items() if value >= least}


def outcome_auc(
    X: pd.DataFrame, event: np.ndarray, time: np.ndarray, horizon: float
) -> dict[Hashable, float]:
    """Return each column's AUC for the status, or for the event by the horizon if that is higher.

    The first finds a cause of death, and the second a copy of the time.
    """
    found = dict.fromkeys(X, 0.5)
    if min(event.sum(), (~event).sum()) >= _LEAST_PATIENTS:
        for name, predicted in _out_of_fold(X, event.astype(float)).items():
            found[name] = roc_auc_score(event, predicted)
    case = event & (time <= horizon)
    if min(case.sum(), (time > horizon).sum()) >= _LEAST_PATIENTS:
        for name, predicted in _out_of_fold(X, case.astype(float)).items():
            found[name] = max(
                found[name], horizon_auc(make_outcome(event, time), predicted, horizon)
            )
    return found


def certain_events(X: pd.DataFrame, event: np.ndarray) -> dict[Hashable, int]:
    """Return the columns with a value that only patients with the event have, and how many.

    A death in hospital marks only some of the dead, so its AUC is modest.
    """
    found = {}
    for name, column in X.items():
        is_measure = is_numeric(column) and column.nunique() > _BINS
        codes = column.isna().to_numpy(int) if is_measure else factorize(column)[0]
        size = int((np.bincount(codes) * (np.bincount(codes, ~event) == 0)).max())
        if size >= 2 * _LEAST_PATIENTS and event.mean() ** size < _BY_CHANCE:
            found[name] = size
    return found


def _out_of_fold(X: pd.DataFrame, target: np.ndarray) -> dict[Hashable, np.ndarray]:
    """Predict `target` from each column alone, so that many values are no advantage."""
    if X.columns.empty:
        return {}
    codes = np.column_stack([_codes(column) for _, column in X.items()])
    folds = KFold(5, shuffle=True, random_state=0)
    encoder = TargetEncoder(target_type="continuous", cv=folds).set_output(transform="default")
    return dict(zip(X, encoder.fit_transform(codes, target).T, strict=True))


def _codes(column: pd.Series) -> np.ndarray:
    if not is_numeric(column) or column.nunique() <= _BINS:
        return factorize(column)[0]
    values = as_numbers(column)
    edges = np.nanquantile(values, np.linspace(0, 1, _BINS + 1)[1:-1])
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values))
