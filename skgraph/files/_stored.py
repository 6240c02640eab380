"""Formats that store a type for each column: Parquet, and those of Stata, SAS, SPSS and R."""

import bz2
import gzip
import importlib
import lzma
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from ..utils import check_limit
from ._cells import Cells, Labels
from ._ends import require_end
from ._file import Header, TableFile, readable
from ._typed import as_text, from_pandas, simplified

# By ending: what the file is called, and the function of pyreadstat that reads it.
READSTAT = {
    ".dta": ("a Stata file", "read_dta"),
    ".xpt": ("a SAS transport file", "read_xport"),
    ".sas7bdat": ("a SAS file", "read_sas7bdat"),
    ".sav": ("an SPSS file", "read_sav"),
    ".zsav": ("an SPSS file", "read_sav"),
}
_MOST_BYTES, _MOST_BYTES_OF_R = 10**9, 200 * 10**6
_PACKED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_DAYS_IN = {"secs": 1 / 86400, "mins": 1 / 1440, "hours": 1 / 24, "days": 1, "weeks": 7}


class _Stored(TableFile):
    """Its first row is called line 2, as if the names were a line."""

    _names: list[str]

    def headers(self) -> Iterator[Header]:
        """Yield the names."""
        own = ("" if name.startswith("__index_level_") else name for name in self._names)
        yield Header([unicodedata.normalize("NFC", " ".join(n.splitlines())).strip() for n in own])

    def _cells(self, chosen: Sequence[int], columns: list[Any], labels: list[Labels]) -> Cells:
        names = next(self.headers()).names
        names, lines = [names[i] for i in chosen], pd.RangeIndex(len(columns[0])) + 2
        own = {name: found for name, found in zip(names, labels, strict=False) if any(found)}
        return Cells(self.name, names, list(map(simplified, columns)), lines, self.decimal, own)

    def _codes(self, labels: Any) -> dict[str, str]:
        """Return the labels of values, by the text that each value has as a cell."""
        pairs = [(code, str(text).strip()) for code, text in labels if pd.notna(code)]
        cells = (pa.array([c if isinstance(c, str) else float(c)]) for c, _ in pairs)
        codes = (as_text(cell, self.decimal)[0].as_py() for cell in cells)
        return {code: text for code, (_, text) in zip(codes, pairs, strict=True) if code and text}


class Parquet(_Stored):
    """A Parquet file."""

    def __init__(self, path: Path, whole: bool, decimal: str | None) -> None:
        super().__init__(path, whole, decimal)
        with readable(path, "Parquet"):
            self._names = parquet.read_schema(path).names

    def read(self, header: Header, chosen: Sequence[int]) -> Cells:
        """Return columns in their own types."""
        with readable(self.path, "Parquet"), parquet.ParquetFile(self.path) as file:
            self.check_size(file.metadata.num_rows, len(chosen))
            is_all = len(chosen) == len(self._names)
            table = file.read(None if is_all else [self._names[i] for i in chosen])
            return self._cells(chosen, table.columns, [])


class Statistical(_Stored):
    """A file of Stata, SAS or SPSS. What those call missing is missing."""

    def __init__(self, path: Path, whole: bool, decimal: str | None, encoding: str | None) -> None:
        super().__init__(path, whole, decimal)
        self._kind, function = READSTAT[path.suffix.lower()]
        self._read = getattr(_library("pyreadstat", path, self._kind), function)
        self._options: dict[str, Any] = {"encoding": encoding}
        check_limit(self.name, path.stat().st_size, _MOST_BYTES, "bytes", "Save it as Parquet.")
        with readable(path, self._kind):
            found = self._read(path, metadataonly=True, **self._options)[1]
            require_end(path, sum(found.variable_storage_width.values()))
        self._names, self._n_rows = found.column_names, found.number_rows or 0

    def read(self, header: Header, chosen: Sequence[int]) -> Cells:
        """Return columns in their own types, with their labels."""
        # pyreadstat holds each cell as an object, which weighs as much as 12 bytes of text.
        n_cells = self._n_rows * len(chosen) or self.path.stat().st_size // 8
        self.check_size(self._n_rows, len(chosen), 12 * n_cells)
        names = [self._names[i] for i in chosen]
        with readable(self.path, self._kind):
            table, found = self._read(self.path, usecols=names, **self._options)
            if len(table) < self._n_rows:
                raise OSError(f"it has {len(table)} of its {self._n_rows} rows")
            values = self._catalog(found) or found.variable_value_labels
        columns, labels = [], []
        for name in names:
            column = table.pop(name)
            if found.readstat_variable_types[name] == "float" and column.dtype.kind == "f":
                column = column.astype(np.float32)
            is_dated = pd.api.types.infer_dtype(column) in ("date", "datetime", "datetime64")
            columns.append(
                pa.chunked_array([pa.array(column)]) if is_dated else from_pandas(column)
            )
            label = found.column_names_to_labels.get(name) or ""
            # Among numbers, a label on a letter is on one of the program's kinds of missing.
            is_text = found.readstat_variable_types[name] == "string"
            own = [
                pair for pair in values.get(name, {}).items() if isinstance(pair[0], str) == is_text
            ]
            labels.append(Labels(label, self._codes(own)))
        return self._cells(chosen, columns, labels)

    def _catalog(self, found: Any) -> dict[str, Any]:
        """Return the labels of values that SAS keeps in a file beside the data."""
        beside = (self.path.with_suffix(".sas7bcat"), self.path.with_name("formats.sas7bcat"))
        path = next((path for path in beside if path.is_file()), None)
        if path is None or not self._kind.startswith("a SAS"):
            return {}
        read = importlib.import_module("pyreadstat").read_sas7bcat
        with readable(path, "a SAS catalog"):
            formats = read(path, **self._options)[1].value_labels
        # A format's name never ends in a digit, so those are its width.
        by_name = {name.upper().rstrip("0123456789."): own for name, own in formats.items()}
        used = {n: own.upper().rstrip("0123456789.") for n, own in found.variable_to_label.items()}
        return {name: by_name[own] for name, own in used.items() if own in by_name}


class RData(_Stored):
    """A data frame that R's saveRDS wrote."""

    def __init__(self, path: Path, whole: bool, decimal: str | None, encoding: str | None) -> None:
        super().__init__(path, whole, decimal)
        self._rdata = _library("rdata", path, "an R file")
        with readable(path, "an R file"), warnings.catch_warnings(action="ignore"):
            # Unpacked here, since rdata would do so without a limit.
            with path.open("rb") as file, _PACKED.get(file.read(2), open)(path, "rb") as plain:
                content = plain.read(_MOST_BYTES_OF_R + 1)
            remedy = "Save it as CSV or Parquet."
            check_limit(self.name, len(content), _MOST_BYTES_OF_R, "bytes unzipped", remedy)
            parsed = self._rdata.parser.parse_data(content, extension=".rds")
            own = encoding or parsed.extra.encoding or "utf-8"
            converter = self._rdata.conversion.SimpleConverter({}, default_encoding=own)
            self._convert, self._frame = converter.convert, parsed.object
            attributes = self._attributes(self._frame)
        if "data.frame" not in attributes.get("class", ()) or not len(attributes["names"]):
            raise ValueError(f"{self.name} holds no data frame. Save one with saveRDS.")
        self._names = list(map(str, attributes["names"]))

    def _attributes(self, stored: Any) -> Any:
        return self._rdata.conversion.convert_attrs(stored, self._convert)

    def read(self, header: Header, chosen: Sequence[int]) -> Cells:
        """Return columns in their own types, with their labels. A factor gives its levels."""
        # rdata warns of each class that it leaves as it is.
        with readable(self.path, "an R file"), warnings.catch_warnings(action="ignore"):
            columns, labels = zip(*(self._column(i) for i in chosen), strict=True)
        self.check_size(len(columns[0]), len(chosen))
        return self._cells(chosen, list(columns), list(labels))

    def _column(self, i: int) -> tuple[pa.ChunkedArray, Labels]:
        values, own = self._convert(self._frame.value[i]), self._attributes(self._frame.value[i])
        classes, values = set(own.get("class", ())), getattr(values, "values", values)
        if not isinstance(values, np.ndarray) or values.ndim > 1 or "integer64" in classes:
            raise ValueError(
                f"Column {self._names[i]!r} of {self.name} is not a plain vector. Convert it with "
                "as.character or as.numeric, or drop it."
            )
        array, labels, kind = pa.array(values, from_pandas=True), {}, ""
        if "haven_labelled_spss" in classes:
            cells = array.to_pandas()
            is_missing = cells.isin(own.get("na_values", []))
            is_missing |= cells.between(*own["na_range"]) if "na_range" in own else False
            array = pa.array(cells.mask(is_missing), from_pandas=True)
        if "factor" in classes:
            levels = list(map(str, own["levels"]))
            array = pa.array([None, *levels], pa.string()).take(array)
            labels, kind = (
                dict(zip(levels, levels, strict=True)),
                "ordered" if "ordered" in classes else "category",
            )
        elif classes & {"Date", "POSIXct"}:
            seconds = array.to_pandas() * (86400.0 if "Date" in classes else 1.0)
            array = pa.array((seconds * 1e6).round().astype("Int64")).cast(pa.timestamp("us"))
            if "Date" in classes:
                array = array.cast(pa.date32(), safe=False)
            elif zone := str(own.get("tzone", [""])[0]):
                # By the clock there, as the dates beside it are.
                array = pa.array(
                    array.to_pandas().dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)
                )
        elif "difftime" in classes:
            array = pa.array((array.to_pandas() * _DAYS_IN[own["units"][0]]).round(9))
        elif hasattr(named := own.get("labels"), "coords"):
            labels = self._codes(
                zip(named.values.tolist(), named[named.dims[0]].values, strict=True)
            )
        label = str(own.get("label", [""])[0])
        return pa.chunked_array([array]), Labels(label, labels, kind)


def _library(name: str, path: Path, kind: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ImportError(
            f'{path.name} is {kind}. To read it, run: pip install "skgraph[formats]"'
        ) from None
