"""Discrimination, calibration and net benefit of risks at one horizon."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ...survival import Outcome, Z, concordance, horizon_auc, horizon_brier, incidence

MEASURES = ["auc", "concordance", "brier", "observed", "expected", "observed_expected", "slope"]
_RESAMPLES, _MOST_RESAMPLED = 200, 5000
# An interval is made where its measure is unbounded: on the log odds of a share, or the log.
_SHARES, _RATIO = np.isin(MEASURES, MEASURES[:5]), np.equal(MEASURES, "observed_expected")
_GROUP_PATIENTS, _MOST_GROUPS = 50, 10
_EDGE = 1e-6


def _measures(y: Outcome, risk: np.ndarray, horizon: float) -> np.ndarray:
    observed, expected = y.risk_by(horizon), risk.mean()
    scores = horizon_auc(y, risk, horizon), concordance(y, risk), horizon_brier(y, risk, horizon)
    return np.array(
        [*scores, observed, expected, observed / max(expected, _EDGE), _slope(y, risk, horizon)]
    )


def _slope(y: Outcome, risk: np.ndarray, horizon: float) -> float:
    """Regress the event on the risks' log odds, with weights for censoring."""
    case, weight = y.training_labels(horizon)
    odds = logit(risk.clip(_EDGE, 1 - _EDGE))
    if np.ptp(odds[weight > 0]) < _EDGE:
        return np.nan
    terms, line = np.c_[np.ones(len(odds)), odds - odds.mean()], np.zeros(2)
    for _ in range(30):
        fitted = expit(terms @ line)
        curvature = (terms.T * (weight * fitted * (1 - fitted))) @ terms + 1e-9 * np.eye(2)
        line += (step := np.linalg.solve(curvature, (weight * (case - fitted)) @ terms))
        if abs(step).max() < _EDGE:
            return float(line[1])
    return np.nan


def scores(y: Outcome, risk: np.ndarray, horizon: float, rng: np.random.Generator) -> pd.DataFrame:
    """Return each measure with a 95% interval, from its spread when patients are drawn again."""
    found, drawn, size = _measures(y, risk, horizon), [], min(len(y), _MOST_RESAMPLED)
    for _ in range(_RESAMPLES):
        rows = rng.integers(len(y), size=size)
        try:
            drawn.append(_measures(y[rows], risk[rows], horizon))
        except ValueError:  # This draw has no event, or nobody to compare one with.
            continue
    error = pd.DataFrame(drawn, columns=MEASURES).std().to_numpy() * np.sqrt(size / len(y))
    share, margin = found.clip(_EDGE, 1 - _EDGE), Z * np.outer([-1, 1], error)
    limits = np.select(
        [_SHARES, _RATIO],
        [
            expit(logit(share) + margin / (share * (1 - share))),
            found * np.exp((margin / found.clip(_EDGE)).clip(max=50)),
        ],
        found + margin,
    )
    columns = {"estimate": found, "lower": limits[0], "upper": limits[1]}
    return pd.DataFrame(columns, pd.Index(MEASURES, name="measure"))


def calibration(y: Outcome, risk: np.ndarray, horizon: float) -> pd.DataFrame:
    """Return the predicted and the observed risk in up to ten groups, with equal risks together."""
    for n_groups in range(int(np.clip(len(y) // _GROUP_PATIENTS, 1, _MOST_GROUPS)), 0, -1):
        group = np.quantile(risk, np.arange(1, n_groups) / n_groups).searchsorted(risk)
        labels, sizes = np.unique(group, return_counts=True)
        if sizes.min() >= _GROUP_PATIENTS / 2:
            break
    rows = []
    for own in (group == label for label in labels):
        try:
            observed = incidence(y[own], [horizon]).iloc[0][["risk", "lower", "upper"]]
        except ValueError:  # With late entry, a small group's curve can break off.
            observed = [np.nan] * 3
        rows.append([own.sum(), risk[own].mean(), *observed])
    return pd.DataFrame(rows, columns=["patients", "predicted", "observed", "lower", "upper"])


def net_benefit(y: Outcome, risk: np.ndarray, horizon: float) -> pd.DataFrame:
    """Return Vickers and Elkin's decision curve, for treating by the model and treating all."""
    thresholds, rows = np.arange(1, 100) / 100, []
    everyone = y.risk_by(horizon)
    for threshold in thresholds:
        treated, harm = risk >= threshold, threshold / (1 - threshold)
        # The risk is estimated among the treated, whose censoring may be their own.
        own = y[treated].risk_by(horizon) if treated.any() else 0
        rows.append([treated.mean() * (own - (1 - own) * harm), everyone - (1 - everyone) * harm])
    return (
        pd.DataFrame(rows, columns=["model", "treat_all"])
        .assign(threshold=thresholds)
        .iloc[:, [2, 0, 1]]
    )
