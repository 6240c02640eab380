"""From a mixed patient table to numbers."""

import warnings
from collections.abc import Hashable
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags

from ..utils import check_count, listing
from ._categories import category_counts, category_weights, in_order, label
from ._table import as_numbers, check_table, is_categorical, is_numeric
from ._tags import NUMBERS, TABLE, with_flow


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode a table of numbers, categories and missing cells as numbers.

    A numeric column is filled with its median and standardised, and gains an indicator if it
    had missing cells in `fit`. Any other column is one-hot encoded, with missing as a category;
    a :class:`CategorySet` gives each of its categories its share, and a category not seen in
    `fit` gives zeros. A column with no value in `fit` is always zero.

    Parameters
    ----------
    max_categories : int, default=200
        The most outputs for one column. Past it, the rarest categories share one output.

    Attributes
    ----------
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if all are strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from skgraph import TableEncoder
    >>> X = pd.DataFrame({"age": [40, 60], "stage": ["I", None]})
    >>> TableEncoder().set_output(transform="pandas").fit_transform(X)
       age  stage_I  stage_missing
    0 -1.0      1.0            0.0
    1  1.0      0.0            1.0
    """

    _columns: list[Hashable]

    def __init__(self, *, max_categories: int = 200) -> None:
        self.max_categories = max_categories

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the medians, scales and categories of `X`. `y` is ignored."""
        check_count("max_categories", self.max_categories, 2)
        frame = check_table(self, X, reset=True)
        self._coders = [self._coder(column) for _, column in frame.items()]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return one row of floats for each row of `X`."""
        frame = check_table(self, X, reset=False)
        pairs = zip(self._coders, frame.items(), strict=True)
        return np.hstack([coder.encode(column) for coder, (_, column) in pairs])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each output after the column it came from."""
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        pairs = zip(names, self._coders, strict=True)
        return np.array([f"{name}{end}" for name, coder in pairs for end in coder.endings], object)

    def _coder(self, column: pd.Series) -> "_Numbers | _Categories | _Empty":
        if is_numeric(column):
            return _Numbers(column)
        return _Categories(column, self.max_categories) if is_categorical(column) else _Empty()

    def __sklearn_tags__(self) -> Tags:
        return with_flow(super().__sklearn_tags__(), takes=(TABLE,), gives=NUMBERS)


class _Numbers:
    def __init__(self, column: pd.Series) -> None:
        values = as_numbers(column)[:, None]
        self.imputer = SimpleImputer(strategy="median", add_indicator=True)
        filled = self.imputer.set_output(transform="default").fit_transform(values)
        self.scaler = StandardScaler().set_output(transform="default").fit(filled[:, :1])
        self.endings = ["", "_missing"][: filled.shape[1]]

    def encode(self, column: pd.Series) -> np.ndarray:
        # By hand, since their own transforms would validate each column twice more.
        is_missing = np.isnan(values := as_numbers(column))
        filled = np.where(is_missing, self.imputer.statistics_[0], values)
        scaled = (filled - self.scaler.mean_[0]) / self.scaler.scale_[0]
        return np.column_stack([scaled, is_missing][: len(self.endings)])


class _Categories:
    def __init__(self, column: pd.Series, limit: int) -> None:
        ranked = list(category_counts(column))
        words = [key for key in ranked if isinstance(key, str)]
        if words and sum(isinstance(key, Real) for key in ranked) > len(words):
            warnings.warn(
                f"Column {column.name!r} is encoded as categories, because beside numbers it has "
                f"{listing(words, 3)}. Mark those as missing if it is a measurement.",
                stacklevel=5,
            )
        # In a column of near-unique values it is no surprise that new rows have other ones.
        self.expects_known = 2 * len(ranked) < len(column)
        n_own = len(ranked) if len(ranked) <= limit else limit - 1
        own, pooled = in_order(ranked[:n_own]), ranked[n_own:]
        self.positions = {key: i for i, key in enumerate(own)} | dict.fromkeys(pooled, n_own)
        self.endings = [f"_{label(key)}" for key in own] + ["_infrequent"] * bool(pooled)

    def encode(self, column: pd.Series) -> np.ndarray:
        encoded = category_weights(column, self.positions, len(self.endings)).toarray()
        present = column.notna().to_numpy()
        if self.expects_known and present.sum() >= 10 and not encoded[present].any():
            warnings.warn(
                f"Column {column.name!r} has none of the categories seen in fit: "
                f"{listing(column[present].unique(), 3)} against {listing(self.positions, 3)}. It "
                "is ignored. Spell the values as in the training rows.",
                stacklevel=5,
            )
        return encoded


class _Empty:
    endings, positions = ("",), ()

    def encode(self, column: pd.Series) -> np.ndarray:
        return np.zeros((len(column), 1))


def learnt_columns(encoder: TableEncoder) -> dict[Hashable, Any]:
    """Return the scaler of each numeric column of a fitted encoder, and each other's categories."""
    pairs = zip(encoder._columns, encoder._coders, strict=True)
    return {name: c.scaler if isinstance(c, _Numbers) else list(c.positions) for name, c in pairs}


def encoded_terms(encoder: TableEncoder) -> list[tuple[Hashable, str | None, float]]:
    """Return each output's column; its category, or None for a number; and its unit's size."""
    terms: list[tuple[Hashable, str | None, float]] = []
    for name, coder in zip(encoder._columns, encoder._coders, strict=True):
        scale = coder.scaler.scale_[0] if isinstance(coder, _Numbers) else 1
        terms += [(name, end[1:], 1) if end else (name, None, scale) for end in coder.endings]
    return terms


def rarely_shared(encoder: TableEncoder) -> list[Hashable]:
    """Return the columns of which a fitted encoder lists many values that few patients share."""
    pairs = zip(encoder._columns, encoder._coders, strict=True)
    coders = {name: coder for name, coder in pairs if isinstance(coder, _Categories)}
    return [name for name, c in coders.items() if len(c.positions) > 20 and not c.expects_known]
