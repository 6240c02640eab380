"""Cross-validation folds for a censored outcome."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state

from ..containers import Histories, patient_numbers
from ..utils import Seed, check_count
from ._fields import is_outcome, make_outcome
from ._outcome import Outcome

# Groups are balanced on the earliest, middle and latest third of the events, and of the censored.
_THIRDS = 3
# Lets a fold's whole load decide between folds that are equal in a group's own strata.
_TIE_BREAK = 1e-9


class SurvivalKFold(BaseCrossValidator):
    """K folds that each get their share of the events, early and late.

    Patients are ordered by event and time, and each run of `n_splits` is dealt out one to a
    fold. With ``groups``, a group stays in one fold, and the groups go, largest first, to the
    fold that they leave best balanced. Without ``groups``, the rows of one patient are a group: in
    :class:`Histories`, or in a table whose index or column of identifiers repeats.

    It also takes labels of 0 and 1, as a search, stack or calibration gets inside
    :class:`HorizonRisk`. In a stack give it a `random_state`, or scikit-learn draws one.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds.
    n_repeats : int, default=1
        Number of times to deal the folds.
    shuffle : bool, default=False
        Deal at random. Repeats or a `random_state` also turn this on.
    random_state : int or RandomState, optional
        Seeds the dealing.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(100, random_state=0)
    >>> events = [y["event"][test].sum() for _, test in sg.SurvivalKFold(5).split(X, y)]
    >>> bool(max(events) - min(events) <= 1)
    True
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        n_repeats: int = 1,
        shuffle: bool = False,
        random_state: Seed = None,
    ) -> None:
        check_count("n_splits", n_splits, 2)
        check_count("n_repeats", n_repeats)
        self.n_splits = n_splits
        self.n_repeats = n_repeats
        self.shuffle = shuffle
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds over all repeats."""
        return self.n_splits * self.n_repeats

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the positions of the training and test rows of each fold."""
        if not is_outcome(y) and np.ndim(y) == 1 and np.isin(y, (0, 1)).all():
            y = make_outcome(y, np.ones(len(y)))
        outcome = Outcome.of(y).tied()
        event, time = outcome.event, outcome.time
        check_consistent_length(X, time, groups)
        if groups is None:
            groups = _repeated_patients(X)
        if groups is None:
            units = np.arange(len(time))
        else:
            units = pd.factorize(pd.Series(groups))[0]
            if (units < 0).any():
                raise ValueError("groups has missing values. Give every patient a group.")
        n_units = len(np.unique(units[event]))
        if n_units < self.n_splits:
            noun = "patients" if groups is None else "groups"
            raise ValueError(
                f"Only {n_units} {noun} have an event, so some of {self.n_splits} folds would "
                "have no comparable pair. Use fewer folds."
            )
        shuffle = self.shuffle or self.n_repeats > 1 or self.random_state is not None
        # Unshuffled folds are dealt from a fixed stream: a strict rotation would give the
        # first fold the earliest patient of every run.
        rng = check_random_state(self.random_state if shuffle else 0)
        for _ in range(self.n_repeats):
            order = np.lexsort((rng.random_sample(len(time)), time, outcome.other, ~event))
            if groups is None:
                folds = _deal_patients(order, self.n_splits, rng)
            else:
                folds = _deal_groups(order, event, units, self.n_splits, rng)
            for fold in range(self.n_splits):
                yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def _repeated_patients(X: Any) -> Any:
    """Return each row's patient, if `X` shows that some have several rows."""
    if not isinstance(X, Histories | pd.DataFrame):
        return None
    patients = X.groups if isinstance(X, Histories) else patient_numbers(X)
    return patients if pd.Index(patients).has_duplicates else None


def _deal_patients(order: np.ndarray, n_splits: int, rng: np.random.RandomState) -> np.ndarray:
    hands = rng.random_sample((math.ceil(len(order) / n_splits), n_splits)).argsort(axis=1)
    return hands.ravel()[np.argsort(order)]


def _deal_groups(
    order: np.ndarray,
    event: np.ndarray,
    groups: np.ndarray,
    n_splits: int,
    rng: np.random.RandomState,
) -> np.ndarray:
    stratum = np.empty(len(order), dtype=int)
    for first, rows in ((0, order[event[order]]), (_THIRDS, order[~event[order]])):
        stratum[rows] = first + _THIRDS * np.arange(len(rows)) // max(len(rows), 1)
    shares = np.zeros((groups.max() + 1, 2 * _THIRDS))
    np.add.at(shares, (groups, stratum), 1 / np.bincount(stratum)[stratum])
    has_event = shares[:, :_THIRDS].any(axis=1)
    queue = np.lexsort((rng.random_sample(len(shares)), -np.bincount(groups), ~has_event))
    load = np.zeros((n_splits, 2 * _THIRDS))
    fold_of = np.empty(len(shares), dtype=int)
    for turn, group in enumerate(queue):
        # The first round gives every fold an event. After it, the least loaded fold wins.
        fold = turn if turn < n_splits else np.argmin(load @ (shares[group] + _TIE_BREAK))
        fold_of[group] = fold
        load[fold] += shares[group]
    return fold_of[groups]
