"""scikit-learn's own classifiers, with defaults that give usable risks on registry tables."""

from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier


def logistic(**params: Any) -> LogisticRegression:
    """Return a ridge logistic regression."""
    return LogisticRegression(C=0.3, max_iter=1000).set_params(**params)


def random_forest(**params: Any) -> RandomForestClassifier:
    """Return a random forest whose leaves are large enough to hold a risk."""
    return RandomForestClassifier(min_samples_leaf=15).set_params(**params)


def mlp(**params: Any) -> MLPClassifier:
    """Return the paper's neural network baseline.

    It is held back by its penalty. Its own early stopping watches accuracy, which barely moves
    when events are rare.
    """
    network = MLPClassifier((32,), alpha=1.0, learning_rate_init=0.003, tol=1e-3, max_iter=500)
    return network.set_params(**params)
