"""From a delimited file to a table of text cells."""

import csv
import io
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from .._text import decode, plain
from .._validation import listing, suggestion

FilePath = str | os.PathLike[str]

_SEPARATORS = ",\t;|"
# How far down the file a header is looked for.
_HEADER_LINES = 50


def _split(line: str, separator: str) -> list[str]:
    # The limit on a line keeps a file that is not a table under csv's limit on a cell.
    return next(
        csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    )


class TextFile:
    """A delimited file, whose header and separator are found from the columns it must have.

    `head`, the first lines, stands in for a file that is too large to hold as text.
    """

    def __init__(self, path: FilePath, head: bytes | None = None) -> None:
        self.name = Path(path).name
        content = Path(path).read_bytes() if head is None else head
        self.text, self.encoding = decode(content, self.name)

    def headers(self) -> list[tuple[int, str, list[str]]]:
        """Return the (line, separator, names) that could be the header, likeliest first."""
        lines = io.StringIO(self.text, newline="")
        found = []
        for number, line in zip(range(_HEADER_LINES), lines, strict=False):
            splits = [(number, sep, _split(line, sep)) for sep in _SEPARATORS]
            found += sorted(splits, key=lambda split: -len(split[2]))
        return found

    def widest_header(self) -> list[str]:
        """Return the names in the line that looks most like a header, for a message."""
        candidates = ([name for name in names if name.strip()] for _, _, names in self.headers())
        return max(candidates, key=len)

    def cells_under(self, wanted: Iterable[str]) -> pd.DataFrame:
        """Return the cells under the first line that has the most of the `wanted` names."""
        names = set(map(plain, wanted))
        most = max(len(names & set(map(plain, header))) for _, _, header in self.headers())
        cells = self.cells(lambda header: len(names & set(header)) == most) if most else None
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
                    rows[line] = (row + [""] * len(names))[: len(names)]
                line = skipped + 2 + reader.line_num
        except csv.Error as error:
            raise ValueError(
                f"Line {line} of {self.name} does not fit the table: {error}. Remove notes and "
                f"totals, and quote cells that contain {separator!r}."
            ) from None
        if not rows:
            raise ValueError(f"{self.name} has a header but no patients.")
        return pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=object)


def find_columns(cells: pd.DataFrame, wanted: Iterable[str], file_name: str) -> list[str]:
    """Return the file's spelling of each wanted column."""
    found = []
    for name in wanted:
        matches = [c for c in cells if c == name] or [c for c in cells if plain(c) == plain(name)]
        if not matches:
            raise ValueError(f"{file_name} has no column {name!r}. {suggestion(name, cells)}")
        if len(matches) > 1:
            raise ValueError(f"{file_name} has the columns {listing(matches)}. Rename one.")
        found.append(matches[0])
    return found
