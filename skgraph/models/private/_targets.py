"""What the private model learns, a horizon's hazards or class labels, in one form."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import logit
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ...survival import (
    Outcome,
    check_times,
    hazard_targets,
    incidence_of,
    life_cells,
    life_table,
    n_life_cells,
)
from ...utils import Note, check_number, listing, tell
from ._encoding import CLEAR, Cells

# These are rules of thumb, and no guarantee rests on them.
# One more interval runs from the horizon to this multiple of it.
_LATER = 2.5
# With this many events over mu by the horizon, that interval counts half.
_FEW_EVENTS = 100
# After a late entry, fewer survived intervals offset an event's gradient. So more of it would be
# clipped, which understates the risk. Each patient's loss is then scaled by this.
_LATE_WEIGHT = 0.8
# The pooled rate weighs as much as this many standard deviations of a count's noise.
_POOLED_WEIGHT = 5
# The bounds that keep the pooled rate's log odds finite, and each output's.
_POOLED_RATES = (0.01, 0.99)
_RATES = (0.005, 0.995)
_FEW_AT_FIRST = (
    "By the noisy counts, hardly any patients were under observation before {end:g}. So the risk "
    "in that time is a guess from later times, and can be far off. Start the clock when more "
    "patients have entered."
)


class Targets(NamedTuple):
    """For each patient and output, what `PatientLoss` takes. Each row is one patient's alone."""

    happened: np.ndarray
    exposure: np.ndarray
    remaining: np.ndarray
    # What the census counts: how follow-up ended, or the label; then any entry.
    histograms: list[Cells]
    classes: np.ndarray
    # Where the intervals end. Labels have none.
    ends: np.ndarray = np.empty(0)

    def places(self, horizon: Any) -> list[int]:
        """Return the intervals at whose ends the horizons lie. Labels have only the one."""
        if not len(self.ends):
            return [-1]
        return self.ends.searchsorted(np.array(horizon, ndmin=1)).tolist()

    def weighing_later(self, counts: list[np.ndarray], mu: float) -> Self:
        """Trust the time after the horizon, whose effects may differ, only if events are few."""
        if not len(self.ends):
            return self
        n_events = life_table(counts[0], len(self.ends))[0][:-1].sum()
        weights = np.ones(len(self.ends))
        weights[-1] = 1 / (1 + max(n_events, 0) * mu / _FEW_EVENTS)
        return self._replace(exposure=self.exposure * np.resize(weights, self.exposure.shape[1]))

    def prior(self, counts: list[np.ndarray], spread: float) -> list[float]:
        """Return the log odds of each output, from the noisy counts of `histograms`."""
        if not len(self.ends):
            events = counts[0][-self.happened.shape[1] :]
            return _log_odds(events, np.full(len(events), counts[0].sum()), spread)
        events, competing, at_risk = life_table(counts[0], len(self.ends))
        if len(counts) > 1:
            # Those who have entered, less those who have left.
            at_risk = counts[1][:-1].cumsum() - (counts[0].sum() - at_risk)
            if at_risk[0] < CLEAR * spread:
                tell(Note("few at first", _FEW_AT_FIRST.format(end=self.ends[0])))
        widths = np.diff(self.ends, prepend=0) / self.ends[0]
        odds = _log_odds(events, at_risk, spread, widths)
        odds += _log_odds(competing, at_risk - events, spread, widths)
        return odds[: self.happened.shape[1]]


def risks_by(chances: Iterable[np.ndarray], places: Iterable[int]) -> np.ndarray:
    """Return the risks at `places`, from each interval's chance of the event and of any other."""
    event, *other = chances
    return incidence_of(event, (1 - event) * sum(other))[:, list(places)]


def _log_odds(
    events: np.ndarray, at_risk: np.ndarray, spread: float, widths: Any = 1
) -> list[float]:
    # Where noise swamps a count, the pooled rate for an interval of that width takes over.
    pooled = np.clip(widths * events.sum() / max((widths * at_risk).sum(), spread), *_POOLED_RATES)
    weight = _POOLED_WEIGHT * spread
    rates = (events + weight * pooled) / (np.maximum(at_risk, 0) + weight)
    return logit(np.clip(rates, *_RATES)).tolist()


def survival_targets(y: Any, horizon: Any, n_intervals: int) -> Targets:
    """Cut follow-up into even intervals up to the horizon, and one after it."""
    outcome = Outcome.of(y)
    if horizon is None:
        raise ValueError("For (event, time), give a horizon, or wrap the model in HorizonRisk.")
    if np.ndim(horizon) == 0:
        check_number("horizon", horizon)
    times = check_times(np.atleast_1d(horizon), "horizon")
    even = np.linspace(0, times[-1], n_intervals + 1)[1:]
    # An end just beside one of the times would leave an interval too short to count in.
    is_apart = abs(even[:, None] - times).min(axis=1) > even[0] / 2
    ends = np.r_[np.sort(np.r_[times, even[is_apart]]), _LATER * times[-1]]
    histograms = [(life_cells(outcome, ends), n_life_cells(outcome, ends))]
    happened, exposure = hazard_targets(outcome, ends)
    remaining = np.ones(happened.shape)
    if outcome.entry is not None:
        before = _before_entry(outcome.entry, ends)
        # The intervals of which most was missed, which only the starting hazards go by.
        histograms.append(((before > 0.5).sum(axis=1), len(ends) + 1))
        missed = np.tile(before, happened.shape[1] // len(ends))
        remaining -= missed
        exposure = _LATE_WEIGHT * np.where(happened, exposure, (exposure - missed).clip(0))
    return Targets(happened, exposure, remaining, histograms, np.array([0, 1]), ends)


def _before_entry(entry: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the share of each interval that had passed when each patient entered."""
    starts = np.r_[0, ends[:-1]]
    return np.clip((entry[:, None] - starts) / (ends - starts), 0, 1)


def label_targets(y: Any, classes: Any, from_data: bool) -> Targets:
    """Give two classes one output, and more classes one each."""
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    if classes is None and from_data:
        classes = y
    elif classes is None:
        classes = [False, True] if y.dtype == bool else [0, 1]
    classes = np.unique(classes)
    if len(classes) < 2:
        raise ValueError("A classifier needs two classes, but there is one class.")
    if not set(y.tolist()) <= set(classes.tolist()):
        raise ValueError(
            f"y has labels other than {listing(classes)}. List the possible ones in classes, from "
            "public knowledge: a label's mere presence can give a patient away."
        )
    codes = classes.searchsorted(y)
    happened = codes[:, None] == (np.arange(len(classes)) if len(classes) > 2 else 1)
    whole = np.ones(happened.shape)
    return Targets(happened, whole, whole, [(codes, len(classes))], classes)
