"""What the readers of all formats share: finding the header, limits, and damage."""

import contextlib
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil

from ..utils import check_limit, listing
from ._cells import Cells, refuse_totals
from ._text import column_key
from ._units import refuse_units
from ._where import Where

# How far down a file its header is looked for.
HEADER_LINES = 50
_MOST_ROWS, _MOST_CELLS, _MOST_CELLS_OF_EVENTS = 20 * 10**6, 200 * 10**6, 2 * 10**9
# Peak bytes of memory, as benchmarks/reading.py finds them at the limits.
_PER_BYTE, _PER_CELL, _PER_ROW = 3, 8, 25


class Header(NamedTuple):
    """A row of names, how many lines it takes to get past it, and any separator."""

    names: list[str]
    n_lines: int = 1
    separator: str = ""


class TableFile(ABC):
    """A file that holds a table. Unless it is to be read `whole`, only its top has been read."""

    encoding = "utf-8"
    # The rows that `cells` keeps.
    where: Where | None = None

    def __init__(self, path: Path, whole: bool, decimal: str | None) -> None:
        path.open("rb").close()  # The libraries' own errors for a missing file lack its name.
        self.path, self.name, self.whole, self.decimal = path, path.name, whole, decimal

    @abstractmethod
    def headers(self) -> Iterator[Header]:
        """Yield the rows that could be the header, likeliest first."""

    @abstractmethod
    def read(self, header: Header, chosen: Sequence[int]) -> Cells:
        """Return the columns at some places under the header, with any blank rows."""

    def hint(self) -> str:
        """Return what to add to an error about a column that is not there."""
        return ""

    def header(self, wanted: Iterable[str] = (), key: Callable[[str], str] = column_key) -> Header:
        """Return the first row with the most of the `wanted` names, or else the likeliest."""
        keys, best, most = set(map(key, wanted)), None, 0
        for header in self.headers() if keys else ():
            if (count := len(keys.intersection(map(key, header.names)))) > most:
                best, most = header, count
            if most == len(keys):
                break
        return best or self._likeliest()

    def _likeliest(self) -> Header:
        """Take the separator that gives most rows one width, and then the first full row."""
        rows = list(self.headers())
        shapes = [(row.separator, len(row.names)) for row in rows]
        separator, width = max(shapes, key=lambda s: (s[1] > 1 and shapes.count(s), s[1]))
        own = [(row, sum(map(bool, row.names))) for row in rows if row.separator == separator]
        most = max(filled for row, filled in own if len(row.names) == width)
        # A column of row numbers may have no name.
        least = max(most - 1, min(most, 2))
        return next(row for row, n in own if n >= most or (n >= least and len(row.names) == width))

    def header_with(self, required: Sequence[str]) -> Header:
        """Return the first row with all of the `required` column keys."""
        header = self.header(required)
        if absent := [name for name in required if name not in map(column_key, header.names)]:
            raise ValueError(
                f"{self.name} has no column {absent[0]!r}. It needs {listing(required)}, and has "
                f"{listing(filter(None, header.names), 20)}.{self.hint()}"
            )
        return header

    def cells(self, header: Header) -> Cells:
        """Return every column, and every chosen row that is not blank."""
        whole = self.read(header, range(len(header.names)))
        cells = whole.without_blank_rows()
        if len(cells) < len(whole):
            blank = self.with_cells(whole.lines.difference(cells.lines))
            cells.blank_lines = cells.blank_lines.union(blank)
        if not len(cells):
            raise ValueError(f"{self.name} has a header but no patients.")
        cells = cells.where(self.where)
        refuse_units(cells)
        refuse_totals(cells.last_row(), self.name)
        return cells

    def with_cells(self, lines: pd.Index) -> pd.Index:
        """Return those of some blank lines that are a row of empty cells, and not mere space."""
        return lines

    def check_size(self, n_rows: int, n_columns: int, n_bytes: int = 0) -> None:
        """Refuse a table that is over a limit, or that this computer cannot hold."""
        remedy, n_cells = "Save fewer columns or rows.", n_rows * n_columns
        if not self.whole:
            return check_limit(self.name, n_cells, _MOST_CELLS_OF_EVENTS, "cells", remedy)
        check_limit(self.name, n_rows, _MOST_ROWS, "rows", remedy)
        check_limit(self.name, n_cells, _MOST_CELLS, "cells", remedy)
        needed = _PER_BYTE * n_bytes + _PER_CELL * n_cells + _PER_ROW * n_rows
        if needed > (memory := psutil.virtual_memory().total):
            raise ValueError(
                f"{self.name} needs about {needed / 1e9:.1f} GB of memory, and this computer has "
                f"{memory / 1e9:.1f} GB. {remedy}"
            )


def header_order(lines: list[str]) -> list[int]:
    """Return the lines that may be a header. cBioPortal's comments, behind a #, look like one."""
    filled = [i for i, line in enumerate(lines) if line.strip(",\t;| \r\n")]
    marked = {i for i in filled if lines[i].startswith(("#", '"#'))}
    last_plain, places = max(set(filled) - marked, default=0), dict(enumerate(range(HEADER_LINES)))
    for i, following in itertools.pairwise(filled):
        if i in marked and i < min(last_plain, HEADER_LINES):
            # A lone one may be a header that numbers its rows, unless the next will do as well.
            places[i] = -1 if following in marked else following
    possible = (i for i in places if places[i] >= 0 and i < len(lines))
    return sorted(possible, key=lambda i: (places[i], i in marked))


@contextlib.contextmanager
def readable(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one message."""
    try:
        yield
    except Exception as error:
        if type(error) is ValueError and path.name in str(error):
            raise
        raise ValueError(
            f"{path.name} cannot be read as {kind} ({error}). It may be cut off, locked with a "
            "password, or another kind of file under that name: text must end in .csv or .tsv."
        ) from None
