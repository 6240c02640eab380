"""A table of prediction times and their outcomes, such as a MEDS task."""

from pathlib import Path
from typing import Any

import pandas as pd

from ...containers import INDEX_NAMES
from ...files import (
    FilePath,
    column_key,
    id_text,
    open_table,
    parse_times,
    read_columns,
    refuse_totals,
)
from ._assembly import typed_ids
from ._events import as_typed

_IDS = ("patient_id", "subject_id")
# Beside the outcomes, labels may have these, in any letter case.
_OF_PATIENT = ("sex", "age", "split")


def read_labels(path: FilePath, *, dayfirst: bool | None = None, **reading: Any) -> pd.DataFrame:
    r"""Read the labels for :meth:`Histories.at`: a row for each prediction.

    Parameters
    ----------
    path : path
        A table with ``patient_id``, ``index_time`` and any outcomes, or a folder of Parquet files.
        MEDS's ``subject_id`` and ``prediction_time`` work too.
    dayfirst : bool, optional
        As in :func:`read_events`.
    **reading
        Its ``decimal``, ``sheet``, ``encoding`` or ``hidden_rows``.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import skgraph as sg
    >>> text = "subject_id,prediction_time,boolean_value\n7,2019-02-18,true"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "labels.csv").write_text(text)
    ...     sg.read_labels(pathlib.Path(folder, "labels.csv"))
       patient_id index_time  boolean_value
    0           7 2019-02-18           True
    """
    path = Path(path)
    files = sorted(path.rglob("[!.]*.parquet")) if path.is_dir() else [path]
    # A task may have no label in some of the dataset's shards.
    tables = [_read(file, dayfirst, reading) for file in files]
    tables = [table for table in tables if len(table)]
    if not tables:
        raise ValueError(f"{path} holds no labels.")
    labels = pd.concat(tables, ignore_index=True)
    return labels.assign(patient_id=typed_ids(labels["patient_id"]))


def _read(path: Path, dayfirst: bool | None, reading: dict[str, Any]) -> pd.DataFrame:
    wanted = [*_IDS, *INDEX_NAMES]
    headers = open_table(path, wanted, whole=False, **reading).headers()
    rows = (set(map(column_key, header.names)) for header in headers)
    found = next((row for row in rows if row & set(_IDS) and row & set(INDEX_NAMES)), set())
    key = next((name for name in _IDS if name in found), _IDS[0])
    when = next((name for name in INDEX_NAMES if name in found), "index_time")
    cells = read_columns(path, [key, when], _OF_PATIENT, rest=True, dates=[when], **reading)
    if cells.empty:
        return cells
    refuse_totals([cells[key]], path.name)
    decimal = reading.get("decimal")
    time = parse_times(cells, [when], dayfirst=dayfirst, decimal=decimal)[when]
    empty = cells.index[cells[key].isna() | time.isna()]
    if len(empty):
        raise ValueError(f"Line {empty[0]} of {path.name} lacks its {key} or its {when}.")
    outcomes = {name: as_typed(cells[name], decimal) for name in cells.columns.drop([key, when])}
    ids = id_text(cells[key]).astype(object)
    return pd.DataFrame({"patient_id": ids, "index_time": time, **outcomes})
