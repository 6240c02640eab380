"""From a file to a table of text cells."""

import csv
import io
import itertools
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeGuard

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..utils import argument, check_limit, listing, suggestion, worded
from ._text import column_key, decode, plain
from ._typed import HEADER_LINES, PARQUET, WORKBOOKS, parquet_columns, parquet_names, sheet_text

FilePath = str | os.PathLike[str]

_SEPARATORS = ",\t;|"
_HEAD_BYTES = 2**20
_MOST_BYTES = 10**9
_MOST_CELLS = 200 * 10**6
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average", "median", "summe", "gesamt"}


def is_path(source: Any) -> TypeGuard[FilePath]:
    """Tell a file's name from data."""
    return isinstance(source, str | os.PathLike)


class TextFile:
    """A table as delimited text, whose header and separator are found from the columns it needs.

    Those are `wanted`, which also pick a workbook's sheet. With `head`, only the top is read.
    `content` stands in for the bytes of a text file.
    """

    def __init__(
        self,
        path: FilePath,
        wanted: Iterable[str] = (),
        *,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        head: bool = False,
        content: bytes | None = None,
    ) -> None:
        path = Path(path)
        self.name, self.encoding, self.separators = path.name, "utf-8", ","
        # Whether the bytes chose the encoding, and whether a program of ours wrote the quotes.
        self.is_guess, self._is_own = False, True
        # Lines on which a quoted cell starts, and goes on over what could be another row.
        self.doubtful_quotes: list[int] = []
        if path.suffix.lower() in WORKBOOKS:
            self.text = sheet_text(path, wanted, sheet, decimal, HEADER_LINES if head else None)
        elif sheet is not None:
            raise ValueError(f"{argument('sheet')} is for a workbook, and {path.name} is not one.")
        elif path.suffix.lower() in PARQUET:
            self.text = _parquet_text(path, decimal, head)
        else:
            self._is_own = content is not None
            content = _content(path, head) if content is None else content
            self.text, self.encoding = decode(content, self.name, encoding)
            self.is_guess = encoding is None and not self.encoding.startswith("utf")
            self.separators = _SEPARATORS

    def headers(self) -> list[tuple[int, str, list[str]]]:
        """Return the (last line, separator, names) that could be the header, likeliest first."""
        text = io.StringIO(self.text[: 8 * _HEAD_BYTES], newline="")
        lines = [text.readline() for _ in range(2 * HEADER_LINES)]
        found = []
        for first in _header_order(lines):
            splits = [_record(lines, first, separator) for separator in self.separators]
            found += sorted(splits, key=lambda split: -len(split[2]))
        return found

    def widest_header(self) -> list[str]:
        """Return the names in the line that looks most like a header, for a message."""
        candidates = ([name for name in names if name.strip()] for _, _, names in self.headers())
        return max(candidates, key=len)

    def lacks(self, name: str) -> ValueError:
        """Return the error for a column that no line names."""
        hint = worded(" If these names look garbled, give the file's encoding in {encoding}.")
        names = self.widest_header()
        is_guess = self.encoding == "cp1252" and not "".join(names).isascii()
        return ValueError(
            f"{self.name} has no column {name!r}. {suggestion(name, names)}{hint * is_guess}"
        )

    def cells_under(self, wanted: Iterable[str]) -> pd.DataFrame:
        """Return the cells under the first line that has the most of the `wanted` names."""
        names = set(map(column_key, wanted))

        def count(header: list[str]) -> int:
            return len(names & set(map(column_key, header)))

        most = max(count(header) for _, _, header in self.headers())
        cells = self.cells(lambda header: count(header) == most) if most else None
        if cells is None:
            raise ValueError(
                f"{self.name} has none of the columns {listing(wanted)}. It has "
                f"{listing(self.widest_header(), 40)}."
            )
        return cells

    def cells(self, is_header: Callable[[list[str]], bool]) -> pd.DataFrame | None:
        """Return the stripped cells under the header, indexed by line; None if there is none."""
        header = next((h for h in self.headers() if is_header([plain(n) for n in h[2]])), None)
        if header is None:
            return None
        skipped, separator, names = header
        names = [name.strip() for name in names]
        lines = io.StringIO(self.text, newline="").readlines()[skipped + 1 :]
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        n_named = max(i for i, name in enumerate(names) if name) + 1
        rows, line = {}, skipped + 2
        try:
            for row in reader:
                row = [cell.strip() for cell in row]
                if any(row):
                    if len(row) < n_named or any(row[len(names) :]):
                        raise csv.Error(f"it has {len(row)} cells, and the header {len(names)}")
                    if skipped + 1 + reader.line_num > line and not self._is_own:
                        spanned = lines[line - skipped - 2 : reader.line_num]
                        self._check_quote(spanned, separator, n_named, line)
                    rows[line] = (row + [""] * len(names))[: len(names)]
                line = skipped + 2 + reader.line_num
        except csv.Error as error:
            raise ValueError(
                f"Line {line} of {self.name} does not fit the table: {error}. Remove notes and "
                f"totals, and quote cells that contain {separator!r}."
            ) from None
        if not rows:
            raise ValueError(f"{self.name} has a header but no patients.")
        cells = pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=object)
        refuse_totals(cells, self.name)
        return cells

    def _check_quote(self, spanned: list[str], separator: str, width: int, line: int) -> None:
        """Raise if two stray quotes seem to have made one cell of the rows between them."""
        are_rows = [text.count(separator) >= width - 1 for text in spanned if text.strip()]
        if all(are_rows) and width > 1:
            raise ValueError(
                f"Line {line} of {self.name} opens a quote that takes in the rows below it. Remove "
                'the ", or write it twice inside a quoted cell.'
            )
        if any(are_rows[1:]):
            self.doubtful_quotes.append(line)


def _content(path: Path, head: bool) -> bytes:
    path.open("rb").close()  # Arrow's own errors for a missing file do not carry its name.
    remedy = "Save fewer columns, or read it with pandas."
    if not head:
        check_limit(path.name, path.stat().st_size, _MOST_BYTES, "bytes", remedy)
    parts: list[bytes] = []
    try:
        with pa.input_stream(path) as stream:
            while (part := stream.read(_HEAD_BYTES)) and not (head and parts):
                parts.append(part)
                size = (len(parts) - 1) * _HEAD_BYTES + len(part)
                check_limit(path.name, size, _MOST_BYTES, "bytes", remedy)
    except OSError as error:
        raise ValueError(f"{path.name} cannot be read: {error}. It may be cut off.") from None
    content = b"".join(parts)
    # A cut in the middle of a character would hide the encoding.
    return content.rsplit(b"\n", 1)[0] if part else content


def _parquet_text(path: Path, decimal: str | None, head: bool) -> str:
    if head:
        csv.writer(header := io.StringIO()).writerow(parquet_names(path))
        return header.getvalue()
    pyarrow.csv.write_csv(parquet_columns(path, _MOST_CELLS, decimal), text := io.BytesIO())
    return decode(text.getvalue(), path.name, "utf-8")[0]


def _header_order(lines: list[str]) -> list[int]:
    """Return the lines that may be a header. cBioPortal's comments, behind a #, look like one."""
    filled = [i for i, line in enumerate(lines) if line.strip(_SEPARATORS + " \r\n")]
    marked = {i for i in filled if lines[i].startswith(("#", '"#'))}
    last_plain, places = max(set(filled) - marked, default=0), dict(enumerate(range(HEADER_LINES)))
    for i, following in itertools.pairwise(filled):
        if i in marked and i < min(last_plain, HEADER_LINES):
            # A lone one may be a header that numbers its rows, unless the next will do as well.
            places[i] = -1 if following in marked else following
    return sorted((i for i in places if places[i] >= 0), key=lambda i: (places[i], i in marked))


def _record(lines: list[str], first: int, separator: str) -> tuple[int, str, list[str]]:
    """Split the record that starts on a line. A name that was wrapped in its cell spans lines."""
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
    try:
        names = next(reader)
    except csv.Error:  # A cell beyond csv's limit: this is no header.
        names = []
    return first + reader.line_num - 1, separator, [" ".join(n.splitlines()) for n in names]


def refuse_totals(cells: pd.DataFrame, file_name: str) -> None:
    """Raise if the last row is labelled as a sum, which would pass for a patient."""
    for _, column in cells.items() if len(cells) > 2 else ():
        if pd.notna(label := column.iloc[-1]) and label:
            if plain(label).rstrip(":") in _TOTALS and (column == label).sum() == 1:
                raise ValueError(
                    f"Line {cells.index[-1]} of {file_name} starts with {label!r}, so it seems to "
                    "be no patient. Remove notes and totals."
                )
            return


def find_columns(cells: pd.DataFrame, wanted: Iterable[str], file_name: str) -> list[str]:
    """Return the file's spelling of each wanted column."""
    found = []
    for name in wanted:
        spellings = ([c for c in cells if key(c) == key(name)] for key in (str, plain, column_key))
        if not (matches := next(filter(None, spellings), None)):
            raise ValueError(f"{file_name} has no column {name!r}. {suggestion(name, cells)}")
        if len(matches) > 1:
            raise ValueError(f"{file_name} has the columns {listing(matches)}. Rename one.")
        found.append(matches[0])
    return found
