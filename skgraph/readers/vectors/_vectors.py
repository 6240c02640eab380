"""The file of patient vectors that ``embed`` writes and ``similar`` reads."""

import contextlib
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from scipy import sparse
from sklearn.preprocessing import normalize

from ...files import ESCAPED, column_key, inert_labels, open_table, without_point
from ...utils import listing
from ._record import (
    RECORD,
    UNSCALED,
    Record,
    checked_record,
    csv_record,
    describes,
    line_checksums,
    lines_lost,
    new_record,
    record_file,
    sample_of,
)

NO_EVENTS = "no_events"
_EMPTY_COLUMN = "patient_without_events"
SUFFIXES = (".csv", ".parquet")
_VALUE = r"(?:gkiembedder|embedding)\d+"
# The file has a column for each value, so a sparse vector may have too many. A spreadsheet
# has 16,384 columns.
_WIDEST = 16_000
# How far from one a length may be, after a spreadsheet has rounded the values.
_LENGTH_ROUNDING = 0.01
_TOTAL_ROUNDING = 1e-4


def as_table(embedder: Any, vectors: Any, is_unscaled: bool = False) -> pd.DataFrame:
    """Return an embedder's output as vectors of length one, unless they stay unscaled."""
    if sparse.issparse(vectors):
        width = vectors.shape[1]
        if width > _WIDEST:
            raise ValueError(f"The vectors have {width} values, and a file takes up to {_WIDEST}.")
        vectors = vectors.toarray()
    vectors = np.asarray(vectors, np.float32)
    if not is_unscaled and not np.allclose(np.linalg.norm(vectors, axis=1), 1):
        vectors = normalize(vectors)
    names = embedder.get_feature_names_out() if hasattr(embedder, "get_feature_names_out") else []
    if not (len(names) and re.fullmatch(_VALUE, names[0])):
        names = [f"embedding{i}" for i in range(vectors.shape[1])]
    return pd.DataFrame(vectors, columns=names, copy=False)


@contextlib.contextmanager
def vector_file(path: Path) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that writes more vectors, which are indexed by patient_id."""
    writers: list[parquet.ParquetWriter] = []
    record: Record = {NO_EVENTS: []}

    def write(vectors: pd.DataFrame) -> None:
        record.update(vectors.attrs[RECORD])
        record[NO_EVENTS].extend(vectors.attrs[NO_EVENTS])
        table = vectors.reset_index()
        table.attrs = {}
        if not _is_parquet(path):
            record.setdefault("sample", sample_of(vectors))
            _append_csv(table, vectors.columns[0], path)
            return
        part = pa.Table.from_pandas(table, preserve_index=False)
        if not writers:
            # pandas keeps these, so the model is still known in a copy that it saves.
            attrs = {b"PANDAS_ATTRS": json.dumps({RECORD: vectors.attrs[RECORD]})}
            schema = part.schema.with_metadata(part.schema.metadata | attrs)
            writers.append(stack.enter_context(parquet.ParquetWriter(path, schema)))
        writers[0].write_table(part.cast(writers[0].schema))

    with contextlib.ExitStack() as stack:
        yield write
        if writers:
            writers[0].add_key_value_metadata({RECORD: json.dumps(record)})
        else:
            record["lines"] = line_checksums(path)
            record_file(path).write_text(json.dumps(record), "utf-8")
    if record[NO_EVENTS]:
        listed = pd.Series(inert_labels(pd.Index(record[NO_EVENTS])), name=_EMPTY_COLUMN)
        listed.to_csv(no_events_file(path), index=False, lineterminator="\n")


def _append_csv(table: pd.DataFrame, first_value: str, path: Path) -> None:
    table["patient_id"] = inert_labels(pd.Index(table["patient_id"]))
    # A program that saves the table drops this zero. So its first rows differ from a cut file.
    values = table[first_value].to_numpy()
    table[first_value] = [np.format_float_positional(own, trim="0") + "0" for own in values]
    table.to_csv(path, mode="a", header=not path.exists(), index=False, lineterminator="\n")


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def written_files(out: Path) -> list[tuple[Path | None, Callable[[Path], bool]]]:
    """Return each file that vectors go to, with what recognises an earlier one."""
    record = None if _is_parquet(out) else record_file(out)
    return [(out, _is_as_written), (no_events_file(out), _lists_patients), (record, _is_record)]


def _is_as_written(path: Path) -> bool:
    """Tell whether a file is embed's own, whole or cut, and holds none of a user's work."""
    record = None
    # A damaged record must not stand in the way of making the vectors again.
    with contextlib.suppress(ValueError):
        record = csv_record(path)
    if record:
        return lines_lost(path, record) is not None
    names = open_table(path, whole=False).header_with(["patient_id"]).names
    values = [name for name in names if name not in ("patient_id", "index_time")]
    return bool(values) and all(re.fullmatch(_VALUE, name) for name in values)


def _lists_patients(path: Path) -> bool:
    return path.read_bytes().splitlines()[0] == _EMPTY_COLUMN.encode()


def _is_record(path: Path) -> bool:
    opening = json.dumps({NO_EVENTS: []}).removesuffix("]}").encode()
    return opening.startswith(path.read_bytes()[: len(opening)])


def no_events_file(vectors: Path) -> Path:
    """Return the list of patients without events. A column would break what reads the vectors."""
    return vectors.with_name(f"{vectors.name}.no-events.txt")


def holds_vectors(path: Path) -> bool:
    """Tell whether a file's columns are those of vectors."""
    names = map(column_key, open_table(path, whole=False).header_with(["patient_id"]).names)
    return any(re.fullmatch(_VALUE, name) for name in names)


def read_vectors(path: Path) -> pd.DataFrame:
    """Return the vectors, indexed by patient_id as text. Columns that were added are ignored."""
    path.open("rb").close()  # A file that cannot be opened is not a damaged one.
    is_parquet = _is_parquet(path)
    try:
        table, record = _read_parquet(path) if is_parquet else _read_csv(path)
    except (pa.ArrowException, pd.errors.ParserError, UnicodeError, OSError) as error:
        raise ValueError(f"{path.name} is damaged, and cannot be read: {error}") from None
    table.columns = table.columns.astype(str).map(column_key)
    table = table.loc[:, ~table.columns.duplicated()]
    values = _values(table)
    if values.empty or "patient_id" not in table:
        raise ValueError(f"{path.name} holds no vectors. Make them with skgraph embed.")
    ids = without_point(table["patient_id"].astype(str).str.strip())
    if not is_parquet:
        ids = ids.str.replace(ESCAPED, "", regex=True)
    if "index_time" in table and ids.duplicated().any():
        raise ValueError(f"{path.name} has several times for a patient. Keep one row for each.")
    vectors = _checked(values.set_axis(pd.Index(ids)), path.name)
    vectors.attrs = {}
    if record and describes(record, vectors):
        vectors.attrs[RECORD] = new_record(record["model"], record.get(UNSCALED))
        if NO_EVENTS in record:
            vectors.attrs[NO_EVENTS] = tuple(record[NO_EVENTS])
    _check_lengths(vectors, path.name)
    listed = no_events_file(path)
    if NO_EVENTS not in vectors.attrs and listed.is_file():
        empty = pd.read_csv(listed, dtype=str, keep_default_na=False).iloc[:, 0]
        vectors.attrs[NO_EVENTS] = tuple(empty.str.replace(ESCAPED, "", regex=True))
    return vectors


def given_vectors(table: Any) -> pd.DataFrame:
    """Return the vectors in a DataFrame, whose ids are its column patient_id or else its index."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError("similar takes what embed returned or wrote, or a DataFrame of vectors.")
    table = table.droplevel("index_time") if "index_time" in table.index.names else table
    table = table.set_axis(table.columns.astype(str).map(column_key), axis="columns")
    table = table.set_index("patient_id") if "patient_id" in table else table
    values = _values(table)
    vectors = _checked(values if len(values.columns) else table, "the table")
    vectors.attrs = table.attrs
    if RECORD in vectors.attrs:
        checked_record(vectors.attrs[RECORD], "The table's record")
    _check_lengths(vectors, "the table")
    return vectors


def _values(table: pd.DataFrame) -> pd.DataFrame:
    """Return the vectors' columns in the model's order, which a new patient's vector has."""
    values = table.loc[:, table.columns.str.fullmatch(_VALUE)]
    numbers = [int(re.sub(r"\D", "", name)) for name in values]
    return values.iloc[:, np.argsort(numbers, kind="stable")]


def _checked(values: pd.DataFrame, name: str) -> pd.DataFrame:
    repeated = values.index[values.index.duplicated()].unique()
    if len(repeated):
        raise ValueError(
            f"In {name}, there is more than one row for {listing(repeated, 3)}. A spreadsheet may "
            "have rounded long identifiers."
        )
    vectors = values.apply(_numbers)
    wrong = vectors.index[~np.isfinite(vectors).all(axis=1)]
    if len(wrong):
        raise ValueError(f"In {name}, the row of {listing(wrong, 3)} lacks a number.")
    return vectors


def _check_lengths(vectors: pd.DataFrame, name: str) -> None:
    """Refuse a lost column, and a row of totals, which would be everybody's nearest patient."""
    width = vectors.attrs.get(RECORD, {}).get(UNSCALED)
    if width:
        _check_unscaled(vectors, name, width)
        return
    lengths = np.linalg.norm(vectors, axis=1)
    wrong = vectors.index[(np.abs(lengths - 1) > _LENGTH_ROUNDING) & (lengths > 0)]
    if len(wrong):
        raise ValueError(
            f"In {name}, the vector of {listing(wrong, 3)} does not have length one, as "
            "skgraph embed wrote it. Remove totals, and keep every column. The vectors of the "
            "paper preset have other lengths, and need their record."
        )


def _check_unscaled(vectors: pd.DataFrame, name: str, width: int) -> None:
    if vectors.shape[1] != width:
        raise ValueError(
            f"In {name}, a vector has {vectors.shape[1]} values, but skgraph embed wrote {width}. "
            "Keep every column."
        )
    values = vectors.to_numpy()
    half = values.sum(axis=0, dtype=float) / 2
    totals = np.linalg.norm(values - half.astype(values.dtype), axis=1)
    totals = totals < _TOTAL_ROUNDING * np.linalg.norm(half)
    # Of two equal vectors, each is the sum of the others.
    if totals.any() and len(values) > 2:
        row = listing(vectors.index[totals], 3)
        raise ValueError(f"In {name}, the row of {row} is the sum of the others. Remove totals.")


def _read_parquet(path: Path) -> tuple[pd.DataFrame, Record | None]:
    table = pd.read_parquet(path)
    # The footer has the whole record. A copy that pandas saved has only the model.
    footer = (parquet.read_metadata(path).metadata or {}).get(RECORD.encode())
    record = table.attrs.get(RECORD) if footer is None else json.loads(footer)
    # A program may have saved the vectors under their index.
    table = table.reset_index() if "patient_id" in table.index.names else table
    return table, None if record is None else checked_record(record, path.name)


def _read_csv(path: Path) -> tuple[pd.DataFrame, Record | None]:
    record = csv_record(path)
    lost = lines_lost(path, record) if record else None
    if lost:
        raise ValueError(
            f"{path.name} is damaged: it is cut off, with {lost} of its lines unfinished or lost. "
            "Make it again with skgraph embed. If you cut it yourself, give it another name."
        )
    # The values are millions of distinct numbers, so they are never held as text.
    file = open_table(path, whole=False)
    names, n_lines, separator = file.header_with(["patient_id"])
    if not separator:
        raise ValueError(f"{path.name} is not text or Parquet. Save the vectors as CSV.")
    with io.TextIOWrapper(pa.input_stream(path), file.encoding, newline="") as text:
        # pandas would skip records, not lines.
        list(itertools.islice(text, n_lines))
        table = pd.read_csv(
            text,
            sep=separator,
            names=range(len(names)),
            dtype={i: str for i, name in enumerate(names) if column_key(name) == "patient_id"},
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            index_col=False,
            low_memory=False,
        ).set_axis(names, axis="columns")
    return table.dropna(how="all"), record


def _numbers(column: pd.Series) -> pd.Series:
    # A value rarely reaches a thousand, and one that is saved with both marks is refused.
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype(str).str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")
    return pd.to_numeric(column, errors="coerce").astype(np.float32)
