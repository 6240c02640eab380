"""From a file's cells to ``(X, y)``. Every reader of a table with a row a patient ends here."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ...containers import count_patients, names_patient, record_provenance
from ...dictionary import record_entries, with_real_values
from ...files import IN_WORDS, MISSING, blank_missing, find_columns, require_own_order
from ...utils import Note, as_list, listing, tell
from ._by_cell import require_single_rows
from ._follow_up import FollowUp
from ._identifiers import copies, identifier_columns, identifiers_by_name
from ._intervals import check_entry, find_intervals, opening_column
from ._patients import one_row_each, with_usable_outcome
from ._rules import Rules

AS_GROUPS = (
    "To study all the rows, read them with patient_id=None, and give the patient's column to "
    "privacy_study as its groups."
)
# Rules of thumb. In so many of a file's first columns, the patient of an interval is sought.
_ID_COLUMNS = 50
# In fewer rows than this, any two that are equal are worth a note.
_FEW_ROWS = 20


class NoFeatureError(ValueError):
    """A file has only the outcome."""


def cohort_of(
    rules: Rules,
    outcome: FollowUp,
    features: Iterable[str] | None,
    patient_id: str | None = "auto",
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return ``(X, y)`` from a file's cells, as `read_table` describes."""
    cells = rules.cells
    outcome = outcome.spelt_as(cells)
    listed = None if features is None else _listed(rules, as_list(features))
    ids = _identifiers(rules, outcome, listed or [])
    key = _key(rules, patient_id, ids)
    named_key = None if patient_id == "auto" else key

    opening = opening_column(cells, outcome)
    intervals = None
    # With a named entry and no id, each interval stays a row, as for a feature that changes.
    if opening and (patient_id or not outcome.entry):
        candidates = [key, *ids]
        if not rules.by_cell and patient_id in ("auto", None):
            candidates += [*identifiers_by_name(cells), *cells.names[:_ID_COLUMNS]]
        intervals = find_intervals(rules, outcome, opening, candidates, key)
    if intervals:
        key = intervals.key
        if outcome.time:
            outcome = outcome._replace(entry=opening)

    columns = _feature_columns(rules, listed, outcome.columns, key, ids)
    used = _used_cells(rules, outcome, columns, key)
    if not intervals:
        used = _merged(used, rules, key, has_features=bool(columns))
        others = [name for name in ids if name != key]
        if rules.by_cell and patient_id == "auto" and others:
            require_single_rows(cells.on(used.index), outcome.ending, others)

    events, times, entry = outcome.read(used, rules)
    if intervals:
        events, times, entry = intervals.joined(used[columns], events, times, entry)
        used = used.loc[events.index]
    elif outcome.time is not None:
        check_entry(cells, outcome, opening, times, rules.mark)
    if outcome.time in rules.declared and rules.declared[outcome.time].type == "number":
        rules.typed(times.rename(outcome.time))  # It tells of any outside their range.

    X = _table(rules, used, columns, key, is_key_named=key == named_key)
    record_provenance(X, time_unit=_time_unit(rules, outcome))
    unused_key = _key(rules, "auto", ids) if key is None else None
    if unused_key:
        # Its rows are not merged, and a privacy guarantee must know that they are not patients.
        n_patients = count_patients(pd.DataFrame(index=X.index), cells[unused_key][used.index])
        if n_patients < len(X):
            record_provenance(X, identified=n_patients)
    X = with_real_values(X, rules.settled_values(outcome.time))
    has_competing = bool(outcome.competing_values)
    return with_usable_outcome(X, events, times, cells.file, len(cells), has_competing, entry)


def outcome_in(rules: Rules, outcome: FollowUp) -> tuple[pd.Index, np.ndarray]:
    """Return the rows that have a usable outcome, and that outcome. No rows are joined."""
    cells = rules.cells
    outcome = outcome.spelt_as(cells)
    events, times, entry = outcome.read(_used_cells(rules, outcome, [], None), rules)
    if outcome.time is not None:
        check_entry(cells, outcome, None, times, rules.mark)
    rows = pd.DataFrame(index=cells.lines)
    record_provenance(rows, by_cell=rules.by_cell)
    has_competing = bool(outcome.competing_values)
    rows, y = with_usable_outcome(rows, events, times, cells.file, len(cells), has_competing, entry)
    return rows.index, y


def tell_not_baseline(names: list[str]) -> None:
    """Name the columns that a standard's reader left out of its default features, if any."""
    if names:
        fact = f"Left out {listing(names, 20)}, which may not be known at baseline."
        tell(Note("not baseline", fact, "{features} can name them.", columns=tuple(names)))


def _listed(rules: Rules, features: list[str]) -> list[str]:
    """Return the file's spelling of the features that the user listed."""
    # A study lists a column of words, which comes with its column of amounts.
    made = {f"{name}{IN_WORDS}" for name in features}.difference(rules.cells)
    own = [name for name in features if name not in made]
    return find_columns(rules.cells, own, rules.cells.file) + sorted(rules.as_lists)


def _used_cells(
    rules: Rules, outcome: FollowUp, features: list[str], key: str | None
) -> pd.DataFrame:
    """Return the features and the outcome's columns, with NaN for what is missing."""
    names = [*features, *outcome.columns]
    dates = outcome.instants if outcome.ends else []
    durations = [] if outcome.ends else outcome.instants
    used = rules.frame(names, codes=[outcome.event], dates=dates, times=durations)
    rules.require_certain([*used, key] if key else used)
    if rules.by_cell and outcome.dayfirst is None:
        require_own_order(used[dates], rules.cells.file)
    return used


def _table(
    rules: Rules, used: pd.DataFrame, features: list[str], key: str | None, is_key_named: bool
) -> pd.DataFrame:
    """Return the typed features, indexed by patient, with the record of how they were read."""
    X = rules.table(used, features).rename(columns=rules.names)
    if key is None:
        X.index = pd.RangeIndex(len(X))
    else:
        labels = rules.cells[key] if len(X) == len(rules.cells) else rules.cells[key][X.index]
        X.index = pd.Index(labels.array, name=rules.names.get(key, key))
    # A draft picks its key by the rows. If the user has named the key, that row has no say.
    is_unused = is_key_named and key in rules.declared and rules.declared[key].is_from_data
    described = rules.described([key, *features] if key and not is_unused else features)
    record_entries(X, described)
    # A draft's types and values were taken from all the rows.
    is_drafted = any(entry.is_from_data for entry in described.values())
    record_provenance(X, by_cell=rules.by_cell and not is_drafted)
    return X


def _time_unit(rules: Rules, outcome: FollowUp) -> str:
    entry = rules.declared.get(outcome.timing[-1]) if outcome.timing else None
    if entry is None:
        return ""
    return "days" if entry.type == "date" else entry.unit


def _identifiers(rules: Rules, outcome: FollowUp, listed: list[str]) -> list[str]:
    """Return the columns that identify patients or rows, with the likeliest key first."""
    cells = rules.cells
    asked_for = {outcome.event, *rules.as_text, *listed, *rules.domains}
    if not rules.by_cell:
        return [name for name in identifier_columns(cells, outcome.ending) if name not in asked_for]
    declared = [name for name, entry in rules.declared.items() if entry.type == "identifier"]
    named = [name for name in identifiers_by_name(cells) if name not in rules.declared]
    # Whoever groups by the dictionary's key wants no other in its place.
    if declared and declared[0] in listed:
        return []
    return [name for name in declared + named if name not in asked_for]


def _key(rules: Rules, patient_id: str | None, ids: list[str]) -> str | None:
    """Return the column that names the patients, if any does."""
    if patient_id == "auto":
        if rules.by_cell:
            # By its name alone, a hospital_id must not merge rows.
            ids = [name for name in ids if name in rules.declared or names_patient(name)]
        patient_id = ids[0] if ids else None
    return find_columns(rules.cells, [patient_id], rules.cells.file)[0] if patient_id else None


def _merged(used: pd.DataFrame, rules: Rules, key: str | None, has_features: bool) -> pd.DataFrame:
    cells = rules.cells
    if key is None:
        if has_features:
            _warn_of_copies(used, cells.file)
        return used
    patient = blank_missing(cells[key], MISSING) if rules.by_cell else cells[key]
    return one_row_each(used, patient, AS_GROUPS, MISSING, among=cells, file_name=cells.file)


def _feature_columns(
    rules: Rules, listed: list[str] | None, outcome: list[str], key: str | None, ids: list[str]
) -> list[str]:
    cells = rules.cells
    if listed == []:
        return []
    if listed is None and rules.dictionary is not None:
        listed = rules.features([*outcome, key or ""])
    elif listed is None:
        # Without a key the caller groups by the patient's id, so that one stays.
        stays = [key] if key or rules.by_cell else ids[:1]
        others = [name for name in ids if name not in stays]
        if others:
            fact = f"Left out the identifiers {listing(others)} of {cells.file}."
            tell(Note("identifier", fact, columns=tuple(others)))
        n_unnamed = cells.n_unnamed()
        if n_unnamed:
            fact = f"Left out the columns of {cells.file} that have no name ({n_unnamed})."
            advice = "If the header has two rows or merged cells, put every name in its last row."
            tell(Note("unnamed columns", fact, advice, grave=bool(n_unnamed > 1)))
        taken = {"", key, *others, *outcome, *rules.fixed}
        listed = find_columns(cells, (name for name in cells if name not in taken), cells.file)
    rules.require_declared(listed)
    leaked = [name for name in listed if name in outcome]
    if leaked:
        raise ValueError(f"{listing(leaked)} is the outcome, so it cannot be a feature too.")
    if not listed and not rules.by_cell:
        raise NoFeatureError(f"{cells.file} has no feature: no column beside {listing(outcome)}.")
    return list(dict.fromkeys(listed))


def _warn_of_copies(cells: pd.DataFrame, file_name: str) -> None:
    found = cells.index[copies(cells[name] for name in reversed(cells.columns))]
    if len(found) and len(found) > _copies_by_chance(cells):
        fact = (
            f"{len(found)} rows of {file_name} equal an earlier row in features and outcome, "
            f"first on line {found[0]}. They are kept as other patients. If they are not, the "
            "results will look better than they are."
        )
        advice = "Name the column that identifies patients in {patient_id}."
        tell(Note("repeats", fact, advice, count=len(found)))


def _copies_by_chance(cells: pd.DataFrame) -> float:
    """Return how many equal rows a coarse table may have, though they are different patients."""
    if len(cells) < _FEW_ROWS:
        return 0
    rng = np.random.default_rng(0)
    expected = len(copies(own.iloc[rng.permutation(len(own))] for _, own in cells.items()))
    # A rule of thumb: columns that go together, like time and status, make more than chance.
    return 3 * expected + 4 * np.sqrt(expected)
