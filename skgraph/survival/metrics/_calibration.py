"""Whether risks can be taken at face value: the Brier score, the slope, and groups by risk."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.integrate import trapezoid
from scipy.special import expit, logit

from .._curves import Z
from .._incidence import incidence
from .._outcome import Outcome
from ._bootstrap import cohort_errors
from ._scored import EDGE, Scored, checked, n_patients

# Rules of thumb: a calibration plot has up to ten groups, of about 50 patients or more.
_MOST_GROUPS = 10
_GROUP_PATIENTS = 50
# Newton's method for the slope: its most steps, its last step, and a guard against dividing by 0.
_MOST_STEPS = 30
_SETTLED = 1e-6
_RIDGE = 1e-9


def horizon_brier(y: Any, risk: Any, horizon: float) -> float:
    """Return the censoring-weighted Brier score of the risks of an event by the horizon."""
    outcome = Outcome.of(y)
    outcome.check_horizon(horizon)
    return _brier_by(outcome, risk, horizon)


def integrated_brier(y: Any, risks: np.ndarray, times: Sequence[float]) -> float:
    """Return the mean Brier score over `times`, each with a column of `risks`, by trapezoids."""
    outcome = Outcome.of(y)
    # The earlier times need no event: a risk can be wrong before anyone has had one.
    outcome.check_horizon(times[-1])
    scores = [_brier_by(outcome, risk, time) for risk, time in zip(risks.T, times, strict=True)]
    return float(trapezoid(scores, times) / (times[-1] - times[0]))


def _brier_by(outcome: Outcome, risk: Any, horizon: float) -> float:
    outcome, risk = checked(outcome, risk)
    if risk.min() < 0 or risk.max() > 1:
        raise ValueError("The Brier score needs probabilities. Wrap the model in HorizonRisk.")
    case, weight = outcome.scoring_labels(horizon, check=False)
    return brier(case, risk, weight / outcome.counts.sum())


def brier(case: np.ndarray, risk: np.ndarray, shares: np.ndarray) -> float:
    """Return the mean squared error of the risks, given each row's share of the patients."""
    return float(shares @ (case - risk) ** 2)


def calibration_slope(case: np.ndarray, risk: np.ndarray, weight: np.ndarray) -> float:
    """Regress the event on the risks' log odds. Return NaN if that has no finite answer."""
    odds = logit(risk.clip(EDGE, 1 - EDGE))
    if np.ptp(odds[weight > 0]) < EDGE:
        return np.nan
    terms = np.c_[np.ones(len(odds)), odds - odds.mean()]
    line = np.zeros(2)
    for _ in range(_MOST_STEPS):
        fitted = expit(terms @ line)
        curvature = (terms.T * (weight * fitted * (1 - fitted))) @ terms + _RIDGE * np.eye(2)
        step = np.linalg.solve(curvature, (weight * (case - fitted)) @ terms)
        line += step
        if abs(step).max() < _SETTLED:
            return float(line[1])
    return np.nan


def risk_groups(cohort: Scored, most: int, least_patients: int) -> list[Scored]:
    """Cut a cohort into up to `most` groups of rising risk, with equal risks together."""
    for n_groups in range(most, 1, -1):
        cuts = np.quantile(cohort.risk, np.arange(1, n_groups) / n_groups, method="inverted_cdf")
        labels = cuts.searchsorted(cohort.risk)
        groups = [cohort[labels == label] for label in np.unique(labels)]
        if min(n_patients(group.patients) for group in groups) >= least_patients:
            return groups
    return [cohort]


def calibration(cohort: Scored, rng: np.random.Generator) -> pd.DataFrame:
    """Return the predicted and the observed risk in up to ten groups."""
    most = min(n_patients(cohort.patients) // _GROUP_PATIENTS, _MOST_GROUPS)
    return calibration_of(risk_groups(cohort, most, _GROUP_PATIENTS // 2), rng)


def calibration_of(groups: list[Scored], rng: Any = None) -> pd.DataFrame:
    """Return a row for each group. Only patients with several rows need `rng`."""
    rows = []
    for group in groups:
        try:
            observed = _observed(group, rng)
        except ValueError:  # With late entry, a small group's curve can break off.
            observed = np.nan, np.nan, np.nan
        rows.append([n_patients(group.patients), group.risk.mean(), *observed])
    return pd.DataFrame(rows, columns=["patients", "predicted", "observed", "lower", "upper"])


def _observed(group: Scored, rng: np.random.Generator) -> tuple[float, float, float]:
    """Return the risk that a group had, and its 95% limits."""
    found = incidence(group.y, [group.horizon]).iloc[0]
    risk = found["risk"]
    size: float = n_patients(group.patients)
    if size == len(group.y):
        return risk, found["lower"], found["upper"]
    # Greenwood's formula takes each row for a patient. These are Wilson's limits, for as many
    # patients as would give the draws' error.
    (error,) = cohort_errors(lambda draw, counts: np.dot(*draw.labels(counts)), group, rng)
    if error > EDGE:
        size = risk * (1 - risk) / error**2
    middle = (risk * size + Z**2 / 2) / (size + Z**2)
    half = Z * np.sqrt(risk * (1 - risk) * size + Z**2 / 4) / (size + Z**2)
    return risk, middle - half, middle + half
