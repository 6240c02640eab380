"""How one column is noised: what a patient reports, and how likely each report is."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..containers._categories import CategorySet
from ..protection._domains import Choices, Interval
from ..protection._noise import Noise
from . import _diffprivlib

GRID_STEPS = 1000
OWN_MECHANISMS = ("discrete", "piecewise")
# The true values that denoising weighs. Noise hides any finer detail.
_SUPPORT = np.linspace(0, GRID_STEPS, 21)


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
            points = _diffprivlib.randomise(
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
        return np.where(asked, self._in_unit(reports), np.nan)

    def likelihood(self, reports: np.ndarray) -> np.ndarray:
        """Return, up to a factor for each row, the chance of its report under each true value."""
        gaps = np.nan_to_num(reports)[:, None] - _SUPPORT
        if self.mechanism == "piecewise":
            half = (_SUPPORT[1] - _SUPPORT[0]) / 2
            inside = np.clip(gaps + half, 0, self._width) - np.clip(gaps - half, 0, self._width)
            chance = inside / (2 * half) * -math.expm1(-self._share) + math.exp(-self._share)
        else:
            gaps = np.abs(gaps)
            chance = np.exp(-self._share / GRID_STEPS * (gaps - gaps.min(axis=1, keepdims=True)))
        return np.where(np.isnan(reports)[:, None], 1, chance)

    def expected(self, posterior: np.ndarray) -> np.ndarray:
        """Return the mean of each row's true value."""
        return self._in_unit(posterior @ _SUPPORT)

    def _in_unit(self, points: np.ndarray) -> np.ndarray:
        return self.domain.low + (self.domain.high - self.domain.low) / GRID_STEPS * points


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

    def likelihood(self, reports: np.ndarray) -> np.ndarray:
        """Return, up to a factor for each row, the chance of its report under each true value."""
        is_true = reports[:, None] == np.arange(len(self.domain.options))
        return np.where(is_true, 1, math.exp(-self.epsilon))

    def expected(self, posterior: np.ndarray) -> np.ndarray:
        """Return the chance of each true category, as sets."""
        options = self.domain.options
        sets = [
            CategorySet({o: p for o, p in zip(options, row, strict=True) if p}) for row in posterior
        ]
        return np.array(sets, dtype=object)


Channel = NumberChannel | CategoryChannel
