"""The rows to validate on, the patient of each, and how they differ from the training rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from ...cohort import as_follow_up, features_named, read_cohort, require_file, subgroup_members
from ...containers import as_pandas, is_frame, label, patient_numbers, provenance
from ...dictionary import (
    flat_values,
    require_settled_features,
    require_settled_outcome,
    with_real_values,
)
from ...files import IN_WORDS, Cells, Where, column_key, find_columns, is_path, plain
from ...readers import chosen_rows
from ...survival import HorizonRisk, Outcome, final_step, is_outcome
from ...utils import Note, argument, as_list, tell
from .._expected import Expected, expected_columns
from .._predict import is_blank, patients_for
from .._training_table import are_training_patients

# The arguments for reading a file that a DataFrame takes too.
_ALSO_FOR_TABLES = ("where", "na_values", "real_values")
_TRAINING = Note(
    "training patients",
    "These are the training patients, on whom the model was fitted. So the figures flatter it, and "
    "are no validation.",
    "Give another cohort, or cross-validate on this one with a study.",
    grave=True,
)
# The units of time that are known to differ from each other.
_UNITS = {"hour", "day", "week", "month", "year"}

# A measure's name, its figure in training and here, and their difference.
Difference = tuple[str, float, float, float]
# The rows of each column and value.
Members = dict[tuple[str, str], np.ndarray]


class ForTable(NamedTuple):
    """The arguments of `validate` for a table, with the last time to score."""

    horizon: float | None
    dictionary: Any
    groups: Any
    accept_shift: Iterable[str]


class NewPatients(NamedTuple):
    """Rows with their outcome, their patient's number, and a risk for each of the model's times."""

    outcome: Outcome
    is_yes_or_no: bool
    patients: np.ndarray
    risks: np.ndarray
    members: Members
    is_training: bool
    differences: pd.DataFrame


def scored_table(
    model: Any,
    X: Any,
    y: Any,
    asked: ForTable,
    subgroups: Any,
    reading: dict[str, Any],
    risks: Callable[[Any, Any], np.ndarray],
    caller: Any,
) -> NewPatients:
    """Read a file, or a table beside its `y`, and give each row its `risks`."""
    is_file = is_path(X)
    if is_file == (y is not None):
        raise ValueError("Give a table with y, or a file without y. make_outcome builds a y.")
    training = getattr(model, "reading_", {})
    if "real_values" in training:
        reading["real_values"] = training["real_values"] + flat_values(reading.get("real_values"))
    if is_file:
        if asked.groups is not None:
            reading["groups"] = asked.groups
        X, y, groups = _read(model, Path(X), asked.horizon, asked.dictionary, subgroups, reading)
        outcome = either_outcome(y)
    else:
        X, outcome, groups = _of_table(X, y, asked.groups, reading.get("where"), asked.dictionary)
        require_file([key for key in reading if key not in _ALSO_FOR_TABLES], caller)
        X = with_real_values(X, flat_values(reading.get("real_values")))
        require_settled_outcome(X, outcome.time, ~outcome.ended)
    patients = _patients_of(X, groups)
    if is_outcome(y):
        require_same_outcome(model, X, outcome, reading)
    # Subgroups may be named among columns that the model does not read.
    given = X
    changes = pd.DataFrame()
    is_known = np.ones(len(outcome), bool)
    if is_frame(X) and hasattr(model, "feature_names_in_"):
        markers = flat_values(reading.get("na_values"))
        X = patients_for(model, X, None, markers, asked.dictionary, None, asked.accept_shift)[0]
        if not is_file:
            X.attrs = given.attrs  # They hold its real values.
            require_settled_features(X)
        is_known = ~is_blank(X)
        changes = differences(X[is_known], expected_columns(model), training)
    is_training = are_training_patients(model, X, outcome)
    if is_training:
        tell(_TRAINING)
    if not is_known.all():
        count = int((~is_known).sum())
        fact = f"Left out {count} patients of whom nothing is known."
        tell(Note("no features", fact, count=count))
        given, X = given[is_known], X[is_known]
        outcome, patients = outcome[is_known], patients[is_known]
    members = {}
    if is_frame(X):
        table = X if subgroups is None else pd.DataFrame(given)
        members = subgroup_members(table, features_named(table, subgroups), list(X))
    found = risks(model, X)
    return NewPatients(outcome, not is_outcome(y), patients, found, members, is_training, changes)


def either_outcome(y: Any) -> Outcome:
    """Check a censored outcome or a yes-or-no one."""
    return Outcome.of(y) if is_outcome(y) else as_follow_up(y)


def _read(
    model: Any, file: Path, horizon: Any, dictionary: Any, subgroups: Any, reading: dict[str, Any]
) -> tuple[pd.DataFrame, Any, Any]:
    """Return the features, the outcome and any groups. Codes and words stay as they are written."""
    expected = expected_columns(model)
    with_words = [name for name in expected if f"{name}{IN_WORDS}" in expected]
    for name in with_words:
        del expected[name + IN_WORDS]
    features = list(dict.fromkeys([*expected, *as_list(subgroups or [])]))
    if dictionary is None and reading.keys() & {"time", "start", "outcome"}:
        joined = set(map(column_key, reading.get("codes") or ()))
        in_file = [name for name in expected if column_key(name) not in joined]
        numeric = [
            name for name in in_file if expected[name].categories is None and name not in with_words
        ]
        kept = getattr(model, "reading_", {})
        reading = reading | {
            "categorical": [name for name in in_file if name not in numeric],
            "numeric": numeric,
            "na_values": [*kept.get("na_values", []), *flat_values(reading.get("na_values", []))],
        }
    found = read_cohort(file, horizon=horizon, features=features, dictionary=dictionary, **reading)
    return found.X, found.y, found.groups


def _of_table(
    X: Any, y: Any, groups: Any, where: Where | None, dictionary: Any
) -> tuple[Any, Outcome, Any]:
    """Return the rows that `where` keeps, with their outcome and any groups."""
    outcome = either_outcome(y)
    X = as_pandas(X) if is_frame(X) else X
    if not is_frame(X) and (where is not None or isinstance(groups, str)):
        name = argument("groups" if where is None else "where")
        raise ValueError(f"{name} names columns, so it needs a DataFrame or a file.")
    if isinstance(groups, str):
        groups = X[find_columns(X, [groups], "The table")[0]]
    check_consistent_length(X, outcome.time, groups)
    if where is None:
        return X, outcome, groups
    rows = chosen_rows(Cells.of_frame(X), where, dictionary).lines.to_numpy()
    return X.iloc[rows], outcome[rows], None if groups is None else np.asarray(groups)[rows]


def require_same_outcome(model: Any, X: Any, outcome: Outcome, reading: dict[str, Any]) -> None:
    """Refuse an outcome that is known to mean something else than it did in training."""
    old = getattr(model, "reading_", {}).get("time_unit", "")
    new = provenance(X).time_unit if is_frame(X) else ""
    if len({plain(unit).removesuffix("s") for unit in (old, new)} & _UNITS) > 1:
        raise ValueError(
            f"The model counts time in {old}, and these patients' times are in {new}. Convert them."
        )
    last = final_step(model)
    is_settled = outcome.competing is not None or reading.get("competing_values") is not None
    if isinstance(last, HorizonRisk) and last._has_competing and not is_settled:
        raise ValueError(
            "The model allows for competing events, but this outcome has none. If they were taken "
            "for censoring, the observed risk would be too high. List their statuses in "
            f"{argument('competing_values')}, or give it an empty list. Beside a DataFrame, mark "
            "them in make_outcome's competing."
        )


def _patients_of(X: Any, groups: Any) -> np.ndarray:
    """Return the number of each row's patient."""
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    return patient_numbers(X if is_frame(X) else pd.DataFrame(index=range(n_rows)), groups)


def differences(
    X: pd.DataFrame, expected: dict[str, Expected], training: Mapping[str, Any]
) -> pd.DataFrame:
    """Return a row for each mean and share. `training` is what `fit` noted of its table.

    A `difference` is in standard deviations of training.
    """
    rows = []
    for name, column in expected.items():
        if column.is_used:
            rows += [(name, *row) for row in _of_column(X[name], column, training)]
    return pd.DataFrame(rows, columns=["column", "measure", "training", "here", "difference"])


def _of_column(
    column: pd.Series, expected: Expected, training: Mapping[str, Any]
) -> Iterator[Difference]:
    faults = {"share missing": column.isna()}
    if expected.categories is None:
        # The encoder's figures count each gap as the median, so they come second.
        encoded = expected.mean, expected.spread
        mean, spread = training.get("moments", {}).get(column.name, encoded)
        yield "mean", mean, column.mean(), (column.mean() - mean) / (spread or 1)
        faults["share out of range"] = expected.is_far(column)
    else:
        if not (expected.is_list or expected.codes):
            shares = training.get("shares", {}).get(column.name, {})
            yield from _shares(column, expected.categories, shares)
        faults["share unknown to the model"] = expected.is_unknown(column)
    for measure, is_faulty in faults.items():
        if is_faulty.any():
            yield measure, np.nan, is_faulty.mean(), np.nan


def _shares(
    column: pd.Series, categories: list[Any], shares: Mapping[str, float]
) -> Iterator[Difference]:
    for category in filter(pd.notna, categories):
        old = shares.get(label(category), np.nan)
        new = (column == category).mean()
        spread = np.sqrt((old * (1 - old) + new * (1 - new)) / 2)
        yield f"share {label(category)}", old, new, (new - old) / (spread or 1)
