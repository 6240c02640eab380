"""Measures of predicted risks against a censored outcome.

Censoring is estimated from the rows that are scored. An event weighs by the censoring just before
it (Gerds and Schumacher, 2006). Unless an event is tied with a censoring, the figures are
scikit-survival's.
"""

from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from ._outcome import Outcome
from ._rounding import run_starts

# Risks this close count as tied.
_TIED = 1e-8


def _checked(y: Any, risk: Any) -> tuple[Outcome, np.ndarray]:
    outcome, risk = Outcome.of(y), np.asarray(risk, dtype=float)
    check_consistent_length(outcome.time, risk)
    if risk.ndim != 1 or not np.isfinite(risk).all():
        raise ValueError("The model must predict one finite risk for each patient.")
    return outcome, risk


def horizon_auc(y: Any, risk: Any, horizon: float) -> float:
    """Return the cumulative/dynamic AUC at the horizon."""
    outcome, risk = _checked(y, risk)
    case, weight = outcome.scoring_labels(horizon)
    return _ranked_auc(case, _ranks(risk), weight)


def auc_of(case: np.ndarray, risk: np.ndarray, weight: Any = 1.0) -> float:
    """Return the area under the ROC curve. scikit-learn's checks take ten times as long."""
    return _ranked_auc(case, np.unique(risk, return_inverse=True)[1], weight)


def _ranked_auc(case: np.ndarray, rank: np.ndarray, weight: Any) -> float:
    cases, controls = np.bincount(rank, weight * case), np.bincount(rank, weight * ~case)
    below = controls.cumsum()
    return float((cases * ((below - controls / 2) / below[-1])).sum() / cases.sum())


def _ranks(risk: np.ndarray) -> np.ndarray:
    order, rank = np.argsort(risk), np.empty(len(risk), int)
    rank[order] = run_starts(risk[order], _TIED).cumsum() - 1
    return rank


def auc_influence(
    case: np.ndarray, weight: np.ndarray, risk: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return a weighted AUC, and each patient's part in its error (DeLong's components).

    The squares of those add up to its variance, if the weights are taken as known.
    """
    rank = _ranks(risk)
    share = weight / np.where(case, weight[case].sum(), weight[~case].sum())
    cases, controls = np.bincount(rank, share * case), np.bincount(rank, share * ~case)
    beaten, beating = controls.cumsum() - controls / 2, 1 - cases.cumsum() + cases / 2
    auc = float(cases @ beaten)
    return auc, share * (np.where(case, beaten[rank], beating[rank]) - auc)


def horizon_brier(y: Any, risk: Any, horizon: float) -> float:
    """Return the censoring-weighted Brier score of the risks of an event by the horizon."""
    outcome, risk = _checked(y, risk)
    if risk.min() < 0 or risk.max() > 1:
        raise ValueError("The Brier score needs probabilities. Wrap the model in HorizonRisk.")
    case, weight = outcome.scoring_labels(horizon)
    return float(np.mean(weight * (case - risk) ** 2))


def precision_recall(y: Any, risk: Any, horizon: float, rate: float) -> tuple[float, float]:
    """Call the top `rate` of the ranking positive, and return its weighted precision and recall.

    Patients tied at the cut share the remaining places, so row order does not matter. Precision
    is NaN if everyone called positive was censored before the horizon.
    """
    outcome, risk = _checked(y, risk)
    case, weight = outcome.scoring_labels(horizon)
    n_called = max(round(rate * len(risk)), 1)
    cut = np.sort(risk)[-n_called]
    above, tied = risk > cut + _TIED, np.abs(risk - cut) <= _TIED
    called = weight * (above + tied * (n_called - above.sum()) / tied.sum())
    hits = called[case].sum()
    return float(hits / called.sum()) if called.any() else np.nan, float(hits / weight[case].sum())


def concordance(
    y: Any, risk: Any, horizon: float | None = None, *, counts: np.ndarray | None = None
) -> float:
    """Return Harrell's concordance, or Uno's over the events before a horizon.

    An event is compared with those at risk then and, as by Wolbers, with earlier competing events.
    For Harrell's, `counts` may say how many patients each row stands for.
    """
    outcome, risk = _checked(y, risk)
    outcome = outcome.tied(() if horizon is None else horizon)
    event, time = outcome.event, outcome.time
    cases = np.flatnonzero(event & (horizon is None or time < horizon))
    observed = np.ones(len(time))
    counts = np.ones(len(time)) if counts is None else counts
    if horizon is not None:
        outcome.check_unbroken(horizon)
        observed = outcome.observed(time)
    # An event is compared with all who left later, and with those censored at its own time.
    leaving = 2 * np.unique(time, return_inverse=True)[1] + ~event
    later = _beaten(risk[cases], -leaving[cases], risk, -leaving, counts)
    if (late := outcome.start > 0).any():
        waiting = -np.nextafter(outcome.start[late], np.inf)
        later -= _beaten(risk[cases], -time[cases], risk[late], waiting, counts[late])
    weight = 1 / np.where(observed > 0, observed, np.inf)
    pairs = later * weight[cases] ** 2
    if (other := outcome.other).any():
        stand_in = (weight * counts)[other]
        earlier = _beaten(risk[cases], time[cases], risk[other], time[other], stand_in)
        pairs += earlier * weight[cases]
    pairs *= counts[cases]
    if not pairs[1].any():
        limit = "" if horizon is None else f" before the horizon {horizon:g}"
        raise ValueError(
            f"These {len(time)} patients have no comparable pair: nobody has an event{limit} "
            "while another is still followed. Split with SurvivalKFold, or use fewer folds."
        )
    return float(pairs[0].sum() / pairs[1].sum())


def _beaten(
    risk: np.ndarray, key: np.ndarray, risks: np.ndarray, keys: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Weigh, for each case, the others with a lower key and risk; and all with a lower key."""
    order, ranked = np.argsort(keys), np.sort(risks)
    lengths = keys[order].searchsorted(key)
    weights = weights[order]
    bounds = np.r_[ranked.searchsorted(risk - _TIED), ranked.searchsorted(risk + _TIED, "right")]
    below = _count_below(ranked.searchsorted(risks[order]), weights, np.tile(lengths, 2), bounds)
    return np.array([below.reshape(2, -1).mean(axis=0), np.r_[0, weights.cumsum()][lengths]])


def _count_below(
    ranks: np.ndarray, weights: np.ndarray, lengths: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Sum the weights of ``ranks[:length] < bound`` for each pair, without forming all pairs.

    A prefix is a union of aligned blocks, one for each set bit of its length.
    """
    n, sums = len(ranks), np.zeros(len(lengths))
    for bit in range(n.bit_length()):
        order = np.argsort(keys := (np.arange(n) >> bit) * n + ranks)
        totals, uses = np.r_[0, weights[order].cumsum()], (lengths >> bit) & 1 == 1
        block = (lengths[uses] >> bit) - 1
        sums[uses] += (
            totals[keys[order].searchsorted(block * n + bounds[uses])] - totals[block << bit]
        )
    return sums
