"""A cohort that comes from more than one file: codes, views, or histories with labels."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..containers import INDEX_NAMES, entries_for, record_entries, recorded_entries
from ..files import MISSING, blank_missing, column_key, id_text, parse_feature, read_columns
from ..readers import id_column, patient_ids, read_codes, read_labels, read_table, tell_unmatched
from ..utils import Note, listening, listing, tell, worded
from ._histories import read_histories
from ._vectors import holds_vectors, read_vectors


def with_codes(
    X: pd.DataFrame, codes: Mapping[str, Any] | None, dictionary: Any = None
) -> pd.DataFrame:
    """Add a column of lists for each long file, in the terms of any dictionary that has it."""
    if codes is not None and not isinstance(codes, Mapping):
        raise TypeError("codes must be a dict from a column's name to its file.")
    X = X.copy(deep=False)
    for name, path in (codes or {}).items():
        if column_key(name) in map(column_key, map(str, X)):
            raise ValueError(f"The cohort has a column {name!r} already. Name the codes otherwise.")
        X[name] = read_codes(path, X, name)
        if entry := entries_for([name], dictionary).get(name):
            if entry.type != "list":
                raise ValueError(f"The dictionary must give {name!r} the type list.")
            X[name] = entry.read(X[name], None)
            record_entries(X, recorded_entries(X) | {name: entry})
    return X


def view_name(path: Path) -> str:
    """Return what the names of a file's columns begin with."""
    return path.name.partition(".")[0]


def with_views(X: pd.DataFrame, files: Iterable[Path]) -> pd.DataFrame:
    """Add the columns of files that have a row for each patient."""
    if not (views := [_view(path, X) for path in files]):
        return X
    joined = pd.concat([X, *views], axis="columns")
    joined.attrs = X.attrs
    return joined


def _view(path: Path, X: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of a file with a row for each patient, named after it, in `X`'s order."""
    own, (key, _) = patient_ids(X, path.name), id_column(path, X, {})
    if key == "patient_id" and holds_vectors(path):
        table = read_vectors(path)
    else:
        cells = read_columns(path, [key], rest=True)
        texts = {n: blank_missing(cells[n].astype(object), MISSING) for n in cells if n != key}
        table = pd.DataFrame({name: parse_feature(text, None) for name, text in texts.items()})
        table.index = pd.Index(id_text(cells[key]).astype(object))
    if table.index.has_duplicates:
        repeated = listing(table.index[table.index.duplicated()].unique(), 3)
        raise ValueError(f"{path.name} has more than one row for {repeated}. Keep one.")
    tell_unmatched(path.name, own, table.index.to_series(), np.where(table.index.isin(own), 0, -1))
    if count := int((~own.isin(table.index)).sum()):
        fact = f"{count} patients have no row in {path.name}, so its columns are missing for them."
        tell(Note("no view", fact, count=count))
    return table.reindex(own).set_axis(X.index).add_prefix(f"{view_name(path)}.")


def labelled_cohort(
    source: Path, format: str | None, labels: Path, options: dict[str, Any]
) -> tuple[pd.DataFrame, Any, pd.Series]:
    """Return what the histories held at each label's time, its outcome, and whose label it is."""
    how = {name: options[name] for name in ("dayfirst", "decimal", "encoding") if name in options}
    table = read_labels(labels, **how)
    if not options.keys() >= {"event"} or not options.keys() & {"time", "start"}:
        raise ValueError(worded("Name the outcome's columns of {labels} in {time} and {event}."))
    if column_key(options.get("start", "index_time")) not in INDEX_NAMES:
        raise ValueError(worded("Follow-up must start at the index_time. Name that in {start}."))
    # With no feature and no key, the index has each usable row's place in the file.
    options = options | {"features": [], "domains": {}, "patient_id": None}
    with listening((notes := list[Note]()).append):
        rows, y = read_table(labels, **options)
    # Equal outcomes are no sign of a repeated patient.
    tell(*(note for note in notes if note.kind != "repeats"))
    histories = read_histories(source, {"format": format} if format else {}, table.iloc[rows.index])
    return histories.to_table().reset_index(drop=True), y, pd.Series(histories.groups)
