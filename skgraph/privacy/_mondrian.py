"""Mondrian's partition: cut the widest column near its middle while both sides keep k rows.

It works on a matrix in which an ordered column holds its values, NaN for missing, and an
unordered one holds codes, missing among them.
"""

from typing import NamedTuple

import numpy as np


class Cut(NamedTuple):
    """The rule that sends a row to the left side of a node."""

    column: int
    threshold: float = np.nan
    missing_left: bool = False
    codes: np.ndarray | None = None

    def goes_left(self, values: np.ndarray) -> np.ndarray:
        """Apply the rule to values of its column."""
        if self.codes is not None:
            return (values[:, None] == self.codes).any(axis=1)
        return np.where(np.isnan(values), self.missing_left, values <= self.threshold)


class Partition:
    """A tree of cuts, in preorder with None for a leaf. Its leaves are the classes."""

    def __init__(self, table: np.ndarray, unordered: np.ndarray, k: int) -> None:
        self.cuts: list[Cut | None] = []
        span = _widths(np.sort(table, axis=0), unordered)
        span[span == 0] = 1
        medians = np.ma.median(np.ma.masked_invalid(table), axis=0).filled(0)
        pending = [table]
        while pending:
            rows = pending.pop()
            cut = _best_cut(rows, unordered, span, medians, k) if len(rows) >= 2 * k else None
            self.cuts.append(cut)
            if cut is not None:
                left = cut.goes_left(rows[:, cut.column])
                pending += [rows[~left], rows[left]]

    def apply(self, table: np.ndarray) -> np.ndarray:
        """Return the class of each row."""
        classes = np.empty(len(table), dtype=int)
        pending, n_classes = [np.arange(len(table))], 0
        for cut in self.cuts:
            rows = pending.pop()
            if cut is None:
                classes[rows] = n_classes
                n_classes += 1
            else:
                left = cut.goes_left(table[rows, cut.column])
                pending += [rows[~left], rows[left]]
        return classes


def _widths(ordered: np.ndarray, unordered: np.ndarray) -> np.ndarray:
    """Return each sorted column's range, or its number of categories less one."""
    ranges = np.fmax(np.fmax.reduce(ordered, axis=0) - ordered[0], 0)
    return np.where(unordered, (ordered[1:] != ordered[:-1]).sum(axis=0), ranges)


def _best_cut(
    rows: np.ndarray, unordered: np.ndarray, span: np.ndarray, medians: np.ndarray, k: int
) -> Cut | None:
    ordered = np.sort(rows, axis=0)
    widths = _widths(ordered, unordered) / span
    # Missing is as far from a number as anything can be.
    separable = ~np.isnan(ordered[k - 1]) & np.isnan(ordered[-k])
    widths[separable] = 1
    for column in np.argsort(-widths, kind="stable").tolist():
        if widths[column] == 0:
            break
        if separable[column]:
            return Cut(column, np.inf)
        values = ordered[:, column]
        cut = (
            _cut_categories(column, values, k)
            if unordered[column]
            else _cut_numbers(column, values, medians[column], k)
        )
        if cut is not None:
            return cut
    return None


def _most_even(sizes: np.ndarray, n_rows: int, k: int) -> int | None:
    """Pick, from the possible sizes of the left side, the nearest to half that leaves k a side."""
    if not len(sizes):
        return None
    best = int(np.abs(2 * sizes - n_rows).argmin())
    return best if k <= sizes[best] <= n_rows - k else None


def _cut_numbers(column: int, values: np.ndarray, median: float, k: int) -> Cut | None:
    sizes = np.flatnonzero(values[1:] > values[:-1]) + 1
    if (best := _most_even(sizes, len(values), k)) is None:
        return None
    below, above = values[sizes[best] - 1 : sizes[best] + 1]
    # Halfway, so that the tree holds no patient's value.
    threshold = min(below / 2 + above / 2, np.nextafter(above, -np.inf))
    # Missing rows were counted on the right. If there are none, a new one follows the median.
    return Cut(column, threshold, bool(median <= threshold and not np.isnan(values[-1])))


def _cut_categories(column: int, values: np.ndarray, k: int) -> Cut | None:
    counts = np.bincount(values.astype(int))
    # Common categories go left, and soon stand alone. Rare and unseen ones go right.
    ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    best = _most_even(counts[ranked].cumsum(), len(values), k)
    return None if best is None else Cut(column, codes=ranked[: best + 1].copy())
