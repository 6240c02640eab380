"""What is to be predicted, and who trains and who is scored in each fold."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from ...cohort import N_FOLDS, NO_HORIZON, Split, as_follow_up, own_split
from ...survival import Outcome, as_horizons, is_outcome, n_patients
from ...utils import Note, tell, worded

# These numbers are rules of thumb.
# With fewer patients of either outcome, an AUROC is refused.
_LEAST = 5
# With fewer, the folds' luck can outweigh any lead.
FEW = 50


@dataclass(frozen=True)
class Target:
    """Each row's follow-up and patient, and the time by which the event is predicted."""

    outcome: Outcome
    horizon: float
    patients: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, horizon: Any, patients: np.ndarray) -> Self:
        """Check that `y`, which is 0 or 1 or else a structured array, suits the horizon."""
        if not is_outcome(y):
            if horizon is not None:
                raise ValueError(
                    worded("{horizon} is for a censored outcome. Give {time} and {event} with it.")
                )
            return cls(as_follow_up(y), NO_HORIZON, patients)
        if horizon is None:
            raise ValueError(worded("A censored outcome needs a {horizon}, in the times' unit."))
        horizons = as_horizons(horizon)
        if len(horizons) > 1:
            raise ValueError(worded("An evaluation is of one {horizon}. Make one for each."))
        outcome = Outcome.of(y)
        outcome.check_horizon(horizons[0])
        return cls(outcome, float(horizons[0]), patients)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, outcome=self.outcome[rows], patients=self.patients[rows])

    def training_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels and the weights from which HorizonRisk would learn."""
        self.outcome.check_horizon(self.horizon)
        case, weight = self.outcome.training_labels(self.horizon)
        return case.astype(int), weight

    def require_both(self, least: int, name: str) -> int:
        """Return the number of patients with the rarer outcome, if it is enough."""
        n_cases = n_patients(self.patients[self.outcome.event_by(self.horizon)])
        n_controls = n_patients(self.patients[self.outcome.controls(self.horizon)])
        if min(n_cases, n_controls) < least:
            raise ValueError(
                f"In the {name}, {n_cases} patients have the outcome and {n_controls} are known "
                f"not to. It takes at least {least} of each."
            )
        return min(n_cases, n_controls)


def splits_for(target: Target, split: pd.Series, folds: int | None, seed: int) -> list[Split]:
    """Return the training and the scored rows of each fold, or of the dataset's own `split`."""
    own = own_split(split, target.patients, wants_folds=folds is not None)
    if own is not None:
        splits = [own]
    else:
        folds = folds or N_FOLDS
        target.require_both(max(folds, _LEAST), "cohort")
        case = target.outcome.event_by(target.horizon)
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
        splits = list(splitter.split(case, case, target.patients))
    for train, _ in splits:
        target[train].require_both(2, "training rows")
    scored = np.concatenate([test for _, test in splits])
    n_rarer = target[scored].require_both(_LEAST, "scored rows")
    if n_rarer < FEW:
        fact = (
            f"Only {n_rarer} scored patients have the rarer outcome, so these figures say little."
        )
        tell(Note("few outcomes", fact, count=n_rarer, grave=True))
    return splits
