"""The public domain of a column, and how a column in it is noised."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..containers._categories import factorize, in_order
from ..containers._table import as_numbers, is_numeric
from . import _diffprivlib
from ._noise import Noise

GRID_STEPS = 1000


@dataclass(frozen=True)
class Interval:
    """Numbers between two bounds. If nullable, half of the budget hides being missing."""

    low: float
    high: float
    nullable: bool
    mechanism: str

    @property
    def rule(self) -> str:
        """How values outside the domain are mapped into it."""
        return f"clipped to [{self.low:g}, {self.high:g}]" + (
            "" if self.nullable else ", or set to the middle if missing"
        )

    def privatize(self, column: pd.Series, epsilon: float, noise: Noise) -> tuple[Any, int]:
        """Return the noised column, and how many values were first mapped into the domain."""
        values = as_numbers(column)
        missing = np.isnan(values)
        mapped = (values < self.low) | (values > self.high) | (missing & (not self.nullable))
        step = (self.high - self.low) / GRID_STEPS
        inside = np.clip(values, self.low, self.high) - self.low
        points = np.where(missing, GRID_STEPS // 2, np.rint(inside / (step or 1)))
        if self.nullable:
            epsilon /= 2
            missing = noise.randomised_response(missing.astype(int), 2, epsilon) == 1
        if self.mechanism == "discrete":
            points += noise.discrete_laplace(epsilon / GRID_STEPS, len(points))
        else:
            points = _diffprivlib.randomise(
                self.mechanism, points, GRID_STEPS, epsilon, noise.seeded
            )
        noised = np.where(missing & self.nullable, np.nan, self.low + step * points)
        return noised, int(mapped.sum())


@dataclass(frozen=True)
class Choices:
    """One of a list of categories. If nullable, missing is one more."""

    categories: tuple[Any, ...]
    nullable: bool

    @property
    def rule(self) -> str:
        """How values outside the domain are mapped into it."""
        rule = "set to missing" if self.nullable else f"set to {self.categories[0]!r}"
        like_bounds = len(self.categories) == 2 and isinstance(self.categories[0], Real)
        return rule + "; a list gives categories, and a tuple bounds" * like_bounds

    def privatize(self, column: pd.Series, epsilon: float, noise: Noise) -> tuple[Any, int]:
        """Return the noised column, and how many values were first mapped into the domain."""
        # Missing comes first, so that code 0 is always the home of values outside the domain.
        options = (None,) * self.nullable + self.categories
        code_of = {option: code for code, option in enumerate(options)}
        rows, values = factorize(column)
        codes = np.array([code_of.get(value, -1) for value in values])[rows]
        reported = noise.randomised_response(np.maximum(codes, 0), len(options), epsilon)
        # The dtype lists the public categories, never those that happen to occur.
        noised = pd.Categorical.from_codes(reported - self.nullable, list(self.categories))
        return noised, int((codes < 0).sum())


def declared(name: Hashable, given: Any, nullable: bool, mechanism: str) -> Interval | Choices:
    """Read the domain that the user gave for a column."""
    if isinstance(given, list):
        if not given or pd.Series(given).isna().any() or len(set(given)) < len(given):
            raise ValueError(
                f"The domain of column {name!r} must list each category once, and no missing "
                "value: name the column in nullable for that."
            )
        return Choices(tuple(given), nullable)
    is_pair = isinstance(given, tuple) and len(given) == 2
    if is_pair and all(isinstance(end, Real) for end in given):
        low, high = map(float, given)
        if 0 < high - low < math.inf:
            return Interval(low, high, nullable, mechanism)
    raise ValueError(
        f"The domain of column {name!r} must be a tuple (low, high) of finite numbers with low "
        f"below high, or a list of categories, got {given!r}."
    )


def observed(column: pd.Series, nullable: bool, mechanism: str) -> Interval | Choices:
    """Take a column's domain from its values, which gives some of them away."""
    if is_numeric(column):
        values = as_numbers(column)
        return Interval(float(np.nanmin(values)), float(np.nanmax(values)), nullable, mechanism)
    categories = tuple(in_order(factorize(column.dropna())[1]))
    return Choices(categories, nullable or not categories)
