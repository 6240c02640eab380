"""The reader of a registry's own table."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..containers import record_provenance
from ..files import (
    EACH_OWN,
    MISSING,
    FilePath,
    TextFile,
    bare,
    blank_missing,
    column_key,
    find_columns,
    parse_feature,
    plain,
    require_clear_mark,
    require_own_order,
)
from ..utils import Note, as_list, check_option, listing, tell, worded
from ._by_cell import (
    domain_names,
    identifiers_by_name,
    markers_beside,
    parse_by_cell,
    require_certain_text,
    require_single_rows,
)
from ._follow_up import FollowUp
from ._identifiers import ID_NAME, identifier_columns
from ._patients import one_row_each, tell_merged, with_usable_outcome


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
    domains: Mapping[str, Any] | None = None,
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
    domains : dict, optional
        The public domains of a private model or of noise; ``{}`` for a private curve. Give them
        whenever differential privacy follows. Each cell is then read by itself, so that one
        patient's row cannot change how the others are read. Where only other rows could settle
        it, the reader asks for `decimal`, `dayfirst`, `encoding` or `patient_id`.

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
    outcome = FollowUp(event, time, start, [] if end is None else as_list(end))
    outcome.check()
    file = TextFile(path, outcome.columns, sheet=sheet, encoding=encoding, decimal=decimal)
    keys = set(map(column_key, outcome.columns))
    cells = file.cells(lambda names: keys <= set(map(column_key, names)))
    if cells is None:
        found = set(map(column_key, file.widest_header()))
        raise file.lacks(next(name for name in outcome.columns if column_key(name) not in found))

    outcome = outcome.spelt_as(cells, file.name)
    listed = None if features is None else find_columns(cells, as_list(features), file.name)
    as_text = find_columns(cells, as_list(categorical), file.name)
    by_cell = domains is not None
    names = domain_names(list(cells), domains) if by_cell else {}
    given = {column: (domains or {})[name] for column, name in names.items()}
    asked_for = [outcome.event, *as_text, *(listed or []), *given]
    ids = identifiers_by_name(cells) if by_cell else identifier_columns(cells, outcome.timing)
    ids = [name for name in ids if name not in asked_for]
    key = _key(cells, patient_id, ids, by_cell, file.name)
    columns = _feature_columns(cells, listed, outcome.columns, key, ids, by_cell, file.name)
    markers = _markers(cells, as_list(na_values), file.name)
    used = pd.DataFrame(
        {
            name: blank_missing(cells[name], markers_beside(given.get(name)) | markers)
            for name in [*columns, *outcome.columns]
        }
    )
    if by_cell:
        require_certain_text(file, cells, [*used, *filter(None, [key])])
        if outcome.ends and dayfirst is None:
            require_own_order(used[outcome.timing], file.name)
    used = _merged(used, cells, key, MISSING if by_cell else {""}, file.name)
    if by_cell and patient_id == "auto":
        require_single_rows(cells.loc[used.index], outcome.timing, ids)

    require_clear_mark(used.drop(columns=as_text, errors="ignore"), decimal)
    statuses = None if event_values is None else as_list(event_values)
    mark = decimal or (EACH_OWN if by_cell else None)
    events, times = outcome.read(used, file.name, statuses, dayfirst, mark)

    def typed(name: str) -> pd.Series:
        if name in as_text and name not in given:
            return used[name].infer_objects()
        if by_cell:
            return parse_by_cell(used[name], given.get(name), decimal)
        return parse_feature(used[name], decimal)

    X = pd.DataFrame({names.get(name, name): typed(name) for name in columns}, used.index)
    X.index = (
        pd.RangeIndex(len(X)) if key is None else pd.Index(list(cells[key][X.index]), name=key)
    )
    record_provenance(X, by_cell=by_cell)
    return with_usable_outcome(X, events, times, file.name, len(cells))


def _key(
    cells: pd.DataFrame, patient_id: str | None, ids: list[str], by_cell: bool, file_name: str
) -> str | None:
    if patient_id == "auto":
        # By its name alone, a hospital_id must not merge rows.
        patient_id = next((n for n in ids if not by_cell or ID_NAME.fullmatch(plain(n))), None)
    return None if patient_id is None else find_columns(cells, [patient_id], file_name)[0]


def _merged(
    used: pd.DataFrame, cells: pd.DataFrame, key: str | None, no_id: Iterable[str], name: str
) -> pd.DataFrame:
    if key is None:
        _warn_of_copies(used, name)
        return used
    used = one_row_each(
        used,
        blank_missing(cells[key], no_id),
        worded("Keep one row a patient, or give that column as {groups}")
        + ", which in Python needs patient_id=None.",
    )
    if merged := len(cells) - len(used):
        tell_merged(merged, key, name)
    return used


def _markers(cells: pd.DataFrame, na_values: list[Any], file_name: str) -> set[str]:
    markers = set(map(bare, na_values))
    if markers and (unused := markers - set(map(bare, pd.unique(cells.to_numpy().ravel())))):
        fact = f"No cell of {file_name} is {listing(sorted(unused))}."
        tell(Note("unused marker", fact, "Check the spelling in {na_values}."))
    return markers


def _feature_columns(
    cells: pd.DataFrame,
    listed: list[str] | None,
    outcome: list[str],
    key: str | None,
    ids: list[str],
    by_cell: bool,
    name: str,
) -> list[str]:
    if listed is None:
        # Without a key the caller groups by the patient's id, so that one stays.
        stays = [key] if key or by_cell else ids[:1]
        if others := [column for column in ids if column not in stays]:
            fact = f"Left out the identifiers {listing(others)} of {name}."
            tell(Note("identifier", fact, columns=(*others,)))
        if "" in cells and (n_unnamed := cells[[""]].ne("").any().sum()):
            fact = f"Left out the columns of {name} that have no name ({n_unnamed})."
            advice = "If the header has two rows or merged cells, put every name in its last row."
            tell(Note("unnamed columns", fact, advice, grave=bool(n_unnamed > 1)))
        listed = find_columns(
            cells, (c for c in cells if c not in ("", key, *others, *outcome)), name
        )
    if leaked := [column for column in listed if column in outcome]:
        raise ValueError(f"{listing(leaked)} is the outcome, so it cannot be a feature too.")
    # A private curve needs no feature.
    if not listed and not by_cell:
        raise ValueError(f"{name} has no column to predict from, beside {listing(outcome)}.")
    return list(dict.fromkeys(listed))


def _warn_of_copies(cells: pd.DataFrame, file_name: str) -> None:
    if (copies := cells.index[cells.duplicated()]).size:
        fact = (
            f"{len(copies)} rows of {file_name} equal an earlier row in features and outcome, "
            f"first on line {copies[0]}. They are kept as other patients. If they are not, the "
            "scores will flatter."
        )
        advice = "Name the column that identifies patients in {patient_id}."
        tell(Note("repeats", fact, advice, count=len(copies)))
