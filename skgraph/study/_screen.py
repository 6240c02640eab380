"""Finding what would flatter a model, before any is fitted."""

import warnings
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from ..containers._table import as_frame, select_columns
from ..datasets._identifiers import feature_sign
from ..survival._outcome import check_horizon, check_outcome
from ._repeats import repeats
from ._signals import censoring_predictors, certain_events, outcome_auc, timing_pairs

_SUSPECT_AUC, _LEAKING_AUC = 0.9, 0.95
_MANY_MARKED = 50
_FEW_EVENTS = 30
_TO_KEEP = "To keep one, name it in keep (--keep)."
# By check, and by whether the columns are left out.
_MESSAGES = {
    ("identifier", True): "Left out because they look like identifiers or dates: {}. " + _TO_KEEP,
    ("identifier", False): "Kept, although they look like identifiers or dates: {}.",
    ("outcome", True): "Left out because alone they give away who had the event: {}. " + _TO_KEEP,
    ("outcome", False): "These columns nearly give away who had the event: {}. If they were "
    "recorded after baseline the scores mean nothing: list the features (--features) without them.",
    ("censoring", True): "Left out because they predict censoring, which passes for accuracy: {}. "
    "To keep them, set keep_censoring_predictors (--keep-censoring-predictors).",
    ("censoring", False): "Kept on request, although they predict censoring and so flatter the "
    "scores: {}.",
}


def check_cohort(X: Any, y: Any, *, horizon: float, groups: Any = None) -> pd.DataFrame:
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
    X, (event, time) = as_frame(X), check_outcome(y)
    check_consistent_length(X, time, groups)
    check_horizon(event, time, horizon)
    signs = {name: sign for name, column in X.items() if (sign := feature_sign(column))}
    found = [("identifier", name, True, sign) for name, sign in signs.items()]
    rest = X[[name for name in X if name not in signs]]
    aucs, certain = outcome_auc(rest, event, time, horizon), certain_events(rest, event)
    for name, auc in aucs.items():
        size, is_flag = certain.get(name, (0, False))
        is_leak = auc >= _LEAKING_AUC or (is_flag and size >= _MANY_MARKED)
        if auc >= _SUSPECT_AUC or size:
            evidence = f"AUC {auc:.2f}" if auc >= _SUSPECT_AUC else f"all {size} it marks had it"
            found.append(("outcome", name, is_leak, evidence))
    rest = rest.drop(columns=[name for check, name, out, _ in found if check == "outcome" and out])
    for first, second in timing_pairs(rest, time):
        found.append(("outcome", second, False, f"with {first!r}, it gives the time"))
    for name, value in censoring_predictors(rest, event, time, horizon).items():
        found.append(("censoring", name, True, f"concordance {value:.2f}"))
    # With nothing else to predict from, a column that is too good is all that was asked about.
    if rest.columns.empty:
        found = [(check, name, out and check != "outcome", why) for check, name, out, why in found]
    rows: list[Any] = [(*row, _message(row[0], row[2], [(row[1], row[3])])) for row in found]
    units = np.arange(len(X)) if groups is None else pd.factorize(pd.Series(groups))[0]
    rows += [("repeats", name, False, *text) for name, *text in repeats(X, time, signs, units)]
    rows += [("events", None, False, *text) for text in _few_events(event, time, horizon)]
    columns = ["check", "column", "left_out", "evidence", "message"]
    return pd.DataFrame(rows, columns=columns, dtype=object).astype({"left_out": bool})


def screen(
    X: pd.DataFrame,
    y: np.ndarray,
    horizon: float,
    groups: Any,
    keep: Any,
    keep_censoring_predictors: bool,
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Warn of each finding. Return `X` less what is left out, the findings, and notes on them."""
    kept = select_columns(X, [] if keep is None else keep, "keep")
    found = check_cohort(X, y, horizon=horizon, groups=groups)
    found["left_out"] &= ~found["column"].isin(kept)
    found["left_out"] &= (found["check"] != "censoring") | (not keep_censoring_predictors)
    gone = found["column"].isin(found["column"][found["left_out"]])
    found = found[found["left_out"] | ~gone | (found["check"] == "repeats")].reset_index(drop=True)
    for key, rows in found.groupby(["check", "left_out"]):
        if key in _MESSAGES:
            named = zip(rows["column"], rows["evidence"], strict=True)
            found.loc[rows.index, "message"] = _message(key[0], key[1], named)
    notes = list(found["message"].unique())
    if (X := X.drop(columns=list(found["column"][found["left_out"]]))).columns.empty:
        raise ValueError(f"No column is left to predict from. {' '.join(notes)}")
    for note in notes:
        warnings.warn(note, stacklevel=3)
    if "censoring" not in set(found["check"]):
        notes.insert(0, "No feature was found to predict censoring.")
    return X, found, notes


def _message(check: str, left_out: bool, named: Iterable[tuple[Hashable, str]]) -> str:
    return _MESSAGES[check, left_out].format(", ".join(f"{name!r} ({why})" for name, why in named))


def _few_events(event: np.ndarray, time: np.ndarray, horizon: float) -> Iterator[tuple[str, str]]:
    sides = {
        "have the event by": (np.sum(event & (time <= horizon)), "a later"),
        "are followed past": (np.sum(time > horizon), "an earlier"),
    }
    for verb, (count, better) in sides.items():
        if count < _FEW_EVENTS:
            yield (
                f"{count} patients",
                f"Only {count} patients {verb} the horizon {horizon:g}. With fewer than "
                f"{_FEW_EVENTS}, scores are mostly noise. Choose {better} horizon if you can.",
            )
