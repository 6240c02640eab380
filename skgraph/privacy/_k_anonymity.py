"""k-anonymity by generalisation."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._validation import check_count, check_option
from ..containers._categories import (
    CategorySet,
    category_counts,
    category_weights,
    factorize,
    in_order,
)
from ..containers._table import as_numbers, check_table, is_numeric, select_columns
from ._mondrian import Partition
from ._privatizer import Guarantee, Privatizer


class KAnonymizer(Privatizer):
    """Replace quasi-identifiers by the values of a class of at least k patients.

    ``fit`` partitions the table by Mondrian's method, with missing as a value. ``transform``
    gives each row the values of the fitted class it falls in, so a new patient never keeps their
    own. Rows, their order, the index and the column names are kept.

    Numbers become the class's mean, or missing if most of the class is. Categories become the
    class's category if it has only one, and otherwise a :class:`CategorySet`.

    Parameters
    ----------
    k : int, default=5
        The least size of a class. It holds for the table given to ``fit``, and for no other.
    quasi_identifiers : list of column names, optional
        By default every column. The others pass through unprotected.
    strategy : {"mondrian"}, default="mondrian"
        How cuts are chosen: in the widest column, as evenly as its values allow.

    Attributes
    ----------
    classes_ : DataFrame
        The values of each class.
    class_sizes_ : ndarray
        The number of fitted rows in each.
    guarantee_ : Guarantee
        What is protected, and what is not.

    Examples
    --------
    >>> import pandas as pd
    >>> from skgraph import KAnonymizer
    >>> X = pd.DataFrame({"age": [30, 34, 70, 76], "stage": ["I", "II", "IV", "IV"]})
    >>> KAnonymizer(k=2).fit_transform(X)
        age            stage
    0  32.0  {I 50%, II 50%}
    1  32.0  {I 50%, II 50%}
    2  73.0               IV
    3  73.0               IV
    """

    def __init__(
        self,
        k: int = 5,
        *,
        quasi_identifiers: Sequence[Hashable] | None = None,
        strategy: str = "mondrian",
    ) -> None:
        self.k = k
        self.quasi_identifiers = quasi_identifiers
        self.strategy = strategy

    def fit(self, X: Any, y: Any = None) -> Self:
        """Partition the table `X` into classes. `y` is ignored."""
        check_count("k", self.k)
        check_option("strategy", self.strategy, ["mondrian"])
        frame = check_table(self, X, reset=True)
        protected = select_columns(frame, self.quasi_identifiers, "quasi_identifiers")
        unprotected = self._others(protected)
        if len(frame) < self.k:
            raise ValueError(
                f"A class needs k={self.k} patients, but X has n_samples={len(frame)}. Lower k."
            )
        self._axes = {
            name: _NumberAxis() if is_numeric(frame[name]) else _CategoryAxis(frame[name])
            for name in protected
        }
        table = self._coordinates(frame)
        unordered = np.array([axis.unordered for axis in self._axes.values()])
        self._partition = Partition(table, unordered, self.k)
        classes = self._partition.apply(table)
        self.class_sizes_ = np.bincount(classes)
        self.classes_ = pd.DataFrame(
            {name: axis.generalise(frame[name], classes) for name, axis in self._axes.items()}
        )
        self.guarantee_ = Guarantee(
            claim=f"In the fitted table, at least {self.k} rows share each combination of the "
            "protected columns.",
            protected=tuple(protected),
            unprotected=unprotected,
            k=self.k,
            void_reasons=("k=1 hides nobody",) if self.k == 1 else (),
            caveats=("A class whose patients share an outcome or a value still reveals it.",),
        )
        return self

    def transform(self, X: Any) -> Any:
        """Give each row of `X` the values of its fitted class."""
        frame = check_table(self, X, reset=False)
        classes = self._partition.apply(self._coordinates(frame))
        return self._replaced(
            X, frame, {name: self.classes_[name].array[classes] for name in self._axes}
        )

    def _coordinates(self, frame: pd.DataFrame) -> np.ndarray:
        return np.column_stack([axis.place(frame[name]) for name, axis in self._axes.items()])


class _NumberAxis:
    unordered = False

    def place(self, column: pd.Series) -> np.ndarray:
        return as_numbers(column)

    def generalise(self, column: pd.Series, classes: np.ndarray) -> pd.Series:
        values = pd.Series(as_numbers(column)).groupby(classes)
        # The mean of a small minority would come close to publishing their own values.
        return values.mean().where(2 * values.count() > values.size())


class _CategoryAxis:
    def __init__(self, column: pd.Series) -> None:
        values = in_order(factorize(column)[1])
        self.unordered = not getattr(column.dtype, "ordered", False)
        if not self.unordered:
            values = column.cat.remove_unused_categories().cat.categories.tolist()
        self.codes = {value: code for code, value in enumerate(values)}

    def place(self, column: pd.Series) -> np.ndarray:
        rows, values = factorize(column)
        return np.array([self.codes.get(value, np.nan) for value in values], dtype=float)[rows]

    def generalise(self, column: pd.Series, classes: np.ndarray) -> pd.Series:
        categories = list(category_counts(column))
        positions = {category: i for i, category in enumerate(categories)}
        members = sparse.csr_array((np.ones(len(classes)), (classes, np.arange(len(classes)))))
        counts = (members @ category_weights(column, positions, len(categories))).tolil()
        values = [
            categories[held[0]]
            if len(held) == 1
            else CategorySet({categories[i]: n for i, n in zip(held, sizes, strict=True)})
            for held, sizes in zip(counts.rows, counts.data, strict=True)
        ]
        if any(isinstance(value, CategorySet) for value in values):
            return pd.Series(values, dtype=object)
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.remove_unused_categories()
        return pd.Series(values, dtype=column.dtype)
