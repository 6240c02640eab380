"""New histories against the training ones: their kinds of event, their codes and their values."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from ...utils import Note, listing, tell
from ._values import Measurements
from ._vocabulary import NO_KIND, common_spelling, icd_category, learnt_names

# These thresholds are rules of thumb.
# A patient may well have only rare codes, or only other kinds of event. This many are a mistake.
_SUSPECT = 20
# Values have moved if this share of them, from this many patients, lie to one side of the range.
_MOVED_SHARE, _MOVED_PATIENTS = 0.8, 10
# Fewer patients may just be very ill, so theirs must be off by this factor.
_MOVED_FACTOR = 10


def kinds_in(events: pd.DataFrame) -> set[str]:
    """Return the events' kinds, as the names of their codes spell them."""
    return set(_kinds(events).unique())


def kind_of(name: str) -> str:
    """Return the kind that a code's name begins with."""
    kind, separator, _ = name.partition(": ")
    return kind if separator else NO_KIND


def _kinds(events: pd.DataFrame) -> pd.Series:
    if "kind" not in events:
        return pd.Series(NO_KIND, events.index, dtype=object)
    kind = events["kind"].cat
    # A missing kind has the number -1, and so takes the last place.
    spelt = np.array([*(name.strip().casefold() for name in kind.categories), NO_KIND], object)
    return pd.Series(spelt[kind.codes], events.index, dtype=object)


def with_learnt_kinds(
    events: pd.DataFrame, kinds: Collection[str], vocabulary: Sequence[str], roll_up: bool
) -> pd.DataFrame:
    """Give the events a kind if all the training events had one, and none if none had."""
    if NO_KIND in kinds:
        return events if len(kinds) > 1 else events.drop(columns="kind", errors="ignore")
    kind = events.get("kind")
    if kind is not None and kind.notna().all() and all(map(str.strip, kind.cat.categories)):
        return events
    owners = defaultdict(set)
    for name in learnt_names(vocabulary):
        kind, _, code = name.partition(": ")
        owners[common_spelling(kind, code)[1]].add(kind)

    def only_kind(code: str) -> str | None:
        spellings = {code}
        if roll_up:
            spellings |= {icd_category(kind, code) for kind in ("diagnosis", "procedure")}
        keys = (common_spelling(NO_KIND, own)[1] for own in spellings)
        possible = {kind for key in keys for kind in owners.get(key, ())} or kinds
        return next(iter(possible)) if len(possible) == 1 else None

    code = events["code"].cat
    given = _kinds(events)
    found = np.array([only_kind(name.strip()) for name in code.categories], object)[code.codes]
    return events.assign(kind=given.where(given != NO_KIND, found).astype("category"))


def with_learnt_points(events: pd.DataFrame, vocabulary: Sequence[str]) -> pd.DataFrame:
    """Write the code 7 as 7.0, for a model that learnt every code so from a column of floats."""
    learnt = {name.partition(" = ")[0].rpartition(": ")[2] for name in learnt_names(vocabulary)}
    if not learnt or not all(code.endswith(".0") for code in learnt):
        return events
    codes = events["code"].map(lambda code: f"{code}.0" if f"{code}.0" in learnt else code)
    return events.assign(code=codes.astype("category"))


def as_snomed(events: pd.DataFrame, vocabulary: Sequence[str]) -> pd.DataFrame:
    """Respell the codes that a vocabulary knows only under SNOMED's name."""
    learnt = {name.rpartition(": ")[2] for name in vocabulary}

    def respelt(code: str) -> str:
        old = f"SNOMED:{code.rpartition(':')[2]}"
        return old if ":" in code and code not in learnt and old in learnt else code

    return events.assign(code=events["code"].map(respelt).astype("category"))


def require_known_codes(
    events: pd.DataFrame, is_known: np.ndarray, is_foreign: np.ndarray, vocabulary: Sequence[str]
) -> None:
    """Raise if no event has a learnt code, and chance cannot explain that.

    Events that are `is_foreign` are of a kind that training never met.
    """
    if is_known.any() or not learnt_names(vocabulary):
        return
    own = events[~is_foreign]
    # Neither one code that recurs, nor copies of one history, add to the evidence.
    evidence = min(len(own.drop_duplicates([name, "code"])) for name in ("patient_id", "time"))
    if own.empty:
        evidence = events["patient_id"].nunique()
    if evidence >= _SUSPECT:
        raise unknown_codes(vocabulary)


def unknown_codes(vocabulary: Sequence[str]) -> ValueError:
    """Return the error for histories in which a model knows no code."""
    return ValueError(
        "The model knows none of these codes, so its output would mean nothing. Its own look like "
        f"{listing(learnt_names(vocabulary)[:3])}, after any kind. Write the codes and their kinds "
        "as in training, or train a new model."
    )


def foreign_names(names: pd.DataFrame, is_known: np.ndarray, kinds: Iterable[str]) -> np.ndarray:
    """Tell which names have a kind that training never met, and no learnt code in any spelling."""
    return ~is_known & ~names["written_kind"].isin({*kinds, NO_KIND}).to_numpy()


def tell_foreign(names: pd.DataFrame, count: int, are_left_out: bool) -> None:
    """Say what became of `count` events with these names, whose kinds training never met."""
    cells = f": {listing(sorted(names['written_kind'].unique()), 5)}."
    if are_left_out:
        fact = f"Left out {count} events of kinds that the model never met"
        tell(Note("other kinds", fact, cells=cells, count=count))
        return
    fact = f"The vectors are moved by {count} events of kinds that the model never met"
    advice = "Train again, since a new model ignores them; or leave them out of the histories."
    tell(Note("other kinds", fact, advice, cells=cells, count=count, grave=True))


def tell_moved_values(
    measurements: Measurements,
    scales: Mapping[tuple[str, str], np.ndarray],
    patient: np.ndarray,
) -> None:
    """Name the codes whose values lie outside the training range. `patient` is each event's."""
    moved = [
        measure[0]
        for measure, rows in sorted(measurements.rows.items())
        if measure in scales
        and _has_moved(measurements.values[rows], patient[rows], scales[measure])
    ]
    if moved:
        fact = (
            f"The values of {listing(dict.fromkeys(moved), 10)} lie outside the range that the "
            "model learnt, so all of them count as extreme."
        )
        advice = "Check that they are in the units of training."
        tell(Note("values moved", fact, advice, count=len(moved), grave=True))


def _has_moved(values: np.ndarray, patient: np.ndarray, percentiles: np.ndarray) -> bool:
    # Not the very ends, which one impossible value would set.
    low, high = percentiles[1], percentiles[-2]
    if max(np.mean(values < low), np.mean(values > high)) < _MOVED_SHARE:
        return False
    if len(pd.unique(patient)) >= _MOVED_PATIENTS:
        return True
    typical = np.median(values)
    return bool(0 < typical < low / _MOVED_FACTOR or 0 < high * _MOVED_FACTOR < typical)
