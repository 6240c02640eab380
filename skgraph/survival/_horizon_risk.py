"""The risk of an event by a horizon, from a classifier or a survival model."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, gen_batches, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ..containers import (
    NUMBERS,
    CohortGraph,
    is_private,
    is_search,
    members_of,
    require_numbers,
    require_one_row_each,
    takes,
    traits,
    with_flow,
    with_traits,
)
from ..utils import UnweightedFit, check_number, refuse_arguments
from ._classifier_risk import fit_classifier
from ._curves import Steps
from ._fields import MEANINGS
from ._outcome import Outcome
from ._purpose import is_only_to_predict, only_to_predict
from ._weights import check_takes_weights, fit_weighted, prepared
from ._wrappers import (
    adds_noise,
    final_step,
    fit_transformed,
    parts_of,
    split_after_noise,
    steps_of,
    through,
)
from .metrics import horizon_auc

# Rows for which a model's whole survival curves are held at once. A rule of thumb.
_CURVE_ROWS = 256


class HorizonRisk(MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """Predict the probability of the event by a horizon from a censored outcome.

    Around a survival model the risk is ``1 - S(horizon)``. A classifier learns the label "event
    by the horizon", weighted by the inverse probability of staying uncensored, so that its mean
    risk matches the Kaplan-Meier estimate. Patients censored earlier carry no weight, but stay
    in the graph. This assumes that censoring does not depend on the features.

    With competing events the risk is the cumulative incidence, and a patient who had one counts
    as spared. With late entry the weights also allow for who had not yet come under observation,
    which must not depend on the features either. Any classifier can learn both. A survival model
    that cannot is refused.

    The weights reach the classifier, and the scorer of any search, through pipelines, soft votes,
    stacks, calibrations and other wrappers, by scikit-learn's metadata routing. You need not enable
    it or request them. Your own `sample_weight` takes the same way, and counts in the censoring
    weights too. A part that learns from labels but takes no weights, such as ``SelectKBest``, or
    nearest neighbours in a calibration, would take censored patients for survivors. So a model
    with one gets only the patients whose label is known.

    If the classifier favours a class, as by ``class_weight`` or ``scale_pos_weight``, or its mean
    risk on the labelled training rows is plainly off, its log odds are shifted back to the observed
    event rate. The amount is found in five more fits. Local noise in a pipeline is added once,
    before all of them.

    A private model, such as :class:`PrivateHinSAGEClassifier`, gets the horizon, times and events
    themselves, because one patient's censoring moves the others' weights. It refuses
    `sample_weight`.

    Parameters
    ----------
    estimator : estimator
        A classifier with ``predict_proba`` and ``sample_weight``, one of skorch's classifiers, a
        model with ``predict_survival_function``, or a pipeline or search around any of them.
    horizon : float
        In the unit of the times in ``y``.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone.
    event_rate_ : float
        The risk by the horizon in the training rows, as from :func:`incidence`. It is NaN around a
        private model, whose guarantee it would break.

    Notes
    -----
    scikit-learn takes it for a regressor, as it predicts one number for each patient. So
    ``partial_dependence`` shows the risk, and ``VotingRegressor`` averages the risks of several.

    skorch's ``NeuralNetClassifier`` and ``NeuralNetBinaryClassifier`` take no weights, so it fits
    a subclass that multiplies each row's loss by its weight, and hands the module numbers of its
    own precision. ``train_loss`` and ``valid_loss``, and so early stopping, count the weights.
    Other scores in the history, such as ``valid_acc``, are unweighted, over the patients whose
    label is known. A ``Checkpoint`` keeps the last fit, which is one of the five more if those were
    needed. :func:`save` refuses such a net, which only a pickle can hold.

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

    # Under metadata routing, groups are most often meant for a splitter.
    __metadata_request__fit: ClassVar = {"groups": False}

    def __init__(self, estimator: Any, *, horizon: float) -> None:
        self.estimator = estimator
        self.horizon = horizon

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit a clone of the estimator to `X` and the structured array `y` of (event, time).

        A row counts as many times as its `sample_weight` says. As in any pipeline, a transformer
        or a graph builder still sees each row once. `groups` gives each row's patient to a model
        that protects patients with several rows, as :class:`PrivateVectorModel` does.
        """
        outcome = Outcome.of(y, sample_weight)
        X, y = indexable(X, outcome.y)
        self._shift = 0.0
        self._has_competing = outcome.competing is not None
        last = final_step(self.estimator)
        if not _protects_groups(last):
            refuse_arguments(last, {"groups": groups})
        if is_private(last) or not is_classifier(self.estimator):
            outcome.require_handled_by(last)
        if is_private(last):
            return self._fit_private(X, y, sample_weight, groups)
        outcome.check_horizon(self.horizon)
        # A wrapper's tags do not show what a pipeline inside it takes.
        if all(map(_takes_only_numbers, parts_of(self.estimator, frozen=True))):
            require_numbers(X)
        if isinstance(X, CohortGraph):
            X = X.for_training()
        case, weight = outcome.training_labels(self.horizon)
        self.event_rate_ = float(np.average(case, weights=weight))
        model = check_gives_risk(self.estimator)
        if is_classifier(model):
            first, rest = split_after_noise(model)
            X = fit_transformed(first, X, case.astype(int))
            self._fit_earlier(rest, X, outcome)
            self._shift = fit_classifier(rest, X, case.astype(int), weight)
        else:
            # Else a curve could step just after a time that is the horizon but for rounding.
            tied = outcome.tied(self._times())
            with only_to_predict(is_only_to_predict(self)):
                fit_weighted(model, X, tied.y, tied.weight)
        self.estimator_ = model
        return self

    def _times(self) -> list[float]:
        return [self.horizon]

    def _fit_earlier(self, classifier: Any, X: Any, outcome: Outcome) -> None:
        """Fit copies of the classifier for any times before the horizon."""

    def _fit_private(self, X: Any, y: np.ndarray, sample_weight: Any, groups: Any) -> Self:
        refuse_arguments(final_step(self.estimator), {"sample_weight": sample_weight})
        model = check_gives_risk(self.estimator)
        check_number("horizon", self.horizon)
        last = final_step(model)
        if isinstance(X, pd.DataFrame) and not _protects_groups(last):
            require_one_row_each(X)
        horizon = self._private_horizon()
        is_frozen = last is final_step(self.estimator)
        allowed = [horizon] if is_frozen else [None, self.horizon, horizon]
        if last.horizon not in allowed:
            raise ValueError(
                f"The model's horizon is {last.horizon!r}, and HorizonRisk's {horizon!r}. "
                "Leave the model's unset, and do not freeze it."
            )
        if not is_frozen:
            last.set_params(horizon=horizon)
        self.estimator_ = model.fit(X, y) if groups is None else _fit_grouped(model, X, y, groups)
        self.event_rate_ = np.nan
        return self

    def _private_horizon(self) -> Any:
        return self.horizon

    def predict(self, X: Any) -> np.ndarray:
        """Return each patient's probability of the event by the horizon."""
        check_is_fitted(self, "estimator_")
        if not is_classifier(self.estimator_):
            return survival_risks(self.estimator_, X, [self.horizon])[:, 0]
        return self._shifted_risk(self.estimator_, X)

    def _shifted_risk(self, classifier: Any, X: Any) -> np.ndarray:
        risk = classifier.predict_proba(X)[:, 1]
        return expit(logit(risk) + self._shift) if self._shift else risk

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the censoring-weighted AUC at the horizon."""
        return horizon_auc(Outcome.of(y, sample_weight), self.predict(X), self.horizon)

    @property
    def guarantee_(self) -> Any:
        """What a private model promises. Other models have none."""
        if len(steps_of(self.estimator_)) > 1:
            raise AttributeError(
                "A model's guarantee does not cover the steps before it. Ask skgraph.guarantee_of."
            )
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
        tags.input_tags = get_tags(self.estimator).input_tags
        tags = with_flow(tags, takes=takes(self.estimator))
        last = final_step(self.estimator)
        is_weighted = is_classifier(self.estimator) and not is_private(last)
        follow_up = tuple(MEANINGS) if is_weighted else traits(last).follow_up
        return with_traits(tags, follow_up=follow_up)


def _protects_groups(model: Any) -> bool:
    return is_private(model) and has_fit_parameter(model, "groups")


def _fit_grouped(model: Any, X: Any, y: np.ndarray, groups: Any) -> Any:
    """Fit a model, and hand `groups` to the last step of any pipelines."""
    path, step = "", model
    while isinstance(step, Pipeline):
        name, step = step.steps[-1]
        path += f"{name}__"
    with config_context(enable_metadata_routing=False):
        return model.fit(X, y, **{f"{path}groups": groups})


def check_gives_risk(model: Any) -> Any:
    """Return a clone of `model` that HorizonRisk can fit, or raise a TypeError."""
    model = prepared(model)
    last = final_step(model)
    parts = list(parts_of(model))
    for step in steps_of(model):
        holds_model = any(hasattr(part, "predict") for part in parts_of(step, frozen=True))
        if holds_model and adds_noise(step):
            raise TypeError(
                f"{type(step).__name__} would noise each patient again for each of its fits, which "
                "spends epsilon each time. Put the privacy step before it in a pipeline."
            )
    if is_private(last) and any(map(is_search, parts)):
        raise TypeError(
            "A search cannot score a private model on (event, time). Put it around "
            "HorizonRisk, and note that what it chooses on raw rows is not private."
        )
    if not is_classifier(model):
        if not hasattr(last, "predict_survival_function"):
            raise TypeError(
                "HorizonRisk needs a classifier or a model with predict_survival_function, but "
                f"{type(last).__name__} is neither."
            )
        return model
    if not is_private(last):
        _check_parts_take_labels(last, parts)
    _check_gives_probabilities(model)
    if not is_private(last):
        check_takes_weights(model)
    return model


def _check_parts_take_labels(wrapper: Any, parts: list[Any]) -> None:
    lost = f"learns from (event, time), which {type(wrapper).__name__} cannot pass on"
    if any(map(is_private, parts)):
        raise TypeError(f"A private model {lost}. Give HorizonRisk the private model itself.")
    for part in parts:
        if isinstance(part, HorizonRisk) or hasattr(part, "predict_survival_function"):
            raise TypeError(
                f"{type(part).__name__} {lost}. Give it classifiers only. To average survival "
                "models, wrap each in HorizonRisk, and put them in a VotingRegressor."
            )
        if isinstance(part, UnweightedFit):
            raise TypeError(
                f"{type(part).__name__} takes no sample_weight, which HorizonRisk needs to allow "
                "for censoring. Put HorizonRisk inside it."
            )


def _check_gives_probabilities(classifier: Any) -> None:
    last = final_step(classifier)
    voting = getattr(last, "voting", None)
    if voting == "hard":
        raise TypeError(
            f"A hard vote gives labels, not risks. Give {type(last).__name__} voting='soft'."
        )
    if voting == "soft":
        for member in members_of(last):
            _check_gives_probabilities(member)
    elif getattr(last, "final_estimator", None) is not None:
        _check_gives_probabilities(last.final_estimator)
    elif not hasattr(classifier, "predict_proba"):
        raise TypeError(
            f"{type(last).__name__} has no predict_proba, so it gives no risk. Wrap it in "
            "CalibratedClassifierCV."
        )


def _takes_only_numbers(estimator: Any) -> bool:
    return takes(estimator) == (NUMBERS,) and not get_tags(estimator).input_tags.categorical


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
