"""The one way into a table's file, whose ending decides its format."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeGuard

from ..utils import argument, check_option, listing
from ._cells import Cells
from ._delimited import Delimited
from ._file import TableFile
from ._stored import READSTAT, Parquet, RData, Statistical
from ._text import column_key
from ._workbook import Sheet

FilePath = str | os.PathLike[str]

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
STATISTICAL = (*READSTAT, ".rds")


def is_path(source: Any) -> TypeGuard[FilePath]:
    """Tell a file's name from data."""
    return isinstance(source, str | os.PathLike)


def open_table(
    path: FilePath,
    wanted: Iterable[str] = (),
    *,
    whole: bool = True,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> TableFile:
    """Open a file. The `wanted` columns pick a workbook's sheet."""
    if decimal is not None:
        check_option("decimal", decimal, (".", ","))
    path, suffix = Path(path), Path(path).suffix.lower()
    if suffix in WORKBOOKS:
        return Sheet(path, whole, decimal, wanted, sheet)
    if sheet is not None:
        raise ValueError(f"{argument('sheet')} is for a workbook, and {path.name} is not one.")
    if suffix in PARQUET:
        return Parquet(path, whole, decimal)
    if suffix in (".rda", ".rdata"):
        raise ValueError(f"{path.name} is an R workspace. Save the one table with saveRDS.")
    kind = Statistical if suffix in READSTAT else RData if suffix == ".rds" else Delimited
    return kind(path, whole, decimal, encoding)


def read_cells(path: FilePath, wanted: Iterable[str] = (), **reading: Any) -> Cells:
    """Return the cells under the first row that has the most of the `wanted` names."""
    file = open_table(path, wanted := list(wanted), **reading)
    header = file.header(wanted)
    if wanted and set(map(column_key, wanted)).isdisjoint(map(column_key, header.names)):
        raise ValueError(
            f"{file.name} has none of the columns {listing(wanted)}. It has "
            f"{listing(filter(None, header.names), 40)}.{file.hint()}"
        )
    return file.cells(header)
