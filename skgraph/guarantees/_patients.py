"""The unit of every guarantee is the patient, so each must have one row."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..containers import ID_NAME, provenance
from ..files import MISSING, blank_missing, plain

# A column called "patient" with no more values than this is a flag, and names nobody.
_FLAG_VALUES = 2
_FIRST_ROWS = (
    "Keep one row for each, as X[first] and y[first] do with first = ~{labels}.duplicated()."
)


def count_patients(table: pd.DataFrame, groups: Any = None) -> int:
    """Return the number of patients, by `groups`, the index or a column such as ``patient_id``."""
    return min(count for count, _ in _counts(table, groups))


def require_one_row_each(table: pd.DataFrame, groups: Any = None) -> None:
    """Refuse a table in which a patient has several rows. `groups` gives each row's patient."""
    for count, remedy in _counts(table, groups):
        if count < len(table):
            raise ValueError(
                f"These {len(table)} rows belong to {count} patients, and a privacy guarantee "
                f"holds only if each patient has one row. {remedy}"
            )


def _counts(table: pd.DataFrame, groups: Any) -> Iterator[tuple[int, str]]:
    """Yield the patients by each thing that may name them, and what to do if they repeat."""
    if groups is not None:
        remedy = "Keep one row for each, such as their first visit or their first label."
        yield _n_distinct(groups), remedy
    for level, name in enumerate(table.index.names):
        if table.index.nlevels > 1 and _names_patients(name):
            remedy = _FIRST_ROWS.format(labels=f"X.index.get_level_values({name!r})")
            yield _n_distinct(table.index.get_level_values(level)), remedy
    remedy = _FIRST_ROWS.format(labels="X.index")
    remedy += " If the index does not name patients, use X.reset_index(drop=True)."
    yield _n_distinct(table.index.to_flat_index()), remedy
    for name in filter(_names_patients, table.columns):
        if table[name].nunique() > _FLAG_VALUES:
            remedy = _FIRST_ROWS.format(labels=f"X[{name!r}]")
            remedy += " If that column does not name patients, rename it."
            yield _n_distinct(table[name]), remedy
    identified = provenance(table).identified
    if identified is not None:
        remedy = "The file repeats its identifiers. Read one row for each, such as the first visit."
        yield identified, remedy


def _names_patients(name: Any) -> bool:
    return isinstance(name, str) and bool(ID_NAME.fullmatch(plain(name)))


def _n_distinct(labels: Any) -> int:
    """Count the patients. As in a file, a label that is missing joins no rows."""
    labels = labels if isinstance(labels, pd.Index) else pd.Index(np.asarray(labels, object))
    if labels.is_unique:
        return len(labels)
    repeats = pd.Series(labels[labels.duplicated()]).dropna().astype(str)
    return len(labels) - int(blank_missing(repeats, MISSING).count())
