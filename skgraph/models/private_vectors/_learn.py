"""From vectors and targets to a linear model, by rules in the noisy counts and the budget."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from ...guarantees import Allowance
from ...survival import life_table
from ..private import Targets
from ._descent import Cause, Design, descend
from ._directions import Directions, allotted
from ._patients import Patients

# These were chosen within PhysioNet's set a and on generated cohorts. No guarantee rests on them.
# The budget's share for each count of outcomes.
_COUNT_SHARE = 0.03
# Of what the counts and the moments leave, the event's share beside a competing one.
_EVENT_SHARE = 0.7
# Of a cause's budget, the share that calibrates its risks; and of that, the scores' spread's.
_CALIBRATION_SHARE, _SPREAD_SHARE = 0.13, 0.07
# The information times mu at which the next settings hold. That is about 4,000 patients with 500
# events at epsilon 1. They grow with it, so that with little noise the fit is plain regression.
_AMPLE = 100
# The variance of patients' log odds that the ridge penalty allows for.
_PRIOR_VARIANCE = 0.8
# The bound on a patient's gradient, and the least share of it that is left where data are scarce.
_BOUND, _LEAST_SLACK = 0.5, 0.65
# The durations of learning and of calibrating, and the constants of their two kinds of intercept.
_LEARNING, _LEARNING_CONSTANTS = 200, (0.15, 0.1)
_CALIBRATING, _CALIBRATING_CONSTANTS = 7, (0.7, 0.4)
# In calibration, the spread that the scores are given; and the doubt in that of the log odds.
_SCORE_SPREAD, _SLOPE_DOUBT = 0.35, 0.6
# The slope's steps are as if its curvature were this share of an intercept's.
_SLOPE_CURVATURE = 0.6
# Noise may flatten the risks to this share of their slope, but must not reverse their order.
_LEAST_SLOPE = 0.1
# The share of scores beyond one standard deviation, if they are normal; and the most that counts.
_BEYOND = (0.32, 0.92)


def learn(
    X: Any, targets: Targets, patients: Patients, directions: Directions, allowance: Allowance
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cause's weights for clipped vectors, and each interval's log odds at zero."""
    counts = [patients.count(*cells, allowance, _COUNT_SHARE) for cells in targets.histograms]
    noise = allowance.spread(_COUNT_SHARE)
    size = max(counts[0].sum(), 2 * noise)
    targets = targets.weighing_later(counts, allowance.mu)
    n_intervals = max(len(targets.ends), 1)
    priors = np.reshape(targets.prior(counts, noise), (-1, n_intervals))
    ended = life_table(counts[0], n_intervals)[:2] if len(targets.ends) else [counts[0][1:]]
    mean_rows, most_rows = patients.rows_each(size, allowance)
    directions = directions.measured(X, patients, size, allowance)

    weights = np.zeros((len(priors), len(directions.means)))
    baselines = np.zeros(priors.shape)
    for number, prior in enumerate(priors):
        own = slice(number * n_intervals, (number + 1) * n_intervals)
        cause = Cause(targets.happened[:, own], targets.exposure[:, own], targets.remaining[:, own])
        information = max(ended[number] @ expit(-prior), noise) * mean_rows
        share = _EVENT_SHARE if number + 1 < len(priors) else 1
        part = allowance.part(share * allowance.left)
        learner = _Learner(cause, patients, size, information, mean_rows, most_rows, part)
        weights[number], baselines[number] = learner.fit(X, directions, prior)
    baselines -= (weights @ directions.means)[:, None]
    return weights if directions.axes is None else weights @ directions.axes.T, baselines


@dataclass(frozen=True)
class _Learner:
    """One cause's private rows, what the noisy counts say of them, and its part of the budget."""

    cause: Cause
    patients: Patients
    size: float
    # The curvature of the loss in an intercept: for labels, n p (1 - p).
    information: float
    mean_rows: float
    most_rows: float
    allowance: Allowance

    @property
    def ample(self) -> float:
        return self.information * self.allowance.mu / self.mean_rows**0.5 / _AMPLE

    @property
    def slack(self) -> float:
        return max(self.ample ** (1 / 3), _LEAST_SLACK)

    def fit(self, X: Any, directions: Directions, prior: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return the weight of each direction, and each interval's log odds at the mean."""
        allowance = self.allowance.part(1 - _CALIBRATION_SHARE)
        bound = _BOUND * self.slack * self.mean_rows**0.5
        noise = bound * allowance.spread(1)
        priors = _PRIOR_VARIANCE * self.slack**2 * directions.variances / directions.variances.sum()
        shares = allotted(priors, 1 / self.information, (noise / self.information) ** 2)
        used = np.flatnonzero(shares)
        scales = np.sqrt(shares[used] / directions.variances[used])
        features = np.vstack([block[:, used] * scales for _, block in directions.centred(X)])
        found, baseline = descend(
            Design(features, *_LEARNING_CONSTANTS),
            self.cause,
            self.patients,
            start=(np.zeros(len(used)), prior),
            # These give the posterior mean, if the noise is taken as more sampling error.
            penalties=(shares[used] + noise**2 / self.information) / priors[used],
            curvatures=(self.information, self.information),
            bound=bound,
            duration=_LEARNING * self.ample**0.5,
            allowance=allowance,
        )
        spread = np.sqrt(shares[used] @ found**2)
        slope, baseline = self._calibrated(features @ found, spread, baseline)
        weights = np.zeros(len(priors))
        weights[used] = slope * found * scales
        return weights, baseline

    def _calibrated(
        self, scores: np.ndarray, spread: float, baseline: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Fit the scores' slope and the intercepts again, with a bound that seldom binds.

        Clipping and the penalty distort them. `spread` is that of the scores if the directions are
        uncorrelated.
        """
        allowance = self.allowance.part(_CALIBRATION_SHARE)
        is_beyond = (abs(scores) > spread).astype(int)
        beyond = self.patients.count(is_beyond, 2, allowance, _SPREAD_SHARE)[1] / self.size
        unit = spread / ndtri(1 - np.clip(beyond, *_BEYOND) / 2) / _SCORE_SPREAD
        allowance = allowance.part(allowance.left)
        # A patient's residuals add up if their labels agree, and partly cancel if not.
        bound = max(self.mean_rows, self.most_rows**0.5) * max(self.slack, 1)
        noise = bound * allowance.spread(1)
        slope, baseline = descend(
            Design(scores[:, None] / unit, *_CALIBRATING_CONSTANTS),
            self.cause,
            self.patients,
            # A tight bound leaves the scores too flat.
            start=(np.array([unit / min(self.slack, 1)]), baseline),
            penalties=np.array([noise**2 / self.information / _SLOPE_DOUBT**2]),
            curvatures=(self.information * _SLOPE_CURVATURE, self.information),
            bound=bound,
            duration=_CALIBRATING * (self.information / noise) ** 0.5,
            allowance=allowance,
        )
        return max(slope[0] / unit, _LEAST_SLOPE), baseline
