"""Stray quotes, which make a CSV parser take the rows that follow for the text of one cell."""

import csv
import io
from pathlib import Path

import pyarrow as pa

_CHUNK_BYTES = 2**22


def check_quotes(
    path: Path, encoding: str, separator: str, header: int, width: int, n_rows: int
) -> None:
    """Refuse a file whose `n_rows` under line `header` left out rows that a quote took in."""
    with pa.input_stream(path) as stream:
        n_ends = 0
        while chunk := stream.read(_CHUNK_BYTES):
            n_ends += chunk.count(b"\n") or chunk.count(b"\r")
            is_open = not chunk.endswith((b"\n", b"\r"))
    if n_ends + is_open <= header + n_rows:
        return
    with io.TextIOWrapper(pa.input_stream(path), encoding, errors="replace", newline="") as text:
        for _ in range(header):
            text.readline()
        reader = csv.reader(text, delimiter=separator, strict=True)
        while True:
            first = reader.line_num + 1
            try:
                row = next(reader, None)
            except csv.Error:
                row = []
            if row is None:
                return
            # Between two stray quotes, a cell has a row's worth of separators for each line.
            extra = reader.line_num - first
            if extra and (not row or "".join(row).count(separator) == extra * (width - 1)):
                raise ValueError(
                    f"Line {header + first} of {path.name} opens a quote that takes in the rows "
                    'below it. Remove the ", or write it twice inside a quoted cell.'
                )
