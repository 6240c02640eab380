"""Chosen columns of a long table, with each distinct cell held once."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from ..utils import Note, argument, check_limit, listing, tell
from ._cells import FilePath, TextFile
from ._quotes import check_quotes
from ._text import column_key
from ._typed import PARQUET, WORKBOOKS, parquet_columns

_BLOCK_BYTES = 2**22
_MOST_BYTES = 50 * 10**9
_MOST_CELLS = 2 * 10**9
_TEXT = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".txt")


class Folder:
    """A folder with a file for each table, named in any letter case."""

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path)
        self.files = sorted(self.path.iterdir())

    def _find(self, table: str) -> list[Path]:
        found: list[Path] = []
        for suffixes in (_TEXT, PARQUET, WORKBOOKS):
            spellings = [table + suffix for suffix in suffixes]
            found = found or [path for path in self.files if path.name.casefold() in spellings]
        if len(found) > 1:
            raise ValueError(f"{self.path} has {listing(path.name for path in found)}. Keep one.")
        return found

    def read(
        self, table: str, required: Sequence[str], optional: Sequence[str] = ()
    ) -> pd.DataFrame:
        """Return columns of a table, as `read_columns` does."""
        if not (found := self._find(table)):
            raise ValueError(f"{self.path} has no {table}.csv, .csv.gz, .parquet or .xlsx.")
        return read_columns(found[0], required, optional)

    def read_if_there(
        self, table: str, required: Sequence[str], optional: Sequence[str] = ()
    ) -> Iterator[pd.DataFrame]:
        """Yield columns of a table, or else warn that it is absent."""
        if self._find(table):
            yield self.read(table, required, optional)
        else:
            tell(Note("absent", f"{self.path} has no {table}.csv, so that is left out."))


def read_columns(
    path: FilePath,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    rest: bool = False,
    **reading: Any,
) -> pd.DataFrame:
    """Return categories of text indexed by line, with NaN for an empty cell and no empty row.

    `required` and `optional` are column keys. With `rest`, the other columns come too. `reading`
    is for `TextFile`.
    """
    path = Path(path)
    file, (line, separator, names) = find_header(path, required, optional, **reading)
    chosen = {}
    for i, name in enumerate(names):
        is_known = column_key(name) in (*required, *optional)
        if is_known or (rest and name.strip()):
            chosen[i] = column_key(name) if is_known else name.strip()
    if (labels := pd.Index(chosen.values())).has_duplicates:
        repeated = listing(labels[labels.duplicated()].unique())
        raise ValueError(f"{path.name} has more than one column {repeated}. Rename one.")
    if path.suffix.lower() in PARQUET:
        own = [names[i] for i in chosen]
        cells = parquet_columns(path, _MOST_CELLS, reading.get("decimal"), own).to_pandas()
    else:
        cells = _delimited(path, file, line, separator, len(names), list(chosen))
    cells = pd.DataFrame(
        {label: recode(cells.iloc[:, i], _stripped) for i, label in enumerate(labels)}, copy=False
    )
    cells.index += line + 2
    cells = cells[cells.notna().any(axis=1)] if cells[required[0]].hasnans else cells
    cells.attrs["file"] = path.name
    return cells


def find_header(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), **reading: Any
) -> tuple[TextFile, tuple[int, str, list[str]]]:
    """Return the top of a file, or a whole sheet, and its header's line, separator and names."""
    head = path.suffix.lower() not in WORKBOOKS
    file = TextFile(path, [*required, *optional], head=head, **reading)
    header = max(file.headers(), key=lambda h: len(set(required) & set(map(column_key, h[2]))))
    if absent := [name for name in required if name not in map(column_key, header[2])]:
        names = header[2] if len(absent) < len(required) else file.widest_header()
        raise ValueError(
            f"{path.name} has no column {absent[0]!r}. It needs {listing(required)}, and has "
            f"{listing(names, 20)}."
        )
    return file, header


def _delimited(
    path: Path, file: TextFile, line: int, separator: str, width: int, chosen: list[int]
) -> pd.DataFrame:
    check_limit(path.name, path.stat().st_size, _MOST_BYTES, "bytes", "Save fewer patients.")
    options = csv.ReadOptions(
        skip_rows=line + 1,
        column_names=list(map(str, range(width))),
        encoding=file.encoding,
        block_size=_BLOCK_BYTES,
        use_threads=False,
    )
    is_sheet = path.suffix.lower() in WORKBOOKS
    source = pa.BufferReader(file.text.encode()) if is_sheet else path
    try:
        cells = _stream(source, path.name, options, separator, list(map(str, chosen)))
        if not is_sheet:
            check_quotes(path, options.encoding, separator, line + 1, width, len(cells))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(
            f"{path.name} cannot be read: {error}. It may be cut off, or change its encoding after "
            f"the first megabyte: give that in {argument('encoding')}."
        ) from None
    return cells


def _stream(
    source: Any, file_name: str, options: csv.ReadOptions, separator: str, names: list[str]
) -> pd.DataFrame:
    misfits = []

    def on_misfit(row: Any) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        misfits.append(row)
        return "error"

    parsing = csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=on_misfit,
    )
    text = dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
    converting = csv.ConvertOptions(include_columns=names, column_types=text)
    try:
        with csv.open_csv(source, options, parsing, converting) as batches:
            return batches.read_all().to_pandas(self_destruct=True)
    except pa.ArrowInvalid:
        if not misfits:
            raise
    raise ValueError(
        f"Line {misfits[0].number} of {file_name} does not fit the table: it has "
        f"{misfits[0].actual_columns} cells, and the header {misfits[0].expected_columns}. Remove "
        f"notes and totals, and quote cells that contain {separator!r}."
    )


def _stripped(text: pd.Series) -> pd.Series:
    text = text.str.replace("\N{NO-BREAK SPACE}", " ").str.strip()
    accented = text.str.contains(r"[^\x00-\x7f]")
    if accented.any():
        text[accented] = text[accented].map(lambda cell: unicodedata.normalize("NFC", cell))
    return text.mask(text == "")


def distinct_cells(cells: pd.Series) -> pd.Series:
    """Return the categories of a column, under its name."""
    return pd.Series(cells.cat.categories, name=cells.name).astype(str)


def spread(cells: pd.Series, values: pd.Series) -> pd.Series:
    """Give each cell the entry of `values` that stands for its category."""
    taken = values.array.take(cells.cat.codes.to_numpy(), allow_fill=True)
    return pd.Series(taken, index=cells.index, name=cells.name)


def recode(cells: pd.Series, change: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Apply `change` to a column's categories, merging those that become equal."""
    codes, categories = pd.factorize(change(distinct_cells(cells)))
    merged = np.r_[codes, -1].astype(np.int32)[cells.cat.codes.to_numpy()]
    return pd.Series(pd.Categorical.from_codes(merged, categories), cells.index, name=cells.name)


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
