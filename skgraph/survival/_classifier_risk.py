"""Fitting a classifier to weighted labels, so that its mean risk is the event rate."""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.utils import _safe_indexing

from ._weights import can_route, ignores_weights, weights_routed
from ._wrappers import final_step, fit_transformed, parts_of, steps_of

# The parameters by which scikit-learn, XGBoost, LightGBM, CatBoost, imbalanced-learn and skorch
# favour a class, and the values at which they favour none.
_BALANCING = (
    "class_weight",
    "class_weights",
    "scale_pos_weight",
    "is_unbalance",
    "sampling_strategy",
    "criterion__weight",
    "criterion__pos_weight",
)
_NEUTRAL = ("None", "False", "1", "1.0")
# Any other way shows in the mean risk of about this many rows, by this many standard errors.
# These and the folds that measure the shift are rules of thumb.
_SCREENED_ROWS = 2000
_MOST_ERRORS = 4
_FOLDS = 5
# The first keeps log odds within 28 of zero, so that the shift lies within the second.
_LEAST_RISK = 1e-12
_LARGEST_SHIFT = 60


def fit_classifier(model: Any, X: Any, case: np.ndarray, weight: np.ndarray) -> float:
    """Fit `model`. Return the change of log odds that brings its mean risk to the event rate."""
    X, case, weight = _rows_for(model, X, case, weight)
    if not can_route(model):
        steps = steps_of(model)
        model = steps[-1]
        X, case, weight = _rows_for(model, fit_transformed(steps[:-1], X, case), case, weight)
    with weights_routed(model):
        model.fit(X, case, sample_weight=weight)
        if not (_misses_the_rate(model, X, case, weight) or _is_balanced(model)):
            return 0.0
        return _prior_shift(getattr(model, "best_estimator_", model), X, case, weight)


def _rows_for(model: Any, X: Any, case: np.ndarray, weight: np.ndarray) -> tuple[Any, Any, Any]:
    """Drop the weightless rows, unless needed. scikit-learn's MLP fails on a batch of only them."""
    if _needs_every_row(model):
        return X, case, weight
    known = np.flatnonzero(weight)
    return _safe_indexing(X, known), case[known], weight[known]


def _needs_every_row(model: Any) -> bool:
    """Tell whether a part lists its folds, or learns from the features alone, as a graph does."""
    parts = list(parts_of(model, frozen=True))
    for part in parts:
        folds = getattr(part, "cv", None)
        if isinstance(folds, list | tuple) or hasattr(folds, "test_fold"):
            return True
    if ignores_weights(model):
        return False  # It would take the censored patients for survivors.
    return any(hasattr(part, "transform") and not hasattr(part, "predict") for part in parts)


def _is_balanced(model: Any) -> bool:
    params = final_step(model).get_params()
    return any(str(params[name]) not in _NEUTRAL for name in params if name.endswith(_BALANCING))


def _misses_the_rate(model: Any, X: Any, case: np.ndarray, weight: np.ndarray) -> bool:
    """Tell whether the mean risk of the training rows is further off than chance allows."""
    rows = np.arange(0, len(case), max(len(case) // _SCREENED_ROWS, 1))
    risk = model.predict_proba(_safe_indexing(X, rows))[:, 1]
    if not ((risk >= 0) & (risk <= 1)).all():
        raise ValueError(
            f"The fitted {type(final_step(model)).__name__} gives probabilities that are missing, "
            "or not between 0 and 1. A network does so if X has gaps, if its training diverges, or "
            "if its criterion does not suit its last layer: NLLLoss needs a softmax, and "
            "CrossEntropyLoss none."
        )
    errors = weight[rows] * (risk - case[rows])
    rate = np.average(case, weights=weight)
    variance = rate * (1 - rate) * (weight[rows] ** 2).sum()
    return bool(variance > 0 and abs(errors.sum()) > _MOST_ERRORS * np.sqrt(variance))


def _prior_shift(model: Any, X: Any, case: np.ndarray, weight: np.ndarray) -> float:
    # On its own training rows a flexible model hides how much it overstates new patients' risk.
    n_folds = min(_FOLDS, *np.bincount(case[weight > 0]))
    if n_folds > 1:
        folds = StratifiedKFold(n_folds, shuffle=True, random_state=0)
        params = {"sample_weight": weight}
        risk = cross_val_predict(model, X, case, cv=folds, method="predict_proba", params=params)
    else:
        risk = model.predict_proba(X)
    odds = logit(np.clip(risk[:, 1].astype(float), _LEAST_RISK, 1 - _LEAST_RISK))
    return brentq(
        lambda shift: weight @ (expit(odds + shift) - case), -_LARGEST_SHIFT, _LARGEST_SHIFT
    )
