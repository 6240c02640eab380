"""Risks for new patients, whose rows are read as the training rows were."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from ..containers import as_pandas
from ..files import (
    MISSING,
    FilePath,
    TextFile,
    bare,
    blank_missing,
    category_finder,
    find_columns,
    inert_labels,
    is_path,
    parse_numbers,
    plain,
    require_clear_mark,
    require_own,
    require_parsed,
    whole_file,
)
from ..readers import CALENDAR, ID_NAME, TREATMENT, gdc_cases, identifier_columns, is_gdc
from ..storage import parts
from ..survival import HorizonRisk, final_step
from ..utils import Note, argument, as_list, listing, tell
from ._expected import Expected, expected_columns
from ._fit import FitResult
from ._named import require_file


def predict(
    model: Any,
    X: Any,
    *,
    patient_id: str | None = None,
    na_values: Iterable[Any] = (),
    out: FilePath | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Return each patient's risk, with the safeguards of ``skgraph predict``.

    Columns are found by name, and categories in any spelling that the training rows allow. A note
    names each value that is missing, unknown to the model, or far from the training values. A
    patient of whom nothing is known gets no risk. This is research software, not a medical device.

    Parameters
    ----------
    model : FitResult or estimator
        From :func:`fit` or :func:`load`. It is fitted, and ends in :class:`HorizonRisk`.
    X : DataFrame or path
        The new patients. They need no outcome.
    patient_id : str, optional
        The column that labels the result. By default a DataFrame's index if that has a name, or
        else a column with a name such as ``patient_id``, or else the index or the file's lines.
    na_values : list, optional
        Markers of a missing value, beside those that :func:`fit` was given.
    out : path, optional
        A ``.csv`` file to write. Only earlier risks are replaced.
    decimal, sheet, encoding : str, optional
        For a file, as in :func:`read_table`.

    Returns
    -------
    DataFrame
        ``risk`` and ``note``, in the order of the rows.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(300, random_state=0)
    >>> model = sg.fit(X, y, horizon=1096)
    >>> with sg.collect_notes():
    ...     risks = sg.predict(model, X[:2].assign(stage=["iv", "V"]))
    >>> risks["note"].tolist()
    ['', 'unknown to the model: stage']
    """
    require_own(path := None if out is None else Path(out), _holds_risks)
    if path and path.suffix.lower() != ".csv":
        raise ValueError(f"{argument('out')} must end in .csv, got {path.name!r}.")
    if is_path(model):
        raise TypeError("predict takes a fitted model. Open its file with skgraph.load.")
    model = model.model if isinstance(model, FitResult) else model
    if not isinstance(final_step(model), HorizonRisk):
        raise ValueError("The model does not end in HorizonRisk, so it gives no risk.")
    expected = expected_columns(model)
    markers = [*getattr(model, "reading_", {}).get("na_values", []), *as_list(na_values)]
    given = {"decimal": decimal, "sheet": sheet, "encoding": encoding}
    reading = {name: value for name, value in given.items() if value is not None}
    X, ids = _read(X, expected, patient_id, MISSING | set(map(bare, markers)), reading)
    notes = _notes(X, expected)
    if any(_is_noisy(part) for part in parts(model)):
        tell(Note("noise", "The model noises each row anew, so every run gives other risks."))
    # With nothing known of a patient, a risk would only be the cohort's.
    risks = np.where(X.isna().all(axis=1), np.nan, np.round(model.predict(X), 6))
    table = pd.DataFrame({"risk": risks, "note": notes}, ids)
    if path:
        with whole_file(path) as file:
            file.write_bytes(risks_csv(table).encode())
    return table


def risks_csv(risks: pd.DataFrame) -> str:
    """Return what `predict` gave as CSV, in which no label is a formula to a spreadsheet."""
    labels = risks.index.to_flat_index()
    (name,) = inert_labels(pd.Index([labels.name or "row"]))
    return risks.set_axis(inert_labels(labels).rename(name)).to_csv(lineterminator="\n")


def _holds_risks(path: Path) -> bool:
    with path.open(errors="replace") as file:
        return file.readline().rstrip().endswith(",risk,note")


def _is_noisy(part: Any) -> bool:
    return "guarantee_" in getattr(part, "__dict__", {}) and get_tags(part).non_deterministic


def _read(
    source: Any, expected: dict[str, Expected], key: str | None, markers: Any, how: dict[str, Any]
) -> tuple[pd.DataFrame, pd.Index]:
    """Return the model's columns, and each row's label."""
    if not is_path(source):
        require_file(how, predict)
        table, name, how = as_pandas(source), "The table", {"decimal": "."}
        if not isinstance(table, pd.DataFrame):
            raise TypeError("predict takes a DataFrame or a file, as it finds columns by name.")
        labels, table = table.index, table.reset_index(drop=True).rename(columns=str)
        cells = table.astype(object).where(table.notna(), "").map(str).astype(object)
        is_labelled = labels.name is not None and plain(key or labels.name) == plain(labels.name)
    elif not how.get("sheet") and is_gdc(source):
        asked = [bool(expected.keys() & set(names)) for names in (CALENDAR, TREATMENT)]
        cases = gdc_cases(source, *asked)[0]
        names = find_columns(cases, expected, Path(source).name)
        return cases[names].set_axis(list(expected), axis="columns"), cases.index
    else:
        file = TextFile(source, expected, **how)
        table = cells = file.cells_under(expected)
        labels, name, is_labelled = cells.index.rename("line"), file.name, False
    names, decimal = find_columns(cells, expected, name), how.get("decimal")
    require_clear_mark(cells[names], decimal)
    pairs = zip(expected.items(), names, strict=True)
    X = pd.DataFrame({n: _typed(cells[own], kind, markers, decimal) for (n, kind), own in pairs})
    if is_labelled:
        return X, labels
    others = cells[[n for n in cells if n and n not in names]]
    # Among new patients, whose follow-up is unknown, a *_id is a patient's if it does not repeat.
    found = identifier_columns(others.assign(**{"": others.index}), [""])
    found.sort(key=lambda n: not ID_NAME.fullmatch(plain(n)))
    keys = find_columns(cells, [key], name) if key else found
    return X, pd.Index(table[keys[0]]) if keys else labels


def _typed(cells: pd.Series, expected: Expected, markers: Any, decimal: str | None) -> pd.Series:
    if not expected.is_used:
        return pd.Series(np.nan, cells.index)
    if expected.categories is None:
        numbers, unparsed = parse_numbers(blank_missing(cells, markers), decimal)
        require_parsed(unparsed)
        return numbers
    find = category_finder(category for category in expected.categories if pd.notna(category))
    spelt = {}
    for text in cells.unique():
        other = np.nan if bare(text) in markers else text
        spelt[text] = other if (category := find(text)) is None else category
    return pd.Series([spelt[text] for text in cells], cells.index, dtype=object)


def _notes(X: pd.DataFrame, expected: dict[str, Expected]) -> list[str]:
    """Say for each row which of its values the model could not use as they are."""
    unknown, far = {}, {}
    for name, (categories, low, high, _) in expected.items():
        if categories is None:
            far[name] = (X[name] < low) | (X[name] > high)
        else:
            unknown[name] = X[name].notna() & ~X[name].isin(categories)
    faults = {
        "missing": X[[name for name in X if expected[name].is_used]].isna(),
        "unknown to the model": pd.DataFrame(unknown, X.index),
    }
    faults["far from the training values"] = pd.DataFrame(far, X.index)
    notes = np.full(len(X), "", object)
    for fault, table in faults.items():
        if len(rows := np.flatnonzero(table.any(axis=1))):
            columns = tuple(table.columns[table.any()])
            fact = (
                f"{len(rows)} of {len(X)} rows have a value that is {fault}, in {listing(columns)}."
            )
            tell(Note(fault, fact, "Their notes say which.", columns=columns, count=len(rows)))
            flagged = table.to_numpy(bool)[rows]
            notes[rows] += [f"; {fault}: {', '.join(table.columns[row])}" for row in flagged]
    return [note.removeprefix("; ") for note in notes]
