"""The file of patient vectors that ``embed`` writes and ``similar`` reads."""

import contextlib
import io
import itertools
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

from ..files import ESCAPED, column_key, inert_labels, open_table, without_point
from ..utils import listing

NO_EVENTS, _EMPTY_COLUMN = "no_events", "patient_without_events"
SUFFIXES = (".csv", ".parquet")
_VALUE = r"(?:gkiembedder|embedding)\d+"
# The file has a column for each value, so a sparse vector may have too many.
_WIDEST = 16_000


def as_table(embedder: Any, vectors: Any) -> pd.DataFrame:
    """Return an embedder's output as vectors of length one."""
    if sparse.issparse(vectors):
        if (width := vectors.shape[1]) > _WIDEST:
            raise ValueError(f"The vectors have {width} values, and a file takes up to {_WIDEST}.")
        vectors = vectors.toarray()
    if not np.allclose(np.linalg.norm(vectors := np.asarray(vectors, np.float32), axis=1), 1):
        vectors = normalize(vectors)
    names: Any = getattr(embedder, "get_feature_names_out", list)()
    if not (len(names) and re.fullmatch(_VALUE, names[0])):
        names = [f"embedding{i}" for i in range(vectors.shape[1])]
    return pd.DataFrame(vectors, columns=names, copy=False)


@contextlib.contextmanager
def vector_file(path: Path) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that writes more vectors, which are indexed by patient_id."""
    writers, empty = list[parquet.ParquetWriter](), list[str]()

    def write(vectors: pd.DataFrame) -> None:
        empty.extend(vectors.attrs[NO_EVENTS])
        table = vectors.reset_index()
        table.attrs = {}
        if path.suffix.lower() != ".parquet":
            table["patient_id"] = inert_labels(pd.Index(table["patient_id"]))
            table.to_csv(path, mode="a", header=not path.exists(), index=False, lineterminator="\n")
            return
        part = pa.Table.from_pandas(table, preserve_index=False)
        if not writers:
            writers.append(stack.enter_context(parquet.ParquetWriter(path, part.schema)))
        writers[0].write_table(part.cast(writers[0].schema))

    with contextlib.ExitStack() as stack:
        yield write
    if empty:
        listed = pd.Series(inert_labels(pd.Index(empty)), name=_EMPTY_COLUMN)
        listed.to_csv(no_events_file(path), index=False, lineterminator="\n")


def no_events_file(vectors: Path) -> Path:
    """Return the list of patients without events. A column would break what reads the vectors."""
    return vectors.with_name(f"{vectors.name}.no-events.txt")


def holds_vectors(path: Path) -> bool:
    """Tell whether a file's columns are those of vectors."""
    names = map(column_key, open_table(path, whole=False).header_with(["patient_id"]).names)
    return any(re.fullmatch(_VALUE, name) for name in names)


def read_vectors(path: Path) -> pd.DataFrame:
    """Return the vectors, indexed by patient_id as text. Columns that were added are ignored."""
    path.open("rb").close()
    try:
        is_parquet = path.suffix.lower() == ".parquet"
        table = pd.read_parquet(path) if is_parquet else _read_csv(path)
    except (pa.ArrowException, pd.errors.ParserError, UnicodeError, OSError) as error:
        raise ValueError(f"{path.name} cannot be read: {error}") from None
    table.columns = table.columns.astype(str).map(column_key)
    table = table.loc[:, ~table.columns.duplicated()]
    values = table.loc[:, table.columns.str.fullmatch(_VALUE)]
    if values.empty or "patient_id" not in table:
        raise ValueError(f"{path.name} holds no vectors. Make them with skgraph embed.")
    ids = without_point(table["patient_id"].astype(str).str.strip())
    if not is_parquet:
        ids = ids.str.replace(ESCAPED, "", regex=True)
    if "index_time" in table and ids.duplicated().any():
        raise ValueError(f"{path.name} has several times for a patient. Keep one row for each.")
    vectors = _checked(values.set_axis(pd.Index(ids)), path.name)
    if (listed := no_events_file(path)).is_file():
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
    is_value = table.columns.str.fullmatch(_VALUE)
    return _checked(table.loc[:, is_value] if is_value.any() else table, "the table")


def _checked(values: pd.DataFrame, name: str) -> pd.DataFrame:
    if len(repeated := values.index[values.index.duplicated()].unique()):
        raise ValueError(
            f"In {name}, there is more than one row for {listing(repeated, 3)}. A spreadsheet may "
            "have rounded long identifiers."
        )
    vectors = values.apply(_numbers)
    if len(wrong := vectors.index[~np.isfinite(vectors).all(axis=1)]):
        raise ValueError(f"In {name}, the row of {listing(wrong, 3)} lacks a number.")
    # A row of totals would be everybody's nearest patient.
    lengths = np.linalg.norm(vectors, axis=1)
    if len(wrong := vectors.index[(np.abs(lengths - 1) > 0.01) & (lengths > 0)]):
        raise ValueError(
            f"In {name}, the vector of {listing(wrong, 3)} does not have length one, as "
            "skgraph embed wrote it. Remove totals, and keep every column."
        )
    return vectors


def _read_csv(path: Path) -> pd.DataFrame:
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
    return table.dropna(how="all")


def _numbers(column: pd.Series) -> pd.Series:
    # No value reaches a thousand, so a comma can only be the decimal mark.
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype(str).str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")
    return pd.to_numeric(column, errors="coerce").astype(np.float32)
