"""Time in steps before the prediction, and the events of a step merged by code."""

from typing import NamedTuple

import numpy as np

# The steps to choose from, in days.
STEPS = np.r_[
    np.array([1, 5, 15, 30]) / 1440,
    np.array([1, 2, 3, 4, 6, 12]) / 24,
    [1, 2, 4, 7, 14, 30, 61, 91, 182, 365],
]
# A typical history should fill about this many steps.
_TYPICAL_STEPS = 12
# The latest filled steps stay apart. Before them, each moment is this much longer than the next.
_EXACT_STEPS, _GROWTH = 32, 1.1
# Hourly results lie on the steps' edges, where rounding must not decide.
_ROUNDING = 1e-4


class Events(NamedTuple):
    """A block's events, sorted by patient, time, name and end. Times are in days."""

    patient: np.ndarray
    time: np.ndarray
    name: np.ndarray
    end: np.ndarray
    value: np.ndarray
    age: np.ndarray  # days before the prediction


def steps_filled(events: Events) -> np.ndarray:
    """Return, for each of STEPS, the sum over patients of the log of the steps that they fill."""
    is_new = (np.diff(events.patient, prepend=-1) != 0) | (np.diff(events.time, prepend=0) != 0)
    patient, age = events.patient[is_new], events.age[is_new]
    sums = []
    for step in STEPS:
        filled = np.bincount(patient[_starts(patient, _whole(age, step))])
        sums.append(np.log(filled[filled > 0]).sum())
    return np.array(sums)


def chosen_step(filled: np.ndarray, n_patients: int) -> float:
    """Return the longest step that gives a typical patient about twelve, or all that they have."""
    typical = np.exp(filled / max(n_patients, 1))
    return float(STEPS[typical >= 0.9 * min(_TYPICAL_STEPS, typical[0])][-1])


def steps_of(events: Events, step: float) -> np.ndarray:
    """Return each event's whole steps before the prediction. Long histories' old steps merge."""
    steps = _whole(events.age, step)
    filled = np.cumsum(_starts(events.patient, steps))
    last = np.searchsorted(events.patient, events.patient, side="right") - 1
    beyond = np.maximum(filled[last] - filled - _EXACT_STEPS, 0)
    coarse = np.log1p(beyond * (_GROWTH - 1)) // np.log(_GROWTH)
    group = np.minimum(filled[last] - filled, _EXACT_STEPS) + coarse
    starts = _starts(events.patient, group)
    return steps[np.r_[np.flatnonzero(starts)[1:], len(steps)][np.cumsum(starts) - 1] - 1]


def merged(events: Events, steps: np.ndarray) -> tuple[Events, np.ndarray, np.ndarray]:
    """Make one event of a step's events of one name; also return its step and their number.

    It has their mean value, and the time of the step's last event.
    """
    if not len(steps):
        return events, steps, steps
    starts = _starts(events.patient, steps)
    moment = np.cumsum(starts) - 1
    order = np.lexsort((events.name, moment))
    first = np.flatnonzero(_starts(moment[order], events.name[order]))
    kept, value = order[first], events.value[order]
    last = np.r_[np.flatnonzero(starts)[1:], len(steps)][moment[kept]] - 1
    total, n_values = (np.add.reduceat(x, first) for x in (np.nan_to_num(value), ~np.isnan(value)))
    mean = total / np.where(n_values > 0, n_values, np.nan)
    end = np.maximum(np.maximum.reduceat(events.end[order], first), events.time[last])
    one = Events(
        events.patient[kept], events.time[last], events.name[kept], end, mean, events.age[last]
    )
    return one, steps[kept], np.diff(first, append=len(order))


def _whole(age: np.ndarray, step: float) -> np.ndarray:
    return np.floor(age / step + _ROUNDING).astype(np.int64)


def _starts(patient: np.ndarray, key: np.ndarray) -> np.ndarray:
    return (np.diff(patient, prepend=-1) != 0) | (np.diff(key, prepend=0) != 0)
