"""What each patient's follow-up says of a horizon."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, check_consistent_length

from ..containers import traits
from ..utils import check_number, check_weights
from ._curves import RiskTable
from ._fields import MEANINGS, check_follow_up, make_outcome
from ._rounding import margin, snapped, tied

# Follow-up that ends at the horizon is by design if this many end there, and most who reach it.
# A rule of thumb.
_BY_DESIGN = 10
# Keeps a curve that has reached zero from a division by it.
_LEAST_SHARE = 1e-12


@dataclass(frozen=True)
class Outcome:
    """Checked follow-up, which says what became of each patient by a horizon.

    It keeps the times as given, so that on a private route none depends on another patient's. The
    methods that pool patients work on `tied` times, and count a row as often as its `weight` says.
    """

    event: np.ndarray
    time: np.ndarray
    competing: np.ndarray | None = None
    entry: np.ndarray | None = None
    weight: np.ndarray | None = None

    @classmethod
    def of(cls, y: Any, sample_weight: Any = None) -> "Outcome":
        """Check a user's `y`, and any weights."""
        outcome = y if isinstance(y, cls) else cls(*check_follow_up(y))
        if sample_weight is None:
            return outcome
        return replace(outcome, weight=check_weights(sample_weight, len(outcome)))

    @property
    def counts(self) -> np.ndarray:
        """The number of patients that each row stands for."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def counted(self) -> "Outcome":
        """The follow-up without the rows of weight zero."""
        if self.weight is None or self.weight.all():
            return self
        kept = self[self.weight > 0]
        # If the others are all 1, there are no weights left.
        return Outcome.of(kept, kept.weight)

    @property
    def other(self) -> np.ndarray:
        """Marks those whose follow-up a competing event ended."""
        return np.zeros(len(self), bool) if self.competing is None else self.competing

    @property
    def ended(self) -> np.ndarray:
        """Marks those who are not censored."""
        return self.event | self.other

    @property
    def start(self) -> np.ndarray:
        """The time after which each patient is at risk. Whoever enters at 0 is at risk at 0 too."""
        entry = np.zeros(len(self)) if self.entry is None else self.entry
        return np.where(entry > 0, entry, -np.inf)

    def beyond(self, estimator: Any) -> str:
        """Name what this follow-up has that an estimator does not declare it can handle."""
        fields = [name for name in MEANINGS if getattr(self, name) is not None]
        unhandled = [name for name in fields if name not in traits(estimator).follow_up]
        return " or ".join(MEANINGS[name] for name in unhandled)

    def require_handled_by(self, estimator: Any, name: str = "") -> None:
        """Refuse an estimator that would ignore competing events or late entry."""
        found = self.beyond(estimator)
        if found:
            raise ValueError(
                f"{name or type(estimator).__name__} cannot handle {found}, which this outcome "
                "has. Ignoring that would give wrong risks."
            )

    @property
    def y(self) -> np.ndarray:
        """The structured array that estimators take. It holds no weights."""
        return make_outcome(self.event, self.time, competing=self.competing, entry=self.entry)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> "Outcome":
        fields = {name: values[rows] for name, values in vars(self).items() if values is not None}
        return Outcome(**fields)

    def tied(self, marks: Any = ()) -> "Outcome":
        """Tie the times and entries that differ only by rounding, to each other and to `marks`.

        One patient's time then depends on the others', so this is not for a private route.
        """
        times = self.time if self.entry is None else np.r_[self.time, self.entry]
        if not isinstance(self, _Tied):
            times = tied(times)
        times = snapped(times, marks)
        if self.entry is None:
            return _Tied(self.event, times, self.competing, None, self.weight)
        time, entry = np.split(times, 2)
        # However short their follow-up has become, a patient is at risk at its end.
        entry = np.minimum(entry, np.nextafter(time, 0))
        return _Tied(self.event, time, self.competing, entry, self.weight)

    def event_by(self, horizon: float) -> np.ndarray:
        """Mark the patients who had the event by the horizon, or at it."""
        return self.event & ~_after(self.time, horizon)

    def competing_by(self, horizon: float) -> np.ndarray:
        """Mark the patients who had a competing event by the horizon, or at it."""
        return self.other & ~_after(self.time, horizon)

    def entered_after(self, horizon: float) -> np.ndarray:
        """Mark the patients who came too late to say anything of the risk by the horizon."""
        return ~_before(self.start, horizon)

    def censored_before(self, horizon: float) -> np.ndarray:
        """Mark the patients of whom it is unknown whether they had the event by the horizon."""
        return ~self.ended & _before(self.time, horizon)

    def reached(self, horizon: float) -> np.ndarray:
        """Mark the patients who were seen to be free of any event at the horizon."""
        is_past = np.where(self.ended, _after(self.time, horizon), ~_before(self.time, horizon))
        return is_past & ~self.entered_after(horizon)

    def followed_past(self, horizon: float) -> np.ndarray:
        """Mark those followed beyond the horizon; or to it, if follow-up was meant to end there."""
        return self.reached(horizon) & (_after(self.time, horizon) | self._ends_at(horizon))

    def controls(self, horizon: float) -> np.ndarray:
        """Mark the patients with whom scores compare the events."""
        return self.followed_past(horizon) | self.competing_by(horizon)

    def _ends_at(self, horizon: float) -> bool:
        # Otherwise the few who are censored at the horizon are left out, as in scikit-survival.
        reached = self.counts * self.reached(horizon)
        is_past = _after(self.time, horizon)
        n_at, n_past = reached[~is_past].sum(), reached[is_past].sum()
        return bool(not n_past or n_at >= max(n_past, _BY_DESIGN))

    def cause(self, happened: np.ndarray) -> "Outcome":
        """Return follow-up in which `happened` marks the event, and any other end is censoring."""
        return replace(self, event=happened, competing=None)

    def until(self, end: float) -> "Outcome":
        """Return follow-up that is censored at `end`."""
        competing = None if self.competing is None else self.competing_by(end)
        time = np.minimum(self.time, end)
        return Outcome(self.event_by(end), time, competing, self.entry, self.weight)

    def censoring(self, horizon: float) -> "Outcome":
        """Return follow-up in which being censored before the horizon is the event."""
        time = np.minimum(self.time, horizon)
        return Outcome(self.censored_before(horizon), time, entry=self.entry, weight=self.weight)

    def check_unbroken(self, horizon: float) -> None:
        """Refuse late entry that leaves nobody free of events before others have entered."""
        if self.entry is None:
            return
        # Without the weights, whose rounding could leave a trace of a patient at risk.
        table = replace(self.counted, weight=None).tied(horizon).risk_table()
        emptied = table.times[table.events + table.competing >= table.at_risk]
        if len(emptied) and emptied[0] < min(horizon, table.times[-1]):
            raise ValueError(
                f"Everyone who had entered by {emptied[0]:g} had an event by then, so the curve "
                "would end there, although others enter later. Start the clock at a later time, "
                "when more patients are under observation."
            )

    def check_horizon(self, horizon: float) -> None:
        """Require an event by the horizon, and a patient known to reach it without one."""
        check_number("horizon", horizon)
        if self.weight is not None:
            replace(self.counted, weight=None).check_horizon(horizon)
            return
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
        self.check_unbroken(horizon)
        if not self.reached(horizon).any():
            raise ValueError(
                f"None of these {len(self)} patients reaches the horizon {horizon:g} without the "
                f"event (the longest time is {self.time.max():g}). Choose an earlier horizon, in "
                "the unit of the times."
            )

    def training_labels(self, horizon: float) -> tuple[np.ndarray, np.ndarray]:
        """Return "event by the horizon" and its inverse-probability-of-censoring weight.

        Patients censored before the horizon weigh zero. The weighted mean of the labels is the
        Kaplan-Meier or Aalen-Johansen risk exactly, tied times included. A row's own weight is
        a factor of the one returned.
        """
        own = self.tied(horizon)
        is_known = ~own.censored_before(horizon) & ~own.entered_after(horizon)
        weight = is_known * self.counts * own.inverse_chance(np.minimum(own.time, horizon))
        return own.event_by(horizon), weight

    def scoring_labels(self, horizon: float, check: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Return "event by the horizon" and its weight, zero unless a case or a control."""
        if check:
            self.check_horizon(horizon)
        case, weight = self.training_labels(horizon)
        is_plain = not self.counts[self.other | (self.start > 0)].any()
        if is_plain and not self._ends_at(horizon):
            # Those followed past the horizon stand in for those censored at it.
            reached = ~case & (weight > 0)
            is_control = ~case & self.followed_past(horizon)
            share = self.counts[is_control].sum() / self.counts[reached].sum()
            weight = np.where(case, weight, weight * is_control / share)
        return case, weight

    def inverse_chance(self, times: np.ndarray) -> np.ndarray:
        """Return the weight of an event at each tied time, or 0 where none could be seen."""
        observed = self.observed(times)
        return np.divide(1, observed, out=np.zeros(len(times)), where=observed > 0)

    def observed(self, times: np.ndarray) -> np.ndarray:
        """Estimate the chance that an event at each tied time would be seen, in proportion.

        An event is seen even if censoring comes at the same time, so this is read just before it.
        """
        own = self.tied()
        table = own.risk_table()
        if self.entry is None:
            return table.uncensored().at(times, "left")
        # Those at risk, over those who would be if all had been followed from the start.
        free = table.kaplan_meier().at(times, "left")
        return own.at_risk(times) / self.counts.sum() / np.where(free > 0, free, np.inf)

    def at_risk(self, times: np.ndarray) -> np.ndarray:
        """Count the patients who have entered before each time, and not left before it."""
        own = self.counted.tied()
        starts, stops = np.sort(own.start), np.sort(own.time)
        times = snapped(times, np.r_[starts[starts > 0], stops])
        n_entered, n_left = starts.searchsorted(times), stops.searchsorted(times)
        if own.weight is None:
            return n_entered - n_left
        entered = np.r_[0, own.weight[own.start.argsort()].cumsum()][n_entered]
        left = np.r_[0, own.weight[own.time.argsort()].cumsum()][n_left]
        # Where nobody is at risk, rounding would leave a trace of the weights.
        return np.where(n_entered > n_left, entered - left, 0)

    def risk_table(self, weight: Any = None) -> RiskTable:
        """Count who leaves in each way, and who is at risk, at each distinct time."""
        own = Outcome.of(self, weight).counted.tied()
        weight = own.weight
        times, index = np.unique(own.time, return_inverse=True)
        leaving = np.bincount(index, weight)
        size = 1 if weight is None else weight
        events = np.bincount(index, own.event * size)
        competing = np.bincount(index, own.other * size)
        # Whoever enters at or after a time is not yet at risk then.
        waiting = np.bincount(times.searchsorted(own.start, "right"), weight, len(times) + 1)[1:]
        at_risk = (leaving - waiting)[::-1].cumsum()[::-1]
        return RiskTable(times, events, competing, leaving - events - competing, at_risk)

    def risk_by(self, horizon: float) -> float:
        """Estimate the probability of the event by the horizon."""
        return 1 - float(self.tied(horizon).risk_table().spared().at(horizon))

    def log_rank_scores(self) -> np.ndarray:
        """Return each patient's observed less expected events.

        As in Gray's test, a patient with a competing event stays at risk, for as long as they
        would have been observed. So the scores show whatever moves the incidence.
        """
        own = self.tied()
        table = own.risk_table()
        if not self.other.any():
            hazard = table.running_sum(table.events / table.at_risk)
            return self.event - hazard.at(own.time) + hazard.at(own.start)
        spared = table.spared().values
        jumps = -np.diff(spared) / np.maximum(spared[:-1], _LEAST_SHARE)
        hazard = table.running_sum(jumps)
        seen = table.running_sum(jumps * own.observed(table.times))
        afterwards = (seen.values[-1] - seen.at(own.time)) * own.inverse_chance(own.time)
        return self.event - hazard.at(own.time) + hazard.at(own.start) - afterwards * self.other


def without_weightless(X: Any, outcome: Outcome) -> tuple[Any, Outcome]:
    """Drop the rows of weight zero from a model's features and their outcome."""
    check_consistent_length(X, outcome.time)
    if outcome.counts.all():
        return X, outcome
    return _safe_indexing(X, np.flatnonzero(outcome.counts)), outcome.counted


class _Tied(Outcome):
    """Follow-up whose times are tied already, which a second pass could only tie further."""


def _after(times: np.ndarray, horizon: float) -> np.ndarray:
    return times > horizon + margin(horizon)


def _before(times: np.ndarray, horizon: float) -> np.ndarray:
    return times < horizon - margin(horizon)
