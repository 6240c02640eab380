"""The dictionary of a file, and what a saved model keeps of it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..containers import (
    DataDictionary,
    Entry,
    category_counts,
    dictionary_of,
    holds_dictionary,
    is_categorical,
    label,
    provenance,
    recorded_entries,
)
from ..readers import cbioportal_cells, gdc_cases, is_gdc
from ._expected import expected_columns

_LEAST_COUNTED = 10


def draft_dictionary(file: Path, **options: Any) -> DataDictionary:
    """Return a draft for the columns as a reader gives them, or a dictionary as it is."""
    how = {key: options[key] for key in ("sheet", "encoding") if key in options}
    if file.is_dir() and not is_gdc(file):
        cells = cbioportal_cells(file, how.get("encoding")).where(options.get("where"))
        return DataDictionary.draft(cells, **options)
    if not file.is_dir() and holds_dictionary(file, **how):
        return DataDictionary.read(file, **how)
    if is_gdc(file, **how):
        rows = {key: options[key] for key in ("where", "hidden_rows") if key in options}
        return DataDictionary.draft(gdc_cases(file, None, **rows).X, **options)
    return DataDictionary.draft(file, **options)


def how_read(model: Any, X: pd.DataFrame, is_protected: bool) -> dict[str, Any]:
    """Return what `predict` and `explain` need to know of the training table."""
    entries = [entry for name, entry in recorded_entries(X).items() if name in X]
    if is_protected and any(entry.is_from_data for entry in entries):
        known = {name: own.categories or [] for name, own in expected_columns(model).items()}
        entries = [_without_patients(entry, known.get(entry.name, [])) for entry in entries]
    # For a validation to compare with. A protected model holds nothing beyond its own fit.
    shares = (
        {}
        if is_protected
        else {str(name): _shares(X[name]) for name in X if is_categorical(X[name])}
    )
    return {
        "shares": shares,
        "moments": {} if is_protected else _moments(X),
        "patient_id": X.index.name if isinstance(X.index.name, str) else None,
        "dictionary": dictionary_of(entries) if entries else None,
        "time_unit": provenance(X).time_unit,
    }


def _moments(X: pd.DataFrame) -> dict[str, list[float]]:
    """Return the mean and standard deviation of each column's known numbers."""
    return {
        str(name): [float(column.mean()), float(column.std(ddof=0))]
        for name, column in X.items()
        if column.dtype.kind in "iuf" and column.count() >= _LEAST_COUNTED
    }


def _shares(column: pd.Series) -> dict[str, float]:
    counts = category_counts(column).items()
    return {
        str(label(key)): round(float(n) / len(column), 3)
        for key, n in counts
        if n >= _LEAST_COUNTED
    }


def _without_patients(entry: Entry, known: list[Any]) -> Entry:
    """Drop what a draft took from the rows, but for the categories that the model holds anyway."""
    if not entry.is_from_data:
        return entry
    shown = entry.shown
    values = tuple((code, shown[code]) for code, _ in entry.values if shown.get(code) in known)
    return replace(entry, low=None, high=None, values=values)
