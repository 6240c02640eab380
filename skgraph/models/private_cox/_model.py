"""Cox's model with patient-level differential privacy, as an estimator on the raw table."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, gen_batches
from sklearn.utils.validation import check_is_fitted

from ...containers import TABLE, check_table, require_one_row_each, with_flow, with_traits
from ...dictionary import DataDictionary, as_declared
from ...guarantees import (
    Allowance,
    Noise,
    PrivacyWarning,
    as_read,
    central_guarantee,
    locate,
    read_domains,
)
from ...survival import (
    COMPETING,
    ENTRY,
    Outcome,
    SurvivalFunctions,
    check_times,
    concordance,
    incidence_of,
    margin,
)
from ...utils import (
    Note,
    Seed,
    UnweightedFit,
    check_limit,
    check_number,
    check_option,
    listing,
    tell,
)
from ..cox import forest_plot, ratio_table
from ._census import CLEAR, count_patients, find_scales
from ._newton import fit_cause
from ._sums import bounded_exp
from ._terms import Terms

# These are rules of thumb, and no guarantee rests on them.
# With competing events, the share of the event itself.
_EVENT_SHARE = 0.7
# Each step costs the cube of the terms, and the noise swamps them long before this many.
_MOST_TERMS = 500
# A few extreme patients, whom privacy hides, can pull a log ratio this share of the way to zero,
# as with creatinine in FLCHAIN and MGUS2.
_PULL = 0.7
# The even steps of a curve whose times are not given.
_N_STEPS = 200
_BLOCK_ROWS = 2000
_CAVEATS = (
    "Each fit spends the budget again.",
    "Choices that were made on raw rows, such as of its columns, are not covered.",
)


class PrivateCoxModel(SurvivalFunctions, UnweightedFit, RegressorMixin, BaseEstimator):
    """Cox's model under central differential privacy, with intervals that allow for the noise.

    It fits Cox's model [1]_ to the raw table, and keeps no row. A number enters as it is, and a
    category against its column's reference. It allows for late entry. With competing events it is
    cause-specific, and they take 30% of the budget. It takes no weights, strata or lists.

    At epsilon 1 it needs about 50 events for each term. With fewer, the intervals soon become very
    wide, and a term that the noise swamps gets the interval from zero to infinity. A few
    patients can decide a skewed number's ratio, and privacy hides them, so its interval is
    stretched towards 1, beyond what ``se`` gives. Take the logarithm of such a number first.

    The ratios come from the patients who lack no value. A warning tells you how many were left out,
    and `summary` gives a noisy count, if it stands clear of its noise. With a `horizon`, if that
    would leave under half of the patients, each gap gets its column's middle value instead, as it
    does in predictions. `summary` then says so.

    Parameters
    ----------
    epsilon : float, default=1.0
        The budget of one fit, against adding or removing one patient. Each must have one row: a
        table whose index or ``patient_id`` repeats is refused.
    delta : float, default=1e-6
        The chance that is allowed for `epsilon` not to hold. Keep it well under one in the number
        of patients.
    domains : dict, DataDictionary or "from_data"
        For every column, a ``(low, high)`` tuple or a list of categories, from public knowledge.
        A number outside its bounds is clipped, and an unlisted category is a gap. Wide bounds cost
        little, but each listed category is a term. "from_data" voids the guarantee.
    max_time : float
        The end of follow-up, from public knowledge. Everyone is censored there. If it is not given,
        the last `horizon` is used.
    horizon : float or list of float, optional
        The times of `predict_risk`. :class:`HorizonRisk` and :class:`RiskCurve` set it.
    reference : dict, optional
        For a column of categories, the one that the others are compared with. By default the first
        in its domain.
    random_state : int or RandomState, optional
        For simulations only: a seed voids the guarantee.

    Attributes
    ----------
    guarantee_ : Guarantee
        What is protected, and what is not.
    references_ : dict
        Each column's reference category.
    n_complete_, n_events_ : int
        The patients behind the ratios and their events, with noise.
    max_time_ : float
        The end of follow-up.

    Notes
    -----
    Noisy counts give each term's scale and a first baseline hazard. Noisy Newton steps then solve
    for the root of the score residuals [2]_. Each patient's is bounded by a weight and by
    censoring, which do not bias the ratios if the model is right. If it is wrong, as when an effect
    changes with time, they move the ratios, so the bound grows with the events and is looser for a
    skewed number. The queries together are one Gaussian mechanism [3]_ [4]_ [5]_.

    A standard error allows for sampling, for the noise in the scores and in the information, and
    for the bound. Like :class:`CoxModel`'s, it takes the sampling error from the model. Predictions
    shrink the ratios towards one, by as much as the noise calls for.

    References
    ----------
    .. [1] D. R. Cox (1972). Regression models and life-tables. Journal of the Royal Statistical
       Society, Series B, 34(2), 187-220.
    .. [2] D. Y. Lin and L. J. Wei (1989). The robust inference for the Cox proportional hazards
       model. Journal of the American Statistical Association, 84(408), 1074-1078.
    .. [3] B. Balle and Y.-X. Wang (2018). Improving the Gaussian mechanism for differential
       privacy: analytical calibration and optimal denoising. International Conference on Machine
       Learning, 394-403.
    .. [4] J. Dong, A. Roth and W. J. Su (2022). Gaussian differential privacy. Journal of the Royal
       Statistical Society, Series B, 84(1), 3-37.
    .. [5] A. Smith and A. Thakurta (2022). Fully adaptive composition for Gaussian differential
       privacy. arXiv:2210.17520.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(5000, random_state=0)
    >>> domains = {"age": (18, 95), "stage": ["I", "II", "III", "IV"]}
    >>> model = sg.PrivateCoxModel(1.0, domains=domains, max_time=1826).fit(X[list(domains)], y)
    >>> ratios = model.summary()
    >>> list(ratios.index)
    ['age', 'stage: II vs I', 'stage: III vs I', 'stage: IV vs I']
    >>> bool(ratios.loc["stage: IV vs I", "lower"] > 1)
    True
    """

    _named: bool

    _goes_on = False

    def __init__(
        self,
        epsilon: float = 1.0,
        *,
        delta: float = 1e-6,
        domains: Mapping[Hashable, Any] | DataDictionary | str | None = None,
        max_time: float | None = None,
        horizon: float | Sequence[float] | None = None,
        reference: Mapping[Hashable, Any] | None = None,
        random_state: Seed = None,
    ) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.domains = domains
        self.max_time = max_time
        self.horizon = horizon
        self.reference = reference
        self.random_state = random_state

    def fit(self, X: Any, y: Any, **refused: Any) -> Self:
        """Fit to the table `X` and the structured array `y`. It spends the budget."""
        self._refuse(refused)
        check_number("epsilon", self.epsilon)
        check_number("delta", self.delta, below=1)
        return self.fit_within(X, y, Allowance(self.epsilon, self.delta, Noise(self.random_state)))

    def fit_within(self, X: Any, y: Any, allowance: Allowance) -> Self:
        """Fit on part of a larger analysis's budget, whose whole is `epsilon` and `delta`."""
        # If this fit fails, what is left of an earlier one must not pass for fitted.
        self.__dict__.pop("guarantee_", None)
        self.max_time_ = self._end()
        table = check_table(self, X, reset=True)
        outcome = Outcome.of(y).until(self.max_time_)
        check_consistent_length(table, outcome.time)
        require_one_row_each(table)
        if not self._named and isinstance(self.domains, Mapping) and 0 not in self.domains:
            raise ValueError("A private model takes the raw table. Put no encoder before it.")
        self._domains = read_domains(table, self.domains, nullable=table.columns)
        self._terms = Terms(self._domains, self.reference)
        if not self._terms.names:
            raise ValueError("No column has two categories or bounds, so there is no ratio.")
        remedy = "Use fewer columns, or list fewer categories."
        check_limit("The model", len(self._terms.names), _MOST_TERMS, "terms", remedy)
        self.references_ = self._terms.references
        self._learn(self._values(table), outcome, allowance)
        guarantee = central_guarantee("The fitted model", self, self._domains, _CAVEATS)
        self.guarantee_ = as_read(guarantee, table, y)
        return self

    def _learn(self, values: np.ndarray, outcome: Outcome, allowance: Allowance) -> None:
        has_gap = np.isnan(values).any(axis=1)
        (whole, gapped), noise = count_patients(has_gap, outcome, allowance)
        are_gaps_clear = gapped.sum() > CLEAR * noise * np.sqrt(len(gapped))
        is_filled = are_gaps_clear and self.horizon is not None and gapped.sum() > whole.sum()
        counts = whole + gapped if is_filled else whole
        if not is_filled:
            _warn_of_gaps(has_gap)
            values, outcome = values[~has_gap], outcome[~has_gap]
        self.n_complete_ = max(round(counts.sum()), 0)
        self.n_events_ = min(max(round(counts[1]), 0), self.n_complete_)
        notes = [_gaps_note(gapped.sum(), self.n_complete_, is_filled)] if are_gaps_clear else []

        size = max(counts.sum(), 2 * noise)
        scales = find_scales(values, self._terms, size, allowance)
        self._tails = scales.tails
        skewed = [self._terms.names[i] for i in np.flatnonzero(self._tails * scales.is_skewed)]
        if skewed:
            notes.append(_skew_note(skewed))
        self._notes = [asdict(note) for note in notes]
        self._centres = scales.centres
        terms = np.nan_to_num(values - scales.centres) / scales.spreads
        causes = {"event": (outcome.event, _EVENT_SHARE), COMPETING: (outcome.other, 1.0)}
        if outcome.competing is None:
            causes = {"event": (outcome.event, 1.0)}
        self._causes = {}
        for (name, (happened, share)), count in zip(causes.items(), counts[1:], strict=True):
            part = allowance.part(share * allowance.left)
            self._causes[name] = fit_cause(
                terms, outcome.cause(happened), scales, self.max_time_, max(count, noise), part
            )

    def summary(self, cause: str = "event") -> pd.DataFrame:
        """Return each term's hazard ratio, for one unit of a number or against the reference.

        Parameters
        ----------
        cause : {"event", "competing"}, default="event"

        Returns
        -------
        DataFrame
            As from :meth:`CoxModel.summary`, with the terms in the order of the columns. One that
            the noise swamps has an infinite ``se``, and a note names it. The table and its notes
            may be published.
        """
        check_is_fitted(self)
        check_option("cause", cause, list(self._causes))
        fit, names, units = self._causes[cause], self._terms.names, self._terms.units
        is_swamped = np.isinf(fit["se"])
        tell(*(Note(**note) for note in self._notes))
        if is_swamped.any():
            swamped = [names[i] for i in np.flatnonzero(is_swamped)]
            fact = f"The noise leaves nothing known of {listing(swamped, 20)}."
            advice = "With so few events, a model can have only a few terms, and no rare category."
            tell(Note("not estimable", fact, advice, count=len(swamped)))
        ratios = ratio_table(names, fit["coef"] / units, fit["se"] / units)
        ratios.loc[is_swamped, "upper"] = np.inf
        kept = 1 - _PULL * self._tails
        ratios["lower"] = np.minimum(ratios["lower"], ratios["lower"] ** kept)
        ratios["upper"] = np.maximum(ratios["upper"], ratios["upper"] ** kept)
        return ratios

    def plot(self, cause: str = "event", ax: Any = None) -> Any:
        """Draw the hazard ratios of `summary` as a forest plot, and return the figure."""
        return forest_plot(self.summary(cause), ax)

    def predict(self, X: Any) -> np.ndarray:
        """Return the log hazard ratio of the event, against a patient with middle values."""
        return self._centred(X) @ self._causes["event"]["slopes"]

    def predict_risk(self, X: Any) -> np.ndarray:
        """Return each patient's risk of the event, with a column for each time in `horizon`."""
        if self.horizon is None:
            raise ValueError("For a risk, give a horizon, or wrap the model in HorizonRisk.")
        return 1 - self.predict_survival_function(X, times=self.horizon)

    def _survival(self, X: Any, times: np.ndarray) -> np.ndarray:
        _require_within(times, self.max_time_)
        return self._curves(self._centred(X), times)

    @property
    def unique_times_(self) -> np.ndarray:
        """The times at which the curves step. They are no patient's."""
        even = np.linspace(0, self.max_time_, _N_STEPS + 1)
        return np.union1d(even, self._causes["event"]["times"])[1:]

    @property
    def domains_(self) -> dict[Hashable, Any]:
        """The domain of each column, in the form of `domains`."""
        return {name: domain.written for name, domain in self._domains.items()}

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's concordance for the hazard of the event. It is not private."""
        outcome = Outcome.of(y, sample_weight)
        return concordance(outcome.cause(outcome.event), self.predict(X))

    def _curves(self, terms: np.ndarray, times: np.ndarray) -> np.ndarray:
        # Between these times every hazard is constant.
        grid = np.union1d(np.concatenate([fit["times"] for fit in self._causes.values()]), times)
        curves = []
        for rows in gen_batches(len(terms), _BLOCK_ROWS):
            event, *other = (_hazards(fit, terms[rows], grid) for fit in self._causes.values())
            both = np.maximum(event + sum(other), np.finfo(float).tiny)
            leaving = -np.expm1(-both) / both
            risks = incidence_of(event * leaving, sum(other) * leaving)
            curves.append(1 - risks[:, grid.searchsorted(times)])
        return np.vstack(curves).clip(0, 1)

    def _values(self, table: pd.DataFrame) -> np.ndarray:
        return self._terms.of(locate(as_declared(table, self.domains), self._domains))

    def _centred(self, X: Any) -> np.ndarray:
        return np.nan_to_num(self._values(check_table(self, X, reset=False)) - self._centres)

    def _end(self) -> float:
        if self.max_time is not None:
            check_number("max_time", self.max_time)
        if self.horizon is None:
            if self.max_time is None:
                raise ValueError(
                    "A private Cox model needs max_time, the end of follow-up in the unit of the "
                    "times. Take it from public knowledge: the longest time in the data is one "
                    "patient's."
                )
            return float(self.max_time)
        horizons = check_times(np.atleast_1d(self.horizon), "horizon")
        end = float(horizons[-1] if self.max_time is None else self.max_time)
        _require_within(horizons, end)
        return end

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "guarantee_")

    def __sklearn_tags__(self) -> Tags:
        tags = with_flow(super().__sklearn_tags__(), takes=TABLE, private=True)
        return with_traits(tags, level="epsilon", needs_domains=True, follow_up=[COMPETING, ENTRY])


def _hazards(fit: Mapping[str, np.ndarray], terms: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return each patient's hazard from one time to the next."""
    baseline = np.interp(times, fit["times"], fit["baseline"])
    return np.outer(bounded_exp(terms @ fit["slopes"]), np.diff(baseline, prepend=0))


def _require_within(times: np.ndarray, end: float) -> None:
    if times.max() > end + margin(end):
        raise ValueError(
            f"The time {times.max():g} is after max_time = {end:g}, where the model's follow-up "
            "ends. Raise max_time, or choose an earlier time."
        )


def _warn_of_gaps(has_gap: np.ndarray) -> None:
    if has_gap.any():
        warnings.warn(
            f"The model leaves out {has_gap.sum()} of {len(has_gap)} patients, who lack a value. "
            "Keep these counts private.",
            PrivacyWarning,
            stacklevel=5,
        )


def _skew_note(names: list[str]) -> Note:
    fact = (
        f"Skewed: {listing(names, 20)}. Privacy hides the few patients with extreme "
        "values, so such a ratio holds among ordinary values. Those patients could pull it towards "
        "1, so its interval is stretched that way."
    )
    advice = "For a narrower interval, give the model such a column's logarithm."
    return Note("skewed", fact, advice, count=len(names))


def _gaps_note(n_gapped: float, n_used: int, is_filled: bool) -> Note:
    if is_filled:
        fact = (
            f"About {n_gapped:.0f} patients lack a value, so each gap got its column's middle "
            "value. That suits a risk, but biases the hazard ratios, and their intervals do not "
            "allow for it."
        )
        return Note("filled", fact, "To report ratios, fit without {horizon}.")
    fact = (
        f"The hazard ratios come from about {n_used} patients who lack no value. About "
        f"{n_gapped:.0f} were left out. Both counts have noise."
    )
    return Note("complete cases", fact, count=n_used)
