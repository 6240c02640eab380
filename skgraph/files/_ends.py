"""Whether a file of SAS or Stata has its end. pyreadstat reads what is left of one that is cut."""

import mmap
import struct
from pathlib import Path

_RECORD = 80
_ROWS_FOLLOW, _DATASET = b"HEADER RECORD*******OBS", b"HEADER RECORD*******MEMB"
# Where version 8 of the transport format gives its number of rows, in the record before them.
_ROW_COUNT = slice(48, 63)
# For Stata 8 to 12, by format: the bytes that describe each column. Then, those of each number.
_PER_COLUMN = {113: 162, 114: 199, 115: 199}
_STATA_WIDTHS = {251: 1, 252: 2, 253: 4, 254: 4, 255: 8}
_STATA_HEADER, _LABEL_HEADER = 109, 40


def require_end(path: Path, row_bytes: int) -> None:
    """Raise OSError if a transport file, or one of Stata's, stops short."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if path.suffix.lower() == ".xpt":
            _require_last_row(content, row_bytes, path.name)
        elif path.suffix.lower() == ".dta" and not _has_labels_whole(content):
            raise OSError("its end, which holds the labels of values, is missing")


def _require_last_row(content: mmap.mmap, row_bytes: int, name: str) -> None:
    start = content.find(_ROWS_FOLLOW) + _RECORD
    if content.find(_DATASET, start) >= 0:
        raise ValueError(f"{name} holds several datasets. Save the one table in a file of its own.")
    n_rows, n_left = divmod(len(content) - start, row_bytes)
    # Only spaces follow the last row, up to the end of its record.
    if len(content) % _RECORD or n_left >= _RECORD or content[len(content) - n_left :].strip(b" "):
        raise OSError("its last row is incomplete")
    header = content[start - _RECORD : start]
    stated = header[_ROW_COUNT].strip()
    if b"OBSV8" in header and stated.isdigit() and n_rows < int(stated):
        raise OSError(f"it has {n_rows} of its {int(stated)} rows")


def _has_labels_whole(content: mmap.mmap) -> bool:
    if content[:11] == b"<stata_dta>":
        return b"</stata_dta>" in content[-_RECORD:]
    if content[0] not in _PER_COLUMN:
        return True
    order = ">" if content[1] == 1 else "<"
    n_columns, n_rows = struct.unpack_from(order + "HI", content, 4)
    types = content[_STATA_HEADER : _STATA_HEADER + n_columns]
    at, kind = _STATA_HEADER + n_columns * _PER_COLUMN[content[0]] + 2, 1
    # Notes on the columns, which end with one of kind 0.
    while kind:
        kind, length = struct.unpack_from(order + "BI", content, at)
        at += 5 + length
    at += n_rows * sum(_STATA_WIDTHS.get(own, own) for own in types)
    while at + _LABEL_HEADER <= len(content):
        at += _LABEL_HEADER + struct.unpack_from(order + "I", content, at)[0]
    return at == len(content)
