"""The base from which others write a privatizer."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from .._validation import listing
from ..containers._table import check_table, select_columns
from ..protection._guarantee import Guarantee
from ._privatizer import Privatizer


class BasePrivatizer(Privatizer, ABC):
    """The base of a privatizer: write ``__init__``, ``learn`` and ``protect``.

    It supplies ``fit`` and ``transform``, which validate the table, keep its rows, index and column
    names, and pass the unprotected columns through. If ``protect`` draws fresh noise in each call,
    set scikit-learn's tag ``non_deterministic``.

    Attributes
    ----------
    guarantee_ : Guarantee
        What ``learn`` returned.

    Examples
    --------
    >>> import skgraph as sg
    >>> class Decades(sg.BasePrivatizer):
    ...     def learn(self, table, y):
    ...         ages, others = self.split_columns(["age"])
    ...         return sg.Guarantee(claim="Ages are decades.", protected=ages, unprotected=others)
    ...
    ...     def protect(self, table):
    ...         return {"age": table["age"] // 10 * 10}
    >>> X, y = sg.make_cohort(3, random_state=0)
    >>> Decades().fit_transform(X)["age"].tolist()
    [80.0, 60.0, 70.0]
    """

    @abstractmethod
    def learn(self, table: pd.DataFrame, y: Any) -> Guarantee:
        """Check the parameters, learn from the training rows, and state the guarantee."""

    @abstractmethod
    def protect(self, table: pd.DataFrame) -> pd.DataFrame | Mapping[Hashable, Any]:
        """Return new values for each protected column, in the order of the rows of `table`."""

    def split_columns(self, names: Any = None) -> tuple[tuple[Hashable, ...], tuple[Hashable, ...]]:
        """In ``learn``, return the columns that `names` lists (all for None), and the others."""
        protected = select_columns(self._columns, names, type(self).__name__)
        return tuple(protected), self._others(protected)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the table `X`."""
        table = check_table(self, X, reset=True)
        guarantee = self.learn(table.copy(), y)
        if not isinstance(guarantee, Guarantee):
            raise TypeError(f"learn must return a skgraph.Guarantee, not {guarantee!r}.")
        self.guarantee_ = guarantee
        return self

    def transform(self, X: Any) -> Any:
        """Return the table `X` with its protected columns replaced."""
        table = check_table(self, X, reset=False)
        new = dict(self.protect(table.copy()).items())
        # A column that was claimed and forgotten would pass through raw.
        if set(new) != set(self.guarantee_.protected):
            raise ValueError(
                f"protect returned the columns {listing(new)}, but the guarantee covers "
                f"{listing(self.guarantee_.protected)}."
            )
        if any(np.shape(values) != (len(table),) for values in new.values()):
            raise ValueError(f"protect must return a value for each of the {len(table)} rows.")
        # By position: pandas would align a Series by its index.
        by_position = {name: getattr(values, "array", values) for name, values in new.items()}
        return self._replaced(X, table, by_position)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "guarantee_")
