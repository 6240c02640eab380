"""Noisy gradient descent on one cause's hazards, or on labels.

A step is that of Algorithm 1 in Abadi and others (2016), on all the patients and with no sampling.
Each patient's gradient is the sum of their rows', and depends on those rows and on earlier noisy
answers alone. It is cut to a bound, so a step is one Gaussian mechanism.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, exprel

from ...guarantees import Allowance
from ._patients import Patients

# Keeps every hazard above zero and finite. One NaN would show through any noise.
MOST_LOG_ODDS = 30
# These are rules of thumb, and no guarantee rests on them.
_MOMENTUM = 0.7
# A step's size, over the greatest curvature. At 2 (1 + momentum) it would start to swing.
_MOST_RATE = 2.0
_STEPS = (15, 200)
# The share of the steps that are too far from the end to enter its mean.
_WARM_UP = 0.2


class Cause(NamedTuple):
    """One way of ending, as `Targets` has it, with a column for each interval. Labels have one."""

    happened: np.ndarray
    exposure: np.ndarray
    remaining: np.ndarray

    def residuals(self, log_odds: np.ndarray) -> np.ndarray:
        """Return the slope of `PatientLoss` in each log odds: for labels, risk less label."""
        log_odds = log_odds.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)
        slopes = expit(log_odds)
        hazards = np.logaddexp(0, log_odds[self.happened])
        slopes[self.happened] /= -hazards * exprel(self.remaining[self.happened] * hazards)
        return self.exposure * slopes


class Design(NamedTuple):
    """A linear model: each row's features, and the constants that stand for its intercepts.

    A constant sets its intercept's share of a patient's gradient, and so of the noise.
    """

    features: np.ndarray
    # For the intercept that all intervals share, and for each one's own.
    shared: float
    own: float


def descend(
    design: Design,
    cause: Cause,
    patients: Patients,
    *,
    start: tuple[np.ndarray, np.ndarray],
    penalties: np.ndarray,
    curvatures: tuple[float, float],
    bound: float,
    duration: float,
    allowance: Allowance,
) -> tuple[np.ndarray, np.ndarray]:
    """Spend all of `allowance`, and return the features' weights and each interval's log odds.

    They begin at `start`, to which ridge `penalties` pull the weights back. `duration` is the sum
    of the steps' sizes, in units of one over the weights' and the intercepts' `curvatures`. The
    longer it is, the further they get, but the more the noise shakes them on their way.
    """
    width = design.features.shape[1]
    n_intervals = cause.happened.shape[1]
    constants = np.c_[np.full(n_intervals, design.shared), design.own * np.eye(n_intervals)]
    penalties = np.r_[penalties, np.zeros(n_intervals + 1)]
    reach = duration * (1 - _MOMENTUM)
    n_steps = int(np.clip(reach / _MOST_RATE, *_STEPS))
    rate = min(reach / n_steps, _MOST_RATE)
    rates = rate / (np.repeat(curvatures, [width, n_intervals + 1]) + rate * penalties)
    ones = np.ones(len(design.features))

    def model(moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return start[0] + moves[:width], start[1] + constants @ moves[width:]

    path = [np.zeros(len(penalties))]
    velocity = path[0]
    for _ in range(n_steps):
        weights, baseline = model(path[-1])
        residuals = cause.residuals((design.features @ weights)[:, None] + baseline)
        gradients = np.c_[
            patients.sums(design.features, residuals.sum(axis=1)),
            patients.sums(residuals @ constants, ones),
        ]
        gradient = allowance.total(gradients, bound, 1 / n_steps) + penalties * path[-1]
        velocity = _MOMENTUM * velocity - rates * gradient
        path.append(path[-1] + velocity)
    return model(np.mean(path[1 + int(_WARM_UP * n_steps) :], axis=0))
