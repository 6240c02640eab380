"""Each patient's risk at several times."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from ..containers import is_private
from ._functions import SurvivalFunctions
from ._horizon_risk import HorizonRisk, survival_risks
from ._incidence import check_times, time_list
from ._outcome import Outcome
from ._rounding import snapped
from ._wrappers import final_step, split_after_noise, through, transformed


class RiskCurve(SurvivalFunctions, HorizonRisk):
    """Predict the probability of the event by each of several times, never falling with time.

    A survival model is fitted once, and its curves are read off. So is a private model, which
    spends its budget once. A classifier learns each time as under :class:`HorizonRisk`, and each
    patient's risks are then put in order. Local noise in a pipeline is added once for all the
    times. `predict` and `score` are for the last time.

    `predict_survival_function` gives one less those risks, as scikit-survival's models do. Its
    curves step at `times` alone, and end at the last.

    Parameters
    ----------
    estimator : estimator
        As for :class:`HorizonRisk`.
    times : list of float
        Rising, in the unit of the times in ``y``.

    Attributes
    ----------
    estimator_, event_rate_
        As in :class:`HorizonRisk`, for the last time.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.load_gbsg2()
    >>> model = sg.RiskCurve(sg.CoxModel(), times=[365, 1096, 1826]).fit(X, y)
    >>> model.predict_risk(X[:1]).round(2)
    array([[0.08, 0.35, 0.53]])
    """

    _goes_on = False

    def __init__(self, estimator: Any, *, times: Sequence[float]) -> None:
        self.estimator = estimator
        self.times = times

    @property
    def horizon(self) -> float:  # type: ignore[override]
        """The last time."""
        return float(check_times(self.times)[-1])

    @property
    def unique_times_(self) -> np.ndarray:
        """The times at which the curves step."""
        check_is_fitted(self, "estimator_")
        return check_times(self.times)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to `X` and the structured array `y`, with any weights, as HorizonRisk does."""
        check_times(self.times)
        last = final_step(self.estimator)
        if is_private(last) and is_classifier(last) and not hasattr(last, "predict_risk"):
            raise TypeError(f"{type(last).__name__} gives a risk at one time only.")
        self._earlier: list[HorizonRisk] = []
        # In older files, each earlier time has a privacy step of its own.
        self._shares_noise = True
        return super().fit(X, y, sample_weight, groups)

    def _times(self) -> list[float]:
        return check_times(self.times).tolist()

    def _fit_earlier(self, classifier: Any, X: Any, outcome: Outcome) -> None:
        self._earlier = [
            HorizonRisk(clone(classifier), horizon=time).fit(X, outcome.y, outcome.weight)
            for time in self._times()[:-1]
        ]

    def predict_risk(self, X: Any) -> np.ndarray:
        """Return a row for each patient, with their risk by each of `times`."""
        check_is_fitted(self, "estimator_")
        if not is_classifier(self.estimator_):
            return survival_risks(self.estimator_, X, check_times(self.times))
        if is_private(final_step(self.estimator_)):
            model, X = through(self.estimator_, X)
            return model.predict_risk(X)
        classifier = self.estimator_
        if self._shares_noise:
            first, classifier = split_after_noise(classifier)
            X = transformed(first, X)
        risks = [model.predict(X) for model in self._earlier]
        risks.append(self._shifted_risk(classifier, X))
        # Sorting estimates of a rising curve never moves them further from it.
        return np.sort(np.column_stack(risks), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return each patient's probability of the event by the last time."""
        return self.predict_risk(X)[:, -1]

    def _survival(self, X: Any, times: np.ndarray) -> np.ndarray:
        known = np.r_[0, self.unique_times_]
        times = snapped(times, known)
        unknown = np.setdiff1d(times, known)
        if len(unknown):
            raise ValueError(
                f"The model predicts the risk by {time_list(self.times)}, not by "
                f"{time_list(unknown)}. Fit it with the times that you need."
            )
        risks = np.pad(self.predict_risk(X), ((0, 0), (1, 0)))
        return 1 - risks[:, known.searchsorted(times)]

    def _private_horizon(self) -> Any:
        return self._times()


def horizons_of(model: Any) -> list[float]:
    """Return the times for which a model that ends in HorizonRisk or RiskCurve predicts."""
    return final_step(model)._times()


def risks_of(model: Any, X: Any) -> np.ndarray:
    """Return such a model's risks, with a column for each of its times."""
    if not isinstance(final_step(model), RiskCurve):
        return np.asarray(model.predict(X), float)[:, None]
    last, X = through(model, X)
    return last.predict_risk(X)


def as_horizons(horizon: Any) -> list[Any]:
    """Return one horizon, or several, as a rising list."""
    if np.ndim(horizon) == 0:
        return [horizon]
    return check_times(np.unique(horizon), "horizon").tolist()
