"""Validation of the patient table that encoders, privacy methods and builders take."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ...utils import listing, suggestion
from .._tags import traits
from ._lists import is_many, list_columns

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal"}
# Beyond this a variance overflows, so a value is as good as infinite.
_LARGEST = 1e150
_DATE_KINDS = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "period", "time"}


def is_frame(X: Any) -> bool:
    """Tell whether `X` is a table with named columns: pandas', polars' or Arrow's."""
    return isinstance(X, pd.DataFrame) or (hasattr(X, "to_pandas") and hasattr(X, "schema"))


def as_pandas(X: Any) -> Any:
    """Return another library's table as pandas', and anything else as it is."""
    if hasattr(type(X), "collect") and hasattr(type(X), "collect_schema"):
        raise TypeError("This is a lazy frame. Call .collect() on it first.")
    return X.to_pandas() if is_frame(X) and not isinstance(X, pd.DataFrame) else X


def as_frame(X: Any) -> pd.DataFrame:
    """Return `X` as a DataFrame of numbers, categories and lists, or say which column is not."""
    X = as_pandas(X)
    if not isinstance(X, pd.DataFrame):
        # Left to NumPy, a list that holds any text would turn its numbers into text too.
        dtype = object if isinstance(X, list) else None
        X = pd.DataFrame(check_array(X, dtype=dtype, ensure_all_finite=False)).infer_objects()
    if 0 in X.shape:
        raise ValueError(f"X has shape {X.shape}; it needs at least one patient and one column.")
    if X.columns.has_duplicates:
        repeated = listing(X.columns[X.columns.duplicated()].unique())
        raise ValueError(f"X has more than one column named {repeated}. Rename or drop one.")
    for name, column in X.items():
        kind = "" if is_many(column) else types.infer_dtype(column)
        if kind in _DATE_KINDS or kind == "complex":
            raise ValueError(
                f"Column {name!r} holds {kind} values. Convert it to a number, such as an age or "
                "days since diagnosis, or drop it."
            )
        if kind.startswith("mixed") and not all(map(types.is_hashable, column)):
            raise TypeError(
                f"Column {name!r} holds containers, but each cell of the argument must be a "
                "string or a number, unless every one is a list of codes. Correct it or drop it."
            )
    return X


def check_table(estimator: Any, X: Any, *, reset: bool) -> pd.DataFrame:
    """Validate a patient table, as scikit-learn's ``validate_data`` does an array.

    Parameters
    ----------
    estimator : estimator
        Gains ``n_features_in_`` and ``feature_names_in_``.
    X : DataFrame or array-like
        Numbers, categories and missing cells; and lists, if the estimator's traits allow. A polars
        frame is converted to pandas.
    reset : bool
        True in ``fit``, to record the columns. False afterwards, to require a fitted estimator and
        the same columns.

    Returns
    -------
    DataFrame
        With the columns seen in ``fit``. It may share memory with `X`, so do not write to it.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.base import BaseEstimator
    >>> step = BaseEstimator()
    >>> sg.check_table(step, [[61, "II"], [48, None]], reset=True).shape, step.n_features_in_
    ((2, 2), 2)
    """
    if not reset:
        check_is_fitted(estimator)
    frame = as_frame(X)
    lists = list_columns(frame)
    if lists and not traits(estimator).lists:
        raise TypeError(
            f"{type(estimator).__name__} takes no column of lists, so leave out {listing(lists)}."
        )
    validate_data(estimator, frame, reset=reset, skip_check_array=True)
    named = is_frame(X)
    if reset:
        estimator._columns = list(frame.columns)
        estimator._named = named
    elif named and estimator._named and list(frame.columns) != estimator._columns:
        # scikit-learn compares only names that are strings.
        raise ValueError(
            f"X has the columns {listing(frame.columns)}, but fit saw "
            f"{listing(estimator._columns)}. Pass the same columns in the same order."
        )
    return frame.set_axis(estimator._columns, axis="columns")


def select_columns(known: Iterable[Hashable], chosen: Any, parameter: str) -> list[Hashable]:
    """Return the columns that `parameter` names, each once; all of them for None."""
    known = list(known)
    if chosen is None:
        return known
    names = list(dict.fromkeys(chosen)) if types.is_list_like(chosen) else [chosen]
    for name in names:
        if name not in known:
            raise ValueError(
                f"{parameter} names the column {name!r}, which the table does not have. "
                + suggestion(name, known)
            )
    return names


def is_numeric(column: pd.Series) -> bool:
    """Tell numbers from categories. A column with no value is neither."""
    # Only among objects could a gap change the answer, and dropping the gaps is slow.
    known = column.dropna() if column.dtype == object else column
    return types.infer_dtype(known) in _NUMBER_KINDS and bool(column.count())


def is_categorical(column: pd.Series) -> bool:
    """Tell whether a column holds text, booleans or a pandas category."""
    return not (is_many(column) or is_numeric(column)) and bool(column.notna().any())


def as_numbers(column: pd.Series) -> np.ndarray:
    """Return a column as floats, with NaN where it is missing."""
    parsed = pd.to_numeric(column, errors="coerce")
    numbers = parsed.to_numpy(dtype=float, na_value=np.nan)
    bad = ~(np.abs(numbers) < _LARGEST) & column.notna().to_numpy()
    if bad.any():
        raise ValueError(
            f"Column {column.name!r} must hold finite numbers, but has "
            f"{listing(column[bad].unique(), 3)}. Correct these values or mark them as missing."
        )
    return numbers


def require_numbers(X: Any) -> None:
    """Name the text columns of a table that is about to reach a model of numbers."""
    if not is_frame(X):
        return
    text = [name for name, column in as_pandas(X).items() if _is_text(column)]
    if text:
        raise ValueError(
            f"This model takes numbers, but the columns {listing(text)} hold categories. Put "
            "TableEncoder() before it in the pipeline."
        )


def _is_text(column: pd.Series) -> bool:
    if is_many(column):
        return True
    return is_categorical(column) and not types.is_numeric_dtype(np.asarray(column))
