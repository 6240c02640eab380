"""Whose each row is, and sums in which a patient's rows count as one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import column_or_1d

from ...containers import Histories, as_pandas, is_frame, patient_labels, require_one_row_each
from ...guarantees import Allowance

# These are rules of thumb, and no guarantee rests on them.
# The numbers of rows that a patient may turn out to exceed, and the budget's share for each.
_ROW_LIMITS = (1, 2, 4, 8, 16, 32, 64)
_LIMIT_SHARE = 0.01
# A count stands clear of its noise above this many standard deviations.
_CLEAR = 2.5


def patients_of(forms: Sequence[Any], groups: Any, n_rows: int) -> np.ndarray:
    """Return each row's patient, from 0. `forms` are the vectors, and what they were made from."""
    tables = [as_pandas(rows) for rows in forms if is_frame(rows)]
    known = [rows.groups for rows in forms if isinstance(rows, Histories)]
    if groups is None and not known:
        for table in tables:
            _require_one_row_each(table)
        return np.arange(n_rows)
    given = known[0] if groups is None else groups
    numbers = pd.factorize(column_or_1d(np.asarray(given, object)))[0]
    if len(numbers) != n_rows:
        raise ValueError(f"There are {n_rows} rows, but groups has {len(numbers)}.")
    if numbers.min() < 0:
        raise ValueError("groups must name the patient of every row, but some are missing.")
    for labels in [*known, *(own for table in tables for own in patient_labels(table))]:
        if pd.Series(numbers).groupby(np.asarray(labels), sort=False).nunique().max() > 1:
            raise ValueError(
                "groups parts the rows of one patient, who would then spend the budget several "
                "times. Give it each row's patient."
            )
    return numbers


def _require_one_row_each(table: pd.DataFrame) -> None:
    try:
        require_one_row_each(table)
    except ValueError as error:
        raise ValueError(f"{error} Or give fit each row's patient as groups.") from None


class Patients:
    """Each row's patient, as a number from 0."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.n_rows = np.bincount(numbers)
        # A patient's rows have shares that add up to one.
        self.shares = 1 / self.n_rows[numbers]
        self._rows = sparse.csr_array((np.ones(len(numbers)), (numbers, np.arange(len(numbers)))))

    def sums(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return a row for each patient: the weighted sum of their own."""
        own = self._rows
        return sparse.csr_array((weights[own.indices], own.indices, own.indptr), own.shape) @ rows

    def count(self, cells: np.ndarray, n_cells: int, allowance: Allowance, share: float) -> Any:
        """Count with noise the patients in each cell, given each row's."""
        return allowance.measure(np.bincount(cells, self.shares, n_cells), share)

    def total(self, blocks: Iterator[tuple[slice, np.ndarray]], allowance: Allowance) -> np.ndarray:
        """Spend all of `allowance` to sum the patients' mean rows, each cut to length one."""
        sums: Any = sum(
            (self.shares[rows] / np.maximum(np.linalg.norm(block, axis=1), 1)) @ block
            for rows, block in blocks
        )
        return allowance.measure(sums, 1)

    def rows_each(self, size: float, allowance: Allowance) -> tuple[float, float]:
        """Return, from noisy counts, the mean number of rows and one that few patients exceed."""
        mean = 1.0
        for limit in _ROW_LIMITS:
            above = allowance.measure(np.array([np.sum(self.n_rows > limit)]), _LIMIT_SHARE)[0]
            if above < _CLEAR * allowance.spread(_LIMIT_SHARE):
                break
            # They are taken to lie halfway to the next limit, and the rest at the limit before.
            mean += min(above / size, 1) * max(0.75 * limit, 1)
        return mean, limit
