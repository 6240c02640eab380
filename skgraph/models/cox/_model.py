"""Cox's model as an estimator on the raw table."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, gen_batches
from sklearn.utils.validation import check_is_fitted

from ...containers import TABLE, check_table, with_flow, with_traits
from ...survival import COMPETING, ENTRY, CoxFit, Outcome, RiskSets, Z, concordance, incidence_of
from ...utils import Note, UnweightedScore, check_number, check_option, check_size, tell
from ._terms import Terms

_MOST_TERMS = 2000
# Under competing events, the hazards are summed between at most this many times.
_MOST_TIMES = 500
_BLOCK_ROWS = 2000


class Cause(NamedTuple):
    """The fit for one kind of event, its penalty, and the tests of its effects' drift."""

    fit: CoxFit
    alpha: float
    drift: np.ndarray

    def hazards(self, terms: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return each patient's cumulative hazard at each time."""
        baseline = np.r_[0, self.fit.jumps.cumsum()][self.fit.times.searchsorted(times, "right")]
        return np.outer(np.exp((terms @ self.fit.effects).clip(-50, 50)), baseline)


class CoxModel(UnweightedScore, BaseEstimator):
    """Cox's proportional hazards model, with Efron's method for tied times.

    It takes the raw table. A number enters as it is, and a category against its column's reference.
    No patient is dropped for a missing value: a number gets its median, and being missing is a term
    of its own. It allows for late entry. With competing events it is cause-specific: each kind of
    event has its own hazard ratios, and a risk is the cumulative incidence from both.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        A ridge penalty, on the log hazard ratio of a category or of one standard deviation. "auto"
        is none, unless the data cannot tell the effects apart or a term separates the outcomes.
        Then it is 1; or the number of terms, if there are under two events for each.
    reference : dict, optional
        For a column of categories, the one that the others are compared with. By default an
        ordered column's first, and any other's commonest.

    Attributes
    ----------
    alpha_ : float
        The penalty that the event's model took.
    references_ : dict
        Each column's reference category.
    log_likelihood_ : float
        The event's partial log likelihood.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.load_gbsg2()
    >>> model = sg.CoxModel(reference={"horTh": "no"}).fit(X[["horTh", "pnodes"]], y)
    >>> model.summary()[["hazard_ratio", "lower", "upper"]].round(2)
                      hazard_ratio  lower  upper
    term
    horTh: yes vs no          0.70   0.55   0.89
    pnodes                    1.06   1.05   1.07
    """

    def __init__(
        self, alpha: float | str = "auto", *, reference: Mapping[Hashable, Any] | None = None
    ) -> None:
        self.alpha = alpha
        self.reference = reference

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the table `X` and the structured array `y`."""
        if self.alpha != "auto":
            check_number("alpha, unless 'auto',", self.alpha, zero=True)
        if not isinstance(self.reference, Mapping | None):
            raise ValueError(
                "reference must be a dict from column to category, such as {'sex': 'F'}."
            )
        table, outcome = check_table(self, X, reset=True), Outcome.of(y)
        check_consistent_length(table, outcome.time)
        if not outcome.event.any():
            raise ValueError("Every patient is censored, so there is no event to learn from.")
        self._terms = Terms(table, self.reference or {})
        check_size("CoxModel", "terms", len(self._terms.names), _MOST_TERMS, "Use fewer columns.")
        terms = self._terms.of(table)
        self._causes = {
            name: self._fit_cause(terms, Outcome(happened, outcome.time, entry=outcome.entry))
            for name, happened in (("event", outcome.event), (COMPETING, outcome.other))
            if happened.any()
        }
        self.alpha_, self.references_ = self._causes["event"].alpha, self._terms.references
        self.log_likelihood_ = self._causes["event"].fit.log_likelihood
        return self

    def _fit_cause(self, terms: np.ndarray, outcome: Outcome) -> Cause:
        sets, n_terms = RiskSets(terms, outcome), terms.shape[1]
        penalties = [n_terms] if outcome.event.sum() < 2 * n_terms else [0, 1]
        for alpha in map(float, penalties if self.alpha == "auto" else [self.alpha]):
            if fit := sets.fit(alpha):
                return Cause(fit, alpha, sets.drift(fit))
        raise ValueError(
            "Without a penalty these hazard ratios have no estimate: a term repeats others, or "
            "separates the patients who had the event. Leave alpha at 'auto'."
        )

    def summary(self, cause: str = "event") -> pd.DataFrame:
        """Return each term's hazard ratio, for one unit of a number or against the reference.

        Parameters
        ----------
        cause : {"event", "competing"}, default="event"

        Returns
        -------
        DataFrame
            ``coef``, its ``se``, the ``hazard_ratio`` with its 95% interval from ``lower`` to
            ``upper``, and Wald's ``p``. The terms are in the order of the columns.
        """
        own = self._cause(cause)
        if own.alpha and self.alpha == "auto":
            fact = (
                f"There are too few events for these terms, or one repeats others or separates the "
                f"outcomes. So a penalty of {own.alpha:g} draws the hazard ratios towards 1, and "
                "their intervals and p-values are only rough."
            )
            tell(Note("penalised", fact))
        coef = own.fit.effects / self._terms.units
        se = np.sqrt(np.diag(own.fit.covariance)) / self._terms.units
        ratio, lower, upper = np.exp((coef + Z * np.outer([0, -1, 1], se)).clip(max=700))
        columns = {"coef": coef, "se": se, "hazard_ratio": ratio, "lower": lower, "upper": upper}
        columns["p"] = 2 * stats.norm.sf(abs(coef / se))
        return pd.DataFrame(columns, pd.Index(self._terms.names, name="term"))

    def check_proportional_hazards(self, cause: str = "event") -> pd.DataFrame:
        """Test whether each hazard ratio stays the same over time, in the training rows.

        This is Grambsch and Therneau's test, as in R's ``cox.zph``. A small ``p`` says that the
        ratio changes, so that the one in `summary` is an average. The last row is for all terms.
        """
        chi_square, names = self._cause(cause).drift, self._terms.names
        df = np.r_[np.ones(len(names), int), len(names)]
        columns = {"chi_square": chi_square, "df": df, "p": stats.chi2.sf(chi_square, df)}
        return pd.DataFrame(columns, pd.Index([*names, "all"], name="term"))

    def plot(self, cause: str = "event", ax: Any = None) -> Any:
        """Draw the hazard ratios of `summary` as a forest plot, and return the figure."""
        from ._plot import forest_plot

        return forest_plot(self.summary(cause), ax)

    def predict(self, X: Any) -> np.ndarray:
        """Return the log hazard ratio of the event, against the average training patient."""
        return self._of(X) @ self._causes["event"].fit.effects

    def predict_survival_function(
        self, X: Any, return_array: bool = False, *, times: Any = None
    ) -> np.ndarray:
        """Return each patient's probability of not having had the event.

        The arguments are those of :meth:`SurvivalForest.predict_survival_function`.
        """
        terms, own = self._of(X), self.unique_times_
        asked = (
            own
            if times is None
            else check_array(np.ravel(times), ensure_2d=False, input_name="times")
        )
        blocks = gen_batches(len(terms), _BLOCK_ROWS)
        values = np.vstack([self._spared(terms[rows], asked) for rows in blocks])
        if return_array or times is not None:
            return values
        from sksurv.functions import StepFunction

        knots, first = np.unique(np.r_[0, own]), [1.0] * bool(own[0] > 0)
        return np.array(
            [StepFunction(knots, np.r_[first, row], domain=(0, np.inf)) for row in values]
        )

    @property
    def unique_times_(self) -> np.ndarray:
        """The times at which the curves can step."""
        return self._causes["event"].fit.times

    def score(self, X: Any, y: Any) -> float:
        """Return Harrell's concordance for the hazard of the event."""
        outcome = Outcome.of(y)
        return concordance(
            Outcome(outcome.event, outcome.time, entry=outcome.entry), self.predict(X)
        )

    def _spared(self, terms: np.ndarray, times: np.ndarray) -> np.ndarray:
        if len(self._causes) == 1:
            return np.exp(-self._causes["event"].hazards(terms, times))
        grid = np.unique(np.concatenate([cause.fit.times for cause in self._causes.values()]))
        grid = np.union1d(grid[:: -(-len(grid) // _MOST_TIMES)], times)
        own, other = (np.diff(c.hazards(terms, grid), prepend=0) for c in self._causes.values())
        # Each kind takes its share of those who leave in a step.
        leaving = -np.expm1(-own - other) / np.maximum(own + other, 1e-300)
        risk = incidence_of(own * leaving, other * leaving)
        return (1 - risk[:, grid.searchsorted(times)]).clip(0)

    def _of(self, X: Any) -> np.ndarray:
        table = check_table(self, X, reset=False)
        return self._terms.of(table)

    def _cause(self, cause: str) -> Cause:
        check_is_fitted(self)
        check_option("cause", cause, list(self._causes))
        return self._causes[cause]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "alpha_")

    def __sklearn_tags__(self) -> Tags:
        tags = with_flow(super().__sklearn_tags__(), takes=TABLE)
        tags.target_tags.required = True
        return with_traits(
            tags, grid={"alpha": ["auto", 10, 100]}, follow_up=[COMPETING, ENTRY], lists=True
        )
