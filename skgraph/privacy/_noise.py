"""Vectorised noise, from the operating system's generator unless seeded."""

import math
import os

import numpy as np
from sklearn.utils import check_random_state

from .._validation import Seed

# Uniform draws below this are redrawn, because few floats are left down there.
_TAIL = 2.0**-8


class Noise:
    """A source of random draws that never repeats a stream."""

    def __init__(self, random_state: Seed) -> None:
        self.seeded = None if random_state is None else check_random_state(random_state)

    def uniform(self, size: int) -> np.ndarray:
        """Draw from [0, 1), with 53 random bits each."""
        draw = os.urandom if self.seeded is None else self.seeded.bytes
        return (np.frombuffer(draw(8 * size), dtype="<u8") >> 11) * 2.0**-53

    def exponential(self, size: int) -> np.ndarray:
        """Draw from the standard exponential distribution, tail included.

        ``-log(uniform)`` ends near 37, and an output that one input can reach and another cannot
        breaks differential privacy. The distribution has no memory, so the tail is drawn anew.
        """
        uniform = self.uniform(size)
        draws = -np.log(np.maximum(uniform, _TAIL))
        if (tail := uniform < _TAIL).any():
            draws[tail] += self.exponential(int(tail.sum()))
        return draws

    def discrete_laplace(self, rate: float, size: int) -> np.ndarray:
        """Draw whole numbers z with probability proportional to ``exp(-rate * |z|)``."""
        up, down = np.floor(self.exponential(2 * size) / rate).reshape(2, size)
        return up - down

    def randomised_response(self, codes: np.ndarray, n_codes: int, epsilon: float) -> np.ndarray:
        """Report each true code ``exp(epsilon)`` times as often as any one other code."""
        # A uniform code replaces the true one with probability n / (exp(epsilon) + n - 1).
        log_total = epsilon + math.log1p((n_codes - 1) * math.exp(-epsilon))
        replace = self.exponential(len(codes)) > log_total - math.log(n_codes)
        return np.where(replace, (self.uniform(len(codes)) * n_codes).astype(int), codes)
