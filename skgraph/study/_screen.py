"""Finding columns that flatter a model, before any is fitted.

Among recent patients only those who died have a known outcome, so a model that can see the
calendar looks accurate without knowing anything about prognosis. Weighting does not cure this.
"""

import warnings
from collections.abc import Hashable

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from ..containers._categories import factorize
from ..containers._table import as_numbers, is_numeric
from ..survival._metrics import concordance
from ..survival._outcome import log_rank_scores, make_outcome

_CENSORING_CONCORDANCE = 0.65
_STATUS_AUC = 0.9
_LEAST_PATIENTS = 10
_BINS = 12


def screen(
    X: pd.DataFrame, event: np.ndarray, time: np.ndarray, horizon: float, keep: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return `X` without the columns that predict censoring, and notes on what was found."""
    notes = []
    if found := _censoring_predictors(X, event, time, horizon):
        named = _named(found, "concordance")
        if keep:
            notes.append(
                f"Kept on request, although they predict censoring and so flatter the "
                f"scores: {named}."
            )
        else:
            notes.append(
                f"Left out because they predict censoring, which passes for accuracy: {named}. To "
                "keep them, set keep_censoring_predictors (--keep-censoring-predictors)."
            )
            if len(found) == X.shape[1]:
                raise ValueError(f"No column is left to predict from. {notes[0]}")
            X = X.drop(columns=list(found))
    if telling := _status_predictors(X, event):
        notes.append(
            f"These columns alone nearly give away who had the event: {_named(telling, 'AUC')}. "
            "If they were recorded after baseline the scores mean nothing: list the features "
            "(--features) without them."
        )
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return X, notes if found else ["No feature was found to predict censoring.", *notes]


def censoring_concordance(
    X: pd.DataFrame, event: np.ndarray, time: np.ndarray, horizon: float
) -> dict[Hashable, float]:
    """Return how well each column alone ranks who is censored before the horizon."""
    censored, time = ~event & (time < horizon), np.minimum(time, horizon)
    y = make_outcome(censored, time)
    predictions = _out_of_fold(X, log_rank_scores(censored, time))
    return {name: concordance(y, predicted) for name, predicted in predictions.items()}


def _censoring_predictors(
    X: pd.DataFrame, event: np.ndarray, time: np.ndarray, horizon: float
) -> dict[Hashable, float]:
    n_censored = np.count_nonzero(~event & (time < horizon))
    if n_censored < _LEAST_PATIENTS:
        return {}
    # Under chance, each censored patient's share of concordant pairs is uniform.
    least = max(_CENSORING_CONCORDANCE, 0.5 + 4 / np.sqrt(12 * n_censored))
    found = censoring_concordance(X, event, time, horizon)
    return {name: value for name, value in found.items() if value >= least}


def _status_predictors(X: pd.DataFrame, event: np.ndarray) -> dict[Hashable, float]:
    if min(event.sum(), (~event).sum()) < _LEAST_PATIENTS:
        return {}
    predictions = _out_of_fold(X, event.astype(float))
    found = {name: roc_auc_score(event, predicted) for name, predicted in predictions.items()}
    return {name: value for name, value in found.items() if value >= _STATUS_AUC}


def _out_of_fold(X: pd.DataFrame, target: np.ndarray) -> dict[Hashable, np.ndarray]:
    """Predict `target` from each column alone, so that many values are no advantage."""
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


def _named(found: dict[Hashable, float], measure: str) -> str:
    return ", ".join(f"{name!r} ({measure} {value:.2f})" for name, value in found.items())
