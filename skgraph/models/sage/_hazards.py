"""From a network's outputs to hazards: their likelihood, and the curves that they give.

A patient's hazard of each kind of event is the cohort's, times a ratio. The log of that ratio is
level within each of ten intervals, and drifts smoothly from one to the next. The outputs are its
mean and its drifts, so outputs of zero give the Kaplan-Meier or Aalen-Johansen curve.
"""

from typing import NamedTuple

import numpy as np
import torch
from sklearn.utils import gen_batches
from torch import Tensor, nn

from ...survival import Outcome, snapped

# Chosen on the development cohorts; see benchmarks/survival.py. A drift of half the scale bears
# four times the penalty.
_N_INTERVALS = 10
_DRIFT_SCALES = (0.56, 0.28)
# Rules of thumb. A curve is worked out over so many parts of each interval. A correction counts so
# many more events as having come as expected, and is found from so many rows at a time.
_N_PARTS = 8
_PRIOR_EVENTS = 5
_BLOCK_ROWS = 2**16
# Past this, a ratio only risks an overflow.
_MOST_LOG_RATIO = 30
# Stands for no jump, which would be divided by.
_LEAST_JUMP = 1e-12


class FollowUp(NamedTuple):
    """A batch's outcome. The tensors have the shape (kinds, intervals, patients)."""

    y: np.ndarray
    survived: Tensor  # the cohort's hazard while the patient was at risk, before any event
    last: Tensor  # its jump at the time of the patient's event
    happened: Tensor  # 1 at the kind and interval of that event
    shapes: Tensor


class Baseline(NamedTuple):
    """The cohort's cumulative hazard of each kind of event, cut into intervals of equal events."""

    times: np.ndarray
    hazards: np.ndarray  # (kinds, times + 1), starting from zero
    parts: np.ndarray  # the number of times before each part of an interval, and then of all
    shapes: np.ndarray  # (intervals, terms): how each output moves the log ratio
    corrections: np.ndarray  # (kinds, intervals): factors of the hazards that are predicted

    @classmethod
    def of(cls, outcome: Outcome) -> "Baseline":
        """Estimate it as Kaplan and Meier would."""
        table = outcome.risk_table()
        n_kinds = 2 if table.competing.any() else 1
        counts = np.array([table.events, table.competing][:n_kinds])
        has_event = counts.any(axis=0)
        counts, ended = counts[:, has_event], counts[:, has_event].sum(axis=0)
        # As if one patient were spared where none is, which keeps the last jump finite.
        at_risk = np.maximum(table.at_risk[has_event], ended + outcome.counted.counts.min())
        jumps = -np.log1p(-ended / at_risk) * counts / ended
        shares = (ended.cumsum() - ended / 2) / ended.sum()
        # Rounded, or the last bits of the weights would settle ties.
        parts = shares.round(9).searchsorted(
            np.linspace(0, 1, _N_INTERVALS * _N_PARTS + 1).round(9)
        )
        angles = np.pi * (np.arange(_N_INTERVALS) + 0.5) / _N_INTERVALS
        shapes = [scale * np.cos(i * angles) for i, scale in enumerate([1, *_DRIFT_SCALES])]
        hazards = np.pad(jumps.cumsum(axis=1), ((0, 0), (1, 0)))
        corrections = np.ones((n_kinds, _N_INTERVALS))
        return cls(table.times[has_event], hazards, parts, np.column_stack(shapes), corrections)

    @property
    def cuts(self) -> np.ndarray:
        """The number of times before each interval, and then of all."""
        return self.parts[:: len(self.parts) // len(self.shapes)]

    @property
    def n_kinds(self) -> int:
        """One, or two with competing events."""
        return len(self.hazards)

    @property
    def n_outputs(self) -> int:
        """The number of outputs that a network needs."""
        return self.n_kinds * self.shapes.shape[1]

    def follow_up(self, y: np.ndarray, device: torch.device) -> FollowUp:
        """Return what the loss needs to know of these patients."""
        outcome = Outcome.of(y)
        time = snapped(outcome.time, self.times)
        # In a later call of partial_fit, an event counts at the next known time, if there is one.
        stop = np.where(outcome.ended, self.times.searchsorted(time), self._passed(time))
        is_counted = outcome.ended & (stop < len(self.times))
        start = np.minimum(self._passed(np.where(outcome.start > 0, outcome.start, -1)), stop)
        is_in = (self.cuts[:-1, None] <= stop) & (stop < self.cuts[1:, None])
        arrays = (
            self._between(start, stop),
            self._between(stop, stop + is_counted),
            np.array([outcome.event, outcome.other])[: self.n_kinds, None] & is_in,
            self.shapes,
        )
        return FollowUp(y, *(torch.tensor(a, dtype=torch.float32, device=device) for a in arrays))

    def calibrated(self, outputs: np.ndarray, outcome: Outcome) -> "Baseline":
        """Scale each interval's hazards, so that these patients expect the events that they had.

        Training stops early and at a noisy step, which leaves all risks a little high or low.
        """
        y, weight = outcome.y, outcome.counts / outcome.counted.counts.mean()
        observed, excess = np.zeros((2, *self.corrections.shape))
        for rows in gen_batches(len(y), _BLOCK_ROWS):
            seen = self.follow_up(y[rows], torch.device("cpu"))
            log_ratios = _log_ratios(torch.tensor(outputs[rows].T).float(), seen.shapes)
            # The loss's slope in a log ratio is the expected less the observed events.
            _losses(log_ratios.requires_grad_(), seen).sum().backward()
            excess += np.asarray(log_ratios.grad) @ weight[rows]
            observed += seen.happened.numpy() @ weight[rows]
        observed += _PRIOR_EVENTS
        return self._replace(corrections=observed / (observed + excess))

    def risks(self, outputs: Tensor, times: np.ndarray) -> np.ndarray:
        """Return each patient's incidence by each time, from outputs of shape (outputs, patients).

        Within a part of an interval, the two kinds of event are taken to keep their proportion.
        """
        ratios = _log_ratios(outputs, torch.tensor(self.shapes).to(outputs)).exp().numpy(force=True)
        ratios *= self.corrections[:, :, None]
        whole = np.diff(self.hazards[:, self.parts])
        hazards = ratios.repeat(whole.shape[1] // len(self.shapes), axis=1) * whole[:, :, None]
        leaving = hazards.sum(axis=0)
        # The share of the patients who start a part, and would leave it by the event.
        bound = np.exp(leaving - leaving.cumsum(axis=0)) * _share(hazards[0], leaving)
        gains = bound * -np.expm1(-leaving)
        before = np.pad(gains.cumsum(axis=0), ((1, 0), (0, 0)))
        passed = self._passed(times)
        now = self.parts[1:].searchsorted(passed)
        gone = _share(self.hazards[0, passed] - self.hazards[0, self.parts[now]], whole[0, now])
        risks = before[now] + bound[now] * -np.expm1(-leaving[now] * gone[:, None])
        return risks.T.clip(0, 1)

    def scores(self, outputs: Tensor) -> np.ndarray:
        """Return each patient's mean incidence over the middles of the intervals."""
        middles = (self.cuts[:-1] + self.cuts[1:]) // 2
        return self.risks(outputs, self.times[middles.clip(max=len(self.times) - 1)]).mean(axis=1)

    def _passed(self, times: np.ndarray) -> np.ndarray:
        return self.times.searchsorted(snapped(times, self.times), side="right")

    def _between(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Return the hazard that each interval holds between two counts of times passed."""
        limits = self.cuts[:-1, None], self.cuts[1:, None]
        return self.hazards[:, last.clip(*limits)] - self.hazards[:, first.clip(*limits)]


class HazardLoss(nn.Module):
    """Minus the log-likelihood of follow-up, with each member's own weight for each patient.

    An event's chance is that of the cohort's jump at its time, so heavy ties bias nothing
    (Prentice and Gloeckler, 1978). Two kinds of event share it in proportion to their hazards.
    """

    def forward(self, outputs: Tensor, seen: FollowUp, weights: Tensor) -> Tensor:
        """Return the weighted mean over members and patients, but for a constant."""
        return (_losses(_log_ratios(outputs, seen.shapes), seen) * weights).mean()


def _losses(log_ratios: Tensor, seen: FollowUp) -> Tensor:
    ratios = log_ratios.exp()
    jump = (ratios * seen.last).sum((-3, -2)).clamp(_LEAST_JUMP)
    # The chance of an event is its hazard times this, which is 1 for a small jump or for none.
    discount = -torch.expm1(-jump) / jump
    return (ratios * seen.survived - log_ratios * seen.happened).sum((-3, -2)) - discount.log()


def _log_ratios(outputs: Tensor, shapes: Tensor) -> Tensor:
    """Turn (..., outputs, patients) into (..., kinds, intervals, patients)."""
    terms = outputs.unflatten(-2, (-1, shapes.shape[1]))
    return (shapes @ terms).clamp(-_MOST_LOG_RATIO, _MOST_LOG_RATIO)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)
