"""From the tables that a reader has parsed to Histories, with a count of what is left out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from ..containers import RESULT, Histories
from ..files import (
    MISSING,
    blank_missing,
    distinct_cells,
    id_text,
    parse_numbers,
    recode,
    refuse_totals,
    require_parsed,
    spread,
    whole_numbers,
)
from ..utils import Note, listing, tell
from ._patients import one_row_each, tell_merged


def patient_table(cells: pd.DataFrame, key: str) -> pd.DataFrame:
    """Return one row for each patient, whose identifier is in the column `key`."""
    name = cells.attrs["file"]
    if cells.empty:
        raise ValueError(f"{name} has a header but no patients.")
    refuse_totals((column for _, column in cells.items()), name)
    cells = cells.assign(**{key: id_text(cells[key])})
    if cells[key].hasnans or cells[key].duplicated().any():
        merged = one_row_each(cells, cells[key], f"Keep one row for each in {name}.")
        tell_merged(len(cells) - len(merged), key, name)
        cells = merged.astype("category")
    cells.attrs["file"] = name
    return cells


def event_table(cells: pd.DataFrame, key: str, **columns: Any) -> pd.DataFrame:
    """Return a file's usable events. `columns` are time and code, and perhaps end and kind."""
    name = cells.attrs["file"]
    events = pd.DataFrame({"patient_id": id_text(cells[key]), **columns}, copy=False)
    gaps = events[["patient_id", "time", "code"]].isna()
    if (unusable := gaps.any(axis=1)).any():
        counts = ", ".join(f"{n} with no {column}" for column, n in gaps.sum().items() if n)
        fact = (
            f"Left out {unusable.sum()} of {len(events)} events in {name}: {counts}. The first is "
            f"on line {events.index[unusable][0]}."
        )
        tell(Note("events left out", fact, count=int(unusable.sum())))
        events = events[~unusable]
    is_timed = "end" in events and events["end"].dtype == events["time"].dtype
    if is_timed and (backwards := (events["end"] < events["time"]).sum()):
        fact = f"{backwards} events in {name} end before they start, so they get no duration."
        tell(Note("doubtful times", fact, count=int(backwards)))
    return events


def labelled(cells: pd.Series, prefix: str) -> pd.Series:
    """Return codes under the name of their system."""
    return recode(cells, lambda text: prefix + text)


def constant(text: str, index: pd.Index) -> pd.Series:
    """Return a column of one category."""
    return pd.Series(pd.Categorical.from_codes(np.zeros(len(index), np.int8), [text]), index)


def results_in(cells: pd.DataFrame, value: str, unit: str) -> dict[str, Any]:
    """Return the columns by which a table of results differs from other events."""
    return {
        "end": pd.Series(pd.NaT, cells.index, "datetime64[us]"),
        "value": values_in(cells, value, None, is_typed=True),
        "unit": cells.get(unit, _no_unit(cells.index)),
        RESULT: True,
    }


def with_results(tables: list[pd.DataFrame], results: list[pd.DataFrame]) -> pd.DataFrame:
    """Join the tables of events, and any tables of results."""
    if not any(len(table) for table in results):
        return stack(tables or results)
    plain = [
        table.assign(value=np.nan, unit=_no_unit(table.index), **{RESULT: False})
        for table in tables
    ]
    return stack([*plain, *results])


def _no_unit(index: pd.Index) -> pd.Series:
    return constant("", index).cat.remove_categories("")


def stack(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join tables with the same columns. pandas.concat would expand categories into text."""
    columns = {}
    for name, first in tables[0].items():
        parts = [table[name] for table in tables]
        if isinstance(first.dtype, pd.CategoricalDtype):
            columns[name] = union_categoricals(
                [
                    part.cat.rename_categories(pd.Index(distinct_cells(part).array))
                    for part in parts
                    if len(part)
                ]
                or [first]
            )
        else:
            columns[name] = np.concatenate(parts)
    return pd.DataFrame(columns, copy=False)


def rows_of(ids: pd.Series, listed: pd.Series) -> np.ndarray:
    """Return the place of each of `ids` in the distinct `listed`, or -1. Both are categories."""
    places = pd.Index(listed.astype(object)).get_indexer(ids.cat.categories.astype(object))
    return np.r_[places, -1].astype(np.int32)[ids.cat.codes.to_numpy()]


def patient_rows(ids: pd.Series, patients: pd.DataFrame, what: str) -> np.ndarray:
    """Return the row of each one's patient, who must be listed."""
    rows = rows_of(ids, patients["patient_id"])
    if len(unknown := ids[rows < 0]):
        raise ValueError(
            f"{len(unknown)} {what} belong to patients that the table of patients lacks: "
            f"{listing(unknown.unique(), 3)}. Its own look like "
            f"{listing(patients['patient_id'].iloc[:3])}."
        )
    return rows


def typed_ids(ids: pd.Series) -> pd.Series:
    """Return identifiers as integers if that loses nothing, and else as text."""
    text = ids.astype(object).infer_objects()
    numbers = whole_numbers(text)
    return text if numbers is None else numbers


def as_histories(patients: pd.DataFrame, events: pd.DataFrame) -> Histories:
    """Return the histories, whose two tables share one type of identifier."""
    rows = patient_rows(events["patient_id"], patients, "events")
    ids = typed_ids(patients["patient_id"])
    return Histories(
        patients.assign(patient_id=ids), events.assign(patient_id=ids.array.take(rows))
    )


def numbers_in(cells: pd.DataFrame, name: str) -> pd.Series:
    """Return a column of numbers, which is empty if the file lacks it."""
    if name not in cells:
        return pd.Series(np.nan, cells.index)
    numbers, unparsed = parse_numbers(blank_missing(cells[name].astype(object), MISSING), None)
    require_parsed(unparsed, f"Correct them in {cells.attrs['file']}.")
    return numbers


def values_in(
    cells: pd.DataFrame, name: str, decimal: str | None, is_typed: bool = False
) -> pd.Series:
    """Return a column of results as numbers. One that is text, or is in doubt, has none.

    A column that `is_typed` holds plain numbers by its standard, so no mark in it groups digits.
    """
    text = blank_missing(distinct_cells(cells[name]).astype(object), MISSING)
    is_number = text.str.contains(r"\d", na=False)
    if decimal is None and not is_typed:
        # Results of every kind share the column, so a comma in one says nothing of another's.
        is_grouped = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", na=False)
        clear = text[is_number & ~is_grouped]
        has_points = (
            clear.str.fullmatch(r"[^.]*\.\d+").any() and not clear.str.contains(r",\d*$").any()
        )
        is_number &= ~is_grouped | (
            text.str.contains(".", regex=False, na=False) & bool(has_points)
        )
    is_comma = text.str.contains(r",[^.]*$", na=False)
    numbers = [
        parse_numbers(text.where(is_number & (is_comma == (mark == ","))), decimal or mark)[0]
        for mark in ".,"
    ]
    values = spread(cells[name], numbers[0].fillna(numbers[1]))
    unread = cells[name][cells[name].isin(text.dropna()) & values.isna()]
    if len(unread):
        fact = (
            f"{len(unread)} values in {cells.attrs['file']} are no clear number, and are left empty"
        )
        advice = "" if is_typed else "For a number such as 1,200, give {decimal}."
        tell(
            Note(
                "values as text",
                fact,
                advice,
                cells=f": {listing(unread.unique(), 3)}.",
                count=len(unread),
            )
        )
    return values
