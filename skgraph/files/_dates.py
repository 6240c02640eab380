"""From text cells to times, without a guess at whether the day or the month comes first."""

from collections.abc import Sequence

import pandas as pd

from ..utils import argument
from ._by_cell import is_by_cell
from ._columns import distinct_cells, recode, spread
from ._numbers import NO_VALUE, parse_numbers
from ._text import MISSING

ZONE = r":\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
_YEAR_FIRST = r"\d{4}(?:[-/.]\d\d?[-/.]\d\d?|\d{4})"
_YEAR_LAST = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})"
_MONTH_NAMED = r"(?:[A-Za-z]+,? )?(?:\d\d?\w{0,2}[-. ]*[A-Za-z]{3,}|[A-Za-z]{3,}\.? \d\d?\w{0,2})"
_MONTH_NAMED += r"[-., ]*\d{4}"
# As in 20190101T1000+0500. pandas 2.2 would give that zone to the later cells that have none.
_SHORT_ZONE = _YEAR_FIRST + r"[T ][\d:.]+ ?(?:Z|[+-]\d)"
_NUMBER = "[-+\N{MINUS SIGN}]?" + r"\d*[.,]?\d+(?:[eE][-+]?\d+)?"
_NO_TIME = MISSING | NO_VALUE | {"nat"}
# A rule of thumb: so many dates with no day past the 12th are unlikely to be chance.
_LEAST_SWAPPED = 5


def parse_times(
    cells: pd.DataFrame,
    names: Sequence[str],
    *,
    dayfirst: bool | None = None,
    decimal: str | None = None,
) -> dict[str, pd.Series]:
    """Return those of the named columns that a file has, as dates, or else as numbers."""
    file_name = cells.attrs["file"]
    names = [name for name in names if name in cells]
    times = {name: cells[name] for name in names if cells[name].dtype.kind == "M"}
    columns = [recode(cells[name], _without_markers) for name in names if name not in times]
    if dayfirst is None and columns:
        if is_by_cell():
            require_own_order(cells[names], file_name)
        dayfirst = _day_order(pd.concat(map(distinct_cells, columns)), file_name)
    for column in columns:
        text = distinct_cells(column)
        _refuse_half_converted(text, file_name)
        is_number = text.str.fullmatch(_NUMBER)
        # As in 20190218. Cell by cell, one patient's 5 must not turn the others' dates into days.
        is_date = text.str.fullmatch(_YEAR_FIRST)
        has_dates = is_date.any() if is_by_cell() else is_date.all()
        if len(text) and is_number.all() and not has_dates:
            values, _ = parse_numbers(text.astype(object), decimal)
        else:
            values = _dates(text, dayfirst, file_name)
        parsed = spread(column, values)
        wrong = column[parsed.isna() & column.notna()]
        if len(wrong):
            # Among numbers, the cell that is none is the one to show.
            odd = wrong[~wrong.isin(text[is_number])]
            if len(odd) and is_number.mean() > 0.5:
                wrong = odd
            raise ValueError(
                f"Line {wrong.index[0]} of {file_name} has {wrong.iloc[0]!r} for "
                f"{column.name}. Give whole dates with four-digit years, such as 2019-02-18 14:30, "
                "or else numbers of days throughout."
            )
        times[str(column.name)] = parsed
    return {name: times[name] for name in names}


def parse_dates(cells: pd.DataFrame, *names: str, dayfirst: bool | None) -> list[pd.Series]:
    """Return columns of dates, in UTC if they have a zone. One that the file lacks is empty."""
    times = parse_times(cells, names, dayfirst=dayfirst)
    dates = []
    for name in names:
        column = times.get(name, pd.Series(pd.NaT, cells.index, "datetime64[us]"))
        if column.dtype.kind != "M":
            raise ValueError(f"Column {name!r} of {cells.attrs['file']} has numbers, not dates.")
        dates.append(column.dt.tz_localize(None))
    return dates


def _without_markers(text: pd.Series) -> pd.Series:
    return text.mask(text.str.lower().isin(_NO_TIME))


def _refuse_half_converted(text: pd.Series, file_name: str) -> None:
    """Raise if a spreadsheet made dates of only those cells that it could read the wrong way."""
    days = text.str.extract(r"^\d{4}-\d\d-(\d\d)")[0].dropna().astype(int)
    left = text.str.extract(_YEAR_LAST).dropna().astype(int)
    could_swap = len(days) >= _LEAST_SWAPPED and days.max() <= 12
    if could_swap and len(left) and (left[[0, 1]].max(axis=1) > 12).all():
        raise ValueError(
            f"Column {text.name!r} of {file_name} has text such as {text[left.index[0]]!r}, and "
            "dates only where day and month could be swapped. A spreadsheet probably swapped them. "
            "Go back to the file that it opened."
        )


def require_own_order(cells: pd.DataFrame, file_name: str) -> None:
    """Raise if only other dates could show whether a date's day or month comes first."""
    for _, column in cells.select_dtypes(exclude=["datetime", "datetimetz"]).items():
        text = column.dropna().drop_duplicates().astype(object)
        parts = text.str.extract(_YEAR_LAST).dropna().astype(int)
        lines = parts.index[(parts[0] != parts[1]) & (parts[[0, 1]].max(axis=1) <= 12)]
        if len(lines):
            raise ValueError(
                f"Line {lines[0]} of {file_name} has {text[lines[0]]!r}. With a dictionary or "
                "under differential privacy, other patients' dates do not decide whether the day "
                f"or the month comes first. Say which with {argument('dayfirst')}."
            )


def _day_order(text: pd.Series, file_name: str) -> bool | None:
    text = text[text.str.match(_YEAR_LAST)].reset_index(drop=True)
    if text.empty:
        return None
    parts = text.str.extract(_YEAR_LAST).astype(int)
    day_first, month_first = text[parts[0] > 12], text[parts[1] > 12]
    if len(day_first) and len(month_first):
        raise ValueError(
            f"{file_name} has both {day_first.iloc[0]!r} and {month_first.iloc[0]!r}. Write its "
            "dates in one order."
        )
    unclear = text[parts[0] != parts[1]]
    if len(unclear) and day_first.empty and month_first.empty:
        raise ValueError(
            f"{file_name} has {unclear.iloc[0]!r}, and no date that shows whether the day or the "
            f"month comes first. Say which with {argument('dayfirst')}."
        )
    return month_first.empty


def _dates(text: pd.Series, dayfirst: bool | None, file_name: str) -> pd.Series:
    ordered = text.str.replace(_YEAR_LAST, r"\3-\2-\1" if dayfirst else r"\3-\1-\2", regex=True)
    zoned = text.str.contains(ZONE) | ordered.str.match(_SHORT_ZONE)
    if zoned.any() and not zoned.all():
        raise ValueError(
            f"Column {text.name!r} of {file_name} has {text[zoned].iloc[0]!r}, with a time zone, "
            f"and {text[~zoned].iloc[0]!r}, without. Give a zone to all or to none."
        )
    # pandas would fill in a missing day or century, and swap an impossible month with the day.
    has_no_month = ordered.str.match(r"\d{4}[-/.](?:1[3-9]|[2-9]\d)")
    is_year_first = ordered.str.match(_YEAR_FIRST) & ~has_no_month
    whole = ordered.where(is_year_first | ordered.str.match(_MONTH_NAMED))
    dates = pd.to_datetime(whole, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    other = dates.isna() & whole.notna()
    if other.any():
        spelled = pd.to_datetime(whole[other], format="mixed", errors="coerce", utc=True)
        dates = dates.copy()
        dates[other] = spelled
    return dates if zoned.any() else dates.dt.tz_localize(None)
