"""A cohort that comes from more than one file: codes, views, or histories with labels."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..containers import INDEX_NAMES, in_one_case, provenance, record_provenance
from ..dictionary import (
    Entry,
    Values,
    entries_for,
    record_entries,
    recorded_entries,
    values_by_column,
)
from ..files import MISSING, bare, blank_missing, column_key, id_text, parse_feature, read_columns
from ..readers import (
    codes_as_written,
    holds_vectors,
    id_column,
    patient_ids,
    read_table,
    read_vectors,
    tell_unmatched,
)
from ..utils import Note, as_list, listing, tell, worded
from ._histories import labels_table, read_histories, splits_of


def with_codes(
    X: pd.DataFrame,
    codes: Mapping[str, Any] | None,
    dictionary: Any,
    na_values: Values,
    hidden_rows: str | None = None,
) -> pd.DataFrame:
    """Add a column of lists for each long file, in the terms of any dictionary that has it."""
    if codes is not None and not isinstance(codes, Mapping):
        raise TypeError("codes must be a dict from a column's name to its file.")
    X = X.copy(deep=False)
    by_cell = bool(provenance(X).by_cell)
    for name, path in (codes or {}).items():
        if column_key(name) in map(column_key, map(str, X)):
            raise ValueError(f"The cohort has a column {name!r} already. Name the codes otherwise.")
        entry = entries_for([name], dictionary).get(name)
        if entry and entry.type != "list":
            raise ValueError(f"The dictionary must give {name!r} the type list.")
        missing = code_markers(entry, values_by_column(na_values, [name])[name])
        lists = codes_as_written(path, X.index, name, missing, by_cell, hidden_rows=hidden_rows)
        if entry:
            X[name] = entry.read(lists, None)
            record_entries(X, recorded_entries(X) | {name: entry})
        else:
            # One patient's spelling must not change another's, if a guarantee is to follow.
            X[name] = lists if by_cell else in_one_case(lists)
    return X


def code_markers(entry: Entry | None, na_values: Iterable[Any]) -> frozenset[str]:
    """Return what means missing in a file of codes."""
    return (entry.markers if entry else MISSING) | set(map(bare, na_values))


def view_name(path: Path) -> str:
    """Return what the names of a file's columns begin with."""
    return path.name.partition(".")[0]


def with_views(X: pd.DataFrame, files: Iterable[Path], na_values: Values = ()) -> pd.DataFrame:
    """Add the columns of files that have a row for each patient."""
    views = [_view(path, X, na_values) for path in files]
    if not views:
        return X
    joined = pd.concat([X, *views], axis="columns")
    joined.attrs = dict(X.attrs)
    # A view's columns are typed from all its rows, which no guarantee covers.
    record_provenance(joined, by_cell=False)
    return joined


def _view(path: Path, X: pd.DataFrame, na_values: Values) -> pd.DataFrame:
    """Return the columns of a file with a row for each patient, named after it, in `X`'s order."""
    own = patient_ids(X.index, path.name)
    key, _ = id_column(path, X.index, {})
    if key == "patient_id" and holds_vectors(path):
        table = read_vectors(path)
    else:
        cells = read_columns(path, [key], rest=True, hidden_rows="keep")
        names = {f"{view_name(path)}.{name}": name for name in cells if name != key}
        columns = {}
        for full, markers in values_by_column(na_values, names).items():
            text = blank_missing(cells[names[full]].astype(object), MISSING | markers)
            columns[names[full]] = parse_feature(text, None)
        table = pd.DataFrame(columns)
        table.index = pd.Index(id_text(cells[key]).astype(object))
    if table.index.has_duplicates:
        repeated = listing(table.index[table.index.duplicated()].unique(), 3)
        raise ValueError(f"{path.name} has more than one row for {repeated}. Keep one.")
    tell_unmatched(path.name, own, table.index.to_series(), np.where(table.index.isin(own), 0, -1))
    count = int((~own.isin(table.index)).sum())
    if count:
        fact = f"{count} patients have no row in {path.name}, so its columns are missing for them."
        tell(Note("no view", fact, count=count))
    return table.reindex(own).set_axis(X.index).add_prefix(f"{view_name(path)}.")


def labelled_cohort(
    source: Path, format: str | None, labels: Path, options: dict[str, Any]
) -> tuple[pd.DataFrame, Any, pd.Series, pd.Series]:
    """Return what the histories held at each label's time; its outcome, patient and split."""
    if "where" in options:
        raise ValueError(worded("{where} chooses rows in a table of patients, not in {labels}."))
    table = labels_table(labels, options)
    if "event" not in options or not options.keys() & {"time", "start"}:
        raise ValueError(worded("Name the outcome's columns of {labels} in {time} and {event}."))
    if column_key(options.get("start", "index_time")) not in INDEX_NAMES:
        raise ValueError(worded("Follow-up must start at the index_time. Name that in {start}."))
    # With no feature and no key, the index has each usable row's place in the file.
    options = options | {"features": [], "domains": {}, "patient_id": None}
    rows, y = read_table(labels, **options)
    outcome = [options[key] for key in ("time", "event", "start", "end", "entry") if key in options]
    named = (name for names in outcome for name in as_list(names))
    used = {*map(column_key, named), *INDEX_NAMES, "patient_id", "age", "sex", "split"}
    unused = [name for name in table if column_key(name) not in used]
    if unused:
        fact = f"Left out {listing(unused)} of {labels.name}, which gives only age and sex."
        tell(Note("unused columns", fact, columns=tuple(unused)))
    histories = read_histories(source, {"format": format} if format else {}, table.iloc[rows.index])
    X = histories.to_table().reset_index(drop=True)
    if X.columns.empty:
        raise ValueError(f"{source.name} has no event by any index_time of {labels.name}.")
    return X, y, pd.Series(histories.groups, name="patient_id"), splits_of(histories)
