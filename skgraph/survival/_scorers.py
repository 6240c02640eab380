"""Scorers for scikit-learn's model selection."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.metadata_routing import MetadataRequest

from ..utils import check_number
from ._horizon_risk import HorizonRisk, survival_risks
from ._incidence import check_times, time_list
from ._outcome import Outcome
from ._risk_curve import RiskCurve, horizons_of, risks_of
from ._wrappers import final_step, parts_of, through
from .metrics import concordance, horizon_auc, horizon_brier, integrated_brier


@dataclass(unsafe_hash=True)
class Scorer:
    """A picklable ``scorer(estimator, X, y, sample_weight=None)``; greater is better."""

    metric: str
    # For the integrated Brier score, its times.
    horizon: Any
    _request: bool | str | None = field(default=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.metric == "integrated brier":
            self.horizon = tuple(check_times(self.horizon).tolist())
            if len(self.horizon) < 2:
                raise ValueError("times must list two or more. For one, use horizon_brier_scorer.")
        elif self.horizon is not None or self.metric != "concordance":
            check_number("horizon", self.horizon)

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if is_classifier(estimator):
            raise TypeError("A classifier predicts labels, not risks. Wrap it in HorizonRisk.")
        estimator, X = through(estimator, X)
        y = Outcome.of(y, sample_weight)
        if self.metric == "concordance" or self.horizon is None:
            return concordance(y, _ranking(estimator, X, y, self.horizon), self.horizon)
        if self.metric == "auc":
            return horizon_auc(y, _ranking(estimator, X, y, self.horizon), self.horizon)
        if self.metric == "brier":
            return -horizon_brier(y, _risks(estimator, X, [self.horizon])[:, 0], self.horizon)
        return -integrated_brier(y, _risks(estimator, X, self.horizon), self.horizon)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say which weights metadata routing gives it. By default it gets ``sample_weight``."""
        self._request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return that request, in scikit-learn's form."""
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Answer a search that has several scorers, and no metadata routing."""
        return True


def _ranking(model: Any, X: Any, y: Outcome, horizon: float | None) -> Any:
    if isinstance(model, RiskCurve):
        by_curve = horizon in horizons_of(model)
    else:
        # With competing events, a higher hazard need not mean a higher incidence.
        by_curve = hasattr(model, "predict_survival_function") and bool(y.counted.other.any())
    if horizon is not None and by_curve:
        return _risks(model, X, [horizon])[:, 0]
    return -model.predict(X) if _predicts_time(model) else model.predict(X)


def _predicts_time(model: Any) -> bool:
    """Tell whether a higher prediction means a later event, as scikit-survival's models declare."""
    model = final_step(model)
    if hasattr(model, "_predict_risk_score"):
        return not model._predict_risk_score
    is_wrapper = hasattr(model, "estimator_") and not isinstance(model, HorizonRisk)
    return is_wrapper and _predicts_time(model.estimator_)


def _risks(model: Any, X: Any, times: Sequence[float]) -> np.ndarray:
    """Return a row for each patient, with their probability of the event by each time."""
    if isinstance(model, HorizonRisk):
        own = horizons_of(model)
        _require_horizons(times, own)
        return risks_of(model, X)[:, [own.index(time) for time in times]]
    if _predicts_time(model):
        raise TypeError(
            f"{type(model).__name__} predicts a time, not a risk, so it has no Brier score. Use "
            "concordance_scorer or horizon_auc_scorer."
        )
    if hasattr(model, "predict_survival_function"):
        return survival_risks(model, X, times)
    if len(times) > 1:
        raise TypeError(
            f"{type(model).__name__} gives one risk for each patient, and not a curve. Use a "
            "survival model, or RiskCurve."
        )
    # A stack predicts what its final estimator does, and a vote or a bag what its members do.
    for part in parts_of(getattr(model, "final_estimator", model), frozen=True):
        if isinstance(part, HorizonRisk):
            _require_horizons(times, [part.horizon])
    return np.reshape(model.predict(X), (-1, 1))


def _require_horizons(asked: Sequence[float], own: list[float]) -> None:
    if not set(asked) <= set(own):
        remedy = "the same horizon" if len(asked) == 1 else "the same times, with RiskCurve"
        raise ValueError(
            f"The model predicts the risk by {time_list(own)}, but "
            f"the Brier scorer's horizon is {time_list(asked)}. Give both {remedy}."
        )


def horizon_auc_scorer(horizon: float) -> Scorer:
    """Make a scorer of the censoring-weighted AUC at a horizon.

    It measures how well ``predict`` ranks the patients with an event by the horizon above those
    followed beyond it, as :func:`sksurv.metrics.cumulative_dynamic_auc` does. Censoring is
    estimated from the rows that are scored. Unlike there, an event that is tied with a censoring
    is weighed by the censoring just before it. A patient with a competing event counts among those
    without the event. So does one censored at the horizon, if most follow-up ends there.

    Parameters
    ----------
    horizon : float
        In the unit of the times in ``y``.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, sample_weight=None)``, for any ``scoring`` parameter.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.load_gbsg2()
    >>> model = sg.CoxModel().fit(X[::2], y[::2])
    >>> sg.horizon_auc_scorer(1096)(model, X[1::2], y[1::2]) > 0.6
    True
    """
    return Scorer("auc", horizon)


def horizon_brier_scorer(horizon: float) -> Scorer:
    """Make a scorer of the negated, censoring-weighted Brier score at a horizon.

    It is negated so that greater is better, as scikit-learn requires. The estimator is a
    :class:`HorizonRisk` with the same horizon, or a model with ``predict_survival_function``.

    Parameters
    ----------
    horizon : float
        In the unit of the times in ``y``.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, sample_weight=None)``, for any ``scoring`` parameter.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.load_gbsg2()
    >>> model = sg.CoxModel().fit(X[::2], y[::2])
    >>> -0.25 < sg.horizon_brier_scorer(1096)(model, X[1::2], y[1::2]) < 0
    True
    """
    return Scorer("brier", horizon)


def integrated_brier_scorer(times: Sequence[float]) -> Scorer:
    """Make a scorer of the negated Brier score, averaged from the first time to the last.

    It scores whole curves, as :func:`sksurv.metrics.integrated_brier_score` does, and allows for
    competing events and late entry. The estimator is a model with ``predict_survival_function``,
    or a :class:`RiskCurve` that has these times.

    Parameters
    ----------
    times : list of float
        Two or more, rising, in the unit of the times in ``y``. Some of the patients who are scored
        must be followed to the last, and some must have the event by then.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, sample_weight=None)``, for any ``scoring`` parameter.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.load_gbsg2()
    >>> model = sg.CoxModel().fit(X[::2], y[::2])
    >>> round(sg.integrated_brier_scorer([365, 730, 1096])(model, X[1::2], y[1::2]), 1)
    -0.2
    """
    return Scorer("integrated brier", times)


def concordance_scorer(horizon: float | None = None) -> Scorer:
    """Make a scorer of Harrell's concordance, or of Uno's up to a horizon.

    A model that predicts a time, such as scikit-survival's ``IPCRidge``, ranks shorter times as
    higher risks, here and in :func:`horizon_auc_scorer`.

    Parameters
    ----------
    horizon : float, optional
        If given, only events before it count, weighted for censoring.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, sample_weight=None)``, for any ``scoring`` parameter.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.load_gbsg2()
    >>> model = sg.CoxModel().fit(X[::2], y[::2])
    >>> sg.concordance_scorer()(model, X[1::2], y[1::2]) > 0.55
    True
    """
    return Scorer("concordance", horizon)
