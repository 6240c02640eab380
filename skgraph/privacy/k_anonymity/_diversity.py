"""l-diversity and t-closeness: what the classes of a table give away about a sensitive column."""

import numpy as np
import pandas as pd

from ...containers import is_numeric
from ._ladder import tally


class Sensitive:
    """A sensitive column, in which missing is a value.

    The methods take rows and a class for each, numbered from 0 with none left out.
    """

    def __init__(self, column: pd.Series) -> None:
        self.ordered = (
            is_numeric(column)
            or column.dtype.kind in "mM"
            or bool(getattr(column.dtype, "ordered", False))
        )
        codes, values = pd.factorize(column, sort=self.ordered)
        self.codes, self.n_known = np.where(codes < 0, len(values), codes), len(values)
        self.shares = np.bincount(self.codes) / len(codes)

    def _cells(self, rows: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the class, code and share in the class of each pair that occurs."""
        cells, _, counts = tally(classes * len(self.shares) + self.codes[rows])
        owner, code = np.divmod(cells, len(self.shares))
        return owner, code, counts / np.bincount(owner, counts)[owner]

    def diversity(self, rows: np.ndarray, classes: np.ndarray, missing: bool) -> np.ndarray:
        """Return each class's number of distinct values, with or without `missing` as one."""
        owner, code, _ = self._cells(rows, classes)
        return np.bincount(owner, missing | (code < self.n_known)).astype(int)

    def distance(self, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return the earth mover's distance from each class to the whole column (Li et al., 2007).

        Categories are all 1 apart. Ordered values are evenly spaced from 0 to 1 by rank, with
        missing last; as it is no nearer to high values than to low, its own gap is a floor.
        """
        owner, code, share = self._cells(rows, classes)
        if not self.ordered or len(self.shares) == 1:
            return np.bincount(owner, np.maximum(share - self.shares[code], 0))
        missing = np.bincount(owner, share * (code == self.n_known))
        gap = np.abs(missing - self.shares[self.n_known :].sum())
        return np.maximum(self._area(owner, code, share) / (len(self.shares) - 1), gap)

    def _area(self, owner: np.ndarray, code: np.ndarray, share: np.ndarray) -> np.ndarray:
        """Sum the gaps between two cumulative shares, a class's being flat between its values."""
        whole = self.shares.cumsum()
        under = np.r_[0, whole.cumsum()]
        first = np.diff(owner, prepend=-1) > 0
        # Each class's shares add up to one.
        own = share.cumsum() - owner
        end = np.where(np.roll(first, -1), len(whole), np.roll(code, -1))
        cross = np.clip(np.searchsorted(whole, own), code, end)
        gaps = own * (2 * cross - code - end) + under[code] + under[end] - 2 * under[cross]
        return np.bincount(owner, gaps) + under[code[first]]
