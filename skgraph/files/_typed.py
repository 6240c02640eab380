"""Workbooks and Parquet files as cells of text, so that one set of rules reads every format."""

import contextlib
import csv
import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from ..utils import argument, check_limit, listing, suggestion
from ._text import column_key

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
# How far down a file its header is looked for.
HEADER_LINES = 50
_MOST_UNZIPPED = 500 * 10**6
_DAY = datetime.timedelta(days=1)
# In text, 1.234 may be a thousand or so. A typed number gets a fourth place, which settles it.
_THREE_PLACES = r"^(-?[1-9]\d{0,2}\.\d{3})$"

Rows = Iterator[list[str]]


@contextlib.contextmanager
def readable(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one message."""
    path.open("rb").close()
    try:
        yield
    except Exception as error:
        if type(error) is ValueError and path.name in str(error):
            raise
        raise ValueError(
            f"{path.name} cannot be read as {kind} ({error}). It may be cut off, locked with a "
            "password, or another kind of file under that name: text must end in .csv or .tsv."
        ) from None


def sheet_text(
    path: Path, wanted: Iterable[str], sheet: str | None, decimal: str | None, n_rows: int | None
) -> str:
    """Return as CSV the sheet that is named, or else the one with most of the `wanted` columns."""
    # openpyxl warns of styles and drawings that it does not keep.
    with readable(path, "a workbook"), warnings.catch_warnings(action="ignore"):
        size = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        check_limit(path.name, size, _MOST_UNZIPPED, "bytes unzipped", "Save the sheet as CSV.")
        open_book = _new_excel if path.suffix.lower() in (".xlsx", ".xlsm") else _other_workbook
        with open_book(path, decimal) as (sheets, hidden):
            heads = {
                name: list(itertools.islice(rows, HEADER_LINES)) for name, rows in sheets.items()
            }
            name = _choose(path, heads, hidden, set(map(column_key, wanted)), sheet)
            rows = list(itertools.islice(itertools.chain(heads[name], sheets[name]), n_rows))
    width, text = max(map(len, rows), default=0), io.StringIO()
    check_limit(path.name, width * len(rows), _MOST_UNZIPPED, "cells", "Clear stray cells.")
    csv.writer(text).writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue()


def _choose(
    path: Path,
    heads: dict[str, list[list[str]]],
    hidden: set[str],
    wanted: set[str],
    sheet: str | None,
) -> str:
    if sheet is not None:
        if not (named := [name for name in heads if column_key(name) == column_key(sheet)]):
            raise ValueError(f"{path.name} has no sheet {sheet!r}. {suggestion(sheet, heads)}")
        return sheet if sheet in named else named[0]
    found = {
        name: max(len(wanted & set(map(column_key, row))) for row in rows)
        for name, rows in heads.items()
        if name not in hidden and any(rows)
    }
    if not found:
        raise ValueError(f"{path.name} is empty.")
    best = [name for name in found if found[name] == max(found.values())]
    if len(best) > 1 and found[best[0]]:
        raise ValueError(
            f"The sheets {listing(best)} of {path.name} all have the columns that were asked for. "
            f"Name one in {argument('sheet')}."
        )
    return best[0]


@contextlib.contextmanager
def _new_excel(path: Path, decimal: str | None) -> Iterator[tuple[dict[str, Rows], set[str]]]:
    import openpyxl

    def rows(sheet: Any) -> Rows:
        # Other programs write a wrong size, which would cut rows off.
        sheet.reset_dimensions()
        for row in sheet.iter_rows():
            yield _trimmed([_shown(cell.value, decimal, cell.number_format) for cell in row])

    with path.open("rb") as file:
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        hidden = {sheet.title for sheet in sheets if sheet.sheet_state != "visible"}
        yield {sheet.title: rows(sheet) for sheet in sheets}, hidden


@contextlib.contextmanager
def _other_workbook(path: Path, decimal: str | None) -> Iterator[tuple[dict[str, Rows], set[str]]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    def rows(name: str) -> Rows:
        for row in book.get_sheet_by_name(name).to_python(skip_empty_area=False):
            yield _trimmed([_shown(value, decimal) for value in row])

    with CalamineWorkbook.from_path(path) as book:
        hidden = {s.name for s in book.sheets_metadata if s.visible != SheetVisibleEnum.Visible}
        yield {name: rows(name) for name in book.sheet_names}, hidden


def _trimmed(row: list[str]) -> list[str]:
    while row and not row[-1]:
        row.pop()
    return row


def _shown(value: Any, decimal: str | None, number_format: str | None = None) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime.timedelta):
        value = value / _DAY
    if isinstance(value, bool) or not isinstance(value, int | float):
        # On one line, so that messages give the sheet's own row numbers.
        return " ".join(str(value).splitlines()).removesuffix(" 00:00:00")
    if not float(value).is_integer():
        return re.sub(_THREE_PLACES, r"\g<1>0", repr(value)).replace(".", decimal or ".")
    # A format such as 00000 is how a sheet shows a code's leading zeros.
    is_padded = number_format and not number_format.strip("0")
    return str(int(value)).zfill(len(number_format or "") if is_padded else 0)


def parquet_columns(
    path: Path, most_cells: int, decimal: str | None, names: list[str] | None = None
) -> pa.Table:
    """Return the named columns, or all, as categories of text."""
    with readable(path, "Parquet"), parquet.ParquetFile(path) as file:
        n_cells = file.metadata.num_rows * len(names or file.schema_arrow)
        check_limit(path.name, n_cells, most_cells, "cells", "Save fewer columns or rows.")
        table = file.read(names)
        columns = [pc.dictionary_encode(_as_text(column, decimal)) for column in table.columns]
    return pa.table(columns, names=list(map(_own_name, table.column_names)))


def parquet_names(path: Path) -> list[str]:
    """Return the names of a Parquet file's columns."""
    with readable(path, "Parquet"):
        return list(map(_own_name, parquet.read_schema(path).names))


def _own_name(name: str) -> str:
    return "" if name.startswith("__index_level_") else name


def _as_text(column: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_duration(column.type):
        column = pa.chunked_array([pa.array(column.to_pandas() / _DAY)])
    if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array([["" if v is None else str(v) for v in column.to_pylist()]])
    text = column.cast(pa.string())
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        text = pc.replace_substring_regex(text, _THREE_PLACES, r"\10")
        text = pc.replace_substring(
            pc.if_else(pc.equal(text, "nan"), "", text), ".", decimal or "."
        )
    return text.fill_null("")
