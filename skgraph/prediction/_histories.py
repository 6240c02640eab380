"""Histories on their way to a model: reading them, and passing them through its steps."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ..cohort import LABEL_OPTIONS, as_remembered, read_histories, require_file
from ..containers import HISTORIES, Histories, in_pieces, takes
from ..embedding import Tally, coverage_of, require_coverage, tell_coverage
from ..files import is_path
from ..reporting import kept
from ..storage import parts
from ..survival import transformed
from ..utils import argument
from ._expected import expected_columns

# All that a model from `fit` may see of a patient, beside their events.
_KNOWN = ["patient_id", "source_patient_id", "index_time", "sex", "age"]


def are_for_histories(model: Any, source: Any, labels: Any) -> bool:
    """Tell whether a model's new patients come as histories."""
    if HISTORIES in takes(model) or labels is not None or isinstance(source, Histories):
        return True
    return is_path(source) and "histories" in getattr(model, "reading_", {})


def require_no_table(**given: Any) -> None:
    """Refuse any of these arguments, which only a table has a use for."""
    for name, value in given.items():
        is_empty = isinstance(value, list | tuple) and not value
        if not (value is None or value is False or is_empty):
            raise ValueError(f"{argument(name)} is for a table of patients, and not for histories.")


def require_histories(source: Any, labels: Any, reading: dict[str, Any], caller: Any) -> None:
    """Refuse a source of another kind, and options of reading where there is no file."""
    if is_path(source):
        return
    if not isinstance(source, Histories):
        raise TypeError("For histories, give a path, or Histories(patients, events).")
    # The order of dates may also be that of an outcome's column.
    for_labels = LABEL_OPTIONS if is_path(labels) else ("dayfirst",)
    require_file([name for name in reading if name not in for_labels], caller)


def new_histories(
    model: Any, source: Any, labels: Any, reading: dict[str, Any], caller: Any
) -> Histories:
    """Return new patients' rows, read as the model's training histories were."""
    require_histories(source, labels, reading, caller)
    if is_path(source):
        remembered = getattr(model, "reading_", {}).get("histories")
        reading = as_remembered(remembered, Path(source), reading)
    return read_histories(source, reading, labels)


def without_other_columns(rows: Histories) -> Histories:
    """Drop the columns that ride along. Any of them may hold the outcome, or follow from it."""
    rows = copy.copy(rows)
    rows.patients = rows.patients[[name for name in rows.patients if name in _KNOWN]]
    return rows


def code_table(model: Any, rows: Histories) -> pd.DataFrame:
    """Return histories for a model of a table, with no code of any kind that they lack."""
    table = rows.to_table()
    for name, column in expected_columns(model).items():
        if column.is_list and name not in table:
            table[name] = [[] for _ in range(len(table))]
    return table


def in_turn(
    steps: list[Any], rows: Histories, finish: Callable[[Any], Any], *, is_reused: bool
) -> list[Any]:
    """Pass pieces of the rows through fitted steps and `finish`, and say how much those know."""
    coverage = Tally()
    found = []
    with kept([], by_kind=True):
        for piece in in_pieces(rows):
            # A plugin's builder may not know of index_time.
            known = piece.known()
            first = transformed(steps[:1], known)
            coverage.update(coverage_of(first))
            if hasattr(steps[0], "counted"):
                is_counted = steps[0].counted(known)
                coverage.update(events=len(is_counted), rare=int((~is_counted).sum()))
            found.append(finish(transformed(steps[1:], first)))
    if is_reused and coverage["events"]:
        require_coverage(coverage, steps[0])
    tell_coverage(coverage, is_reused)
    return found


def seen_by(model: Any) -> list[bytes]:
    """Return what the steps of a model keep, to recognise a group of their training patients."""
    return [
        bits for part in parts(model) for bits in getattr(part, "__dict__", {}).get("seen_", ())
    ]
