"""Classes as a reader sees them: ranges, sets and the groups of a hierarchy."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..containers._categories import CategorySet, in_order, shares_of
from ._hierarchy import ANYTHING, Hierarchy

MISSING = "NA"


class Region(NamedTuple):
    """A cell's text, and what an analyst would put in its place: a midpoint or equal shares."""

    text: str
    guess: Any


def number_text(value: float) -> str:
    """Write a number in full, without a needless ".0" or the sign of a zero."""
    return repr(float(value) + 0.0).removesuffix(".0")


def number_regions(
    values: np.ndarray, classes: np.ndarray, hierarchy: Hierarchy | None
) -> list[Region]:
    """Return the range of each class."""
    table = pd.Series(values).groupby(classes).agg(["min", "max", "count", "size"])
    span = table["max"].max() - table["min"].min()
    # Exact ends would be fingerprints of the patients who hold them.
    step = Decimal(1).scaleb(math.floor(math.log10(span)) - 2) if span > 0 else None
    regions = []
    for low, high, n_known, size in table.itertuples(index=False):
        if 2 * n_known <= size:
            regions.append(Region(ANYTHING if n_known else MISSING, np.nan))
            continue
        if low < high and hierarchy:
            low, high = _band(hierarchy, low, high)
        elif low < high and step:
            low, high = _rounded(low, step, ROUND_FLOOR), _rounded(high, step, ROUND_CEILING)
        text = number_text(low) if low == high else f"[{number_text(low)}, {number_text(high)}]"
        text += f" or {MISSING}" * (n_known < size)
        regions.append(Region(ANYTHING if np.isnan(low) else text, (low + high) / 2))
    return regions


def _rounded(value: float, step: Decimal, rounding: str) -> float:
    return float((Decimal(repr(float(value))) / step).to_integral_value(rounding) * step)


def _band(hierarchy: Hierarchy, low: float, high: float) -> tuple[float, float]:
    """Return the ends of a group from its members, since a label such as 35-39 can be wrong."""
    if not (group := hierarchy.common([low, high])):
        return np.nan, np.nan
    members = pd.to_numeric(pd.Series(hierarchy.members(group)), errors="coerce")
    return min(low, members.min()), max(high, members.max())


def category_region(value: Any, hierarchy: Hierarchy | None = None) -> Region:
    """Return the set or group that covers a class's categories."""
    held = in_order(shares_of(None if pd.isna(value) else value))
    known = [category for category in held if category is not None]
    guess = CategorySet(dict.fromkeys(held, 1))
    if len(known) > 1 and hierarchy:
        group = hierarchy.common(known)
        members = [*hierarchy.members(group), *held[len(known) :]]
        text = group[-1] + f" or {MISSING}" * (None in held) if group else ANYTHING
        return Region(text, CategorySet(dict.fromkeys(members, 1)))
    texts = [MISSING if category is None else str(category) for category in held]
    return Region(texts[0] if len(held) == 1 else "{" + " | ".join(texts) + "}", guess)
