"""The survival outcome ``y``: its validation, Kaplan-Meier curves and censoring weights."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .._validation import check_number, listing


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


class Steps(NamedTuple):
    """A step function: `values[0]` before the first time, `values[i + 1]` from `times[i]`."""

    times: np.ndarray
    values: np.ndarray

    def at(self, time: Any, side: Literal["left", "right"] = "right") -> np.ndarray:
        """Return the value at `time`, or just before it for ``side="left"``."""
        return self.values[np.searchsorted(self.times, time, side=side)]


def _life_table(event: np.ndarray, time: np.ndarray, weight: Any = None) -> tuple[np.ndarray, ...]:
    times, index = np.unique(time, return_inverse=True)
    leaving = np.bincount(index, weight)
    events = np.bincount(index, event if weight is None else event * weight)
    return times, events, leaving - events, leaving[::-1].cumsum()[::-1]


def kaplan_meier(event: np.ndarray, time: np.ndarray, weight: Any = None) -> Steps:
    """Estimate the probability of being free of the event."""
    times, events, _, at_risk = _life_table(event, time, weight)
    return Steps(times, np.r_[1.0, np.cumprod(1 - events / at_risk)])


def kaplan_meier_band(event: np.ndarray, time: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Return rows of the estimate and its log-log 95% limits, with NaN past the last follow-up."""
    times, events, _, at_risk = _life_table(event, time)
    free = kaplan_meier(event, time).at(at)
    greenwood = np.r_[0, np.cumsum(events / at_risk / np.maximum(at_risk - events, 1))]
    # With no event yet, or nobody left, the formula has no width to give.
    inner = np.where((free > 0) & (free < 1), free, np.nan)
    spread = 1.959964 * np.sqrt(Steps(times, greenwood).at(at)) / -np.log(inner)
    band = np.array([free, inner ** np.exp(spread), inner ** np.exp(-spread)])
    return np.where((at > time.max()) & (free > 0), np.nan, band)


def log_rank_scores(event: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Return each patient's observed less expected events, under the Nelson-Aalen hazard."""
    times, events, _, at_risk = _life_table(event, time)
    return event - np.cumsum(events / at_risk)[np.searchsorted(times, time)]


def uncensored_curve(event: np.ndarray, time: np.ndarray) -> Steps:
    """Estimate the probability of staying uncensored. At a tied time, events come first."""
    times, events, censored, at_risk = _life_table(event, time)
    return Steps(times, np.r_[1.0, np.cumprod(1 - censored / np.maximum(at_risk - events, 1))])


def check_horizon(event: np.ndarray, time: np.ndarray, horizon: float) -> None:
    """Require an event by the horizon, and a patient known to reach it without one."""
    check_number("horizon", horizon)
    if len(time) < 2:
        raise ValueError(f"A risk needs at least two patients, but n_samples={len(time)}.")
    case = event & (time <= horizon)
    if not case.any():
        first = f"the first is at {time[event].min():g}" if event.any() else "all are censored"
        raise ValueError(
            f"None of these {len(time)} patients has an event by the horizon {horizon:g} "
            f"({first}). Choose a later horizon, in the unit of the times, or use fewer folds."
        )
    if not (time[~case] >= horizon).any():
        raise ValueError(
            f"None of these {len(time)} patients reaches the horizon {horizon:g} without the "
            f"event (the longest time is {time.max():g}). Choose an earlier horizon, in the unit "
            "of the times."
        )


def horizon_labels(
    event: np.ndarray, time: np.ndarray, horizon: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return "event by the horizon" and its inverse-probability-of-censoring weight.

    Patients censored before the horizon weigh zero. The weighted mean of the labels is the
    Kaplan-Meier risk exactly, tied times included.
    """
    case = event & (time <= horizon)
    uncensored = uncensored_curve(event, time).at(np.minimum(time, horizon), side="left")
    return case, (case | (time >= horizon)) / uncensored
