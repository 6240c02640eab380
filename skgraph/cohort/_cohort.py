"""The patients of a study or a fit, validated once."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from ..containers import as_frame, as_pandas, is_frame, names_patient
from ..dictionary import FEATURES, DataDictionary, entries_for
from ..survival import Outcome, as_horizons
from ..utils import Note, listing, tell

# The horizon that stands in for a yes-or-no outcome's.
NO_HORIZON = 1.0


def as_follow_up(y: Any) -> Outcome:
    """Return a yes-or-no outcome as follow-up in which nobody is censored before `NO_HORIZON`.

    Every check and measure of a risk by that horizon is then the usual one for a classifier.
    """
    flags = np.asarray(y)
    if flags.ndim != 1 or not pd.Series(flags).isin([0, 1, False, True]).all():
        raise ValueError(
            "y must be 1 or 0 for each row, or else a structured array of (event, time) from "
            "skgraph.make_outcome."
        )
    event = flags.astype(bool)
    if event.all() or not event.any():
        raise ValueError(
            f"{'Every' if event.any() else 'No'} row has the outcome, but it takes some with it "
            "and some without."
        )
    return Outcome(event, np.where(event, NO_HORIZON / 2, NO_HORIZON * 2))


class Cohort(NamedTuple):
    """Features, outcome and horizon. `groups` is as it was given, and `units` numbers it."""

    X: pd.DataFrame
    outcome: Outcome
    horizon: float
    groups: Any
    units: np.ndarray
    # Any earlier times for which risks are wanted too.
    earlier: tuple[float, ...] = ()
    # If so, the outcome is from `as_follow_up`, and its times mean nothing.
    is_yes_or_no: bool = False

    @classmethod
    def of(cls, X: Any, y: Any, horizon: Any, groups: Any = None) -> "Cohort":
        """Check what a user gave."""
        X = as_frame(X)
        outcome = Outcome.of(y)
        if isinstance(groups, str):
            raise ValueError(
                f"groups takes a value for each row, such as X[{groups!r}], not a name."
            )
        check_consistent_length(X, outcome.time, groups)
        *earlier, horizon = as_horizons(horizon)
        for time in (horizon, *earlier):
            outcome.check_horizon(time)
        labels = pd.Series(range(len(X)) if groups is None else groups)
        units = pd.factorize(labels, use_na_sentinel=False)[0]
        return cls(X, outcome, horizon, groups, units, tuple(earlier))

    @classmethod
    def of_either(cls, X: Any, y: Any, horizon: Any, groups: Any = None) -> "Cohort":
        """Do so for a censored outcome, or without a horizon for a yes-or-no one."""
        if horizon is not None:
            return cls.of(X, y, horizon, groups)
        return cls.of(X, as_follow_up(y), NO_HORIZON, groups)._replace(is_yes_or_no=True)

    @property
    def horizons(self) -> list[float]:
        """Every time for which risks are wanted."""
        return [*self.earlier, self.horizon]

    @property
    def patients(self) -> Any:
        """The groups, if their name says that they are patients. A hospital is none."""
        return self.groups if names_patient(getattr(self.groups, "name", "")) else None

    @property
    def grouping(self) -> np.ndarray | None:
        """Each row's group as a number, if rows are grouped."""
        return None if self.groups is None else self.units


def by_dictionary(X: Any, dictionary: DataDictionary | None) -> Any:
    """Return a table in a dictionary's terms, less the columns that it says are no features."""
    if dictionary is None:
        return X
    if not is_frame(X):
        return dictionary.apply(X)  # It says why not.
    X = as_pandas(X)
    entries = entries_for(X.columns, dictionary)
    others = [name for name in X if name not in entries or entries[name].type not in FEATURES]
    if others:
        fact = f"Left out {listing(others)}, which the dictionary does not list as features."
        tell(Note("not in the dictionary", fact, columns=tuple(others)))
        X = X.drop(columns=others)
    return dictionary.apply(X)
