"""The reader of a registry's own table."""

import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._text import bare, plain
from .._validation import check_option, listing, suggestion
from ._cells import FilePath, TextFile, find_columns
from ._identifiers import ID_NAME
from ._patients import one_row_each, parse_events, with_usable_outcome
from ._values import MISSING, blank_missing, parse_feature, parse_numbers, require_parsed

_ANY_ID = re.compile(r"[ _.-](?i:id)$|[a-z]I[dD]$|^(?i:usubjid|subjid|studyid)$")


def read_table(
    path: FilePath,
    *,
    time: str,
    event: str,
    features: Iterable[str] | None = None,
    event_values: Iterable[Any] | None = None,
    patient_id: str | None = "auto",
    categorical: Iterable[str] = (),
    na_values: Iterable[Any] = (),
    decimal: str | None = None,
) -> tuple[pd.DataFrame, np.ndarray]:
    r"""Read a delimited text file with one row for each patient.

    The header is the first line that names `time` and `event`, in any letter case; it also
    shows the separator. Patients without a status or a positive time are left out, and counted
    in a warning.

    Parameters
    ----------
    path : path
        A file separated by commas, tabs, semicolons or bars.
    time : str
        The column with the time to the event or to the end of follow-up.
    event : str
        The column with the status: 1/0, true/false, yes/no or dead/alive.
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
    if plain(time) == plain(event):
        raise ValueError(f"time and event must be two columns, but both are {time!r}.")
    file = TextFile(path)
    cells = file.cells(lambda names: plain(time) in names and plain(event) in names)
    if cells is None:
        names = file.widest_header()
        absent = event if plain(time) in map(plain, names) else time
        raise ValueError(f"{file.name} has no column {absent!r}. {suggestion(absent, names)}")

    time, event = find_columns(cells, [time, event], file.name)
    listed = None if features is None else find_columns(cells, _as_list(features), file.name)
    as_text = find_columns(cells, _as_list(categorical), file.name)
    asked_for = [event, *as_text, *(listed or [])]
    ids = [name for name in _identifiers(cells, time) if name not in asked_for]
    if patient_id == "auto":
        patient_id = next(iter(ids), None)
    key = None if patient_id is None else find_columns(cells, [patient_id], file.name)[0]
    columns = _feature_columns(cells, listed, [time, event], key, ids, file.name)
    markers = MISSING | _markers(cells, _as_list(na_values), file.name)
    used = pd.DataFrame(
        {name: blank_missing(cells[name], markers) for name in [*columns, time, event]}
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

    times, unparsed = parse_numbers(used[time], decimal)
    require_parsed(unparsed, "A time is a duration, such as days since diagnosis, not a date.")
    events = parse_events(used[event], None if event_values is None else _as_list(event_values))
    X = pd.DataFrame(
        {
            name: used[name].infer_objects()
            if name in as_text
            else parse_feature(used[name], decimal)
            for name in columns
        }
    )
    index = pd.RangeIndex(len(X)) if key is None else pd.Index(list(cells[key][X.index]), name=key)
    return with_usable_outcome(X.set_axis(index), events, times, file.name)


def _as_list(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _identifiers(cells: pd.DataFrame, time: str) -> list[str]:
    """Return the columns that identify patients or rows. A patient's repeats, so it comes first."""
    found = {}
    for name, column in cells.items():
        # A hospital_id spans many times of follow-up; a study_id that means a patient has one.
        if ID_NAME.fullmatch(plain(name)) or (
            _ANY_ID.search(name) and cells[time].groupby(column.to_numpy()).nunique().max() == 1
        ):
            found[name] = column.nunique()
    return sorted(found, key=found.__getitem__)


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
        if "" in cells and cells[[""]].ne("").any(axis=None):
            warnings.warn(f"Left out the columns of {name} that have no name.", stacklevel=3)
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
