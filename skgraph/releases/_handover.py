"""What a method makes of a table for a recipient. A release writes it, and a study scores it."""

import inspect
from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..containers import is_synthesizer, output_kind, require_one_row_each, traits
from ..dictionary import DataDictionary, rules_for
from ..privacy import class_summaries, regions
from ..survival import Outcome, is_outcome
from ._rules import mended
from ._times import possible_times

# Beyond these, dividing by a step leaves only the error of floats.
_DECIMALS = 9


class Handover(NamedTuple):
    """The rows as a recipient analyses them; and for classes, the protected columns' text."""

    X: pd.DataFrame
    y: Any
    texts: dict[Hashable, np.ndarray] | None = None


def for_release(protector: Any, stated: Collection[str] | None = None) -> Any:
    """Return a clone with the parameters that a release uses, except for those that are `stated`.

    By default, those count as stated that differ from the class's own default.
    """
    usual = dict(traits(protector).release_params or {})
    if stated is None:
        own = inspect.signature(type(protector)).parameters
        params = protector.get_params()
        stated = [name for name in usual if name in own and params[name] != own[name].default]
    return clone(protector).set_params(**{name: usual[name] for name in usual.keys() - {*stated}})


def hand_over(protector: Any, X: pd.DataFrame, y: Any, *, class_means: bool = True) -> Handover:
    """Fit a privacy method, and return all that its recipient would hold."""
    name = type(protector).__name__
    require_one_row_each(X)
    if is_synthesizer(protector):
        if is_outcome(y):
            Outcome.of(y).require_handled_by(protector)
        table, outcome = protector.fit(X.copy(), y).sample()
        if list(getattr(table, "columns", ())) != list(X) or len(table) != len(outcome):
            raise ValueError(f"{name} did not return a table of the same columns, and its outcome.")
        return Handover(table.reset_index(drop=True), Outcome.of(outcome).y)
    if hasattr(protector, "assign_classes"):
        texts, guesses = regions(protector.fit(X.copy(), y), X)
        values = class_summaries(protector, X, texts, guesses, means=class_means)
        columns = {name: values.get(name, X[name].array) for name in X}
        return Handover(pd.DataFrame(columns, index=X.index), y, texts)
    if output_kind(protector) == "polars" and hasattr(protector, "set_output"):
        protector.set_output(transform="pandas")  # Only its index shows that the rows are the same.
    output = protector.fit_transform(X.copy(), y)
    if not (isinstance(output, pd.DataFrame) and output.index.equals(X.index)):
        raise ValueError(f"{name} did not return a table of the same rows.")
    return Handover(output, y)


def for_training(protector: Any, X: pd.DataFrame, y: Any, *, class_means: bool = True) -> Handover:
    """Return `hand_over` of features alone, with noised values mended as a release does."""
    given = hand_over(protector, X, y, class_means=class_means)
    guarantee: Any = getattr(protector, "guarantee_", None)
    if is_synthesizer(protector) or getattr(guarantee, "epsilon", None) is None:
        return given
    table, _ = possible_times(given.X, guarantee.protected, getattr(protector, "domains_", {}))
    domains = getattr(protector, "domains", None)
    if isinstance(domains, DataDictionary):
        table, _, _ = mended(table, rules_for(table, domains), guarantee.protected)
    return given._replace(X=table)


def as_a_recipient_would(true: pd.DataFrame, received: Any) -> Any:
    """Return real patients' rows like the table `received`, blank where that is blank."""
    if not isinstance(received, pd.DataFrame):
        return true.to_numpy()
    true = true.copy()
    for name, column in received.items():
        if name in true and column.nunique(dropna=False) == 1:
            true[name] = column.array.take(np.zeros(len(true), int))
    return true


def coarsened(outcome: Outcome, step: float | None, end: float | None) -> Outcome:
    """Round times to a step, and censor at an end.

    Events go up and censorings to the nearest step, which makes Kaplan-Meier the life table.
    """
    if outcome.entry is not None and (step or (end and (outcome.entry >= end).any())):
        raise ValueError(
            "time_step cannot handle late entry, nor max_time an entry after it. Leave them out."
        )
    time = outcome.time
    ended = outcome if end is None else outcome.until(end)
    if step is not None:
        steps = (time / step).round(_DECIMALS)
        rounded = np.where(ended.ended, np.ceil(steps).clip(1), np.floor(steps + 0.5))
        time = (step * rounded).round(_DECIMALS)
    if end is not None:
        time = np.where(outcome.time > end, end, time.clip(max=end))
    return replace(ended, time=time)


def outcome_of(table: pd.DataFrame, has_competing: bool) -> Outcome:
    """Return the follow-up in a table of ``time``, ``status`` (0, 1 or 2) and perhaps ``entry``.

    Censored at time zero, a patient without an outcome informs nothing.
    """
    known = table.fillna(0)
    status = known["status"].to_numpy()
    competing = status == 2 if has_competing else None
    entry = known["entry"].to_numpy() if "entry" in known else None
    return Outcome(status == 1, known["time"].to_numpy(float), competing, entry)


def as_statuses(outcome: Outcome) -> pd.DataFrame:
    """Undo `outcome_of`."""
    table = pd.DataFrame({"time": outcome.time, "status": outcome.event + 2.0 * outcome.other})
    return table if outcome.entry is None else table.assign(entry=outcome.entry)
