"""From the rows of a file to patients, each once and with a usable outcome."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..containers import CATEGORIES, Entry, record_provenance
from ..files import GAPS, NO, YES, bare, blank_missing, plain, surely_distinct
from ..survival import make_outcome
from ..utils import Note, argument, listing, tell, worded

_DEAD = {"dead", "died", "death", "deceased", "expired"}
_EVENT_WORDS = YES | _DEAD | {"event"}
_CENSORED_WORDS = NO | {"alive", "living", "censored"}
_NO_EVENT = re.compile(r"^(no|not|none|without|alive|living|censored)\b|\bfree\b")
_OPPOSITE, _DEATH = re.compile("censor|cnsr|alive|living|survived"), re.compile("dead|died|death")
_NOT_COMPETING = re.compile(rf"{_NO_EVENT.pattern}|lost|ltf|withdr|migrat|moved|remission")
_FEW = 5


def parse_events(
    cells: pd.Series,
    event_values: Iterable[Any] | None,
    competing_values: Iterable[Any] | None = (),
) -> pd.Series:
    """Return 1 for an event, 2 for a competing one, 0 for censored and NaN for unknown.

    If `competing_values` is None, nobody has said whether there are any.
    """
    codes, written = pd.factorize(cells)
    status = pd.Series(
        [None if bare(text) in GAPS else bare(text) for text in written], dtype=object
    )
    found = sorted(status.dropna().unique())
    competing = {bare(value) for value in competing_values or ()}
    if absent := competing - set(found):
        raise ValueError(
            f"{argument('competing_values')} lists {listing(sorted(absent))}, but column "
            f"{cells.name!r} has {listing(found)}. List only values that occur."
        )
    if event_values is None:
        found = [text for text in found if text not in competing]
        events, censored = ({text for text in found if _meaning(text) == one} for one in "10")
        if not set(found) <= events | censored:
            raise ValueError(
                f"Column {cells.name!r} has the values {listing(found)}, so it is unclear which "
                f"mean an event. List those in {argument('event_values')}, and any that rule the "
                f"event out in {argument('competing_values')}; the rest then count as censored."
            )
        taken = YES & set(found)
        if taken and _OPPOSITE.search(plain(cells.name)):
            fact = f"Took {listing(taken)} in column {cells.name!r} for the event, although the "
            _doubt_status(fact + "name suggests the opposite.", cells)
    else:
        events = {bare(value) for value in event_values}
        if not events or not events <= set(found):
            raise ValueError(
                f"event_values lists {listing(sorted(events))}, but column {cells.name!r} has "
                f"{listing(found)}. List only values that occur."
            )
        if events & competing:
            raise ValueError(
                f"{listing(sorted(events & competing))} cannot be the event and compete with it."
            )
        rest = set(found) - events - competing
        if events & _DEAD and (others := _DEAD & rest):
            taken_for = f"Took {listing(sorted(others))} in column {cells.name!r} for censored."
            _doubt_status(taken_for, cells)
        elif competing_values is None and len(rest) > 1:
            _doubt_censoring(rest, cells)
    values = (status.isin(events) + 2.0 * status.isin(competing)).mask(status.isna())
    return pd.Series(np.r_[values, np.nan][codes], cells.index, name=cells.name)


def _doubt_censoring(statuses: set[str], cells: pd.Series) -> None:
    if others := sorted(s for s in statuses if _meaning(s) != "0" and not _NOT_COMPETING.search(s)):
        fact = (
            f"Took {listing(others)} in column {cells.name!r} for censored. If that is a competing "
            "event, such as death before relapse, this overstates the risk."
        )
        advice = "List such values in {competing_values}, or give it an empty list."
        tell(Note("competing events", fact, advice, columns=(cells.name,), grave=True))


def _meaning(status: str) -> str | None:
    """Return "1" for a word for the event, "0" for one for censoring, and else None."""
    # cBioPortal writes a status as 1:DECEASED or 0:DiseaseFree.
    if status in _EVENT_WORDS or re.match("1: ?[a-z]", status):
        return "1"
    return "0" if status in _CENSORED_WORDS or re.match("0: ?[a-z]", status) else None


def statuses(
    cells: pd.Series, entry: Entry | None, event_values: Any, competing_values: Any, strict: bool
) -> tuple[pd.Series, Any, Any]:
    """Return a coded status in terms that `parse_events` understands, or ask for the event's."""
    if entry is not None and competing_values:
        if event_values is None:
            raise ValueError(
                worded("With {dictionary} and {competing_values}, list the {event_values}.")
            )
        competing_values = _statuses(cells, entry, competing_values, strict)[1]
    return *_statuses(cells, entry, event_values, strict), competing_values


def _statuses(
    cells: pd.Series, entry: Entry | None, event_values: Any, strict: bool
) -> tuple[pd.Series, Any]:
    if entry is None:
        return cells, event_values
    labels, is_category = cells, entry.type in CATEGORIES
    if entry.values:
        entry = replace(entry, type="category")
        labels = entry.read(cells, None, strict=strict and is_category).astype(object)
    if event_values is not None:
        return labels, [entry.finder()(str(value)) or value for value in event_values]
    seen = {text: bare(text) for text in labels.dropna().unique() if bare(text) not in GAPS}
    words = {bare(code): bare(label) for code, label in entry.shown.items()}
    words = {code: word for code, word in words.items() if word not in (code, *GAPS)}
    # Beside a word, a bare 1 is the event only if the words follow that rule too.
    is_mixed = bool({"0", "1"} & set(seen.values()))
    if not all(
        _meaning(word) and (_meaning(word) == c or not is_mixed) for c, word in words.items()
    ):
        denies = {code: bool(_NO_EVENT.search(word)) for code, word in words.items()}
        if denies != {"0": True, "1": False}:
            raise ValueError(
                f"Column {cells.name!r} has the values {listing(seen)}, so it is unclear which "
                f"mean an event. List those in {argument('event_values')}; the rest then count as "
                "censored."
            )
        return labels.replace(
            {label: code for code, label in entry.shown.items() if code in words}
        ), None
    if (
        YES & set(seen.values())
        and _OPPOSITE.search(plain(entry.label))
        and not _DEATH.search(plain(entry.label))
    ):
        fact = f"Took {listing(YES & set(seen.values()))} in column {cells.name!r} for the event, "
        _doubt_status(fact + f"although its label is {entry.label!r}.", cells)
    return labels, None


def _doubt_status(fact: str, cells: pd.Series) -> None:
    advice = "List the values that mean the event in {event_values}."
    tell(Note("doubtful status", fact, advice, columns=(cells.name,), grave=True))


def with_usable_outcome(
    X: pd.DataFrame,
    event: pd.Series,
    time: pd.Series,
    file_name: str,
    n_rows: int,
    has_competing: bool = False,
    entry: pd.Series | None = None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return ``(X, y)`` for the patients with a status and some follow-up; count the rest.

    An event on day zero counts. A patient who is censored on day zero was never followed.
    """
    is_timed = (time > 0) | ((time == 0) & (event > 0))
    faults = {
        "with no time": time.isna(),
        "with a time of zero": (time == 0) & ~is_timed,
        "with a negative time": time < 0,
        "with no status": is_timed & event.isna(),
    }
    if entry is not None:
        is_known = is_timed & event.notna()
        faults["with no entry time"] = is_known & entry.isna()
        faults["who left no later than they entered"] = is_known & (entry > 0) & (entry >= time)
    usable = ~np.any(list(faults.values()), axis=0)
    counts = ", ".join(f"{rows.sum()} {fault}" for fault, rows in faults.items() if rows.any())
    if not usable.any():
        raise ValueError(f"No patient in {file_name} has a usable outcome: {counts}.")
    if (event[usable] == 1).all() and (event[~usable] != 1).sum() >= max(_FEW, len(X) / 10):
        raise ValueError(
            f"In {file_name}, every patient with a usable outcome had the event, and the rest "
            f"would be left out: {counts}. If those are the survivors, give them a status such as "
            f"0, and a time, or list a date of last contact second in {argument('end')}."
        )
    if n_out := int((~usable).sum()):
        fact = (
            f"Left out {n_out} of {len(X)} patients in {file_name} without a usable time or "
            f"status: {counts}. {(event[~usable] == 1).sum()} of them had the event."
        )
        tell(Note("no outcome", fact, count=n_out))
    kept = X if usable.all() else X[usable]
    left_out = {fault: int(rows.sum()) for fault, rows in faults.items() if rows.any()}
    record_provenance(kept, rows=n_rows, patients=len(X), left_out=left_out)
    status = event[usable]
    # Whoever was under observation before the clock started is at risk from its start.
    more = {} if entry is None else {"entry": entry[usable].clip(lower=0)}
    more |= {"competing": status == 2} if has_competing else {}
    return kept, make_outcome(status == 1, time[usable], **more)


def one_row_each(
    cells: pd.DataFrame, patient: pd.Series, remedy: str, no_id: Collection[str] = ()
) -> pd.DataFrame:
    """Merge the rows of each patient, which must agree. A marker in `no_id` joins no rows."""
    if patient.isna().any():
        raise ValueError(
            f"Column {patient.name!r} identifies patients, but is empty on line "
            f"{patient.index[patient.isna()][0]}. Fill it in or remove the row."
        )
    if surely_distinct(patient):
        return cells
    groups, ids = pd.factorize(patient)
    if len(ids) < len(patient) and no_id:
        is_unknown = blank_missing(patient, no_id).isna().to_numpy()
        groups = pd.factorize(np.where(is_unknown, -1 - np.arange(len(groups)), groups))[0]
    if groups.max() + 1 == len(patient):
        return cells
    by_patient, firsts = cells.groupby(groups), patient[~pd.Index(groups).duplicated()]
    differs = by_patient.nunique() > 1
    if differs.any(axis=None):
        conflicts = differs[differs.any(axis=1)]
        first, columns = firsts.iloc[conflicts.index[0]], conflicts.columns[conflicts.iloc[0]]
        raise ValueError(
            f"{len(conflicts)} patients have rows that disagree: {patient.name} {first!r} differs "
            f"in {listing(columns)}. " + remedy
        )
    # Each patient keeps the line number of their first row, for later messages.
    return by_patient.first().set_axis(firsts.index)


def tell_merged(n_rows: int, key: str, file_name: str) -> None:
    """Say how many rows `one_row_each` merged."""
    fact = f"Merged {n_rows} rows that repeat a {key} in {file_name}."
    tell(Note("rows merged", fact, columns=(key,), count=n_rows))
