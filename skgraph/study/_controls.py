"""Each graph model fitted again without its links, to show whether they help."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_array

from ..containers._cohort_graph import CohortGraph, Relation
from ..survival._metrics import horizon_auc
from ._answer import BETTER, UNCLEAR, Intervals
from ._evidence import Key, OutOfFold
from ._plan import NO_PRIVACY

NO_LINKS, NOT_FITTED = "no links", "failed"
_COLUMNS = ["model", "auc", "auc_without_links", "gain", "gain_low", "gain_high", "verdict"]


def unlinked_risk(
    name: str, model: Any, train: CohortGraph, y: np.ndarray, test: CohortGraph
) -> np.ndarray | None:
    """Return the test rows' risks from a clone that sees no link, or None if it needs some."""
    reference = replace(train.reference, edges=_emptied(train.reference.edges))
    train, test = (CohortGraph(g.features, _emptied(g.links), reference) for g in (train, test))
    try:
        with warnings.catch_warnings(action="ignore"):
            risk = clone(model).fit(train, y).predict(test)
        return check_array(risk, dtype=float, ensure_2d=False)
    except Exception as error:  # A plugin need not take an empty graph, and its own fit stands.
        warnings.warn(
            f"{name} failed without its links, so it has no control. "
            f"{type(error).__name__}: {error}",
            stacklevel=2,
        )
        return None


def _emptied(edges: dict[Relation, sparse.csr_array]) -> dict[Relation, sparse.csr_array]:
    return {key: sparse.csr_array(old.shape, dtype=old.dtype) for key, old in edges.items()}


def control_table(
    scored: OutOfFold, controls: dict[str, list[Any]], linked: set[str]
) -> pd.DataFrame:
    """Return what links add to each model's AUC, given its control's risks in each fold.

    A model that is not among the `linked` had no link to remove in any fold.
    """
    risks = {(name, NO_PRIVACY): scored.risks[name, NO_PRIVACY] for name in controls}
    whole = [
        name
        for name, folds in controls.items()
        if name in linked and all(risk is not None for risk in folds)
    ]
    risks |= {(name, NO_LINKS): controls[name] for name in whole}
    if not risks:
        return pd.DataFrame(columns=_COLUMNS)
    outcomes = [scored.y[test] for test in scored.tests]
    by_fold = [
        [horizon_auc(y, risk, scored.horizon) for y, risk in zip(outcomes, folds, strict=True)]
        for folds in risks.values()
    ]
    aucs = pd.DataFrame(by_fold, pd.MultiIndex.from_tuples(risks))
    intervals, means = Intervals(aucs, scored._replace(risks=risks).covariance()), aucs.mean(axis=1)
    pairs: dict[str, tuple[Key, Key | None]]
    pairs = {name: ((name, NO_PRIVACY), (name, NO_LINKS)) for name in whole}
    gains = {name: intervals.of(pair, list(pairs.values())) for name, pair in pairs.items()}
    rows = []
    for name in controls:
        if name in whole:
            gain, low, high = gains[name]
            found = (means[name, NO_LINKS], gain, low, high, BETTER if low > 0 else UNCLEAR)
        else:
            found = (np.nan, np.nan, np.nan, np.nan, NOT_FITTED if name in linked else NO_LINKS)
        rows.append((name, means[name, NO_PRIVACY], *found))
    return pd.DataFrame(rows, columns=_COLUMNS)
