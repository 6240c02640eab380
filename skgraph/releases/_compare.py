"""The effects and the accuracy that a researcher would find, in the real and the released rows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..containers import as_numbers, category_counts, category_weights, is_numeric, label
from ..survival import Outcome, cox_effects, horizon_auc
from ..utils import Note, listing, tell

_MOST_ROWS, _MOST_TERMS, _MOST_CATEGORIES = 10_000, 60, 12
_LEAST_PATIENTS = 20
Rows = tuple[pd.DataFrame, Outcome]


def compared_effects(real: Rows, released: Rows, cohort: pd.DataFrame) -> pd.DataFrame:
    """Return each term's log hazard ratio and its error in both tables, given enough events.

    The real rows are part of `cohort`. It chooses the terms, so that every fold has the same.
    """
    real, released = _sample(*real), _sample(*released)
    if released[1].event.sum() >= _LEAST_PATIENTS:
        return _fitted(real, released, cohort)[0]
    # Such a release shows no effect, which must count against it.
    return _fitted(real, real, cohort)[0].assign(released=np.nan, released_se=np.nan)


def _fitted(real: Rows, released: Rows, cohort: pd.DataFrame) -> tuple[pd.DataFrame, list[Any]]:
    """Return the effects of the named terms; and for each table its terms, outcome and effects."""
    names, tables = _terms(real[0], released[0], cohort)
    columns = ["term", "real", "real_se", "released", "released_se"]
    if not any(names) or min(y.event.sum() for y in (real[1], released[1])) < _LEAST_PATIENTS:
        return pd.DataFrame(columns=columns), []
    ys = real[1], released[1]
    fits = [cox_effects(terms, y) for terms, y in zip(tables, ys, strict=True)]
    table = pd.DataFrame(dict(zip(columns, [names, *fits[0], *fits[1]], strict=True)))
    return table[table["term"] != ""], list(zip(tables, ys, (fit[0] for fit in fits), strict=True))


def comparison(real: Rows, released: Rows) -> dict[str, list[str]]:
    """Return two sections of the steward's report."""
    is_sample = max(len(real[0]), len(released[0])) > _MOST_ROWS
    real = _sample(*real)
    effects, fits = _fitted(real, _sample(*released), real[0])
    if not fits:
        return {"Effects and accuracy": ["None, since there are too few events or features."]}
    rows = {
        name: [_ratio(*own[:2]), _ratio(*own[2:]), _verdict(own[:2], own[2:])]
        for name, *own in effects.to_numpy().tolist()
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=["real", "released", "conclusion"])
    if changed := list(table.index[table["conclusion"] != "same"]):
        fact = f"A researcher would find other hazard ratios for {listing(changed, 5)}."
        tell(Note("effects differ", fact, "See the steward's report."))
    method = (
        "Hazard ratios with 95% intervals, from one Cox model of each table. A number's is for one "
        "standard deviation, and a category's against the commonest. They are the same if "
        "their intervals overlap, and agree on whether there is an effect."
        + f" Each table is a sample of {_MOST_ROWS:,} rows." * is_sample
        + f" Only the first {_MOST_TERMS} terms are fitted." * (len(fits[0][2]) == _MOST_TERMS)
        + " The ratios are cause-specific." * (real[1].competing is not None)
    )
    return {
        "Effects": [method, table.to_string()],
        "Accuracy": _accuracy(*fits),
    }


def _sample(X: pd.DataFrame, y: Outcome) -> Rows:
    rows = np.random.default_rng(0).permutation(len(X))[:_MOST_ROWS]
    return X.iloc[rows], y[rows]


def _terms(
    real: pd.DataFrame, released: pd.DataFrame, cohort: pd.DataFrame
) -> tuple[list[str], list[np.ndarray]]:
    """Return each term's name, or "" if it is only adjusted for, and both tables' terms."""
    names, tables = list[str](), list[list[np.ndarray]]([[], []])
    for name, column in real.items():
        if name not in released:
            continue
        both = column, released[name]
        if is_numeric(column) and column.std() > 0 and is_numeric(released[name]):
            names.append(str(name))
            parts = [
                np.nan_to_num((as_numbers(c) - column.mean()) / column.std())[:, None] for c in both
            ]
        elif not is_numeric(column):
            counts = category_counts(cohort[name])
            usual, *others = [*counts][:_MOST_CATEGORIES] or [None]
            others = [key for key in others if counts[key] >= _LEAST_PATIENTS]
            names += [f"{name}: {label(key)} against {label(usual)}" for key in others] + [""]
            positions: dict[Hashable, int] = {key: i for i, key in enumerate([*others, usual])}
            parts = [category_weights(c, positions, len(positions)).toarray() for c in both]
            # The last term is for all the rest.
            parts = [np.c_[part[:, :-1], 1 - part.sum(axis=1)] for part in parts]
        else:
            continue
        for table, part in zip(tables, parts, strict=True):
            table.append(part)
        if len(names) >= _MOST_TERMS:
            break
    return names[:_MOST_TERMS], [
        np.hstack(t or [np.zeros((0, 0))])[:, :_MOST_TERMS] for t in tables
    ]


def _ratio(effect: float, error: float) -> str:
    return "{:.2f} ({:.2f} to {:.2f})".format(*np.exp(effect + 1.96 * error * np.array([0, -1, 1])))


def _verdict(before: list[float], after: list[float]) -> str:
    old, new = (np.sign(effect) * (abs(effect) > 1.96 * error) for effect, error in (before, after))
    if old == new:
        is_apart = abs(before[0] - after[0]) > 1.96 * (before[1] + after[1])
        return "OTHER SIZE" if is_apart else "same"
    if old and new:
        return "REVERSED"
    return "NO LONGER SIGNIFICANT" if old else "NEWLY SIGNIFICANT"


def _accuracy(*fits: tuple[np.ndarray, Outcome, np.ndarray]) -> list[str]:
    (old, y, before), (_, _, after) = fits
    horizon = float(np.quantile(y.time[y.event], 0.5))
    try:
        own = [_cross_validated(terms, outcome, horizon) for terms, outcome, _ in fits]
        on_real = [horizon_auc(y, old @ effects, horizon) for effects in (before, after)]
    except ValueError:
        return [f"None, since a table has no events by {horizon:g}, or nobody followed past it."]
    rows = {"as a researcher would report it": own, "on the real patients": on_real}
    table = pd.DataFrame.from_dict(rows, "index", columns=["real", "released"])
    return [
        f"The AUC of those models at {horizon:g}, by when half of the events have happened. The "
        "first row is cross-validated within each table. The second flatters both a little, since "
        "both derive from these patients. skgraph study measures the cost on new ones.",
        table.to_string(float_format="%.3f"),
    ]


def _cross_validated(terms: np.ndarray, y: Outcome, horizon: float) -> float:
    folds, aucs = np.arange(len(y)) % 3, []
    for test in (folds == fold for fold in range(3)):
        effects = cox_effects(terms[~test], y[~test])[0]
        aucs.append(horizon_auc(y[test], terms[test] @ effects, horizon))
    return float(np.mean(aucs))
