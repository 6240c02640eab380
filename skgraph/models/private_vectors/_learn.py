"""From vectors and targets to a linear model, by rules in the noisy counts and the budget."""

from typing import Any

import numpy as np
from scipy.special import expit

from ...guarantees import Allowance
from ...survival import life_table
from ..private import Targets
from ._descent import Cause, Design, descend
from ._directions import Directions, allotted
from ._patients import Patients

# These were chosen within PhysioNet's set a and on generated histories. No guarantee rests on them.
# The budget's share for each count of outcomes.
_COUNT_SHARE = 0.03
# Of what the counts and moments leave: the event's share beside a competing one; and of a cause's,
# the share that calibrates its risks.
_EVENT_SHARE = 0.7
_CALIBRATION_SHARE = 0.12
# The variance of patients' log odds, as expected before any is seen.
_PRIOR_VARIANCE = 1.0
# The bound on a patient's gradient, and the steps. They grow once the information, times mu,
# exceeds `_AMPLE`, so that with little noise the fit is plain ridge regression.
_BOUND, _DURATION, _CALIBRATION_DURATION = 0.5, 200, 30
_AMPLE = 100
# The constants of the two intercepts while the direction is learnt, and while it is calibrated.
_LEARNING, _CALIBRATING = (0.15, 0.15), (0.7, 0.4)
# In calibration, the spread of the score; and the doubt in its slope, as a standard deviation.
_SCORE_SPREAD = 0.35
_SLOPE_DOUBT = 0.4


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
    rows_each = patients.rows_each(size, allowance)
    directions = directions.measured(X, patients, size, allowance)

    weights, baselines = [], []
    for number, prior in enumerate(priors):
        own = slice(number * n_intervals, (number + 1) * n_intervals)
        cause = Cause(targets.happened[:, own], targets.exposure[:, own], targets.remaining[:, own])
        # The curvature of the loss in an intercept: for labels, n p (1 - p).
        information = max(ended[number] @ expit(-prior), noise) * rows_each[0]
        part = allowance.part(allowance.left * (_EVENT_SHARE if number + 1 < len(priors) else 1))
        found, baseline = _fit(X, cause, patients, directions, prior, information, rows_each, part)
        weights.append(found if directions.axes is None else directions.axes @ found)
        baselines.append(baseline - directions.means @ found)
    return np.array(weights), np.array(baselines)


def _fit(
    X: Any,
    cause: Cause,
    patients: Patients,
    directions: Directions,
    prior: np.ndarray,
    information: float,
    rows_each: tuple[float, float],
    allowance: Allowance,
) -> tuple[np.ndarray, np.ndarray]:
    """Return one cause's weight on each direction, and its log odds at the mean."""
    mean_rows, most_rows = rows_each
    ample = information * allowance.mu / mean_rows**0.5 / _AMPLE
    slack = max(ample, 1) ** (1 / 3)
    bound = _BOUND * slack * mean_rows**0.5
    noise = bound * allowance.spread(1 - _CALIBRATION_SHARE)

    priors = _PRIOR_VARIANCE * directions.variances / directions.variances.sum()
    shares = allotted(priors, 1 / information, (noise / information) ** 2)
    used = np.flatnonzero(shares)
    scales = np.sqrt(shares[used] / directions.variances[used])
    features = np.vstack([block[:, used] * scales for _, block in directions.centred(X)])
    weights, baseline = descend(
        Design(features, *_LEARNING),
        cause,
        patients,
        start=(np.zeros(len(used)), prior),
        # The posterior mean, if the noise is taken as more sampling error.
        penalties=(shares[used] + noise**2 / information) / priors[used],
        curvature=information,
        bound=bound,
        duration=_DURATION * ample**0.5,
        allowance=allowance.part(1 - _CALIBRATION_SHARE),
    )

    # Clipping and the penalty distort the risks. So the score's slope and the intercepts are fitted
    # again, with a bound that seldom binds.
    unit = np.sqrt(shares[used] @ weights**2) / _SCORE_SPREAD
    bound = most_rows * slack
    noise = bound * allowance.spread(_CALIBRATION_SHARE)
    slope, baseline = descend(
        Design((features @ weights / unit)[:, None], *_CALIBRATING),
        cause,
        patients,
        start=(np.array([unit]), baseline),
        penalties=np.array(
            [noise**2 / (information * _SCORE_SPREAD**2 * (_SLOPE_DOUBT * unit) ** 2)]
        ),
        curvature=information,
        bound=bound,
        duration=_CALIBRATION_DURATION * ample**0.5,
        allowance=allowance.part(_CALIBRATION_SHARE),
    )
    found = np.zeros(len(priors))
    # Noise may flatten the risks, but must not reverse their order.
    found[used] = weights * scales * max(slope[0] / unit, _SLOPE_DOUBT**2)
    return found, baseline
