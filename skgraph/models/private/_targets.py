"""What the private model learns, a horizon's hazards or class labels, in one form."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import logit
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ...survival import Outcome, hazard_targets, life_cells, life_table
from ...utils import check_number, listing
from ._encoding import Cells

# One more interval runs from the horizon to this multiple of it.
_LATER = 2.5
# With this many events over mu by the horizon, that interval counts half.
_FEW_EVENTS = 100


class Targets(NamedTuple):
    """For each patient and output, whether it happened and how much that counts."""

    happened: np.ndarray
    exposure: np.ndarray
    cells: Cells
    classes: np.ndarray
    is_survival: bool

    def weighing_later(self, counts: np.ndarray, mu: float) -> Self:
        """Trust the time after the horizon, whose effects may differ, only if events are few."""
        if not self.is_survival:
            return self
        weight = 1 / (1 + max(counts[1:-3:2].sum(), 0) * mu / _FEW_EVENTS)
        return self._replace(exposure=np.c_[self.exposure[:, :-1], weight * self.exposure[:, -1]])

    def prior(self, counts: np.ndarray, spread: float) -> list[float]:
        """Return the log odds of each output, from the noisy counts of `cells`."""
        if self.is_survival:
            events, at_risk = life_table(counts)
        else:
            events = counts[-self.happened.shape[1] :]
            at_risk = np.full(len(events), counts.sum())
        # Where noise swamps a count, the pooled rate takes over.
        pooled = np.clip(events.sum() / max(at_risk.sum(), spread), 0.01, 0.99)
        rates = (events + 5 * spread * pooled) / (np.maximum(at_risk, 0) + 5 * spread)
        return logit(np.clip(rates, 0.005, 0.995)).tolist()


def survival_targets(y: Any, horizon: Any, n_intervals: int) -> Targets:
    """Cut follow-up into even intervals up to the horizon, and one after it."""
    outcome = Outcome.of(y)
    if horizon is None:
        raise ValueError("For (event, time), give a horizon, or wrap the model in HorizonRisk.")
    check_number("horizon", horizon)
    ends = np.r_[np.linspace(0, horizon, n_intervals + 1)[1:], _LATER * horizon]
    cells = life_cells(outcome, ends), 2 * len(ends) + 1
    return Targets(*hazard_targets(outcome, ends), cells, np.array([0, 1]), True)


def label_targets(y: Any, classes: Any, from_data: bool) -> Targets:
    """Give two classes one output, and more classes one each."""
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    if classes is None:
        classes = y if from_data else np.array([0, 1], bool if y.dtype == bool else int)
    classes = np.unique(classes)
    if len(classes) < 2:
        raise ValueError("A classifier needs two classes, but there is one class.")
    if not set(y.tolist()) <= set(classes.tolist()):
        raise ValueError(
            f"y has labels other than {listing(classes)}. List the possible ones in classes, from "
            "public knowledge: a label's mere presence can give a patient away."
        )
    codes = classes.searchsorted(y)
    happened = codes[:, None] == (np.arange(len(classes)) if len(classes) > 2 else 1)
    return Targets(happened, np.ones(happened.shape), (codes, len(classes)), classes, False)
