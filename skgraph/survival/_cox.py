"""Cox's partial likelihood with Efron's ties and late entry, in sums over sorted rows."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from ._outcome import Outcome

_ROUNDS, _TOLERANCE = 40, 1e-7
# A log hazard ratio this large, for a standard deviation or a category, is on its way to infinity.
_RUNAWAY = 12


class CoxFit(NamedTuple):
    """The effects, their covariance, and the baseline hazard's jump at each time of an event."""

    effects: np.ndarray
    covariance: np.ndarray
    log_likelihood: float
    times: np.ndarray
    jumps: np.ndarray


class RiskSets:
    """Who is at risk at each event. Of d tied events, the i-th sees i/d of them gone."""

    def __init__(self, terms: np.ndarray, outcome: Outcome) -> None:
        self.terms, self.outcome = terms, outcome
        self.cases = np.flatnonzero(outcome.event)
        self.cases = self.cases[np.argsort(outcome.time[self.cases], kind="stable")]
        self.times, self.first, self.slot, n_tied = np.unique(
            outcome.time[self.cases], return_index=True, return_inverse=True, return_counts=True
        )
        self.gone = (np.arange(len(self.cases)) - self.first[self.slot]) / n_tied[self.slot]
        # Each patient is at risk at the event times from `starts` up to `stops`.
        self.starts = self.times.searchsorted(outcome.start, side="right")
        self.stops = self.times.searchsorted(outcome.time, side="right")
        rows = np.arange(len(outcome))
        places = np.r_[self.stops, self.starts], np.r_[rows, rows]
        shape = len(self.times) + 1, len(rows)
        self.changes = sparse.csr_array((np.repeat([1.0, -1.0], len(rows)), places), shape)

    def at(self, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each patient's hazard ratio; and at each event, their sum and the mean terms."""
        ratio = np.exp((self.terms @ effects).clip(-50, 50))
        weighted = ratio[:, None] * np.c_[np.ones(len(ratio)), self.terms]
        at_risk = (self.changes @ weighted)[:0:-1].cumsum(axis=0)[::-1]
        tied = np.add.reduceat(weighted[self.cases], self.first)
        sums = at_risk[self.slot] - self.gone[:, None] * tied[self.slot]
        # Subtracting those who have not yet entered can round a sum to nothing.
        total = np.maximum(sums[:, 0], ratio[self.cases] * (1 - self.gone))
        return ratio, total, sums[:, 1:] / total[:, None]

    def information(self, found: tuple[np.ndarray, ...], weight: np.ndarray) -> np.ndarray:
        """Return the sum over events of `weight` times the terms' covariance in the risk set."""
        ratio, total, means = found
        reached = np.r_[0, np.add.reduceat(weight / total, self.first).cumsum()]
        expected = reached[self.stops] - reached[self.starts]
        expected[self.cases] -= np.add.reduceat(weight * self.gone / total, self.first)[self.slot]
        return (self.terms.T * (ratio * expected)) @ self.terms - (means.T * weight) @ means

    def fit(self, penalty: float) -> CoxFit | None:
        """Maximise by Newton's method. Without a penalty, return None if there is no maximum."""
        effects, ridge = np.zeros(self.terms.shape[1]), penalty * np.eye(self.terms.shape[1])
        step, best = effects, -np.inf
        for _ in range(_ROUNDS):
            found = ratio, total, means = self.at(effects)
            likelihood = float(np.log(ratio[self.cases] / total).sum())
            if (value := likelihood - penalty * effects @ effects / 2) < best - _TOLERANCE:
                effects = effects - (step := step / 2)
                continue
            information, best = self.information(found, np.ones(len(total))) + ridge, float(value)
            if not penalty and _is_singular(information, effects):
                return None
            slope = (self.terms[self.cases] - means).sum(axis=0) - penalty * effects
            step = np.linalg.solve(information, slope)
            if abs(step).max(initial=0) < _TOLERANCE:
                jumps = np.add.reduceat(1 / total, self.first)
                return CoxFit(effects, np.linalg.inv(information), likelihood, self.times, jumps)
            effects = effects + (step := step / max(abs(step).max() / 2, 1))
        if penalty:
            raise ValueError("Cox's model did not converge. Give it a larger alpha.")
        return None

    def drift(self, fit: CoxFit) -> np.ndarray:
        """Return the chi-square for each effect changing with time, and then for all together.

        It is Grambsch and Therneau's score test, with time as the share who have had the event.
        """
        found, cause = (
            self.at(fit.effects),
            Outcome(self.outcome.event, self.outcome.time, entry=self.outcome.entry),
        )
        clock = 1 - cause.risk_table().kaplan_meier().at(self.times, "left")[self.slot]
        clock -= clock.mean()
        slope = clock @ (self.terms[self.cases] - found[2])
        shared = self.information(found, clock)
        variance = self.information(found, clock**2) - shared @ fit.covariance @ shared
        each = slope**2 / np.where(np.diag(variance) > 1e-12, np.diag(variance), np.nan)
        return np.r_[each, slope @ linalg.pinvh(variance) @ slope if len(slope) else 0]


def _is_singular(information: np.ndarray, effects: np.ndarray) -> bool:
    spectrum = np.linalg.eigvalsh(information)
    return bool(len(effects)) and (
        spectrum[0] < 1e-10 * max(spectrum[-1], 1) or abs(effects).max() > _RUNAWAY
    )


def cox_effects(terms: np.ndarray, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """Return each term's log hazard ratio and its standard error, for comparing two tables.

    A normal prior with a standard deviation of 3 keeps equal or separated terms finite.
    """
    fit = RiskSets(terms - terms.mean(axis=0), outcome).fit(penalty=1 / 9)
    assert fit is not None
    return fit.effects, np.sqrt(np.diag(fit.covariance))
