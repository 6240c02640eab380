"""Curves from the counts of events and of patients at risk."""

from typing import Any, Literal, NamedTuple

import numpy as np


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
    censored: np.ndarray
    at_risk: np.ndarray

    def kaplan_meier(self) -> Steps:
        """Estimate the probability of being free of the event."""
        return Steps(self.times, np.r_[1.0, np.cumprod(1 - self.events / self.at_risk)])

    def nelson_aalen(self) -> Steps:
        """Estimate the cumulative hazard."""
        return Steps(self.times, np.r_[0, np.cumsum(self.events / self.at_risk)])

    def uncensored(self) -> Steps:
        """Estimate the probability of staying uncensored. At a tied time, events come first."""
        return Steps(self.times, np.r_[1.0, np.cumprod(1 - self.censored / self._survivors)])

    def band(self, at: np.ndarray) -> np.ndarray:
        """Return rows of Kaplan-Meier and its log-log 95% limits, NaN past the last follow-up."""
        free = self.kaplan_meier().at(at)
        greenwood = np.r_[0, np.cumsum(self.events / self.at_risk / self._survivors)]
        # With no event yet, or nobody left, the formula has no width to give.
        inner = np.where((free > 0) & (free < 1), free, np.nan)
        spread = 1.959964 * np.sqrt(Steps(self.times, greenwood).at(at)) / -np.log(inner)
        band = np.array([free, inner ** np.exp(spread), inner ** np.exp(-spread)])
        return np.where((at > self.times[-1]) & (free > 0), np.nan, band)

    @property
    def _survivors(self) -> np.ndarray:
        return np.maximum(self.at_risk - self.events, 1)
