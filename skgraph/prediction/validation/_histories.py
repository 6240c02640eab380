"""The histories to validate on, and whether the model has met their patients."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ...cohort import (
    features_named,
    outcome_options,
    splits_of,
    subgroup_members,
    with_given_outcome,
    with_outcome,
)
from ...containers import Histories, patient_marks, share_seen
from ...readers import HELD_OUT
from ...survival import is_outcome, parts_of
from ...utils import Note, tell
from .._histories import new_histories, seen_by
from .._predict import history_risks
from ._cohort import NewPatients, either_outcome, require_same_outcome

# Whoever gives one of these describes the outcome anew.
_COLUMNS = {"outcome", "time", "event", "end"}


def scored_histories(
    model: Any,
    source: Any,
    y: Any,
    labels: Any,
    subgroups: Any,
    options: dict[str, Any],
    risks: Callable[[Any, Any], np.ndarray],
    caller: Any,
) -> NewPatients:
    """Read histories with their outcome, and give each row its `risks`."""
    training = getattr(model, "reading_", {})
    of_outcome, of_reader = outcome_options(options)
    rows = new_histories(model, source, labels, of_reader, caller)
    if y is not None:
        rows, y, _ = with_given_outcome(rows, y, of_outcome)
    else:
        if not _COLUMNS & of_outcome.keys():
            of_outcome = training.get("outcome", {}) | of_outcome
        rows, y, _ = with_outcome(rows, of_outcome)
    is_scored = _to_score(rows, training.get("seen"))
    if not is_scored.all():
        rows, y = rows[is_scored], y[is_scored]
    outcome = either_outcome(y)
    if is_outcome(y):
        require_same_outcome(model, None, outcome, of_outcome)
    is_training = _tell_overlap(model, rows)
    people = rows.patients
    usual: list[Any] = [name for name in ("age", "sex") if name in people]
    members = subgroup_members(people, features_named(people, subgroups), usual)
    found = history_risks(model, rows, risks)
    patients = pd.factorize(rows.groups)[0]
    no_table = pd.DataFrame()
    return NewPatients(outcome, not is_outcome(y), patients, found, members, is_training, no_table)


def _to_score(rows: Histories, seen: list[bytes] | None) -> np.ndarray:
    """Mark a dataset's held-out rows; or all, if the model is known not to have met the others."""
    is_held_out = (splits_of(rows) == HELD_OUT).to_numpy()
    everyone = np.ones(len(rows), bool)
    if is_held_out.all() or not is_held_out.any():
        return everyone
    if seen and not share_seen(seen, patient_marks(rows[~is_held_out])):
        return everyone
    count = len(set(rows.groups[is_held_out]))
    fact = f"The dataset has a split, so only its {count} held_out patients are scored."
    advice = "If the model met none of the others, give the labels a column split of held_out."
    tell(Note("split", fact, advice, count=count))
    return is_held_out


def _tell_overlap(model: Any, rows: Histories) -> bool:
    """Say if any step learnt from these patients. Return whether the model learnt their outcome."""
    marks = patient_marks(rows)
    # A frozen step is not among these parts.
    is_frozen = len([*parts_of(model)]) < len([*parts_of(model, frozen=True)])
    seen = getattr(model, "reading_", {}).get("seen", [])
    if not is_frozen:
        seen = [*seen, *seen_by(model)]
    if not seen:
        fact = "This model keeps no trace of its training patients, so skgraph cannot notice them."
        tell(Note("unknown patients", fact, "If any are among these, the figures flatter it."))
    share = share_seen(seen, marks)
    if share:
        fact = (
            f"About {share:.0%} of these are training patients, on whom the model was fitted. So "
            "the figures flatter it, and are no validation."
        )
        advice = "Give other patients, or cross-validate on these with evaluate."
        tell(Note("training patients", fact, advice, grave=True))
        return True
    share = share_seen(seen_by(model), marks)
    if share:
        fact = (
            f"The embedder learnt from the histories of about {share:.0%} of these patients, "
            "perhaps from past their index_time too. That can flatter the figures."
        )
        tell(Note("embedded patients", fact, grave=True))
    return False
