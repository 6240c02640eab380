"""The survival outcome ``y``: its validation, and what it says of a horizon."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..utils import check_number, listing
from ._curves import RiskTable, Steps


def make_outcome(event: Any, time: Any) -> np.ndarray:
    """Pack events and times as scikit-survival's structured array."""
    y = np.empty(len(time), dtype=[("event", bool), ("time", float)])
    y["event"], y["time"] = event, time
    return y


def is_outcome(y: Any) -> bool:
    """Tell a structured array, such as (event, time), from labels."""
    return bool(getattr(getattr(y, "dtype", None), "names", None))


def check_outcome(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Validate a survival outcome, and return its events and times.

    Parameters
    ----------
    y : structured array
        Read by position: event, then time.

    Returns
    -------
    event : ndarray of bool
    time : ndarray of float
        Finite, and not negative.

    Examples
    --------
    >>> import skgraph as sg
    >>> event, time = sg.check_outcome(sg.load_gbsg2()[1])
    >>> int(event.sum()), float(time.max())
    (299, 2659.0)
    """
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    names = getattr(getattr(y, "dtype", None), "names", None)
    if not names or len(names) < 2 or y.ndim != 1:
        raise ValueError(
            "y must be a structured array of (event, time), as the readers return. Build one "
            "with sksurv.util.Surv.from_arrays(event, time)."
        )
    if len(names) > 2:
        raise ValueError(
            f"y has the fields {listing(names)}, but must have two: event, then time. Entry "
            "times (left truncation) are not supported."
        )
    event, time = (np.asarray(y[name]) for name in names)
    if time.dtype.kind not in "iuf":
        raise ValueError(
            f"The second field of y, {names[1]!r}, must be a numeric time, but has type "
            f"{time.dtype}. The order is event, then time."
        )
    if event.dtype.kind not in "biuf" or not np.isin(event, (0, 1)).all():
        raise ValueError(
            f"The first field of y, {names[0]!r}, must be true or false (or 1 or 0), but holds "
            f"{listing(dict.fromkeys(event.tolist()), 5)}. Competing risks are not supported: "
            "choose the codes that count as the event."
        )
    if n_bad := np.count_nonzero(~np.isfinite(time) | (time < 0)):
        raise ValueError(
            f"The field {names[1]!r} of y has {n_bad} missing, infinite or negative times. "
            "Correct them or remove those patients."
        )
    return event.astype(bool), time.astype(float)


@dataclass(frozen=True)
class Outcome:
    """Checked follow-up, which says what became of each patient by a horizon.

    Another kind of follow-up, such as a competing event or a late entry, is one more field. Beside
    this class, the concordance and the life table compare times, and would have to heed it.
    """

    event: np.ndarray
    time: np.ndarray

    @classmethod
    def of(cls, y: Any) -> "Outcome":
        """Check a user's `y`."""
        return y if isinstance(y, cls) else cls(*check_outcome(y))

    @property
    def y(self) -> np.ndarray:
        """The structured array that estimators take."""
        return make_outcome(self.event, self.time)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> "Outcome":
        return Outcome(**{name: values[rows] for name, values in vars(self).items()})

    def event_by(self, horizon: float) -> np.ndarray:
        """Mark the patients who had the event by the horizon, or at it."""
        return self.event & (self.time <= horizon)

    def censored_before(self, horizon: float) -> np.ndarray:
        """Mark the patients of whom it is unknown whether they had the event by the horizon."""
        return ~self.event & (self.time < horizon)

    def reached(self, horizon: float) -> np.ndarray:
        """Mark the patients who are known to be free of the event at the horizon."""
        return ~self.event_by(horizon) & ~self.censored_before(horizon)

    def followed_past(self, horizon: float) -> np.ndarray:
        """Mark the patients with whom scores compare the events, as scikit-survival's do."""
        return self.time > horizon

    def censoring(self, horizon: float) -> "Outcome":
        """Return follow-up in which being censored before the horizon is the event."""
        return Outcome(self.censored_before(horizon), np.minimum(self.time, horizon))

    def check_horizon(self, horizon: float) -> None:
        """Require an event by the horizon, and a patient known to reach it without one."""
        check_number("horizon", horizon)
        if len(self) < 2:
            raise ValueError(f"A risk needs at least two patients, but n_samples={len(self)}.")
        if not self.event_by(horizon).any():
            times = self.time[self.event]
            first = f"the first is at {times.min():g}" if len(times) else "all are censored"
            raise ValueError(
                f"None of these {len(self)} patients has an event by the horizon {horizon:g} "
                f"({first}). Choose a later horizon, in the unit of the times. In "
                "cross-validation, use fewer folds."
            )
        if not self.reached(horizon).any():
            raise ValueError(
                f"None of these {len(self)} patients reaches the horizon {horizon:g} without the "
                f"event (the longest time is {self.time.max():g}). Choose an earlier horizon, in "
                "the unit of the times."
            )

    def training_labels(self, horizon: float) -> tuple[np.ndarray, np.ndarray]:
        """Return "event by the horizon" and its inverse-probability-of-censoring weight.

        Patients censored before the horizon weigh zero. The weighted mean of the labels is the
        Kaplan-Meier risk exactly, tied times included.
        """
        uncensored = self.uncensored().at(np.minimum(self.time, horizon), side="left")
        return self.event_by(horizon), ~self.censored_before(horizon) / uncensored

    def scoring_labels(self, horizon: float) -> tuple[np.ndarray, np.ndarray]:
        """Return "event by the horizon" and its weight, zero unless a case or followed past it."""
        self.check_horizon(horizon)
        case, control = self.event_by(horizon), self.followed_past(horizon)
        if not control.any():
            raise ValueError(
                f"None of these {len(self)} patients is followed beyond the horizon {horizon:g}, "
                "so there is nobody to compare the events with. Choose a slightly earlier horizon."
            )
        return case, (case | control) / self.uncensored().at(np.minimum(self.time, horizon))

    def risk_table(self, weight: Any = None) -> RiskTable:
        """Count who has the event, who is censored and who is at risk, at each distinct time."""
        times, index = np.unique(self.time, return_inverse=True)
        leaving = np.bincount(index, weight)
        events = np.bincount(index, self.event if weight is None else self.event * weight)
        return RiskTable(times, events, leaving - events, leaving[::-1].cumsum()[::-1])

    def risk_by(self, horizon: float) -> float:
        """Estimate the probability of the event by the horizon."""
        return 1 - float(self.risk_table().kaplan_meier().at(horizon))

    def uncensored(self) -> Steps:
        """Estimate the probability of staying uncensored."""
        return self.risk_table().uncensored()

    def log_rank_scores(self) -> np.ndarray:
        """Return each patient's observed less expected events."""
        return self.event - self.risk_table().nelson_aalen().at(self.time)
