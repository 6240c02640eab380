"""The models that an evaluation compares, and how each learns from labels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from ...containers import Histories
from ...graphs import HistoryCounts
from .._in_parts import train, vectors_of
from .._parts import Parts
from .._tally import Tally

UNTRAINED, COUNTS, BOOSTING = "untrained", "counts", "boosting"
# These settings, and boosting's below, are rules of thumb.
# scikit-learn's C, the inverse of the penalty, and the folds that choose among them.
_PENALTIES = np.logspace(-3, 2, 11)
_INNER_FOLDS = 5
# Boosting takes a dense table, so it gets the columns that the most rows fill.
_BOOSTING_COLUMNS = 1000

# From the features, outcomes and patients of labelled rows, and other rows, to those rows' risks.
Learner = Callable[[Any, np.ndarray, np.ndarray, Any], np.ndarray]


def features(
    name: str, steps: Pipeline, learnt: Histories, scored: Histories, *, unscaled: bool
) -> dict[str, tuple[Learner, Any, Any]]:
    """Return each model's learner, and its features of both sets. No label is used."""
    embedders = {name: clone(steps)}
    if steps[-1].get_params().get("max_epochs"):
        embedders[UNTRAINED] = clone(steps)
        embedders[UNTRAINED][-1].set_params(max_epochs=0)
    found: dict[str, tuple[Learner, Any, Any]] = {}
    for label, embedder in embedders.items():
        embedder.unscaled_ = unscaled
        train(embedder, Parts.whole(learnt))
        first, second = (vectors_of(embedder, own, Tally()).to_numpy() for own in (learnt, scored))
        if unscaled:
            # The model stays linear in the sums. Its penalties suit a mean squared length of one.
            scaler = StandardScaler().fit(first)
            first, second = (scaler.transform(X) / X.shape[1] ** 0.5 for X in (first, second))
        found[label] = logistic, first, second
    shared = HistoryCounts().get_params().keys() & steps[0].get_params().keys()
    counts = HistoryCounts(**{key: getattr(steps[0], key) for key in shared}).fit(learnt)
    first, second = counts.transform(learnt), counts.transform(scored)
    filled = np.argsort(-(first != 0).sum(axis=0), kind="stable")[:_BOOSTING_COLUMNS]
    return found | {
        COUNTS: (logistic, first, second),
        BOOSTING: (boosting, first[:, filled].toarray(), second[:, filled].toarray()),
    }


def logistic(X: Any, y: np.ndarray, patients: np.ndarray, new: Any) -> np.ndarray:
    """Logistic regression, with the penalty that does best in folds of the labelled rows."""
    losses = np.zeros(len(_PENALTIES))
    n_folds = min(_INNER_FOLDS, len(set(patients[y == 0])), len(set(patients[y == 1])))
    folds = StratifiedGroupKFold(n_folds).split(X, y, patients) if n_folds > 1 else []
    for fit, held in folds:
        if not len(held) or y[fit].min() == y[fit].max():
            continue
        model = LogisticRegression(max_iter=1000, warm_start=True)
        learnt = X[fit]
        for i, inverse in enumerate(_PENALTIES):
            risks = model.set_params(C=inverse).fit(learnt, y[fit]).predict_proba(X[held])
            losses[i] += log_loss(y[held], risks, labels=[0, 1], normalize=False)
    model = LogisticRegression(C=_PENALTIES[losses.argmin()] if losses.any() else 1, max_iter=1000)
    return model.fit(X, y).predict_proba(new)[:, 1]


def boosting(X: np.ndarray, y: np.ndarray, patients: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Gradient boosting, slow and with small trees, which suits a few thousand patients."""
    model = HistGradientBoostingClassifier(
        learning_rate=0.04,
        max_iter=200,
        max_leaf_nodes=12,
        min_samples_leaf=int(np.clip(len(y) // 10, 1, 20)),
        max_features=0.3,
        early_stopping=False,
        random_state=0,
    )
    return model.fit(X, y).predict_proba(new)[:, 1]
