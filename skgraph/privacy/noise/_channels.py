"""How one column is noised."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...guarantees import Choices, Interval, Noise
from . import _mechanisms

GRID_STEPS = 1000
OWN_MECHANISMS = ("discrete", "piecewise")


@dataclass(frozen=True)
class NumberChannel:
    """Noise on a public grid. In a nullable column, half of the budget hides being missing."""

    domain: Interval
    epsilon: float
    mechanism: str

    @property
    def _share(self) -> float:
        return self.epsilon / (1 + self.domain.nullable)

    @property
    def _width(self) -> int:
        """The piecewise mechanism's window, in steps (Wang et al., 2019)."""
        return math.ceil(GRID_STEPS * math.exp(-self._share / 2)) or 1

    def report(self, places: np.ndarray, noise: Noise) -> np.ndarray:
        """Return noisy points of the grid, NaN for missing."""
        missing = np.isnan(places)
        points = np.rint(np.nan_to_num(places, nan=0.5) * GRID_STEPS)
        if self.domain.nullable:
            missing = noise.randomised_response(missing.astype(int), 2, self._share) == 1
        if self.mechanism == "discrete":
            points += noise.discrete_laplace(self._share / GRID_STEPS, len(points))
        elif self.mechanism == "piecewise":
            points = noise.window(points, self._width, GRID_STEPS + self._width, self._share)
        else:
            points = _mechanisms.randomise(
                self.mechanism, points, GRID_STEPS, self._share, noise.seeded
            )
        return np.where(missing, np.nan, points)

    def values(self, reports: np.ndarray, asked: np.ndarray) -> np.ndarray:
        """Return the reports in the column's unit, with the true value as their mean."""
        if self.mechanism == "piecewise":
            width, others = self._width, math.exp(-self._share)
            faithful = width * -math.expm1(-self._share) / (width + GRID_STEPS * others)
            middle = (GRID_STEPS + width - 1) / 2
            reports = GRID_STEPS / 2 + (reports - middle) / faithful
        step = (self.domain.high - self.domain.low) / GRID_STEPS
        return np.where(asked, self.domain.low + step * reports, np.nan)


@dataclass(frozen=True)
class CategoryChannel:
    """Randomised response."""

    domain: Choices
    epsilon: float

    def report(self, codes: np.ndarray, noise: Noise) -> np.ndarray:
        """Return noisy codes."""
        return noise.randomised_response(codes, len(self.domain.options), self.epsilon)

    def values(self, reports: np.ndarray, asked: np.ndarray) -> Any:
        """Return the reported categories."""
        codes = np.where(asked, reports - self.domain.nullable, -1)
        # The dtype lists the public categories, never those that happen to occur.
        return pd.Categorical.from_codes(codes, list(self.domain.categories))


Channel = NumberChannel | CategoryChannel
