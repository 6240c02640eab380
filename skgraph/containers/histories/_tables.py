"""The checks and types of the tables of patients, events and labels."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ...files import ZONE, has_limits, parse_amounts
from ...utils import Note, listing, suggestion, tell
from ..tables import as_pandas, code_text

# In years. Nobody has lived so long, so a greater age is in another unit, or a mistake.
_OLDEST = 150
_YEAR_DAYS = 365.25
# The years within which a number such as 20190218 is taken for the digits of a date.
_FIRST_YEAR, _LAST_YEAR = 1800, 2300
# A spreadsheet's serial numbers of 1 January 1990 and 2050. Few other counts of days are so high.
_SERIALS = (32_874, 54_789)
_ZONED = "dates with a time zone"
# What people call the time of a prediction.
INDEX_NAMES = [
    f"{stem}_{unit}"
    for stem in ("index", "indx", "idx", "prediction", "cutoff", "landmark")
    for unit in ("time", "date", "datetime", "dt", "day")
]
_INDEX_KEYS = {name.replace("_", ""): "index_time" for name in INDEX_NAMES}
_MEANT = {
    "labels": _INDEX_KEYS,
    "patients": {"sex": "sex", "age": "age"} | _INDEX_KEYS,
    "events": {"end": "end", "kind": "kind"},
}


def _key(column: Any) -> str:
    return re.sub(r"[\W_]", "", str(column).casefold())


def report_unlimited(patients: pd.DataFrame, events: pd.DataFrame) -> None:
    """Warn of patients whose events have no limit."""
    ids = patients["patient_id"][patients["index_time"].isna()]
    n_whole = ids.isin(events["patient_id"]).sum() if len(ids) else 0
    if n_whole:
        warnings.warn(
            f"{n_whole} patients have events but no index_time, so all their events count as "
            "known, even those that give away an outcome.",
            stacklevel=1,
        )


def with_columns(name: str, table: Any, required: list[str]) -> pd.DataFrame:
    """Return a table that has the required columns, filled in, and none misspelt."""
    table = as_pandas(table)
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"{name} must be a pandas or polars DataFrame, got {type(table).__name__}.")
    if table.columns.has_duplicates:
        raise ValueError(f"{name} repeats {listing(table.columns[table.columns.duplicated()])}.")
    for column in table:
        # Left to ride along, a misspelt index_time would let the future into the graphs.
        meant = _MEANT[name].get(_key(column))
        if meant and meant not in table:
            raise ValueError(f"{name} has a column {column!r}. Rename it to {meant!r}.")
    for column in required:
        if column not in table:
            raise ValueError(f"{name} has no column {column!r}. {suggestion(column, table)}")
        empty = table[column].isna()
        if empty.any():
            raise ValueError(
                f"{empty.sum()} of the {name} have no {column}, the first in row "
                f"{table.index[empty][0]}. Fill it in, or remove them."
            )
    table = table.copy(deep=False)
    table.index = pd.RangeIndex(len(table))
    return table


def check_ids(listed: pd.Series, referred: pd.Series) -> None:
    """Require each patient once, and every event's patient among them."""
    repeated = listed[listed.duplicated()].unique()
    if len(repeated):
        raise ValueError(
            f"patients has more than one row for {listing(repeated)}. Keep one row for each, so "
            "that nobody falls in two folds."
        )
    unknown = referred[~referred.isin(listed)]
    if len(unknown):
        raise ValueError(
            f"{len(unknown)} events belong to a patient_id that patients lacks: "
            f"{listing(unknown.unique(), 3)}. Its own look like {listing(listed[:3])}."
        )


def convert_times(patients: pd.DataFrame, events: pd.DataFrame) -> bool:
    """Give every column of times one type, naive dates or floats. Tell whether they had a zone."""
    columns = [(events, "time"), (events, "end"), (patients, "index_time")]
    columns = [(table, name) for table, name in columns if name in table]
    times = {name: _as_times(table[name]) for table, name in columns if table[name].notna().any()}
    forms = {name: _form(values) for name, values in times.items()}
    if len(set(forms.values())) > 1:
        found = ", ".join(f"{name} has {form}" for name, form in forms.items())
        advice = "Give all the same form."
        if any(map(look_like_serials, times.values())):
            advice += " The numbers look like a spreadsheet's dates: format those cells as dates."
        raise ValueError(f"The times cannot be compared: {found}. {advice}")
    dtype = float if "numbers" in forms.values() else "datetime64[us]"
    for table, name in columns:
        values = times.get(name, pd.Series(index=table.index, dtype=dtype))
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            values = values.dt.tz_convert(None)
        if table[name].dtype != dtype:
            table[name] = values.astype(dtype)
    return _ZONED in forms.values()


def look_like_serials(times: pd.Series) -> bool:
    """Tell whether times are numbers such as 43514, as a spreadsheet stores 18 February 2019.

    They are never converted: a workbook may count from 1904, and four years would then leak.
    """
    return types.is_numeric_dtype(times) and _SERIALS[0] <= times.median() <= _SERIALS[1]


def _form(times: pd.Series) -> str:
    if types.is_numeric_dtype(times):
        return "numbers"
    return "dates" if times.dt.tz is None else _ZONED


def _as_times(values: pd.Series) -> pd.Series:
    if types.is_datetime64_any_dtype(values):
        return values
    values = values.infer_objects()
    if types.is_timedelta64_dtype(values):
        return values / pd.Timedelta(days=1)
    if types.is_numeric_dtype(values):
        if np.isinf(values.astype(float)).any():
            raise ValueError(f"{values.name} has infinite values. Leave an unknown time empty.")
        if _are_digits_of_dates(values.dropna().to_numpy(float)):
            raise ValueError(
                f"{values.name} has numbers such as {values.dropna().iloc[0]:.0f}, which look like "
                "dates and would be read as days. Write them as 2019-02-18 14:30."
            )
        return values
    dates = pd.to_datetime(values.astype(object), format="ISO8601", errors="coerce", utc=True)
    wrong = values[dates.isna() & values.notna()]
    if len(wrong):
        raise ValueError(
            f"{values.name} has {listing(wrong.unique(), 3)}, which is not a date such as "
            "2019-02-18. Convert the column with pandas.to_datetime, or use read_events."
        )
    zoned = pd.Series(values.dropna().unique()).astype(str).str.contains(ZONE)
    if zoned.any() != zoned.all():
        raise ValueError(f"Some of {values.name} has a time zone. Give one to all or to none.")
    return dates if zoned.all() else dates.dt.tz_convert(None)


def _are_digits_of_dates(numbers: np.ndarray) -> bool:
    """Tell whether all are like 20190218, perhaps with the digits of a time of day."""
    low, high = numbers.min(), numbers.max()
    # After the year come four, eight or ten digits.
    return any(
        _FIRST_YEAR * scale < low and high < _LAST_YEAR * scale for scale in (1e4, 1e8, 1e10)
    )


def as_ages(values: pd.Series) -> pd.Series:
    """Return ages in years, or say which cannot be."""
    ages = pd.to_numeric(values, errors="coerce").astype(float)
    if not types.is_numeric_dtype(values) and has_limits(values):
        ages = parse_amounts(values.astype(object).rename_axis("row"), None)[0]
    wrong = values[values.notna() & ~ages.between(0, _OLDEST)]
    if len(wrong):
        raise ValueError(
            f"age must be in years, from 0 to {_OLDEST}, but has {listing(wrong.unique(), 3)}."
        )
    return ages


def completed_years(birth: pd.Series, time: pd.Series) -> pd.Series:
    """Return completed years, or NaN for someone who cannot be alive."""
    is_early = time.dt.month * 100 + time.dt.day < birth.dt.month * 100 + birth.dt.day
    ages = (time.dt.year - birth.dt.year - is_early).astype(float)
    return ages.where(ages.between(0, _OLDEST))


def ages_at(time: pd.Series, people: pd.DataFrame, births: pd.Series | None) -> pd.Series:
    """Return each row's age at its time, from a reader's births or else from another time's age."""
    if births is not None:
        return completed_years(births.reindex(people["patient_id"]).set_axis(time.index), time)
    if "index_time" not in people:
        fact = "The histories have no index_time, so it is unknown when their ages held."
        tell(Note("no age", fact, "Age is left empty. Give it as a column of the labels."))
        return pd.Series(np.nan, time.index)
    days = time - people["index_time"]
    if days.dtype.kind == "m":
        days = days / pd.Timedelta(days=1)
    # In whole years, since the fraction would tell how far away the other time is.
    ages = (people["age"] + days / _YEAR_DAYS).round()
    return ages.where(ages.between(0, _OLDEST)).abs()  # Rounding may have given -0.


def tell_not_alive(death: pd.Series | None, time: pd.Series) -> None:
    """Count the labels of patients who had died by then."""
    if death is None or death.dtype.kind != time.dtype.kind:
        return
    count = int((death <= time).sum())
    if count:
        fact = f"{count} labels are of patients who had died by their index_time."
        advice = "Leave them out: a known death flatters any model."
        tell(Note("not at risk", fact, advice, count=count))


def as_labels(values: pd.Series) -> pd.Series:
    """Return categories of text, in which the code 7 is the same as 7.0 and "7"."""
    labels = values.astype("category")
    if types.is_string_dtype(labels.cat.categories):
        return labels
    text = {code: code_text(code) for code in labels.cat.categories}
    return labels.map(text, na_action="ignore").astype("category")


def index_columns(table: pd.DataFrame) -> list[Any]:
    """Return the columns that are named like the time of a prediction."""
    return [name for name in table if _key(name) in _INDEX_KEYS]


def in_days(times: np.ndarray) -> np.ndarray:
    """Return dates as days since 1970, and numbers as they are."""
    if times.dtype.kind == "M":
        return (times - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return times
