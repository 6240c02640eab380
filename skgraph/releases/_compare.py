"""The effects and the accuracy that a researcher would find, in the real and the released rows."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..containers import (
    as_numbers,
    category_counts,
    category_weights,
    is_categorical,
    is_numeric,
    label,
)
from ..survival import Outcome, Z, cox_effects, cox_ratios, horizon_auc
from ..utils import Note, listing, tell

# A sample's own error must not pass for a change, so the report's ratios get more rows.
_MOST_ROWS, _MOST_ROWS_OF_RATIOS = 10_000, 100_000
_MOST_TERMS, _MOST_CATEGORIES = 60, 12
_LEAST_PATIENTS = 20
# Two ratios agree if neither is over a tenth above the other, nor has twice its standard error.
_ALIKE, _WIDER = 1.1, 2
_COLUMNS = ["term", "real", "real_se", "released", "released_se"]
_SAME, _NO_ROWS, _NO_RATIO = "same", "no rows", "not estimable"
Rows = tuple[pd.DataFrame, Outcome]


class Term(NamedTuple):
    """A column of Cox's model in both tables, with NaN for missing.

    One without a `name` is only adjusted for. It `is_absent` if the release lacks a category.
    """

    name: str
    real: np.ndarray
    released: np.ndarray
    is_absent: bool = False


class Effect(NamedTuple):
    """A log hazard ratio and its standard error."""

    value: float
    error: float

    @property
    def direction(self) -> float:
        """1 or -1 if it is significant, and else 0."""
        return float(np.sign(self.value)) if abs(self.value) > Z * self.error else 0


def compared_effects(real: Rows, released: Rows, cohort: pd.DataFrame) -> pd.DataFrame:
    """Return each term's log hazard ratio and its error in both tables, given enough events.

    The real rows are part of `cohort`. It chooses the terms, so that every fold has the same. A
    ratio that the release does not give is NaN, which must count against it.
    """
    real, released = _sample(*real, _MOST_ROWS), _sample(*released, _MOST_ROWS)
    kept = _mostly_complete(cohort[list(real[0])])
    terms = _terms(real[0][kept], released[0], cohort)
    return _fitted(terms, real[1], released[1])[_COLUMNS].dropna(subset="real")


def comparison(real: Rows, released: Rows, horizons: Sequence[float]) -> dict[str, list[str]]:
    """Return two sections of the steward's report, and tell of the ratios that differ."""
    is_sample = max(len(real[0]), len(released[0])) > _MOST_ROWS_OF_RATIOS
    real, released = _sample(*real, _MOST_ROWS_OF_RATIOS), _sample(*released, _MOST_ROWS_OF_RATIOS)
    kept = _mostly_complete(real[0])
    terms = _terms(real[0][kept], released[0], real[0])
    effects = _fitted(terms, real[1], released[1])
    if effects.empty:
        return {"Effects and accuracy": ["None, since there are too few events or features."]}
    old, new = (int((~np.isnan(own).any(axis=1)).sum()) for own in _matrices(terms))
    method = [
        f"Hazard ratios with 95% intervals, from one Cox model of each table's complete rows: "
        f"{old} real and {new} released. A number's is for one standard deviation, a flag's for "
        "its higher value, and a category's against the commonest. The largest change comes first. "
        f"Two ratios are the same if they are within {_ALIKE - 1:.0%} of each other, about as "
        "certain, and agree on whether there is an effect."
    ]
    gappy = [name for name in real[0] if name not in kept]
    if gappy:
        method.append(f"The models lack {listing(gappy, 20)}, or few rows would be complete.")
    if is_sample:
        method.append(f"Each table is a sample of {_MOST_ROWS_OF_RATIOS:,} rows.")
    if len(terms) == _MOST_TERMS:
        method.append(f"Only the first {_MOST_TERMS} terms are fitted.")
    if real[1].competing is not None:
        method.append("The ratios are cause-specific.")
    return {
        "Effects": [" ".join(method), _judged(effects).to_string()],
        "Accuracy": _accuracy(real, released, horizons),
    }


def _sample(X: pd.DataFrame, y: Outcome, size: int) -> Rows:
    rows = np.random.default_rng(0).permutation(len(X))[:size]
    return X.iloc[rows], y[rows]


def _mostly_complete(table: pd.DataFrame) -> list[Hashable]:
    """Return as many columns as leave half of the rows complete, those with fewest gaps first."""
    gaps = table.isna()
    order = gaps.sum().sort_values(kind="stable").index
    incomplete = np.logical_or.accumulate(gaps[order].to_numpy(bool), axis=1).mean(axis=0)
    kept = set(order[incomplete <= 0.5])
    return [name for name in table if name in kept]


def _terms(real: pd.DataFrame, released: pd.DataFrame, cohort: pd.DataFrame) -> list[Term]:
    terms: list[Term] = []
    for name, column in real.items():
        if name not in released or len(terms) >= _MOST_TERMS:
            continue
        if not is_numeric(column):
            terms += _category_terms(column, released[name], cohort[name])
        elif column.std() > 0 and not is_categorical(released[name]):
            # Scaled to its spread, a rare flag's ratio would hide most of any change.
            unit = column.max() - column.min() if column.nunique() == 2 else column.std()
            old, new = ((as_numbers(c) - column.mean()) / unit for c in (column, released[name]))
            terms.append(Term(str(name), old, new, bool(np.isnan(new).all())))
    return terms[:_MOST_TERMS]


def _category_terms(real: pd.Series, released: pd.Series, cohort: pd.Series) -> Iterator[Term]:
    """Yield a term for each common category against the commonest, and one for all the rest."""
    counts = {key: n for key, n in category_counts(cohort).items() if key is not None}
    if not counts:
        return
    usual, *others = list(counts)[:_MOST_CATEGORIES]
    others = [key for key in others if counts[key] >= _LEAST_PATIENTS]
    old, new = (_shares(column, [usual, *others]) for column in (real, released))
    is_held = np.nansum(new, axis=0) > 0
    for i, key in enumerate(others, 1):
        name = f"{real.name}: {label(key)} against {label(usual)}"
        yield Term(name, old[:, i], new[:, i], not (is_held[0] and is_held[i]))
    if is_held[-1] or np.nansum(old[:, -1]):
        yield Term("", old[:, -1], new[:, -1])


def _shares(column: pd.Series, categories: list[Any]) -> np.ndarray:
    """Return each row's share of each category and of all the rest, as far as it is known."""
    positions = {key: i for i, key in enumerate([*categories, None])}
    weights = category_weights(column, positions, len(positions)).toarray()
    known = (1 - weights[:, -1]).round(9)
    weights[:, -1] = (1 - weights.sum(axis=1)).round(9)
    return weights / np.where(known > 0, known, np.nan)[:, None]


def _matrices(terms: list[Term]) -> list[np.ndarray]:
    """Return the real and the released terms. One that is missing throughout costs no row."""
    both = [term.real for term in terms], [term.released for term in terms]
    matrices = [np.column_stack(own) for own in both]
    return [np.where(np.isnan(own).all(axis=0), 0, own) for own in matrices]


def _fitted(terms: list[Term], real: Outcome, released: Outcome) -> pd.DataFrame:
    """Return a row for each named term, with NaN where a table gives no finite ratio."""
    if not any(term.name for term in terms) or real.event.sum() < _LEAST_PATIENTS:
        return pd.DataFrame(columns=[*_COLUMNS, "is_absent"])
    table = pd.DataFrame({"term": [term.name for term in terms]})
    table["is_absent"] = [term.is_absent for term in terms]
    for side, matrix, y in zip(
        ("real", "released"), _matrices(terms), (real, released), strict=True
    ):
        table[[side, f"{side}_se"]] = np.nan
        if y.event.sum() >= _LEAST_PATIENTS:
            found = np.column_stack(cox_ratios(matrix, y))
            table[[side, f"{side}_se"]] = np.where(np.isfinite(found), found, np.nan)
    table.loc[table["is_absent"], ["released", "released_se"]] = np.nan
    return table[table["term"] != ""]


def _judged(effects: pd.DataFrame) -> pd.DataFrame:
    """Return both ratios and a verdict, worst first, and tell of those that are not the same."""
    # A ratio that only one table gives is the largest change, and one that neither gives is none.
    change = (effects["released"] - effects["real"]).abs().fillna(np.inf)
    change = change.mask(effects[["real", "released"]].isna().all(axis=1), -1)
    rows = {}
    for row in effects.loc[change.sort_values(ascending=False, kind="stable").index].itertuples():
        old, new = Effect(row.real, row.real_se), Effect(row.released, row.released_se)
        if row.is_absent:
            rows[row.term] = _ratio(old), _NO_ROWS, _NO_ROWS.upper()
        else:
            rows[row.term] = _ratio(old), _ratio(new), _verdict(old, new)
    table = pd.DataFrame.from_dict(rows, "index", columns=["real", "released", "conclusion"])
    changed = list(table.index[table["conclusion"].str.isupper()])
    if changed:
        fact = f"A researcher would find other hazard ratios for {listing(changed, 5)}."
        tell(Note("effects differ", fact, "See the steward's report."))
    return table


def _ratio(effect: Effect) -> str:
    if np.isnan(effect.value):
        return _NO_RATIO
    with np.errstate(over="ignore"):
        ends = np.exp(effect.value + Z * effect.error * np.array([0, -1, 1]))
    return "{} ({} to {})".format(*(f"{x:.2f}" if x < 1e4 else f"{x:.0e}" for x in ends))


def _verdict(old: Effect, new: Effect) -> str:
    """Say in capitals how the released effect differs from the real one, if it does."""
    if np.isnan(old.value):
        return "none in either" if np.isnan(new.value) else "ONLY IN THE RELEASE"
    if np.isnan(new.value):
        return "LOST"
    if old.direction != new.direction:
        if old.direction and new.direction:
            return "REVERSED"
        return "NO LONGER SIGNIFICANT" if old.direction else "NEWLY SIGNIFICANT"
    if abs(old.value - new.value) > min(np.log(_ALIKE), Z * (old.error + new.error)):
        return "OTHER DIRECTION" if old.value * new.value < 0 else "OTHER SIZE"
    if new.error > _WIDER * old.error:
        return "LESS CERTAIN"
    return "TOO CERTAIN" if old.error > _WIDER * new.error else _SAME


def _accuracy(real: Rows, released: Rows, horizons: Sequence[float]) -> list[str]:
    """Score a model of each table. It takes every row, with the mean in place of a gap."""
    (X, y), (X_new, y_new) = _sample(*real, _MOST_ROWS), _sample(*released, _MOST_ROWS)
    if min(y.event.sum(), y_new.event.sum()) < _LEAST_PATIENTS:
        return ["None, since a table has too few events."]
    old, new = _matrices(_terms(X, X_new, X))
    means = np.nanmean(old, axis=0)
    tables = [(np.nan_to_num(old - means), y), (np.nan_to_num(new - means), y_new)]
    times = horizons or [float(np.median(y.time[y.event]))]
    rows = {}
    for time in times:
        try:
            own = [_cross_validated(*table, time) for table in tables]
            on_real = [horizon_auc(y, tables[0][0] @ cox_effects(*t)[0], time) for t in tables]
        except ValueError:
            own = on_real = [np.nan, np.nan]
        rows[f"at {time:g}, as a researcher would report it"] = own
        rows[f"at {time:g}, on the real patients"] = on_real
    table = pd.DataFrame.from_dict(rows, "index", columns=["real", "released"])
    when = "at the horizon" if horizons else "by when half of the events have happened"
    return [
        f"The AUC of a Cox model of each table, {when}. A researcher's is cross-validated within "
        "their table. On the real patients it flatters both a little, since both derive from them; "
        "skgraph study measures the cost on new ones. A dash means too little follow-up.",
        table.to_string(float_format="%.3f", na_rep="-"),
    ]


def _cross_validated(terms: np.ndarray, y: Outcome, horizon: float) -> float:
    folds, aucs = np.arange(len(y)) % 3, []
    for test in (folds == fold for fold in range(3)):
        effects = cox_effects(terms[~test], y[~test])[0]
        aucs.append(horizon_auc(y[test], terms[test] @ effects, horizon))
    return float(np.mean(aucs))
