"""Finding what would flatter a model, before any is fitted."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..containers import (
    DATES,
    MOST_CODES,
    Codes,
    Ontology,
    factorize,
    feature_sign,
    names_patient,
    ontologies_by_column,
    patient_numbers,
    select_columns,
)
from ..dictionary import require_settled_features, require_settled_outcome
from ..survival import n_patients
from ..utils import Note, tell
from ._cohort import Cohort
from ._signals import (
    censoring_predictors,
    certain_events,
    outcome_auc,
    timing_pairs,
    with_telling_codes,
)

# Rules of thumb. One column's AUC is suspect from the first of these, and a leak from the second.
_SUSPECT_AUC, _LEAKING_AUC = 0.9, 0.95
# A flag is a leak if it marks so many patients, and all of them had the event.
_MANY_MARKED = 50
# With fewer patients on either side of the horizon, scores are mostly noise.
_FEW_EVENTS = 30
# Rows are one patient's if they differ less than this share of what any two rows do.
_ALIKE = 0.6
# Enough for a steady mean of a small count.
_SHUFFLES = 10
_FLATTERS = "so one patient may be both learnt from and scored, which flatters every model"
_TO_KEEP = "To keep one, name it in {keep}."
# By check, and by whether the columns are left out: what is said of them, and the advice.
_NOTES = {
    ("identifier", True): ("Left out because they look like identifiers or dates", _TO_KEEP),
    ("identifier", False): ("Kept, although they look like identifiers or dates", ""),
    ("outcome", True): ("Left out because alone they give away who had the event", _TO_KEEP),
    ("outcome", False): (
        "These columns nearly give away who had the event",
        "If they were recorded after baseline the scores mean nothing: list the {features} "
        "without them.",
    ),
    ("censoring", True): (
        "Left out because they predict censoring, which passes for accuracy",
        "To keep them, set {keep_censoring_predictors}.",
    ),
    ("censoring", False): (
        "Kept on request, although they predict censoring and so flatter the scores",
        "",
    ),
}


class _Finding(NamedTuple):
    check: str
    column: Hashable
    left_out: bool
    evidence: str


def check_cohort(
    X: Any, y: Any, *, horizon: float, groups: Any = None, parents: Any = None
) -> pd.DataFrame:
    """Look for what would flatter a model's scores, as a study does before it fits.

    The checks never see a model. Passing them does not show that every feature was known at
    baseline.

    Parameters
    ----------
    X : DataFrame
        The features, a row a patient.
    y : structured array
        Event and time.
    horizon : float
        The time by which the event is to be predicted.
    groups : array-like, optional
        What will keep rows in one fold. Patients who repeat within a group are no fault.
    parents : dict, optional
        The ontology of some columns, as in :func:`privacy_study`. Its groups are checked too.

    Returns
    -------
    DataFrame
        A row for each finding, or none. ``check`` is "identifier", "outcome", "censoring",
        "repeats" or "events"; ``column`` is missing if the finding is about none; ``left_out``
        tells whether a study leaves it out; ``evidence`` is what was measured; and ``message``
        says what to do.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(300, random_state=0)
    >>> X = X.assign(mrn=range(300), cause=[["", "relapse"][dead] for dead in y["event"].tolist()])
    >>> sg.check_cohort(X, y, horizon=1096)[["check", "column", "left_out", "evidence"]]
            check column  left_out  evidence
    0  identifier    mrn      True  its name
    1     outcome  cause      True  AUC 1.00
    """
    cohort = Cohort.of(X, y, horizon, groups)
    found = _findings(cohort, ontologies_by_column(parents, cohort.X))
    return found.assign(message=found["message"].map(str).astype(object))


def _findings(cohort: Cohort, ontologies: Mapping[Hashable, Ontology]) -> pd.DataFrame:
    """Return the table of `check_cohort`, with each message still a Note."""
    X, outcome = cohort.X, cohort.outcome
    signs = {name: feature_sign(column) for name, column in X.items()}
    identifiers = {name: sign for name, sign in signs.items() if sign}
    found = [_Finding("identifier", name, True, sign) for name, sign in identifiers.items()]
    found += _leaks(cohort, X[[name for name in X if name not in identifiers]], ontologies)
    rows = [(*own, _note(own.check, own.left_out, [(own.column, own.evidence)])) for own in found]
    for note in _repeats(X, outcome.time, identifiers, cohort.units):
        rows.append((note.kind, next(iter(note.columns), None), False, f"{note.count} rows", note))
    for note in _few_events(cohort):
        rows.append((note.kind, None, False, f"{note.count} patients", note))
    columns = [*_Finding._fields, "message"]
    return pd.DataFrame(rows, columns=columns, dtype=object).astype({"left_out": bool})


def _leaks(
    cohort: Cohort, features: pd.DataFrame, ontologies: Mapping[Hashable, Ontology]
) -> list[_Finding]:
    """Find the features that give away the outcome, or predict censoring."""
    outcome, horizon = cohort.outcome, cohort.horizon
    rest, codes = with_telling_codes(features, outcome, horizon, ontologies)
    certain = certain_events(rest, outcome.event)
    found = []
    for name, auc in outcome_auc(rest, outcome, horizon).items():
        size, is_flag = certain.get(name, (0, False))
        is_leak = auc >= _LEAKING_AUC or (is_flag and size >= _MANY_MARKED)
        if auc >= _SUSPECT_AUC or size:
            evidence = f"AUC {auc:.2f}" if auc >= _SUSPECT_AUC else f"all {size} it marks had it"
            found.append(_Finding("outcome", name, is_leak, evidence))
    rest = rest.drop(columns=[own.column for own in found if own.left_out])
    for first, second in timing_pairs(rest, outcome.time):
        found.append(_Finding("outcome", second, False, f"with {first!r}, it gives the time"))
    # A patient's further rows are no further evidence of how they were censored.
    first_rows = np.unique(patient_numbers(cohort.X, cohort.patients), return_index=True)[1]
    censoring = censoring_predictors(rest.iloc[first_rows], outcome[first_rows], horizon)
    for name, value in censoring.items():
        found.append(_Finding("censoring", name, True, f"concordance {value:.2f}"))
    for i, own in enumerate(found):
        if own.column in codes:
            column, what = codes[own.column]
            found[i] = own._replace(column=column, evidence=f"{what}: {own.evidence}")
    # Several codes of one column may show the same thing.
    gone = {(own.check, own.column) for own in found if own.left_out}
    found = [own for own in found if own.left_out or (own.check, own.column) not in gone]
    # With nothing else to predict from, a column that is too good is all that was asked about.
    if rest.columns.empty:
        return [own._replace(left_out=False) for own in found]
    return found


def screen(
    cohort: Cohort,
    keep: Any,
    keep_censoring_predictors: bool,
    ontologies: Mapping[Hashable, Ontology],
) -> tuple[Cohort, pd.DataFrame]:
    """Tell the user of each finding. Return the cohort less what is left out, and the findings."""
    require_settled_outcome(cohort.X, cohort.outcome.time, ~cohort.outcome.ended)
    kept = select_columns(cohort.X, [] if keep is None else keep, "keep")
    found = _findings(cohort, ontologies)
    found["left_out"] &= ~found["column"].isin(kept)
    if keep_censoring_predictors:
        found["left_out"] &= found["check"] != "censoring"
    gone = found["column"].isin(found["column"][found["left_out"]])
    found = found[found["left_out"] | ~gone | (found["check"] == "repeats")].reset_index(drop=True)
    for key, rows in found.groupby(["check", "left_out"]):
        if key in _NOTES:
            named = list(zip(rows["column"], rows["evidence"], strict=True))
            found.loc[rows.index, "message"] = _note(key[0], key[1], named)
    notes = dict.fromkeys(found["message"])
    X = cohort.X.drop(columns=list(found["column"][found["left_out"]]))
    if X.columns.empty:
        raise ValueError(f"No column is left to predict from. {' '.join(map(str, notes))}")
    require_settled_features(X)
    tell(*notes, *_unplaced(X, ontologies))
    return cohort._replace(X=X), found.assign(message=found["message"].map(str))


def _note(check: str, left_out: bool, named: list[tuple[Hashable, str]]) -> Note:
    said, advice = _NOTES[check, left_out]
    listed = ", ".join(f"{name!r} ({why})" for name, why in named)
    return Note(check, f"{said}: {listed}.", advice, columns=tuple(name for name, _ in named))


def tell_few_events(cohort: Cohort) -> None:
    """Say if either side of the outcome has too few patients to learn from."""
    tell(*_few_events(cohort))


def _few_events(cohort: Cohort) -> Iterator[Note]:
    outcome, horizon = cohort.outcome, cohort.horizon
    sides = [
        (outcome.event_by(horizon), "have the event by", "a later", "have"),
        (outcome.followed_past(horizon), "are followed past", "an earlier", "lack"),
    ]
    patients = patient_numbers(cohort.X, cohort.patients)
    for rows, verb, better, plain_verb in sides:
        count = n_patients(patients[rows])
        if count >= _FEW_EVENTS:
            continue
        who = f"{verb} the horizon {horizon:g}"
        advice = f"Choose {better} horizon if you can."
        if cohort.is_yes_or_no:
            who, advice = f"{plain_verb} the outcome", ""
        fact = (
            f"Only {count} patients {who}. With fewer than {_FEW_EVENTS}, scores are mostly noise."
        )
        yield Note("events", fact, advice, count=count)


def _unplaced(X: pd.DataFrame, ontologies: Mapping[Hashable, Ontology]) -> Iterator[Note]:
    """Tell of an ontology that gives most of a column's codes no parent."""
    advice = "Check that it is of the same system, and that code and parent are not swapped."
    for name in [name for name in ontologies if name in X]:
        codes = Codes(X[name], MOST_CODES).names.tolist()
        count = sum(bool(ontologies[name].ancestors(code)) for code in codes)
        if count < len(codes) / 2:
            fact = f"Only {count} of the {len(codes)} codes of {name!r} have a parent"
            yield Note("ontology", f"{fact} in its ontology.", advice, count=count, columns=(name,))


def _repeats(
    X: pd.DataFrame, time: np.ndarray, identifiers: dict[Hashable, str], units: np.ndarray
) -> Iterator[Note]:
    """Tell of each sign that one patient's rows could fall in different folds, as `units` can."""

    def n_apart(*keys: Any) -> int:
        rows = pd.DataFrame(dict(enumerate([*keys, units]))).drop_duplicates()
        return int(rows.iloc[:, :-1].duplicated().sum())

    n_rows = n_apart(pd.factorize(X.index)[0])
    if n_rows:
        fact = f"{n_rows} rows repeat an index label."
        advice = "If a label is a patient, pass the index as {groups}; if not, reset the index."
        yield Note("repeats", fact, advice, count=n_rows)
    features = [factorize(column)[0] for name, column in X.items() if name not in identifiers]
    for name in [name for name, sign in identifiers.items() if sign != DATES]:
        codes = pd.factorize(X[name])[0]
        codes = np.where(codes < 0, -1 - np.arange(len(X)), codes)
        n_rows = n_apart(codes)
        if not n_rows:
            continue
        if names_patient(name) or _are_alike(codes, features) or _are_alike(codes, [time]):
            advice = "Keep one row a patient, or pass that column as {groups}."
            fact = f"{n_rows} rows repeat a {name!r}, {_FLATTERS}."
            yield Note("repeats", fact, advice, columns=(name,), count=n_rows)
    # Coarse tables have equal rows anyway: about as many as with the times shuffled.
    n_rows = n_apart(*features, time)
    rng = np.random.default_rng(0)
    by_chance: list[int] = []
    for _ in range(_SHUFFLES):
        by_chance.append(n_apart(*features, rng.permutation(time)))
        expected = round(np.mean(by_chance))
        # One shuffle can find few by luck, so an alarm must outlast them all.
        if n_rows <= 2 * expected + 4 * np.sqrt(expected) + 2:
            return
    fact = (
        f"{n_rows} rows equal an earlier one in features and time, where chance gives about "
        f"{expected}, {_FLATTERS}."
    )
    yield Note("repeats", fact, "If they are copies, remove them or pass {groups}.", count=n_rows)


def _are_alike(codes: np.ndarray, columns: list[np.ndarray]) -> bool:
    """Tell whether rows that share a code differ far less than any two, as namesakes' do not."""
    order = np.argsort(codes, kind="stable")
    pairs = np.flatnonzero(np.diff(codes[order]) == 0)
    own = sum(np.mean(column[order[pairs]] != column[order[pairs + 1]]) for column in columns)
    shares = (np.unique(column, return_counts=True)[1] / len(codes) for column in columns)
    return bool(own < _ALIKE * sum(1 - share @ share for share in shares))
