"""How much Gaussian noise a budget needs."""

import math

from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr


def gaussian_delta(mu: float, epsilon: float) -> float:
    """Return the exact delta of noise of 1/mu times the sensitivity (Balle and Wang, 2018)."""
    return ndtr(mu / 2 - epsilon / mu) - math.exp(epsilon + log_ndtr(-mu / 2 - epsilon / mu))


def gaussian_mu(epsilon: float, delta: float) -> float:
    """Return the largest mu that (epsilon, delta) allows.

    Any number of queries, each chosen on the last one's answer, may share it: the squares of
    their own mu add up to its square (Dong, Roth and Su, 2022).
    """
    log_mu = brentq(lambda x: gaussian_delta(math.exp(x), epsilon) - delta, -40, 20, xtol=1e-12)
    return math.exp(log_mu - 1e-9)
