"""scikit-learn's checks, which bring arrays and labels, fitted to components that take others."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.utils import Tags, estimator_checks, get_tags
from sklearn.utils.validation import check_is_fitted

from ..containers import KNOWLEDGE_GRAPH, NUMBERS, PATIENT_GRAPH, TABLE, gives, is_private, takes
from ..graphs import CosineGraphBuilder, KnowledgeGraphBuilder
from ..survival import HorizonRisk, make_outcome

# These need no data.
_CONSTRUCTOR_CHECKS = (
    estimator_checks.check_estimator_cloneable,
    estimator_checks.check_estimator_repr,
    estimator_checks.check_no_attributes_set_in_init,
    estimator_checks.check_parameters_default_constructible,
    estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
    estimator_checks.check_get_params_invariance,
    estimator_checks.check_set_params,
    estimator_checks.check_valid_tag_types,
    estimator_checks.check_mixin_order,
)
# A repeated row is one more node, and a row of weight zero stays in the graph.
# Nor do they hold where a survival model draws rows at random, or takes repeated rows for ties.
_REPEATED_ROWS = {f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")}


def sklearn_checks(estimator: Any, with_data: bool) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Yield each of scikit-learn's checks that applies, with its name."""
    for check in _CONSTRUCTOR_CHECKS:
        yield check.__name__, functools.partial(check, type(estimator).__name__, estimator)
    adapted = _adapted(estimator) if with_data else None
    if adapted is None:
        return
    # scikit-learn's checks seed only the outermost estimator.
    nested = [name for name in adapted.get_params() if name.endswith("__random_state")]
    if nested:
        adapted = clone(adapted).set_params(**dict.fromkeys(nested, 0))
    left_out = {check.__name__ for check in _CONSTRUCTOR_CHECKS}
    if isinstance(adapted, _OnGraph | _TakesLabels):
        left_out |= _REPEATED_ROWS
    if isinstance(adapted, _OnGraph) and "class_weight" not in estimator.get_params():
        left_out.add("check_class_weight_classifiers")
    if is_private(estimator) and "domains" not in estimator.get_params():
        # Noise must hide whether ten patients all have one label, so it cannot always predict that.
        left_out.add("check_classifiers_one_label")
    # The checks beyond those of the API read the output as an array.
    is_array = gives(estimator) in (NUMBERS, TABLE)
    for instance, check in estimator_checks.estimator_checks_generator(adapted, legacy=is_array):
        function = check
        while isinstance(function, functools.partial):
            function = function.func
        if function.__name__ not in left_out:
            yield function.__name__, functools.partial(check, instance)


def _adapted(estimator: Any) -> Any:
    """Return the estimator in a form that takes arrays and labels, if there is one."""
    taken = takes(estimator)
    if {TABLE, NUMBERS} & {*taken}:
        if hasattr(estimator, "predict_survival_function") or isinstance(estimator, HorizonRisk):
            base: Any = type(estimator)
            return _taking_labels(base)(**clone(estimator).get_params(deep=False))
        return estimator
    if is_classifier(estimator) and PATIENT_GRAPH in taken:
        return _OnGraph(CosineGraphBuilder(), estimator)
    if is_classifier(estimator) and KNOWLEDGE_GRAPH in taken:
        return _OnGraph(KnowledgeGraphBuilder([0]), estimator)
    return None


class _OnGraph(ClassifierMixin, BaseEstimator):
    """A builder and a classifier as one. A Pipeline would hide sample_weight from the checks."""

    def __init__(
        self, builder: Any, classifier: Any, class_weight: Any = None, random_state: Any = None
    ) -> None:
        self.builder = builder
        self.classifier = classifier
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        builder, classifier = clone(self.builder), clone(self.classifier)
        shared = {"class_weight", "random_state"} & classifier.get_params().keys()
        classifier.set_params(**{name: getattr(self, name) for name in shared})
        graph = builder.fit_transform(X)
        classifier.fit(graph, y, sample_weight=sample_weight)
        self.builder_, self.classifier_, self.classes_ = builder, classifier, classifier.classes_
        self.n_features_in_ = builder.n_features_in_
        if hasattr(builder, "feature_names_in_"):
            self.feature_names_in_ = builder.feature_names_in_
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.classifier_.predict(self.builder_.transform(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.classifier_.predict_proba(self.builder_.transform(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.builder).input_tags
        tags.classifier_tags = get_tags(self.classifier).classifier_tags
        return tags


class _TakesLabels:
    """Turn the checks' labels into an outcome: the lowest are early events, the rest survive."""

    def _outcome(self, y: Any) -> Any:
        if y is None:
            return None
        y = np.asarray(y).real.astype(float).ravel()
        early = y <= y.min(initial=np.inf)
        if len(y) > 1 and early.all():
            early[0] = False
        return make_outcome(
            early, (getattr(self, "horizon", None) or 2) * np.where(early, 0.5, 1.5)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        # A survival model predicts a number, as a regressor does, but not the y that it was given.
        tags.estimator_type = tags.regressor_tags = None
        return tags

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _blank, (type(self).__bases__[1],), self.__getstate__()


@functools.cache
def _taking_labels(base: Any) -> Any:
    def on_labels(method: Any) -> Any:
        # It keeps the method's signature, in which the checks look for sample_weight.
        @functools.wraps(method)
        def call(self: Any, X: Any, y: Any, *arguments: Any, **named: Any) -> Any:
            return method(self, X, self._outcome(y), *arguments, **named)

        return call

    names = [name for name in ("fit", "score") if hasattr(base, name)]
    methods = {name: on_labels(getattr(base, name)) for name in names}
    return type(base)(base.__name__, (_TakesLabels, base), methods)


def _blank(base: type) -> Any:
    return object.__new__(_taking_labels(base))
