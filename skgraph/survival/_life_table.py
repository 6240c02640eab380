"""Follow-up on a fixed grid of intervals, where a patient's part depends on their row alone."""

import numpy as np

from ._outcome import Outcome


def life_cells(outcome: Outcome, ends: np.ndarray) -> np.ndarray:
    """Return each patient's one cell: ``2 * interval + event``, or the last for those past the end.

    An interval includes its end for an event, and a patient censored at its end has survived it.
    """
    event, time = outcome.event, outcome.time
    interval = np.where(event, ends.searchsorted(time), ends.searchsorted(time, side="right"))
    return np.minimum(2 * interval + event, 2 * len(ends))


def life_table(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the count of each cell, return each interval's events and its patients at risk.

    Those censored in an interval count for half of it.
    """
    entering = counts[::-1].cumsum()[::-1][:-1:2]
    return counts[1::2], entering - counts[:-1:2] / 2


def hazard_targets(outcome: Outcome, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, by patient and interval, whether the event fell in it and how much of it counts."""
    happened = life_cells(outcome, ends)[:, None] == 2 * np.arange(len(ends)) + 1
    starts = np.r_[0, ends[:-1]]
    followed = np.clip((outcome.time[:, None] - starts) / (ends - starts), 0, 1)
    return happened, np.where(happened, 1, followed)
