"""Sending weights to every learner and scorer in a model, by scikit-learn's metadata routing."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ..containers import is_search, is_skorch_net, members_of
from ._wrappers import estimators_in, final_step, parts_of

_WEIGHT = "sample_weight"
_NEEDED = "which HorizonRisk needs to allow for censoring, or to pass on your own weights"


def prepared(model: Any) -> Any:
    """Return a clone whose parts show, before a fit, that they take weights and give risks."""
    model = clone(model)
    for part in parts_of(model):
        if _is_stack(part) and part.final_estimator is None and is_classifier(part):
            # This is its default, but until it is fitted it denies having predict_proba.
            part.final_estimator = LogisticRegression()
        if is_skorch_net(part) and is_classifier(part) and not has_fit_parameter(part, _WEIGHT):
            from ._weighted_net import weighted_class

            base: Any = type(part)
            part.__class__ = weighted_class(base)
    return model


def _is_stack(estimator: Any) -> bool:
    return hasattr(estimator, "final_estimator")


def check_takes_weights(model: Any) -> None:
    """Raise a TypeError unless a model takes weights, or all those that it wraps do."""
    if has_fit_parameter(model, _WEIGHT):
        return
    inside = [model[-1]] if isinstance(model, Pipeline) else _learners_in(model)
    if not inside or not _passes_weights_on(model):
        raise TypeError(
            f"{type(model).__name__} takes no sample_weight, {_NEEDED}. Choose a model that does."
        )
    for learner in inside:
        # A stack's frozen member learns nothing, and its final estimator makes the risk.
        if not (_is_stack(model) and isinstance(learner, FrozenEstimator)):
            check_takes_weights(learner)


def ignores_weights(model: Any) -> bool:
    """Tell whether a part learns from labels but takes no weights, as SelectKBest does."""
    for part in _label_parts(model):
        # SelectKBest's tags do not say so, as a user's own score might need no labels.
        needs_labels = get_tags(part).target_tags.required or hasattr(part, "score_func")
        if needs_labels and not has_fit_parameter(part, _WEIGHT) and not _learners_in(part):
            return True
    return False


def _label_parts(model: Any) -> list[Any]:
    """Return the parts that may see the labels. An imputer's model learns other columns instead."""
    parts = list(parts_of(model))
    imputers = [part for part in parts if hasattr(part, "missing_values")]
    imputing = set(map(id, parts_of(imputers)))
    return [part for part in parts if id(part) not in imputing]


def _is_learner(estimator: Any) -> bool:
    """Tell a model, or a wrapper of one, from a transformer."""
    is_survival = hasattr(final_step(estimator), "predict_survival_function")
    return is_classifier(estimator) or is_regressor(estimator) or is_survival


def _learners_in(wrapper: Any) -> list[Any]:
    """Return the outermost ones. A bagged or calibrated classifier need take no weights itself."""
    return list(filter(_is_learner, estimators_in(wrapper.get_params(deep=False))))


def _passes_weights_on(wrapper: Any) -> bool:
    return not can_route(wrapper) or isinstance(get_routing_for_object(wrapper), MetadataRouter)


def can_route(model: Any) -> bool:
    """Tell whether every part of `model` allows metadata routing."""
    return all(map(_routes, parts_of(model)))


def _routes(part: Any) -> bool:
    """AdaBoost does not. Nor does a stack of frozen members, as none of them asks for weights."""
    try:
        get_routing_for_object(part)
    except NotImplementedError:
        return False
    is_frozen = (isinstance(member, FrozenEstimator) for member in members_of(part))
    return not (_is_stack(part) and all(is_frozen))


@contextmanager
def weights_routed(model: Any) -> Iterator[None]:
    """Within this, ``sample_weight`` given to `model`, a clone, reaches all that learns or scores.

    Transformers get it only if the user has asked for that.
    """
    parts = list(parts_of(model))
    obstacles = [part for part in parts if not _routes(part)]
    if obstacles and any(isinstance(part, Pipeline) for part in parts):
        # Those around it fail with it, and come first.
        raise TypeError(
            f"This {type(obstacles[-1]).__name__} does not allow metadata routing, {_NEEDED} in a "
            f"pipeline. Put the pipeline's transformers before the {type(model).__name__}."
        )
    if obstacles or not estimators_in(model.get_params(deep=False)):
        with config_context(enable_metadata_routing=False):
            yield
        return
    with config_context(enable_metadata_routing=True):
        learners = set(map(id, filter(_is_learner, _label_parts(model))))
        for part in parts:
            _request_weights(part, learners)
        yield
    _forget_requests(model, set())


def fit_weighted(model: Any, X: Any, y: np.ndarray, weight: np.ndarray | None) -> None:
    """Fit `model`, a clone of a survival model or of its wrapper, with any weights."""
    if weight is None:
        model.fit(X, y)
        return
    check_takes_weights(model)
    with weights_routed(model):
        model.fit(X, y, sample_weight=weight)


def _request_weights(part: Any, learners: set[int]) -> None:
    routing = get_routing_for_object(part)
    if id(part) in learners:
        if has_fit_parameter(part, _WEIGHT):
            part.set_fit_request(sample_weight=True)
        if _WEIGHT in _arguments(getattr(part, "set_score_request", None)):
            part.set_score_request(sample_weight=True)
    elif has_fit_parameter(part, _WEIGHT) and not routing.consumes("fit", [_WEIGHT]):
        part.set_fit_request(sample_weight=False)
    is_scored = hasattr(part, "scoring") and any(id(own) in learners for own in parts_of(part))
    if is_scored and isinstance(routing, MetadataRouter):
        # With no scoring, a search calls its estimator's score, and any other model takes accuracy.
        if part.scoring not in (None, "warn"):
            part.scoring = _weighted(part.scoring)
        elif is_classifier(part) and not is_search(part):
            part.scoring = _weighted("accuracy")
        elif is_search(part) and _WEIGHT not in _arguments(final_step(part).score):
            raise TypeError(
                f"The score of {type(final_step(part)).__name__} takes no sample_weight, "
                f"{_NEEDED}. Give the search a scoring that does."
            )


def _arguments(function: Any) -> list[str]:
    return list(inspect.signature(function).parameters) if callable(function) else []


def _weighted(scoring: Any) -> Any:
    """Return a ``scoring`` parameter as scorers that ask for weights."""
    if isinstance(scoring, list | tuple | set):
        return {name: _weighted(name) for name in scoring}
    if isinstance(scoring, dict):
        return {name: _weighted(scorer) for name, scorer in scoring.items()}
    scorer = get_scorer(scoring)
    if _WEIGHT not in _arguments(getattr(scorer, "_score_func", scorer)):
        raise TypeError(
            f"The scoring {scoring!r} takes no sample_weight, {_NEEDED}. Choose one that does, "
            "such as 'neg_brier_score', or put the search around HorizonRisk."
        )
    if hasattr(scorer, "set_score_request"):
        return scorer.set_score_request(sample_weight=True)
    return WeightedScorer(scorer)


class WeightedScorer(BaseEstimator):
    """A plain scoring function, which cannot ask for weights itself."""

    __metadata_request__score: ClassVar = {_WEIGHT: True}

    def __init__(self, function: Any) -> None:
        self.function = function

    def score(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Call the function."""
        return self.function(estimator, X, y, sample_weight=sample_weight)

    __call__ = score


def _forget_requests(value: Any, seen: set[int]) -> None:
    """Remove the requests from a fitted model and the copies in it. A file cannot hold them."""
    if id(value) in seen or isinstance(value, FrozenEstimator | type):
        return
    if isinstance(value, list | tuple | dict):
        held = value.values() if isinstance(value, dict) else value
    elif isinstance(value, BaseEstimator) or type(value).__module__.startswith("sklearn."):
        state = getattr(value, "__dict__", {})
        state.pop("_metadata_request", None)
        held = state.values()
    else:
        return
    seen.add(id(value))
    for item in held:
        _forget_requests(item, seen)
