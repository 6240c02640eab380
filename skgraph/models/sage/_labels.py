"""Validation of what a classifier of graphs learns from."""

from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from ...survival import is_outcome
from ...utils import check_weights, listing


def check_labels(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """In a classifier's ``fit``, validate the labels and weights, and set ``classes_``.

    Parameters
    ----------
    estimator : classifier
    X : CohortGraph, GraphSet or any other container
        Only its length is read.
    y : array-like of shape (n_patients,)
        Class labels.
    sample_weight : array-like of shape (n_patients,), optional

    Returns
    -------
    labels : ndarray of int
        Each label's place in ``classes_``.
    weights : ndarray
        Ones if none were given.

    Examples
    --------
    >>> import skgraph as sg
    >>> model = sg.GraphSAGEClassifier()
    >>> sg.check_labels(model, [[61], [47]], ["dead", "alive"])
    (array([1, 0]), array([1., 1.]))
    >>> model.classes_.tolist()
    ['alive', 'dead']
    """
    y, weight = _checked(estimator, X, y, sample_weight)
    estimator.classes_, labels = np.unique(y, return_inverse=True)
    return labels, weight


def read_labels(
    estimator: Any, X: Any, y: Any, sample_weight: Any, classes: Any, resumed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """As `check_labels`, with ``class_weight``, and for a `y` that may lack some classes."""
    y, weight = _checked(estimator, X, y, sample_weight)
    known = estimator.classes_ if resumed else np.unique(y if classes is None else classes)
    if classes is not None and not np.array_equal(np.unique(classes), known):
        raise ValueError(f"classes must stay as they were: {listing(known.tolist())}.")
    new = np.unique(y[~np.isin(y, known)])
    if len(new):
        raise ValueError(
            f"y has the labels {listing(new.tolist())}, which are not among the classes. List all "
            "of them in classes, on the first call of partial_fit."
        )
    estimator.classes_ = known
    labels = np.searchsorted(known, y)
    counted = weight > 0
    present = np.unique(labels[counted])
    by_class = np.zeros(len(known))
    by_class[present] = compute_class_weight(
        estimator.class_weight, classes=known[present], y=y[counted], sample_weight=weight[counted]
    )
    return labels, weight * by_class[labels]


def log_prior(labels: np.ndarray, weight: np.ndarray, n_classes: int) -> list[float]:
    """Return the log of each class's share. A class that is yet to come counts as one patient."""
    shares = np.bincount(labels, weight, n_classes) / weight.sum()
    shares[np.bincount(labels, minlength=n_classes) == 0] = 1 / len(labels)
    return np.log(np.maximum(shares, 1e-12)).tolist()


def _checked(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[np.ndarray, np.ndarray]:
    if is_outcome(y):
        raise ValueError(
            f"{type(estimator).__name__} takes class labels. For (event, time), wrap it in "
            "HorizonRisk."
        )
    y = validate_data(estimator, y=y)
    check_classification_targets(y)
    check_consistent_length(X, y)
    weight = check_weights(sample_weight, len(y))
    return y, np.ones(len(y)) if weight is None else weight
