"""The outcome of each row of histories: yes or no, or a time that may be censored."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from ..containers import INDEX_NAMES, Histories
from ..files import NO, YES, Cells, bare, column_key, examples
from ..readers import FollowUp, Rules, outcome_in, parse_events
from ..utils import Note, argument, as_list, suggestion, tell, worded

_MEDS_OUTCOME = "boolean_value"
# What a builder reads of a patient, so that none of it can be the outcome.
_KNOWN = ("patient_id", "index_time", "sex", "age")
_CENSORED = ("time", "event", "start", "end", "entry", "competing_values")
_MARKERS = ("na_values", "real_values")
# These describe the file of events too.
_SHARED = ("dayfirst", "decimal")
# Above this, the histories probably hold the outcome. A rule of thumb.
_SUSPECT_AUROC = 0.98


class Labelled(NamedTuple):
    """The rows that have an outcome, without its columns; that outcome; and its column's name.

    `y` is 0 or 1, or else a structured array.
    """

    rows: Histories
    y: np.ndarray
    name: str


def outcome_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Part a user's options into those for `with_outcome` and those for the histories' reader."""
    own = {"outcome", "event_values", *_CENSORED, *_MARKERS}
    of_outcome = {name: options[name] for name in options if name in own or name in _SHARED}
    return of_outcome, {name: options[name] for name in options if name not in own}


def is_censored(options: Mapping[str, Any]) -> bool:
    """Tell whether a user's options name a censored outcome."""
    return any(options.get(name) is not None for name in _CENSORED)


def _require_index_time(rows: Histories) -> None:
    """Refuse histories that go on past the time of prediction."""
    table = rows.patients
    has_events = table["patient_id"].isin(rows.events["patient_id"])
    if "index_time" not in table or table["index_time"][has_events].hasnans:
        raise ValueError(
            worded(
                "Each patient needs an index_time, or the models would see the outcome in the "
                "history. Give the patients one, or give {labels}."
            )
        )


def with_outcome(
    rows: Histories, options: Mapping[str, Any], *, is_private: bool = False
) -> Labelled:
    """Read the outcome from the columns of the labels, or else of the patients.

    `options` name a yes-or-no ``outcome``, or a censored one as for `read_table`. Follow-up starts
    at the index_time. If the outcome `is_private`, no row has a say in how another is read.
    """
    _require_index_time(rows)
    rows = copy.copy(rows)
    rows.patients = rows.patients.reset_index(drop=True)
    options = {name: value for name, value in options.items() if value is not None}
    censored = [name for name in _CENSORED if name in options]
    if censored and "outcome" in options:
        raise ValueError(
            f"{argument('outcome')} names a yes-or-no outcome, and {argument(censored[0])} is for "
            "a censored one. Give only one kind."
        )
    read = _censored if censored else _yes_or_no
    rules = _rules(rows, options, is_private)
    lines, y, columns = read(rows, rules, options)
    if len(lines) < len(rows):
        rows = rows[rules.cells.lines.isin(lines)]
    # A plugin's builder may read any of the patients' columns.
    rows.patients = rows.patients.drop(columns=columns)
    return Labelled(rows, y, columns[0])


def with_given_outcome(rows: Histories, y: Any, options: Mapping[str, Any]) -> Labelled:
    """Check an outcome that is given beside the rows, so that no option may name another."""
    for name in options.keys() - _SHARED:
        raise ValueError(f"{argument(name)} finds the outcome in a column, so leave out y.")
    _require_index_time(rows)
    check_consistent_length(rows, y)
    return Labelled(rows, np.asanyarray(y), "")


def tell_if_suspect(auroc: float) -> None:
    """Say if a model of histories is too good to be true."""
    if auroc > _SUSPECT_AUROC:
        fact = "An AUROC this high often means that the histories hold the outcome."
        tell(Note("suspect", fact, "Check that each index_time comes before it.", grave=True))


def _column(rows: Histories, name: str | None) -> str:
    """Return a column of the outcome, as the labels or the patients spell it."""
    names = {column_key(own): own for own in rows.patients}
    column = names.get(column_key(name or _MEDS_OUTCOME))
    if column in _KNOWN:
        raise ValueError(f"The models are given {column!r}, so it cannot be the outcome too.")
    if column is not None:
        return column
    problem = f"There is no column {name!r}."
    if name is None:
        problem = worded("Give the {outcome}, or for a censored one {time} and {event}.")
    if rows._is_labelled:
        problem += " With labels, the outcome must be among them."
    others = [own for own in rows.patients if own not in _KNOWN]
    raise ValueError(f"{problem} {suggestion(name or '', others) if others else ''}".rstrip())


def _yes_or_no(
    rows: Histories, rules: Rules, options: dict[str, Any]
) -> tuple[pd.Index, np.ndarray, list[str]]:
    """Return the rows with an outcome, that outcome, and its column."""
    column = _column(rows, options.get("outcome"))
    given = rules.frame([column], codes=[column])[column].astype(object)
    if "event_values" in options:
        y = parse_events(given, as_list(options["event_values"]), are_public=rules.is_private)
    else:
        y = given.map(bare, na_action="ignore").map(dict.fromkeys(YES, 1) | dict.fromkeys(NO, 0))
        wrong = given[given.notna() & y.isna()]
        if len(wrong):
            raise ValueError(
                f"{column} must be 1 or 0, yes or no, or true or false, but has "
                f"{examples(wrong)}. For another coding, list the values that mean yes in "
                f"{argument('event_values')}."
            )
    count = int(y.isna().sum())
    if count == len(y):
        raise ValueError(f"{column} is empty.")
    if count:
        tell(Note("no outcome", f"Left out {count} rows that have no {column}.", count=count))
    return y.dropna().index, y.dropna().to_numpy(int), [column]


def _censored(
    rows: Histories, rules: Rules, options: dict[str, Any]
) -> tuple[pd.Index, np.ndarray, list[str]]:
    """Return the rows with a usable time and status, their outcome, and its columns."""
    if "event" not in options or not options.keys() & {"time", "end"}:
        raise ValueError(worded("A censored outcome needs {event}, and {time} or {end}."))
    if column_key(options.get("start", "index_time")) not in INDEX_NAMES:
        raise ValueError(worded("Follow-up must start at the index_time. Name that in {start}."))
    named = {name: options[name] for name in (*_CENSORED, "event_values") if name in options}
    if "end" in named:
        named["start"] = "index_time"
    outcome = FollowUp.named(**named)._replace(dayfirst=options.get("dayfirst"))
    ending = [outcome.event, *([outcome.time] if outcome.time else outcome.ends)]
    columns = list(dict.fromkeys(_column(rows, name) for name in ending))
    lines, y = outcome_in(rules, outcome)
    return lines, y, columns


def _rules(rows: Histories, options: dict[str, Any], is_private: bool) -> Rules:
    name = "the table of labels" if rows._is_labelled else "the table of patients"
    cells = Cells.of_frame(rows.patients.drop(columns="patient_id"), name)
    # A file's own lines are gone by now, so an error finds its row by the patient.
    lines = [f"{row} (patient {own})" for row, own in enumerate(rows.groups, 1)]
    cells = replace(cells, lines=pd.Index(lines, name="row"))
    given = {name: options[name] for name in (*_MARKERS, "decimal") if name in options}
    by_cell: dict[str, Any] = {"domains": {}, "decimal": "."} if is_private else {}
    return Rules(cells, **by_cell | given)
