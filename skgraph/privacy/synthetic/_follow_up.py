"""Follow-up as a hazard for each way of leaving it, constant within intervals."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...guarantees import Allowance
from ...survival import Outcome, by_way, entering, life_cells, n_life_cells
from ._denoise import denoise


@dataclass
class FollowUp:
    """The intervals, the noisy life table, and the baseline hazards that reproduce it.

    `leaving` and `baseline` have a row for censoring, one for the event, and perhaps one for
    competing events. `leaving` is the share of those who enter an interval that leave it so. A
    patient's scores are for the event, its drift over time, censoring, and any competing events.
    """

    ends: np.ndarray
    leaving: np.ndarray
    drift: np.ndarray
    baseline: np.ndarray

    def _relative(self, scores: np.ndarray) -> np.ndarray:
        event = np.exp((scores[:, 0] + self.drift[:, None] * scores[:, 1]).clip(-8, 8))
        censoring, *competing = np.exp(scores[:, 2:].T.clip(-8, 8))
        return np.stack(np.broadcast_arrays(censoring, event, *competing))

    @property
    def n_scores(self) -> int:
        """The number of a patient's scores."""
        return len(self.leaving) + 1

    def hazards(self, scores: np.ndarray) -> np.ndarray:
        """Return the hazard of a whole interval, by way of leaving, interval and patient."""
        return self._relative(scores) * self.baseline[:, :, None]

    def matched(self, scores: np.ndarray) -> Self:
        """Set the baselines so that patients with these scores have the counted life table."""
        relative, baseline = self._relative(scores), self.baseline.copy()
        present = np.ones(len(scores))
        for i, wanted in enumerate(self.leaving.T):
            for _ in range(12):
                hazards = relative[:, i] * baseline[:, i, None]
                total = hazards.sum(axis=0)
                found = hazards @ (present * -np.expm1(-total) / total) / present.sum()
                baseline[:, i] *= wanted / found
                if np.allclose(found, wanted, rtol=2e-3, atol=0):
                    break
            present *= np.exp(-baseline[:, i] @ relative[:, i])
            present += 1e-12
        return replace(self, baseline=baseline)

    def draw(self, hazards: np.ndarray, rng: np.random.Generator) -> Outcome:
        """Draw each patient's follow-up."""
        total, rows = hazards.sum(axis=0), np.arange(hazards.shape[2])
        reached, limit = total.cumsum(axis=0), rng.exponential(size=len(rows))
        last = (reached[:-1] < limit).sum(axis=0)
        unused = (reached[last, rows] - limit) / total[last, rows]
        time = self.ends[last] - np.diff(self.ends, prepend=0)[last] * np.maximum(unused, 0)
        share = rng.random(len(rows)) * total[last, rows]
        below = (share < hazards[1:, last, rows].cumsum(axis=0)) & (unused > 0)
        return Outcome(below[0], time, below[1] & ~below[0] if len(below) > 1 else None)

    def residuals(self, hazards: np.ndarray, outcome: Outcome) -> np.ndarray:
        """Return observed less expected departures, in the shape of `hazards`."""
        widths = np.diff(self.ends, prepend=0)[:, None]
        followed = ((outcome.time - self.ends[:, None]) / widths + 1).clip(0, 1)
        cells = by_way(np.arange(n_life_cells(outcome, self.ends)), len(self.ends))[:, :, None]
        return (life_cells(outcome, self.ends) == cells) - hazards * followed

    def by_score(self, residuals: np.ndarray) -> np.ndarray:
        """Return the slope of each patient's log likelihood along each of their scores."""
        censoring, event, *competing = residuals.sum(axis=1)
        return np.column_stack([event, self.drift @ residuals[1], censoring, *competing])


def learn_follow_up(
    outcome: Outcome,
    max_time: float,
    is_whole: bool,
    size: float,
    allowance: Allowance,
    share: float,
) -> FollowUp:
    """Find when patients leave with a fifth of the share, and count a life table with the rest."""
    spread = allowance.spread(0.8 * share)
    # Events often crowd into the first weeks.
    rough = max_time * np.linspace(0, 1, int(np.clip((size / spread) ** 0.5 / 1.5, 3, 16)) + 1) ** 3
    counts = allowance.count(
        life_cells(outcome, rough[1:]), n_life_cells(outcome, rough[1:]), 0.2 * share
    )
    counts = denoise(counts, 2 * spread, np.full(len(counts), size / len(counts)))
    ways = by_way(counts, len(rough) - 1)
    censored, events, others = ways[0], ways[1], ways[2:].sum(axis=0)
    n_intervals = int(np.clip((events.sum() / spread) ** 0.5, 2, 24))
    weights = (
        events / events.sum() + 0.5 * np.diff(rough) / max_time + 0.5 * (censored + others) / size
    )
    marks = np.linspace(0, weights.sum(), n_intervals + 1)
    ends = np.r_[np.interp(marks[1:-1], np.r_[0, weights.cumsum()], rough), max_time]
    if is_whole:
        ends = np.unique(np.r_[ends[:-1].round().clip(1, max_time), max_time])

    spanned = [np.diff(np.interp(np.r_[0, ends], rough, np.r_[0, c.cumsum()])) for c in ways]
    past = counts[2 * len(rough) - 2]
    expected = (
        np.concatenate([np.column_stack(spanned[:2]).ravel(), [past], *spanned[2:]]) + spread / 2
    )
    counts = allowance.count(life_cells(outcome, ends), len(expected), 0.8 * share)
    counts = denoise(counts, spread, expected)
    left = by_way(counts, len(ends))
    leaving = np.maximum(left / entering(counts, len(ends)), 1e-9)
    leaving *= np.minimum(0.995 / leaving.sum(axis=0), 1)
    middles = (left[1].cumsum() - left[1] / 2) / left[1].sum()
    return FollowUp(ends, leaving, 12**0.5 * (middles - 0.5), leaving)
