"""Values as ranks among the training patients', for each code and unit."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..files import plain
from ..utils import Note, listing, tell

_LEVELS = np.linspace(0, 1, 101)
_NO_UNIT = ""


@dataclass(frozen=True)
class Spread:
    """The percentiles of some numbers. Those of two sets of patients can be added."""

    percentiles: np.ndarray
    count: int
    n_patients: int = 0

    @classmethod
    def of(cls, numbers: np.ndarray, n_patients: int = 0) -> Self:
        """Summarise numbers, of which there may be none."""
        percentiles = np.quantile(numbers, _LEVELS) if len(numbers) else np.zeros(len(_LEVELS))
        return cls(percentiles, len(numbers), n_patients)

    def __add__(self, other: Self) -> Self:
        if not (self.count and other.count):
            return self if self.count else other
        points = np.r_[self.percentiles, other.percentiles]
        # An end stands for half as many numbers as an inner percentile.
        weights = np.outer([self.count, other.count], np.r_[0.5, np.ones(len(_LEVELS) - 2), 0.5])
        order = np.argsort(points, kind="stable")
        weight = weights.ravel()[order]
        merged = np.interp(_LEVELS, (weight.cumsum() - weight / 2) / weight.sum(), points[order])
        return type(self)(merged, self.count + other.count, self.n_patients + other.n_patients)

    def median(self, otherwise: float) -> float:
        """Return the median, if there were numbers."""
        return float(self.percentiles[len(_LEVELS) // 2]) if self.count else otherwise


def ranks(values: np.ndarray, percentiles: np.ndarray) -> np.ndarray:
    """Return each value's place from -1 to 1. Tied percentiles share their middle."""
    levels, group = np.unique(percentiles, return_inverse=True)
    places = np.bincount(group, np.linspace(-1, 1, len(percentiles))) / np.bincount(group)
    return np.interp(values, levels, places) if len(levels) > 1 else values * 0


class Measurements:
    """The events that have a value, by their measure: a code's key, and a unit."""

    def __init__(self, events: pd.DataFrame, name: np.ndarray, names: pd.DataFrame) -> None:
        self.values = _numbers(events)
        rows = np.flatnonzero(~np.isnan(self.values))
        units = pd.Categorical(events.get("unit", [None]))
        spelt = [_NO_UNIT, *map(plain, units.categories)]
        unit = units.codes[rows] + 1 if "unit" in events else 0
        pairs = pd.Series(rows).groupby(name[rows].astype(np.int64) * len(spelt) + unit)
        keys, written = names["key"].tolist(), names["unit"].tolist()
        self.rows: dict[tuple[str, str], np.ndarray] = {}
        for pair, own in pairs.indices.items():
            i, j = divmod(int(pair), len(spelt))
            measure = keys[i], spelt[j] or plain(written[i])
            self.rows[measure] = np.r_[self.rows.get(measure, rows[:0]), rows[own]]

    def spreads(self, patient: np.ndarray) -> dict[tuple[str, str], Spread]:
        """Summarise each measure. `patient` is that of each event."""
        return {
            measure: Spread.of(self.values[rows], len(pd.unique(patient[rows])))
            for measure, rows in self.rows.items()
        }

    def ranked(self, scales: dict[tuple[str, str], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return each event's rank and its measure's place in `scales`; or else NaN and -1."""
        found, place = np.full(len(self.values), np.nan), np.full(len(self.values), -1, np.int32)
        for i, (measure, percentiles) in enumerate(scales.items()):
            if (rows := self.rows.get(measure)) is not None:
                found[rows], place[rows] = ranks(self.values[rows], percentiles), i
        learnt = {key for key, _ in scales}
        usable = {key for key, unit in self.rows if (key, unit) in scales}
        if lost := [pair for pair in sorted(self.rows) if pair[0] in learnt - usable]:
            count = sum(len(self.rows[pair]) for pair in lost)
            named = listing([f"{key} in {unit or 'no unit'}" for key, unit in lost], 3)
            fact = f"Left out {count} values that have another unit than in training: {named}."
            tell(Note("other units", fact, "Write the units as in training.", count=count))
        return found, place


def _numbers(events: pd.DataFrame) -> np.ndarray:
    given = events.get("value", pd.Series(np.nan, events.index))
    given = given if given.dtype.kind in "biuf" else given.astype(str).where(given.notna())
    values = pd.to_numeric(given, errors="coerce").astype(float)
    if len(unread := given[given.notna() & ~np.isfinite(values)]):
        fact = f"{len(unread)} values are not numbers, so only their codes count"
        cells = f": {listing(unread.unique(), 3)}."
        tell(Note("values as text", fact, cells=cells, count=len(unread)))
    return values.where(np.isfinite(values)).to_numpy()
