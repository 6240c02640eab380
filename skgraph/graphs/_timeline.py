"""The edges among events. A moment is the events of one patient at one time."""

import numpy as np

from ..containers import offsets_of, owners, spans

Pairs = tuple[np.ndarray, np.ndarray]


class Timeline:
    """Events sorted by patient and then by time, grouped into moments."""

    def __init__(self, patient: np.ndarray, time: np.ndarray) -> None:
        self.patient, self.time = patient, time
        is_new = np.diff(patient, prepend=-1) != 0
        self.starts = np.flatnonzero(is_new | (np.diff(time, prepend=0) != 0))
        self.sizes = np.diff(self.starts, append=len(time))
        self.is_first = is_new[self.starts]

    def first_events(self) -> np.ndarray:
        """Return the events of each patient's first moment."""
        return spans(self.starts[self.is_first], self.sizes[self.is_first])

    def to_next(self, max_links: int) -> Pairs:
        """Link each moment to the patient's next.

        Each event of the larger moment links to `max_links` of the smaller, taken in turn. That
        is every pair for small moments, and otherwise leaves no event out.
        """
        later = np.flatnonzero(~self.is_first)
        grows = self.sizes[later] > self.sizes[later - 1]
        larger, smaller = later - ~grows, later - grows
        block = owners(self.sizes[larger])
        events = spans(self.starts[larger], self.sizes[larger])
        row, others = self._fan(events - self.starts[larger][block], smaller[block], max_links)
        return np.minimum(events[row], others), np.maximum(events[row], others)

    def past_end(self, end: np.ndarray, max_links: int) -> Pairs:
        """Link each event that outlasts the next moment to the first at or after its end."""
        moment = owners(self.sizes)
        events = np.flatnonzero(end > self.time)
        # NumPy orders complex numbers by their real part, and then by their imaginary part.
        keys = self.patient[self.starts] + 1j * self.time[self.starts]
        target = np.searchsorted(keys, self.patient[events] + 1j * end[events])
        owner = np.r_[self.patient[self.starts], -1][target]
        branches = (owner == self.patient[events]) & (target > moment[events] + 1)
        events, target = events[branches], target[branches]
        patient_start = np.searchsorted(self.patient, self.patient[events])
        row, others = self._fan(events - patient_start, target, max_links)
        return events[row], others

    def _fan(self, turn: np.ndarray, moment: np.ndarray, max_links: int) -> Pairs:
        """Pick up to `max_links` events from each listed moment, starting where `turn` says."""
        size = self.sizes[moment]
        count = np.minimum(size, max_links)
        row = owners(count)
        step = np.arange(len(row)) - offsets_of(count)[row]
        return row, self.starts[moment][row] + (turn[row] * count[row] + step) % size[row]
