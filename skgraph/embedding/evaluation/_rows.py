"""The rows to evaluate: their outcomes in memory, and their events in parts."""

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...cohort import labels_table, with_outcome
from ...containers import Histories
from .._parts import Parts, Spool, parts_of


@dataclass(frozen=True)
class Rows:
    """The rows that have an outcome, in the order that reading the dataset whole would give."""

    # Without their events, which `parts` hold.
    outline: Histories
    y: np.ndarray
    outcome_name: str
    parts: Parts
    # The number of rows in each part, and each of these rows' place among them all.
    sizes: list[int]
    places: np.ndarray

    def some(self, rows: np.ndarray) -> Parts:
        """Return the histories of some rows, without their outcome."""
        is_wanted = np.zeros(sum(self.sizes), bool)
        is_wanted[self.places[rows]] = True
        # By a split, an embedder would pass over some of a fold.
        columns = self.outline.patients.columns.drop("split", errors="ignore")
        return self.parts.some(np.split(is_wanted, np.cumsum(self.sizes)[:-1]), columns)

    def features(self, transform: Callable[[Parts], Iterable[Any]], rows: np.ndarray) -> Any:
        """Return the features of some rows, in their order. `transform` gives each part's."""
        pieces = list(transform(self.some(rows)))
        stacked = sparse.vstack(pieces) if sparse.issparse(pieces[0]) else np.vstack(pieces)
        del pieces
        return stacked[self.places[rows].argsort().argsort()]


@contextlib.contextmanager
def read_rows(
    source: Any, labels: Any, reading: dict[str, Any], of_outcome: dict[str, Any], size: str
) -> Iterator[Rows]:
    """Read each part once. Its events wait on disk, if there are several, until this is closed."""
    if labels is not None:
        labels = labels_table(labels, reading)
    parts = parts_of(source, reading, labels, size)
    with contextlib.closing(Spool()) as spool:
        if len(parts.loaders) > 1:
            parts.keep_in(spool)
        yield _with_outcome(parts, labels, of_outcome)


def _with_outcome(parts: Parts, labels: Any, of_outcome: dict[str, Any]) -> Rows:
    """Read the outcome from one table, so that no part's is read in a way of its own."""
    tables, has_events = [], []
    for histories in parts:
        tables.append(histories.patients)
        has_events.append(histories.patients["patient_id"].isin(histories.events["patient_id"]))
    table = pd.concat(tables, ignore_index=True)
    if labels is not None and len(tables) > 1:
        # A part keeps each patient's labels in their order, so sorting by patient pairs them up.
        table = table.iloc[_by_patient(table)[_by_patient(labels).argsort()]]
    # Each row goes by its place, and of the events it only matters who has any.
    outline = copy.copy(histories)
    outline.patients = table.assign(patient_id=table.index)
    outline.events = pd.DataFrame({"patient_id": np.flatnonzero(np.concatenate(has_events))})
    rows, y, name = with_outcome(outline, of_outcome)
    places = rows.patients["patient_id"].to_numpy()
    rows.patients = table.loc[places, rows.patients.columns].reset_index(drop=True)
    rows.events = rows.events[:0]
    return Rows(rows, y, name, parts, list(map(len, tables)), places)


def _by_patient(labels: pd.DataFrame) -> np.ndarray:
    ids = labels["patient_id" if "patient_id" in labels else "subject_id"]
    return np.argsort(ids.astype(str).to_numpy(str), kind="stable")
