"""The models that an evaluation compares, and how each learns from labels."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from ...cohort import Split
from ...graphs import HistoryCounts
from .._in_parts import embedded, is_unscaled, train
from .._tally import Tally
from ._rows import Rows

GIVEN, UNTRAINED, COUNTS, BOOSTING = "given", "untrained", "counts", "boosting"
# These settings, and boosting's below, are rules of thumb.
# scikit-learn's C, the inverse of the penalty, and the folds that choose among them.
_PENALTIES = np.logspace(-3, 2, 11)
_INNER_FOLDS = 5
# Boosting takes a dense table, so it gets the columns that the most rows fill.
_BOOSTING_COLUMNS = 1000

# From the features, outcomes and patients of labelled rows, other rows, and any weights of the
# labels, to those other rows' risks.
Learner = Callable[[Any, np.ndarray, np.ndarray, Any, np.ndarray | None], np.ndarray]
# A learner, and its features of the training rows and of the scored ones.
Contender = tuple[Learner, Any, Any]


def local_embedders(name: str, steps: Pipeline, has_given: bool) -> dict[str, Pipeline]:
    """Return the embedders to fit in each fold: `steps`, and their untrained control."""
    epochs = steps[-1].get_params().get("max_epochs")
    if not epochs:
        return {UNTRAINED if has_given and epochs == 0 else name: steps}
    control = clone(steps)
    control[-1].set_params(max_epochs=0)
    return {name: steps, UNTRAINED: control}


def contenders(
    embedders: dict[str, Pipeline], rows: Rows, split: Split, *, unscaled: bool
) -> dict[str, Contender]:
    """Fit the embedders and the counts to the training rows, without their labels."""
    learnt = rows.some(split[0])
    found = {}
    for name, steps in embedders.items():
        embedder = clone(steps)
        embedder.unscaled_ = unscaled
        train(embedder, learnt)
        embed = functools.partial(embedded, embedder, coverage=Tally())
        found[name] = on_vectors(embedder, *(rows.features(embed, own) for own in split))
    shared = HistoryCounts().get_params().keys() & steps[0].get_params().keys()
    counts = HistoryCounts(**{key: getattr(steps[0], key) for key in shared}).fit_parts(learnt)
    first, second = (rows.features(functools.partial(map, counts.transform), own) for own in split)
    filled = np.argsort(-(first != 0).sum(axis=0), kind="stable")[:_BOOSTING_COLUMNS]
    return found | {
        COUNTS: (logistic, first, second),
        BOOSTING: (boosting, first[:, filled].toarray(), second[:, filled].toarray()),
    }


def on_vectors(embedder: Pipeline, first: np.ndarray, second: np.ndarray) -> Contender:
    """Return the logistic model, with an embedder's vectors of the training and scored rows."""
    if is_unscaled(embedder):
        # The model stays linear in the sums. Its penalties suit a mean squared length of one.
        scaler = StandardScaler().fit(first)
        first, second = (scaler.transform(X) / X.shape[1] ** 0.5 for X in (first, second))
    return logistic, first, second


def logistic(
    X: Any, y: np.ndarray, patients: np.ndarray, new: Any, weight: np.ndarray | None = None
) -> np.ndarray:
    """Logistic regression, with the penalty that does best in folds of the labelled rows."""
    losses = np.zeros(len(_PENALTIES))
    n_folds = min(_INNER_FOLDS, len(set(patients[y == 0])), len(set(patients[y == 1])))
    folds = StratifiedGroupKFold(n_folds).split(X, y, patients) if n_folds > 1 else []
    for fit, held in folds:
        if not len(held) or y[fit].min() == y[fit].max():
            continue
        model = LogisticRegression(max_iter=1000, warm_start=True)
        learnt, tried = X[fit], X[held]
        of_fit, of_held = (None, 1) if weight is None else (weight[fit], weight[held])
        for i, inverse in enumerate(_PENALTIES):
            model.set_params(C=inverse).fit(learnt, y[fit], of_fit)
            odds = tried @ model.coef_[0] + model.intercept_
            # The log loss. With few labels, scikit-learn's checks take as long as the fit.
            losses[i] += np.sum(of_held * np.logaddexp(0, np.where(y[held], -odds, odds)))
    model = LogisticRegression(C=_PENALTIES[losses.argmin()] if losses.any() else 1, max_iter=1000)
    return model.fit(X, y, weight).predict_proba(new)[:, 1]


def boosting(
    X: np.ndarray,
    y: np.ndarray,
    patients: np.ndarray,
    new: np.ndarray,
    weight: np.ndarray | None = None,
) -> np.ndarray:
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
    return model.fit(X, y, weight).predict_proba(new)[:, 1]
