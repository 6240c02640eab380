"""From a mixed patient table to numbers."""

import warnings
from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags

from ...utils import check_count, listing
from .._tags import NUMBERS, TABLE, with_flow, with_traits
from ._categories import category_counts, category_weights, in_order, label
from ._codes import MOST_CODES, Codes, ontologies_by_column
from ._lists import is_many
from ._output import output_kind
from ._table import as_numbers, check_table, is_categorical, is_numeric

# Rules of thumb. More distinct numbers than this are a measurement, whatever words are among them.
_MOST_GRADES = 20
# So many rows without a known category are no accident.
_LEAST_UNKNOWN = 10
# A longer list of rare categories could tell who was among the patients.
_MOST_RARE = 20


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode a table of numbers, categories, lists of codes and missing cells as numbers.

    A numeric column is filled with its median and standardised, and gains an indicator if it
    had missing cells in `fit`. Any other column is one-hot encoded, with missing as a category;
    a :class:`CategorySet` gives each of its categories its share, and a category not seen in
    `fit` gives zeros. A column with no value in `fit` is always zero.

    A column of lists, such as ``["TP53", "KRAS"]``, has an output for each code, commonest first,
    and makes the result sparse. An empty list has no code; a missing cell is marked as unknown.

    Parameters
    ----------
    max_categories : int, default=200
        The most outputs for one column. Past it, the rarest categories share one output.
    max_codes : int, default=50_000
        The most codes and ancestors for one column. Only the commonest are kept.
    parents : dict, optional
        Column to its :class:`Ontology`. Each ancestor then has an output too, which a code sets
        even if it was not seen in `fit`.
    sparse_output : bool, default=True
        False gives an array even for lists, as some models need. A table that ``set_output`` asks
        for is always dense.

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
    >>> X = pd.DataFrame({"dx": [["E11", "I10"], ["I10"], []]})
    >>> encoder = TableEncoder().fit(X)
    >>> encoder.get_feature_names_out().tolist(), encoder.transform(X).toarray().tolist()
    (['dx_I10', 'dx_E11'], [[1.0, 1.0], [1.0, 0.0], [0.0, 0.0]])
    """

    _columns: list[Hashable]

    def __init__(
        self,
        *,
        max_categories: int = 200,
        max_codes: int = MOST_CODES,
        parents: Mapping[Hashable, Any] | None = None,
        sparse_output: bool = True,
    ) -> None:
        self.max_categories = max_categories
        self.max_codes = max_codes
        self.parents = parents
        self.sparse_output = sparse_output

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the medians, scales, categories and codes of `X`. `y` is ignored."""
        check_count("max_categories", self.max_categories, 2)
        check_count("max_codes", self.max_codes)
        frame = check_table(self, X, reset=True)
        ontologies = ontologies_by_column(self.parents, frame)
        self._coders = [self._coder(column, ontologies.get(name)) for name, column in frame.items()]
        return self

    def transform(self, X: Any) -> Any:
        """Return one row of floats for each row of `X`."""
        frame = check_table(self, X, reset=False)
        parts = []
        has_lists = False
        for coder, (name, column) in zip(self._coders, frame.items(), strict=True):
            is_list = isinstance(coder, _Codes) and coder.codes.is_list
            has_lists |= is_list
            if not (is_list or isinstance(coder, _Empty)) and is_many(column):
                raise TypeError(f"Column {name!r} holds lists, but it held single values in fit.")
            parts.append(coder.encode(column))
        if has_lists and self.sparse_output and output_kind(self) == "default":
            return sparse.hstack(list(map(sparse.csr_array, parts)), "csr", float)
        dense = [part.toarray() if sparse.issparse(part) else part for part in parts]
        return np.hstack(dense, dtype=float)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each output after the column it came from."""
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        pairs = zip(names, self._coders, strict=True)
        return np.array([f"{name}{end}" for name, coder in pairs for end in coder.endings], object)

    def _learnt_columns(self) -> dict[Hashable, Any]:
        """Return the scaler or the Codes of each column, or else its categories."""
        learnt = {}
        for name, coder in zip(self._columns, self._coders, strict=True):
            if isinstance(coder, _Numbers):
                learnt[name] = coder.scaler
            elif isinstance(coder, _Codes):
                learnt[name] = coder.codes
            else:
                learnt[name] = list(coder.positions)
        return learnt

    def _coder(self, column: pd.Series, ontology: Any) -> Any:
        if ontology is not None or is_many(column):
            return _Codes(column, self.max_codes, ontology)
        if is_numeric(column):
            return _Numbers(column)
        return _Categories(column, self.max_categories) if is_categorical(column) else _Empty()

    def __sklearn_tags__(self) -> Tags:
        tags = with_flow(super().__sklearn_tags__(), takes=(TABLE,), gives=NUMBERS)
        return with_traits(tags, lists=True)


class _Numbers:
    def __init__(self, column: pd.Series) -> None:
        values = as_numbers(column)[:, None]
        self.imputer = SimpleImputer(strategy="median", add_indicator=True)
        filled = self.imputer.set_output(transform="default").fit_transform(values)
        self.scaler = StandardScaler().set_output(transform="default").fit(filled[:, :1])
        self.endings = ["", "_missing"][: filled.shape[1]]

    def encode(self, column: pd.Series) -> np.ndarray:
        # By hand, since their own transforms would validate each column twice more.
        values = as_numbers(column)
        is_missing = np.isnan(values)
        filled = np.where(is_missing, self.imputer.statistics_[0], values)
        scaled = (filled - self.scaler.mean_[0]) / self.scaler.scale_[0]
        return np.column_stack([scaled, is_missing][: len(self.endings)])


class _Categories:
    def __init__(self, column: pd.Series, limit: int) -> None:
        ranked = list(category_counts(column))
        words = [key for key in ranked if isinstance(key, str)]
        n_numbers = sum(isinstance(key, Real) for key in ranked)
        if words and n_numbers > len(words) and column.dtype != "category":
            if n_numbers > _MOST_GRADES:
                raise ValueError(
                    f"Column {column.name!r} has {listing(words, 3)} among {n_numbers} different "
                    "numbers. If it is a measurement, give those cells a number or mark them as "
                    "missing. If it holds codes, convert it with .astype('category')."
                )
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
        self.endings = [f"_{label(key)}" for key in own]
        if pooled:
            self.endings.append("_infrequent")

    def encode(self, column: pd.Series) -> np.ndarray:
        encoded = category_weights(column, self.positions, len(self.endings)).toarray()
        present = column.notna().to_numpy()
        if self.expects_known and present.sum() >= _LEAST_UNKNOWN and not encoded[present].any():
            warnings.warn(
                f"Column {column.name!r} has none of the categories seen in fit: "
                f"{listing(column[present].unique(), 3)} against {listing(self.positions, 3)}. It "
                "is ignored. Spell the values as in the training rows.",
                stacklevel=5,
            )
        return encoded


class _Codes:
    def __init__(self, column: pd.Series, limit: int, ontology: Any) -> None:
        self.codes = Codes(column, limit, ontology)
        self.marks_missing = column.hasnans or not len(self.codes.names)

    @property
    def endings(self) -> list[str]:
        endings = [f"_{name}" for name in self.codes.names]
        return [*endings, "_missing"] if self.marks_missing else endings

    def encode(self, column: pd.Series) -> sparse.csr_array:
        marks = self.codes.indicators(column)
        is_missing = sparse.csr_array(column.isna().to_numpy(np.float32)[:, None])
        return sparse.hstack([marks, is_missing], "csr") if self.marks_missing else marks


class _Empty:
    endings = ("",)
    positions = ()

    def encode(self, column: pd.Series) -> np.ndarray:
        return np.zeros((len(column), 1))


def encoded_terms(encoder: TableEncoder) -> list[tuple[Hashable, str | None, float]]:
    """Return each output's column; its category, or None for a number; and its unit's size."""
    terms: list[tuple[Hashable, str | None, float]] = []
    for name, coder in zip(encoder._columns, encoder._coders, strict=True):
        scale = coder.scaler.scale_[0] if isinstance(coder, _Numbers) else 1
        terms += [(name, end[1:], 1) if end else (name, None, scale) for end in coder.endings]
    return terms


def rarely_shared(encoder: TableEncoder) -> list[Hashable]:
    """Return the columns of which a fitted encoder lists many values that few patients share."""
    coders = zip(encoder._columns, encoder._coders, strict=True)
    return [name for name, coder in coders if _lists_rare_values(coder)]


def _lists_rare_values(coder: Any) -> bool:
    if isinstance(coder, _Categories):
        return len(coder.positions) > _MOST_RARE and not coder.expects_known
    return isinstance(coder, _Codes) and coder.codes.has_lone
