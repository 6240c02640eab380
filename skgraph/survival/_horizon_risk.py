"""The risk of an event by a horizon, from a classifier or a survival model."""

import inspect
from typing import Any, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, gen_batches, get_tags, indexable
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ..containers import (
    NUMBERS,
    is_private,
    is_search,
    require_numbers,
    takes,
    traits,
    with_flow,
    with_traits,
)
from ..utils import UnweightedScore, check_number
from ._curves import Steps
from ._fields import MEANINGS
from ._metrics import horizon_auc
from ._outcome import Outcome

# Rows for which a model's whole survival curves are held at once.
_CURVE_ROWS = 256


class HorizonRisk(UnweightedScore, MetaEstimatorMixin, BaseEstimator):
    """Predict the probability of the event by a horizon from a censored outcome.

    Around a survival model the risk is ``1 - S(horizon)``. A classifier learns the label "event
    by the horizon", weighted by the inverse probability of staying uncensored, so that its mean
    risk matches the Kaplan-Meier estimate. Patients censored earlier carry no weight, but stay
    in the graph. This assumes that censoring does not depend on the features.

    With competing events the risk is the cumulative incidence, and a patient who had one counts
    as spared. With late entry the weights also allow for who had not yet come under observation,
    which must not depend on the features either. Any classifier can learn both. A survival model
    that cannot is refused.

    If the classifier has a ``class_weight``, its log odds are shifted back to the observed
    event rate, by an amount found in five more fits.

    A private model, such as :class:`PrivateHinSAGEClassifier`, gets the horizon, times and events
    themselves, because one patient's censoring moves the others' weights.

    Parameters
    ----------
    estimator : estimator
        A classifier with ``predict_proba`` and ``sample_weight``, a model with
        ``predict_survival_function``, or a pipeline that ends in either.
    horizon : float
        In the unit of the times in ``y``.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone.
    event_rate_ : float
        The risk by the horizon in the training rows, as from :func:`incidence`. It is NaN around a
        private model, whose guarantee it would break.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = sg.make_cohort(2000, random_state=0)
    >>> model = sg.HorizonRisk(LogisticRegression(), horizon=1096)
    >>> risk = make_pipeline(sg.TableEncoder(), model).fit(X, y).predict(X)
    >>> bool(abs(risk.mean() - model.event_rate_) < 0.01)
    True
    """

    # A model of version 0.1 knew of no competing events.
    _has_competing = False

    def __init__(self, estimator: Any, *, horizon: float) -> None:
        self.estimator = estimator
        self.horizon = horizon

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a clone of the estimator to `X` and the structured array `y` of (event, time)."""
        outcome = Outcome.of(y)
        X, y = indexable(X, outcome.y)
        self._shift = 0.0
        self._has_competing = outcome.competing is not None
        if is_private(last := final_step(self.estimator)) or not is_classifier(self.estimator):
            outcome.require_handled_by(last)
        if is_private(last):
            return self._fit_private(X, y)
        outcome.check_horizon(self.horizon)
        if takes(self.estimator) == (NUMBERS,) and not get_tags(self).input_tags.categorical:
            require_numbers(X)
        case, weight = outcome.training_labels(self.horizon)
        self.event_rate_ = float(np.average(case, weights=weight))
        model = clone(self.estimator)
        check_gives_risk(model)
        if is_classifier(model):
            with config_context(enable_metadata_routing=_asks_for_weights(model)):
                self._fit_classifier(model, X, case.astype(int), weight)
        else:
            model.fit(X, y)
        self.estimator_ = model
        return self

    def _fit_private(self, X: Any, y: np.ndarray) -> Self:
        check_gives_risk(model := clone(self.estimator))
        if (last := final_step(model)).horizon not in (None, self.horizon):
            raise ValueError(
                f"The model's horizon is {last.horizon!r}, and HorizonRisk's {self.horizon!r}. "
                "Leave the model's unset."
            )
        check_number("horizon", self.horizon)
        last.set_params(horizon=self._private_horizon())
        self.estimator_, self.event_rate_ = model.fit(X, y), np.nan
        return self

    def _private_horizon(self) -> Any:
        return self.horizon

    def _fit_classifier(self, model: Any, X: Any, case: np.ndarray, weight: np.ndarray) -> None:
        # A pipeline may build its graph from these rows. Other models are spared the weightless
        # ones: scikit-learn's MLP fails on a batch that holds nothing else.
        if not isinstance(model, Pipeline):
            known = np.flatnonzero(weight)
            X, case, weight = _safe_indexing(X, known), case[known], weight[known]
        model.fit(X, case, **{_weight_keyword(model): weight})
        params = final_step(model).get_params()
        if any(params[name] is not None for name in params if name.endswith("class_weight")):
            self._shift = _prior_shift(getattr(model, "best_estimator_", model), X, case, weight)

    def predict(self, X: Any) -> np.ndarray:
        """Return each patient's probability of the event by the horizon."""
        check_is_fitted(self, "estimator_")
        if not is_classifier(self.estimator_):
            return survival_risks(self.estimator_, X, [self.horizon])[:, 0]
        risk = self.estimator_.predict_proba(X)[:, 1]
        return expit(logit(risk) + self._shift) if self._shift else risk

    def score(self, X: Any, y: Any) -> float:
        """Return the censoring-weighted AUC at the horizon."""
        return horizon_auc(y, self.predict(X), self.horizon)

    @property
    def guarantee_(self) -> Any:
        """What a private model promises. Other models have none."""
        return final_step(self.estimator_).guarantee_

    @property
    def n_features_in_(self) -> int:
        """Number of features seen in `fit`."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Names of the features seen in `fit`."""
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags = get_tags(self.estimator).input_tags
        return with_traits(
            with_flow(tags, takes=takes(self.estimator)), follow_up=_follow_up(self.estimator)
        )


def check_gives_risk(model: Any) -> None:
    """Raise a TypeError unless a HorizonRisk can be made of the unfitted `model`."""
    last = final_step(model)
    if not is_classifier(model):
        if not hasattr(last, "predict_survival_function"):
            raise TypeError(
                "HorizonRisk needs a classifier or a model with predict_survival_function, but "
                f"{type(last).__name__} is neither."
            )
    elif not hasattr(model, "predict_proba"):
        raise TypeError(
            f"{type(last).__name__} has no predict_proba, so it gives no risk. Wrap it in "
            "CalibratedClassifierCV."
        )
    elif not is_private(last):
        _weight_keyword(model)
    elif _has_search(model):
        raise TypeError(
            "A search cannot score a private model on (event, time). Put it around HorizonRisk, "
            "and note that what it chooses on raw rows is not private."
        )


def _has_search(model: Any) -> bool:
    return _has_search(model[-1]) if isinstance(model, Pipeline) else is_search(model)


def final_step(estimator: Any) -> Any:
    """Return the model inside any pipelines and searches."""
    if isinstance(estimator, Pipeline):
        return final_step(estimator[-1])
    if is_search(estimator):
        return final_step(getattr(estimator, "best_estimator_", estimator.estimator))
    return estimator


def _follow_up(model: Any) -> tuple[str, ...]:
    is_weighted = is_classifier(model) and not is_private(final_step(model))
    return tuple(MEANINGS) if is_weighted else traits(final_step(model)).follow_up


def through(model: Any, X: Any) -> tuple[Any, Any]:
    """Return the last step of a fitted model, and `X` as that step gets it."""
    if isinstance(model, Pipeline):
        return through(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return through(model.best_estimator_, X) if is_search(model) else (model, X)


def survival_risks(model: Any, X: Any, times: Any) -> np.ndarray:
    """Return ``1 - S`` of a fitted survival model at each time, in memory linear in the rows."""
    model, X = through(model, X)
    if "times" in inspect.signature(model.predict_survival_function).parameters:
        return 1 - model.predict_survival_function(X, return_array=True, times=list(times))
    (X,) = indexable(X)
    survival = [
        Steps(curve.x, np.r_[1.0, curve.a * curve.y + curve.b]).at(times)
        for rows in gen_batches(np.shape(X)[0], _CURVE_ROWS)
        for curve in model.predict_survival_function(_safe_indexing(X, rows))
    ]
    return np.clip(1 - np.array(survival), 0, 1)


def _prior_shift(model: Any, X: Any, case: np.ndarray, weight: np.ndarray) -> float:
    """Return the change of log odds that brings the mean risk back to the event rate."""
    # On its own training rows a flexible model hides how much it overstates new patients' risk.
    if (n_folds := min(5, *np.bincount(case))) > 1:
        folds = StratifiedKFold(n_folds, shuffle=True, random_state=0)
        params = {_weight_keyword(model): weight}
        risk = cross_val_predict(model, X, case, cv=folds, method="predict_proba", params=params)
    else:
        risk = model.predict_proba(X)
    odds = logit(np.clip(risk[:, 1], 1e-12, 1 - 1e-12))
    return brentq(lambda shift: weight @ (expit(odds + shift) - case), -60, 60)


def _asks_for_weights(model: Any) -> bool:
    """Tell whether the user has routed weights. If not, they reach the last step as usual."""
    return get_config()["enable_metadata_routing"] and bool(
        get_routing_for_object(model).consumes("fit", ["sample_weight"])
    )


def _weight_keyword(model: Any) -> str:
    """Return the name under which `model.fit` takes weights."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        inner = _weight_keyword(last)
        return inner if get_config()["enable_metadata_routing"] else f"{name}__{inner}"
    if is_search(model):
        return _weight_keyword(model.estimator)
    if not has_fit_parameter(model, "sample_weight"):
        raise TypeError(
            f"{type(model).__name__} takes no sample_weight, which HorizonRisk needs to allow "
            "for censoring. Choose a classifier that does."
        )
    return "sample_weight"
