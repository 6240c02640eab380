"""How much Gaussian noise a budget needs, and the spending of it."""

import copy
import math
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr

from ._noise import Noise

# The logs of mu between which any usable budget lies.
_LOG_MU_RANGE = (-40, 20)
# What rounding may leave wrong in a root, or in a sum of shares.
_ROUNDING = 1e-12
# Taken off the log of mu, so that rounding can only add noise.
_SAFETY = 1e-9


def gaussian_delta(mu: float, epsilon: float) -> float:
    """Return the exact delta of noise of 1/mu times the sensitivity (Balle and Wang, 2018)."""
    return ndtr(mu / 2 - epsilon / mu) - math.exp(epsilon + log_ndtr(-mu / 2 - epsilon / mu))


def gaussian_mu(epsilon: float, delta: float) -> float:
    """Return the largest mu that (epsilon, delta) allows.

    Any number of queries, each chosen on the last one's answer, may share it: the squares of
    their own mu add up to its square (Dong, Roth and Su, 2022). Their shares may follow earlier
    answers too (Smith and Thakurta, 2022).
    """
    log_mu = brentq(
        lambda x: gaussian_delta(math.exp(x), epsilon) - delta, *_LOG_MU_RANGE, xtol=_ROUNDING
    )
    return math.exp(log_mu - _SAFETY)


class Allowance:
    """A budget that is spent in shares, on sums over patients with Gaussian noise."""

    def __init__(self, epsilon: float, delta: float, noise: Noise) -> None:
        self.mu = gaussian_mu(epsilon, delta)
        self.noise = noise
        self.left = 1.0

    def spread(self, share: float) -> float:
        """Return the standard deviation of the noise that a share of the budget buys."""
        return 1 / (self.mu * math.sqrt(share))

    def measure(self, sums: np.ndarray, share: float) -> np.ndarray:
        """Add noise to sums that one patient moves by a length of at most one."""
        self._spend(share)
        return sums + self.spread(share) * self.noise.gaussian(sums.size).reshape(sums.shape)

    def count(self, cells: np.ndarray, n_cells: int, share: float) -> np.ndarray:
        """Count the patients in each cell, given each patient's one cell."""
        return self.measure(np.bincount(cells, minlength=n_cells), share)

    def total(self, rows: np.ndarray, bound: float, share: float) -> np.ndarray:
        """Sum a row for each patient, each cut to a length of at most `bound`."""
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=float))
        return bound * self.measure((1 / np.maximum(lengths, bound)) @ rows, share)

    def part(self, share: float) -> Self:
        """Set a share aside as a budget of its own, whose shares add up to one in their turn."""
        self._spend(share)
        part = copy.copy(self)
        part.mu = self.mu * math.sqrt(share)
        part.left = 1.0
        return part

    def _spend(self, share: float) -> None:
        if not 0 < share <= self.left + _ROUNDING:
            raise RuntimeError("A step asked for more of the budget than is left, or for none.")
        self.left -= share
