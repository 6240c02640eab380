"""Risks for new patients, whose rows are read as the training rows were."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from ..containers import HISTORIES, Histories, list_columns, n_known, takes
from ..dictionary import DataDictionary, Entry, as_dictionary, entries_for
from ..embedding import tally_of, tell_known
from ..files import FilePath, inert_labels, is_path, require_replaceable, whole_file
from ..storage import parts, protectors
from ..utils import Note, argument, as_list, listing, tell
from ._expected import Expected, expected_columns, require_unmoved
from ._fit import FitResult
from ._histories import (
    are_for_histories,
    code_table,
    in_turn,
    new_histories,
    require_no_table,
    without_other_columns,
)
from ._new_patients import read_patients
from ._risks import flat_steps, risk_times, risks_for

# What a row's note can say of a value.
_MISSING = "missing"
_UNKNOWN = "unknown to the model"
_FAR = "far from the training values"
_OUTSIDE = "outside the dictionary's range"
# What names the risk at a label.
_LABELLED = ["patient_id", "index_time"]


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
    dictionary: DataDictionary | FilePath | None = None,
    codes: Mapping[str, FilePath] | None = None,
    where: Mapping[str, Any] | None = None,
    hidden_rows: str | None = None,
    accept_shift: Iterable[str] = (),
    labels: Any = None,
    **reading: Any,
) -> pd.DataFrame:
    """Return each patient's risk, with the safeguards of ``skgraph predict``.

    Columns are found by name, and categories in any spelling that the training rows allow. A note
    names each value that is missing, unknown to the model, far from the training values, or outside
    its range in the model's dictionary. A patient of whom nothing is known gets no risk. A column
    whose whole range has moved since training is refused. This is research software, not a medical
    device.

    Histories are read as those of :func:`fit` were. Notes say what share of their events the model
    knows, and name values that seem to be in another unit. A row without any event gets its risk
    from age and sex, and a note.

    Parameters
    ----------
    model : FitResult or estimator
        From :func:`fit` or :func:`load`. It is fitted, and ends in :class:`HorizonRisk`,
        :class:`RiskCurve` or a classifier of a yes-or-no outcome.
    X : DataFrame, Histories or path
        The new patients. They need no outcome.
    patient_id : str, optional
        The column that labels the result. By default a DataFrame's index if that has a name; or
        else the column that identified patients in :func:`fit`, or one with a name such as
        ``patient_id``; or else the index or the file's lines.
    na_values : list, optional
        Markers of a missing value, beside those that :func:`fit` was given.
    out : path, optional
        A ``.csv`` file to write. Only earlier risks are replaced.
    decimal, sheet, encoding, hidden_rows : str, optional
        For a file, as in :func:`read_table`.
    dictionary : DataDictionary or path, optional
        For patients who are coded in another way. Its rows replace those that the model keeps.
    codes : dict, optional
        A column of lists to its file of patient and code, as for :func:`read_codes`.
    where : dict, optional
        Keeps the rows with these values, as in :func:`read_table`.
    accept_shift : list of str, optional
        Columns whose values are right, although they lie apart from those of training.
    labels : DataFrame or path, optional
        For histories: give a risk at each ``patient_id`` and ``index_time`` of these.
    **reading
        For a file or folder of histories: as in :func:`embed`, such as ``patients``.

    Returns
    -------
    DataFrame
        ``risk`` and ``note``, in the order of the rows. A model of several times has a column for
        each, such as ``risk_365``, in place of ``risk``. With labels, the index has ``patient_id``
        and ``index_time``.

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
    path = None if out is None else Path(out)
    require_replaceable((path, _holds_risks), inputs=[X, dictionary, codes, labels, reading])
    if path and path.suffix.lower() != ".csv":
        raise ValueError(f"{argument('out')} must end in .csv, got {path.name!r}.")
    model = fitted_model(model, "predict")
    times = risk_times(model)
    how = {"decimal": decimal, "sheet": sheet, "encoding": encoding, "hidden_rows": hidden_rows}
    if are_for_histories(model, X, labels):
        require_no_table(patient_id=patient_id, na_values=na_values, codes=codes, where=where)
        require_no_table(accept_shift=accept_shift)
        given = {**how, "dictionary": dictionary}
        reading |= {name: value for name, value in given.items() if value is not None}
        risks, ids, notes = _of_histories(model, new_histories(model, X, labels, reading, predict))
    else:
        for name in reading:
            raise ValueError(f"{argument(name)} does not apply to a model of a table.")
        rows, ids, notes = patients_for(
            model, X, patient_id, na_values, dictionary, codes, accept_shift, where=where, **how
        )
        count = int(ids[ids != ""].duplicated().sum()) if is_path(X) else 0
        if count:
            fact = f"{count} rows repeat an earlier row's {ids.name}. Each row gets its own risk."
            tell(Note("repeats", fact, count=count))
        # With nothing known of a patient, a risk would only be the cohort's.
        risks = np.where(is_blank(rows)[:, None], np.nan, risks_for(model, rows))
    names = ["risk"] if len(times) == 1 else [f"risk_{time:.12g}" for time in times]
    table = pd.DataFrame(risks.round(6), ids, names).assign(note=notes)
    if path:
        with whole_file(path) as file:
            file.write_bytes(risks_csv(table).encode())
    return table


def _of_histories(model: Any, rows: Histories) -> tuple[np.ndarray, pd.Index, list[str]]:
    """Return each row's risks, its label and a note."""
    ids = pd.Index(rows.groups, name="patient_id")
    if rows._is_labelled:
        ids = pd.MultiIndex.from_arrays([ids, rows.patients["index_time"]])
    notes = [f"{_MISSING}: every event" if count == 0 else "" for count in n_known(rows)]
    return history_risks(model, rows), ids, notes


def history_risks(model: Any, rows: Histories, risks: Any = risks_for) -> np.ndarray:
    """Return the `risks` of a model for histories, and say how much of them it knows."""
    tell_known(tally_of(rows))
    if HISTORIES not in takes(model):
        # Its only number is the age, which histories have in years.
        accepted = list(expected_columns(model))
        return risks(model, patients_for(model, code_table(model, rows), accept_shift=accepted)[0])
    if hasattr(model, "reading_"):
        rows = without_other_columns(rows)
    *steps, last = flat_steps(model)
    return np.vstack(in_turn(steps, rows, lambda X: risks(last, X), is_reused=True))


def is_blank(rows: pd.DataFrame) -> np.ndarray:
    """Mark the patients of whom nothing is known. An empty cell reads as an empty list."""
    gaps = rows.isna()
    lists = list_columns(rows)
    # If there are only lists, having no code is all that can be known of a patient.
    if len(lists) < rows.shape[1]:
        for name in lists:
            gaps[name] |= rows[name].map(len, na_action="ignore") == 0
    return gaps.all(axis=1).to_numpy()


def fitted_model(model: Any, caller: str) -> Any:
    """Return the estimator that a user means."""
    if is_path(model):
        raise TypeError(f"{caller} takes a fitted model. Open its file with skgraph.load.")
    return model.model if isinstance(model, FitResult) else model


def patients_for(
    model: Any,
    source: Any,
    patient_id: str | None = None,
    na_values: Iterable[Any] = (),
    dictionary: Any = None,
    codes: Any = None,
    accept_shift: Iterable[str] = (),
    **given: Any,
) -> tuple[pd.DataFrame, pd.Index, list[str]]:
    """Return new patients' columns as the model takes them, their labels, and a note on each."""
    expected = expected_columns(model)
    kept = getattr(model, "reading_", {})
    training_dictionary = kept.get("dictionary")
    if not training_dictionary:
        # A private method may hold one as its domains.
        held = (part for part in parts(model) if isinstance(part, DataDictionary))
        training_dictionary = next(held, None)
    entries = entries_for(expected, training_dictionary)
    entries |= entries_for(expected, as_dictionary(dictionary))
    markers = [*kept.get("na_values", []), *as_list(na_values)]
    reading = {name: value for name, value in given.items() if value is not None}
    keys = patient_id, kept.get("patient_id")
    X, ids = read_patients(source, expected, entries, markers, keys, reading, codes)
    require_unmoved(X, expected, accept_shift)
    notes = _notes(X, expected, entries)
    if any(get_tags(step).non_deterministic for step in protectors(model)):
        tell(Note("noise", "The model noises each row anew, so every run gives other risks."))
    return X, ids, notes


def risks_csv(risks: pd.DataFrame) -> str:
    """Return what `predict` gave as CSV, in which no label is a formula to a spreadsheet."""
    if risks.index.names == _LABELLED:
        risks = risks.reset_index("index_time")
    labels = risks.index.to_flat_index()
    (name,) = inert_labels(pd.Index([labels.name or "row"]))
    return risks.set_axis(inert_labels(labels).rename(name)).to_csv(lineterminator="\n")


def _holds_risks(path: Path) -> bool:
    """Tell whether a file is as `risks_csv` wrote it, with no column or note of the user's."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False, index_col=0)
    if [table.index.name, *table.columns[:1]] == _LABELLED:
        table = table.drop(columns="index_time")
    if not re.fullmatch(r"(risk(_[^,]+)?,)+note", ",".join(table.columns)):
        return False
    notes = table["note"][table["note"] != ""]
    openings = tuple(f"{fault}: " for fault in (_MISSING, _UNKNOWN, _FAR, _OUTSIDE))
    # Every risk is written in its shortest form, and nearly every one has six decimals.
    risks = pd.Series(table.iloc[:, :-1].to_numpy().ravel())
    risks = risks[risks != ""]
    is_as_written = (risks.astype(float).map(repr) == risks).all()
    is_precise = risks.empty or risks.str.len().max() > len("0.123")
    return bool(notes.str.startswith(openings).all() and is_as_written and is_precise)


def _notes(X: pd.DataFrame, expected: dict[str, Expected], entries: dict[str, Entry]) -> list[str]:
    """Say for each row which of its values the model could not use as they are."""
    faults: dict[str, dict[str, Any]] = {_MISSING: {}, _UNKNOWN: {}, _FAR: {}, _OUTSIDE: {}}
    for name, column in expected.items():
        if column.is_used:
            faults[_MISSING][name] = X[name].isna()
        if column.categories is not None:
            faults[_UNKNOWN][name] = column.is_unknown(X[name])
            continue
        faults[_FAR][name] = column.is_far(X[name])
        if name in entries and entries[name].type == "number":
            faults[_OUTSIDE][name] = entries[name].outside(X[name])
    notes = np.full(len(X), "", object)
    for fault, marks in faults.items():
        table = pd.DataFrame(marks, X.index)
        rows = np.flatnonzero(table.any(axis=1))
        if not len(rows):
            continue
        columns = tuple(table.columns[table.any()])
        fact = f"{len(rows)} of {len(X)} rows have a value that is {fault}, in {listing(columns)}."
        advice = "predict names them in its column of notes."
        tell(Note(fault, fact, advice, columns=columns, count=len(rows)))
        flagged = table.to_numpy(bool)[rows]
        notes[rows] += [f"; {fault}: {', '.join(table.columns[row])}" for row in flagged]
    return [note.removeprefix("; ") for note in notes]
