"""Curves from the counts of events and of patients at risk."""

from typing import Any, Literal, NamedTuple

import numpy as np

from ._rounding import snapped

Z = 1.959964


class Steps(NamedTuple):
    """A step function: `values[0]` before the first time, `values[i + 1]` from `times[i]`."""

    times: np.ndarray
    values: np.ndarray

    def at(self, time: Any, side: Literal["left", "right"] = "right") -> np.ndarray:
        """Return the value at `time`, or just before it for ``side="left"``."""
        return self.values[np.searchsorted(self.times, time, side=side)]


class RiskTable(NamedTuple):
    """The counts at each distinct time."""

    times: np.ndarray
    events: np.ndarray
    competing: np.ndarray
    censored: np.ndarray
    at_risk: np.ndarray

    def kaplan_meier(self) -> Steps:
        """Estimate the probability of being free of the event, and of any competing one."""
        leaving = (self.events + self.competing) / self.at_risk
        return Steps(self.times, np.r_[1.0, np.cumprod(1 - leaving)])

    def spared(self) -> Steps:
        """Estimate the probability of not having had the event: one less its incidence."""
        free = self.kaplan_meier()
        if not self.competing.any():
            return free
        jumps = free.values[:-1] * self.events / self.at_risk
        return Steps(self.times, (1 - np.r_[0, np.cumsum(jumps)]).clip(0))

    def nelson_aalen(self) -> Steps:
        """Estimate the cumulative hazard."""
        return Steps(self.times, np.r_[0, np.cumsum(self.events / self.at_risk)])

    def uncensored(self) -> Steps:
        """Estimate the probability of staying uncensored. At a tied time, events come first."""
        return Steps(self.times, np.r_[1.0, np.cumprod(1 - self.censored / self._survivors)])

    def error(self, at: np.ndarray) -> np.ndarray:
        """Return the standard error of `spared`, by the delta method, as Greenwood's is."""
        free, spared = self.kaplan_meier().values[:-1], self.spared()
        own = (self.events + self.competing) / self.at_risk / self._survivors
        # In shares, since a power of the number at risk would overflow.
        hazard = self.events / self.at_risk
        shared, then = free * hazard / self.at_risk, spared.values[1:]
        jump = shared * free * (1 - hazard)
        # The sum over earlier times of own * (then - now)^2 + jump - 2 * shared * (then - now).
        squares, slopes, rest = (
            Steps(self.times, np.r_[0, np.cumsum(terms)]).at(at)
            for terms in (own, shared - own * then, own * then**2 + jump - 2 * shared * then)
        )
        now = spared.at(at)
        return np.sqrt((squares * now**2 + 2 * slopes * now + rest).clip(0))

    def band(self, at: np.ndarray) -> np.ndarray:
        """Return rows of `spared` and its log-log 95% limits, NaN past the last follow-up."""
        at = snapped(at, self.times)
        spared = self.spared().at(at)
        # With no event yet, or nobody left, the formula has no width to give.
        inner = np.where((spared > 0) & (spared < 1), spared, np.nan)
        spread = Z * self.error(at) / inner / -np.log(inner)
        band = np.array([spared, inner ** np.exp(spread), inner ** np.exp(-spread)])
        return np.where((at > self.times[-1]) & (self.kaplan_meier().at(at) > 0), np.nan, band)

    @property
    def _survivors(self) -> np.ndarray:
        return np.maximum(self.at_risk - self.events - self.competing, 1)
