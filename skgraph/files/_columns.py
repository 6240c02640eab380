"""Chosen columns of a long table, with each distinct cell held once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..utils import Note, argument, listing, tell
from ._by_cell import is_by_cell
from ._open import PARQUET, STATISTICAL, WORKBOOKS, FilePath, open_table
from ._text import column_key
from ._typed import as_text, is_date, typed_dates

_TEXT = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".txt")


class Folder:
    """A folder with a file for each table, named in any letter case. `reading` is for each."""

    def __init__(self, path: FilePath, **reading: Any) -> None:
        self.path = Path(path)
        self._reading = reading
        self.files = sorted(self.path.iterdir())

    def _find(self, table: str) -> Path | None:
        for suffixes in (_TEXT, PARQUET, WORKBOOKS, STATISTICAL):
            spellings = [table + suffix for suffix in suffixes]
            found = [path for path in self.files if path.name.casefold() in spellings]
            if len(found) > 1:
                names = listing(path.name for path in found)
                raise ValueError(f"{self.path} has {names}. Keep one.")
            if found:
                return found[0]
        return None

    def read(
        self, table: str, required: Sequence[str], optional: Sequence[str] = ()
    ) -> pd.DataFrame:
        """Return columns of a table, as `read_columns` does."""
        found = self._find(table)
        if found is None:
            raise ValueError(f"{self.path} has no {table}.csv, .csv.gz, .parquet or .xlsx.")
        return read_columns(found, required, optional, **self._reading)

    def read_if_there(
        self, table: str, required: Sequence[str], optional: Sequence[str] = ()
    ) -> Iterator[pd.DataFrame]:
        """Yield columns of a table, or else warn that it is absent."""
        if self.has(table):
            yield self.read(table, required, optional)
        else:
            tell(Note("absent", f"{self.path} has no {table}.csv, so that is left out."))

    def has(self, table: str) -> bool:
        """Tell whether the folder holds a table."""
        return bool(self._find(table))


def read_columns(
    path: FilePath,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    rest: bool = False,
    dates: Sequence[str] = (),
    by_cell: bool = False,
    **reading: Any,
) -> pd.DataFrame:
    """Return categories of text indexed by line, with NaN for an empty cell and no empty row.

    `required` and `optional` are column keys. With `rest`, the other columns come too. Those of
    `dates` that are typed stay so. With `by_cell`, a file is refused if one row's bytes may have
    changed the others' text. `reading` is for `open_table`.
    """
    if reading.get("where"):
        raise ValueError(f"{argument('where')} chooses rows only in a table of patients.")
    file = open_table(path, [*required, *optional], whole=False, **reading)
    header = file.header_with(required)
    chosen = {}
    for i, name in enumerate(header.names):
        if column_key(name) in (*required, *optional):
            chosen[i] = column_key(name)
        elif rest and name:
            chosen[i] = name
    labels = pd.Index(chosen.values())
    if labels.has_duplicates:
        repeated = listing(labels[labels.duplicated()].unique())
        raise ValueError(f"{file.name} has more than one column {repeated}. Rename one.")
    found = file.read(header, list(chosen))
    if (by_cell or is_by_cell()) and found.doubt(found.names):
        raise ValueError(
            found.flaw
            or f"{file.name} is not UTF-8. With a dictionary or under differential privacy, its "
            "encoding is not guessed. Save it as UTF-8."
        )
    columns = {}
    for label, name, column in zip(labels, found.names, found.columns, strict=True):
        if label in dates and is_date(column.type):
            columns[label] = typed_dates(column)
        else:
            columns[label] = _categories(column, found.decimal, found.value_labels(name))
    cells = pd.DataFrame(columns, copy=False).set_axis(found.lines)
    if cells[required[0]].hasnans:
        cells = cells[cells.notna().any(axis=1)]
    cells.attrs["file"] = file.name
    return cells


def _categories(column: Any, decimal: str | None, labels: Mapping[str, str]) -> pd.Series:
    encoded = pc.dictionary_encode(column).combine_chunks()
    text = pc.replace_substring(as_text(encoded.dictionary, decimal), "\N{NO-BREAK SPACE}", " ")
    values = text.to_pandas()
    if labels:
        values = values.replace(dict(labels))
    return pd.Series(_categorical(values, encoded.indices.fill_null(-1).to_numpy()))


def _categorical(values: pd.Series, rows: np.ndarray) -> pd.Categorical:
    """Give each row the value at its position, or NaN for -1. Equal values become one category."""
    codes, categories = pd.factorize(values)
    return pd.Categorical.from_codes(np.r_[codes, -1].astype(np.int32)[rows], categories)


def distinct_cells(cells: pd.Series) -> pd.Series:
    """Return the categories of a column, under its name."""
    return pd.Series(cells.cat.categories, name=cells.name).astype(str)


def spread(cells: pd.Series, values: pd.Series) -> pd.Series:
    """Give each cell the entry of `values` that stands for its category."""
    taken = values.array.take(cells.cat.codes.to_numpy(), allow_fill=True)
    return pd.Series(taken, index=cells.index, name=cells.name)


def recode(cells: pd.Series, change: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Apply `change` to a column's categories, merging those that become equal."""
    changed = _categorical(change(distinct_cells(cells)), cells.cat.codes.to_numpy())
    return pd.Series(changed, cells.index, name=cells.name)


def id_text(cells: pd.Series) -> pd.Series:
    """Return identifiers without the ".0" that a column of floats adds."""
    return recode(cells, without_point)


def without_point(text: pd.Series) -> pd.Series:
    """Return text in which 7.0 is 7."""
    return text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def whole_numbers(text: pd.Series) -> pd.Series | None:
    """Return 64-bit integers if they spell each cell exactly, so that 007 stays apart from 7."""
    if text.hasnans or not text.str.fullmatch(r"0|-?[1-9][0-9]{0,18}").all():
        return None
    numbers = pd.to_numeric(text.astype(object))
    return numbers if numbers.dtype == np.int64 else None
