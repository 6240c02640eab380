"""The reader of a registry's own table."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._text import bare, column_key
from .._validation import check_option, listing
from ._cells import FilePath, TextFile, find_columns
from ._follow_up import FollowUp
from ._identifiers import identifier_columns
from ._patients import one_row_each, with_usable_outcome
from ._values import MISSING, blank_missing, parse_feature, require_clear_mark, warn_holder


def read_table(
    path: FilePath,
    *,
    time: str | None = None,
    event: str,
    start: str | None = None,
    end: str | Iterable[str] | None = None,
    features: Iterable[str] | None = None,
    event_values: Iterable[Any] | None = None,
    patient_id: str | None = "auto",
    categorical: Iterable[str] = (),
    na_values: Iterable[Any] = (),
    decimal: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> tuple[pd.DataFrame, np.ndarray]:
    r"""Read a CSV, TSV, Excel or Parquet file with one row for each patient.

    The header is the first line that names the outcome's columns, in any letter case; it also
    shows the separator. Patients without a status or a positive time are left out, and counted
    in a warning.

    Parameters
    ----------
    path : path
        Text separated by commas, tabs, semicolons or bars, which may be gzipped; a workbook
        (.xlsx, .xlsm, .xls or .ods); or a .parquet file.
    time : str, optional
        The column with the time to the event or to the end of follow-up.
    event : str
        The column with the status: 1/0, true/false, yes/no or dead/alive. Or the first of
        several `end` columns, in which a date means the event.
    start : str, optional
        In place of `time`, the column with the date on which follow-up starts.
    end : str or list of str, optional
        The date on which it ends. Of several, such as death and last contact, each patient's
        first is taken. Times are then in days.
    features : list of str, optional
        The columns of `X`. By default all other named columns, so list them if the file also
        has columns recorded after baseline.
    event_values : list, optional
        For any other coding, the statuses that count as the event. The rest are censored.
    patient_id : str or None, default="auto"
        The column that becomes the index. A patient's rows are merged if they agree, and
        refused if not. "auto" takes a column with a name such as ``patient_id``, or any ``*_id``
        whose rows share their time.
    categorical : list of str, optional
        Columns of codes to keep as text although they look like numbers.
    na_values : list, optional
        Markers of a missing value, beside the usual ones.
    decimal : {".", ","}, optional
        The decimal mark, for a file whose numbers do not show it.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February, for a file whose dates do not show it.
    sheet : str, optional
        The sheet of a workbook, if several have the outcome's columns.
    encoding : str, optional
        For text that is not Unicode or Windows-1252, such as "cp1251".

    Returns
    -------
    X : DataFrame
        Floats and text, with NaN for missing.
    y : structured array
        ``event`` and ``time``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skgraph import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "registry.csv")
    ...     _ = path.write_text("id;Age;Days;Status\nA;61,5;420;Dead\nB;48;900;Alive\n")
    ...     X, y = read_table(path, time="days", event="status")
    >>> X["Age"].to_dict(), y.tolist()
    ({'A': 61.5, 'B': 48.0}, [(True, 420.0), (False, 900.0)])
    """
    if decimal is not None:
        check_option("decimal", decimal, (".", ","))
    outcome = FollowUp(event, time, start, [] if end is None else _as_list(end))
    outcome.check()
    file = TextFile(path, outcome.columns, sheet=sheet, encoding=encoding, decimal=decimal)
    keys = set(map(column_key, outcome.columns))
    cells = file.cells(lambda names: keys <= set(map(column_key, names)))
    if cells is None:
        found = set(map(column_key, file.widest_header()))
        raise file.lacks(next(name for name in outcome.columns if column_key(name) not in found))

    outcome = outcome.spelt_as(cells, file.name)
    listed = None if features is None else find_columns(cells, _as_list(features), file.name)
    as_text = find_columns(cells, _as_list(categorical), file.name)
    asked_for = [outcome.event, *as_text, *(listed or [])]
    ids = [name for name in identifier_columns(cells, outcome.timing) if name not in asked_for]
    if patient_id == "auto":
        patient_id = next(iter(ids), None)
    key = None if patient_id is None else find_columns(cells, [patient_id], file.name)[0]
    columns = _feature_columns(cells, listed, outcome.columns, key, ids, file.name)
    markers = MISSING | _markers(cells, _as_list(na_values), file.name)
    used = pd.DataFrame(
        {name: blank_missing(cells[name], markers) for name in [*columns, *outcome.columns]}
    )
    if key is None:
        _warn_of_copies(used, file.name)
    else:
        used = one_row_each(
            used,
            blank_missing(cells[key], {""}),
            "Keep one row a patient, or read with patient_id=None and pass the column as groups "
            "(--groups).",
        )
        if merged := len(cells) - len(used):
            warnings.warn(f"Merged {merged} rows that repeat a {key} in {file.name}.", stacklevel=2)

    require_clear_mark(used.drop(columns=as_text, errors="ignore"), decimal)
    statuses = None if event_values is None else _as_list(event_values)
    events, times = outcome.read(used, file.name, statuses, dayfirst, decimal)
    X = pd.DataFrame(
        {
            name: used[name].infer_objects()
            if name in as_text
            else parse_feature(used[name], decimal)
            for name in columns
        }
    )
    index = pd.RangeIndex(len(X)) if key is None else pd.Index(list(cells[key][X.index]), name=key)
    return with_usable_outcome(X.set_axis(index), events, times, file.name, len(cells))


def _as_list(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _markers(cells: pd.DataFrame, na_values: list[Any], file_name: str) -> set[str]:
    markers = set(map(bare, na_values))
    if markers and (unused := markers - set(map(bare, pd.unique(cells.to_numpy().ravel())))):
        warnings.warn(
            f"No cell of {file_name} is {listing(sorted(unused))}, which na_values lists.",
            stacklevel=3,
        )
    return markers


def _feature_columns(
    cells: pd.DataFrame,
    listed: list[str] | None,
    outcome: list[str],
    key: str | None,
    ids: list[str],
    name: str,
) -> list[str]:
    if listed is None:
        # Without a key the caller groups by the patient's id, so that one stays.
        if others := [column for column in ids if column != (key or ids[0])]:
            warnings.warn(f"Left out the identifiers {listing(others)} of {name}.", stacklevel=3)
        if "" in cells and (n_unnamed := cells[[""]].ne("").any().sum()):
            warn_holder(
                f"Left out the columns of {name} that have no name ({n_unnamed}). If the header "
                "has two rows or merged cells, put every name in its last row.",
                is_grave=n_unnamed > 1,
            )
        listed = find_columns(
            cells, (c for c in cells if c not in ("", key, *others, *outcome)), name
        )
    if leaked := [column for column in listed if column in outcome]:
        raise ValueError(f"{listing(leaked)} is the outcome, so it cannot be a feature too.")
    if not listed:
        raise ValueError(f"{name} has no column to predict from, beside {listing(outcome)}.")
    return list(dict.fromkeys(listed))


def _warn_of_copies(cells: pd.DataFrame, file_name: str) -> None:
    if (copies := cells.index[cells.duplicated()]).size:
        warnings.warn(
            f"{len(copies)} rows of {file_name} equal an earlier row in features and outcome, "
            f"first on line {copies[0]}. They are kept as other patients. If they are not, the "
            "scores will flatter: name the column that identifies patients in patient_id (--id).",
            stacklevel=3,
        )
