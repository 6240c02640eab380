"""The risks of either kind of model: by a horizon, or of a yes-or-no outcome."""

import copy
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ..containers import is_search
from ..files import NO, YES, bare
from ..survival import HorizonRisk, RiskCurve, final_step, horizons_of, risks_of, steps_of
from ..utils import listing


def risk_times(model: Any) -> list[Any]:
    """Return the time of each of a model's risks. That of a classifier has the time None."""
    last = final_step(model)
    if isinstance(last, HorizonRisk):
        return horizons_of(model)
    if not (is_classifier(last) and hasattr(last, "predict_proba")):
        raise ValueError(
            "The model does not end in HorizonRisk, or in a classifier with predict_proba, so it "
            "gives no risk. Put a survival model in HorizonRisk or RiskCurve, and fit it again."
        )
    horizon = getattr(last, "horizon", None)
    if horizon is not None:
        raise ValueError("Put a model with a horizon in HorizonRisk, which then sets that.")
    _place_of_yes(last)
    return [None]


def risks_for(model: Any, X: Any) -> np.ndarray:
    """Return a row for each of `X`, with a column for each of `risk_times`."""
    last = final_step(model)
    if isinstance(last, HorizonRisk):
        return risks_of(model, X)
    return np.asarray(model.predict_proba(X), float)[:, [_place_of_yes(last)]]


def _place_of_yes(classifier: Any) -> int:
    classes = [bare(name) for name in classifier.classes_]
    if len(classes) != 2 or not (YES.intersection(classes) and NO.intersection(classes)):
        raise ValueError(
            f"The model's classes are {listing(classifier.classes_, 5)}, so it is unclear whose "
            "risk to give. Fit it to 1 for the event and 0 for none."
        )
    return int(classes[1] in YES)


def flat_steps(model: Any) -> list[Any]:
    """Return the fitted steps in the order in which rows pass them, out of any wrappers."""
    if isinstance(model, FrozenEstimator):
        return flat_steps(model.estimator)
    if is_search(model):
        return flat_steps(model.best_estimator_)
    if isinstance(model, Pipeline):
        return [inner for step in steps_of(model) for inner in flat_steps(step)]
    # Around a classifier, a RiskCurve has a pipeline for each time.
    if not isinstance(model, HorizonRisk) or isinstance(model, RiskCurve):
        return [model]
    *before, last = flat_steps(model.estimator_)
    risk = copy.copy(model)
    risk.estimator_ = last
    return [*before, risk]
