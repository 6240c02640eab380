"""k-anonymity by microaggregation, as a plugin for skgraph."""

from collections import Counter
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import skgraph as sg

# Time grows with the square of the rows.
MOST_ROWS = 50_000


@sg.hookimpl
def skgraph_privatizers() -> dict[str, Any]:
    """Register the privatizer by name."""
    return {"mdav": MDAVPrivatizer}


class MDAVPrivatizer(sg.BasePrivatizer):
    """Give each patient the average values of a class of at least k similar patients.

    Parameters
    ----------
    k : int, default=5
        The least size of a class in the fitted table.
    quasi_identifiers : list of column names, optional
        By default every column. The others pass through unprotected.

    Examples
    --------
    >>> import pandas as pd
    >>> from skgraph_microaggregation import MDAVPrivatizer
    >>> X = pd.DataFrame({"age": [30, 34, 70, 76]})
    >>> MDAVPrivatizer(k=2).fit_transform(X)["age"].tolist()
    [32.0, 32.0, 73.0, 73.0]

    """

    encoder_: Any
    centres_: np.ndarray
    classes_: pd.DataFrame

    def __init__(self, k: int = 5, *, quasi_identifiers: Any = None) -> None:
        self.k = k
        self.quasi_identifiers = quasi_identifiers

    def learn(self, table: pd.DataFrame, y: Any) -> sg.Guarantee:
        """Form the classes, and state what they promise."""
        if not isinstance(self.k, Integral) or not 2 <= self.k <= len(table):
            raise ValueError(f"k must be a whole number from 2 to n_samples={len(table)}.")
        if len(table) > MOST_ROWS:
            raise ValueError(f"MDAV takes up to {MOST_ROWS} rows. Use k-anonymity for more.")
        protected, unprotected = self.split_columns(self.quasi_identifiers)
        table = table[list(protected)]
        self.encoder_ = sg.TableEncoder().set_output(transform="default")
        points = self.encoder_.fit_transform(table)
        centres = np.array([points[group].mean(axis=0) for group in mdav(points, self.k)])
        self.centres_ = _with_k_each(points, centres, self.k)
        classes = _nearest(points, self.centres_)
        self.classes_ = pd.DataFrame({name: _averages(table[name], classes) for name in table})
        return sg.Guarantee(
            claim=f"In the fitted table, at least {self.k} rows share each combination of the "
            "protected columns.",
            protected=protected,
            unprotected=unprotected,
            k=self.k,
            caveats=("A class whose patients share an outcome or a value still reveals it.",),
        )

    def protect(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return, for each row, the values of the class with the nearest centre."""
        points = self.encoder_.transform(table[self.classes_.columns])
        return self.classes_.iloc[_nearest(points, self.centres_)]


def mdav(points: np.ndarray, k: int) -> list[np.ndarray]:
    """Group rows by maximum distance to the average vector: k in each, under 2k in the last."""
    left, groups = np.arange(len(points)), list[np.ndarray]()
    while len(left) >= 2 * k:
        # By turns, the row farthest from the average, and the row farthest from that one.
        rest = points[left]
        anchor = points[groups[-1][0]] if len(groups) % 2 else rest.mean(axis=0)
        farthest = rest[cdist([anchor], rest).argmax()]
        order = cdist([farthest], rest)[0].argsort(kind="stable")
        groups.append(left[order[:k]])
        left = np.sort(left[order[k:]])
    return [*groups, left]


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.array([cdist([point], centres).argmin() for point in points])


def _with_k_each(points: np.ndarray, centres: np.ndarray, k: int) -> np.ndarray:
    """Drop centres until each is the nearest of k rows, so that no raw row need be kept."""
    kept, classes = np.arange(len(centres)), _nearest(points, centres)
    while (sizes := np.bincount(classes, minlength=len(centres))[kept]).min() < k:
        moved = classes == kept[sizes.argmin()]
        kept = np.delete(kept, sizes.argmin())
        if moved.any():
            classes[moved] = kept[_nearest(points[moved], centres[kept])]
    return centres[kept]


def _averages(column: pd.Series, classes: np.ndarray) -> Any:
    if pd.api.types.is_any_real_numeric_dtype(column.dropna().infer_objects()):
        values = pd.to_numeric(column).astype(float).groupby(classes)
        # The mean of a small minority would come close to publishing their own values.
        return values.mean().where(2 * values.count() > values.size())
    cells = column.astype(object).where(column.notna(), None).groupby(classes)
    counts = [Counter(group) for _, group in cells]
    labels = [sg.CategorySet(count) if len(count) > 1 else next(iter(count)) for count in counts]
    return pd.Series(labels, dtype=object if max(map(len, counts)) > 1 else column.dtype)
