"""What privatizers share: the shape of their output."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from ..containers._table import is_frame
from ..containers._tags import TABLE, with_flow


class Privatizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """A transformer that replaces some columns and keeps the rows, index and column names."""

    _columns: list[Hashable]
    _named: bool

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns, which do not change."""
        names = super().get_feature_names_out(input_features)
        # scikit-learn would rename integer columns, which later steps refer to.
        return np.array(self._columns, object) if self._named and input_features is None else names

    def _replaced(self, X: Any, frame: pd.DataFrame, new: dict[Hashable, Any]) -> Any:
        """Return `frame` with the `new` columns, as the kind of table that came in."""
        # Built afresh, so that it shares no block of memory with the raw values it replaces.
        table = pd.DataFrame(
            {name: new.get(name, column.array) for name, column in frame.items()}, copy=True
        )
        table.index, table.columns = frame.index, frame.columns
        if not (self._named and is_frame(X)):
            return table.to_numpy()
        return _as_polars(table) if type(X).__module__.startswith("polars") else table

    def _others(self, protected: list[Hashable]) -> tuple[Hashable, ...]:
        if not protected:
            raise ValueError(f"{type(self).__name__} was given no column to protect. Name one.")
        return tuple(name for name in self._columns if name not in protected)

    def __sklearn_tags__(self) -> Tags:
        return with_flow(super().__sklearn_tags__(), takes=(TABLE,), gives=TABLE)


def _as_polars(table: pd.DataFrame) -> Any:
    import polars

    def converted(column: pd.Series) -> Any:
        # Arrow has no type for a CategorySet.
        if pd.api.types.infer_dtype(column).startswith("mixed"):
            return polars.Series(column.where(column.notna(), None).tolist(), dtype=polars.Object)
        return polars.from_pandas(column)

    return polars.DataFrame({str(name): converted(column) for name, column in table.items()})
