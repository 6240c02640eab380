"""Cox's model as an estimator on the raw table."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state, gen_batches
from sklearn.utils.validation import check_is_fitted

from ...containers import TABLE, as_pandas, check_table, with_flow, with_traits
from ...survival import (
    COMPETING,
    ENTRY,
    CoxFit,
    Outcome,
    RiskSets,
    SurvivalFunctions,
    concordance,
    incidence_of,
    is_only_to_predict,
    snapped,
    without_weightless,
)
from ...utils import Note, Seed, check_number, check_option, tell
from ._design import Design, are_counts
from ._plot import forest_plot
from ._ratios import LEAST_EVENTS_A_TERM, causes_of, obstacle_to_imputing, ratios_of
from ._roles import Roles, Strata
from ._summary import ratio_table
from ._terms import Terms, check_reference

# A rule of thumb for memory.
_BLOCK_ROWS = 2000
# Under competing events, the hazards are summed between at most this many times.
_MOST_TIMES = 500
# Keeps the exponential of a patient's log hazard finite.
_LARGEST_LOG_HAZARD = 50


class Cause(NamedTuple):
    """The fit that predicts one kind of event, and its penalty.

    The fit's baseline hazard is that of all the strata together. Their own `baselines` are the
    stratum, the time and the size of each jump, in that order.
    """

    fit: CoxFit
    alpha: float
    drift: np.ndarray | None = None  # Only in older files, whose tuple must still load.
    baselines: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def within(self, stratum: int) -> "Cause":
        """Return the fit with one stratum's baseline hazard, unless that is -1."""
        if self.baselines is None or stratum < 0:
            return self
        strata, times, jumps = self.baselines
        own = slice(*strata.searchsorted([stratum, stratum + 1]))
        return Cause(self.fit._replace(times=times[own], jumps=jumps[own]), self.alpha)

    def hazards(self, terms: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return each patient's cumulative hazard at each time."""
        baseline = np.r_[0, self.fit.jumps.cumsum()][self.fit.times.searchsorted(times, "right")]
        logs = (terms @ self.fit.effects).clip(-_LARGEST_LOG_HAZARD, _LARGEST_LOG_HAZARD)
        return np.outer(np.exp(logs), baseline)


class CoxModel(SurvivalFunctions, RegressorMixin, BaseEstimator):
    """Cox's proportional hazards model, with Efron's method for tied times.

    It takes the raw table. A number enters as it is, and a category against its column's reference.
    It allows for late entry. With competing events it is cause-specific: each kind of event has its
    own hazard ratios, and a risk is the cumulative incidence from both.

    On a table without gaps, the hazard ratios of `summary` are those of R's ``coxph``. With gaps
    they come from multiple imputation. Predictions come from a separate fit to every patient, in
    which a missing number gets its median and being missing is a term of its own.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        A ridge penalty, on the log hazard ratio of a category or of one standard deviation. A
        number applies to the reported ratios and to predictions. With "auto" the reported ratios
        have none, and predictions have the number of terms if there are under two events for each.
        Predictions without a penalty get one of 1 if some term has no estimate.
    reference : dict, optional
        For a column of categories, the one that the others are compared with. By default an
        ordered column's first, and any other's commonest.
    strata : column name or list of them, optional
        Each combination of their values has a baseline hazard of its own, and they have no ratio.
        A patient whose stratum is missing or new is predicted from all the strata's baseline.
    cluster : column name, optional
        The column, or level of the index, that says which rows are not independent, such as a
        hospital's patients or a patient's rows. Errors are then robust [4]_. It is no term, and
        predictions do not need it.
    missing : {"impute", "drop"}, default="impute"
        How the reported ratios treat missing values. "impute" fills the gaps 20 to 300 times, from
        the other columns and the outcome [5]_, and pools the fits by Rubin's rules [6]_. "drop"
        takes the complete cases: the patients who lack no value. Predictions are the same under
        both, and "drop" is quicker. So a study's fits and a search's trials never impute.
    interactions : list of pairs of column names, optional
        Each pair adds the products of its columns' terms. One of the two may be a stratum. As in R,
        a column's own ratio then holds where the other is zero, or at its reference.
    random_state : int, RandomState or None, default=0
        Seeds the imputations, so that by default the same table gives the same ratios.

    Attributes
    ----------
    alpha_ : float
        The penalty behind the predictions of the event.
    references_ : dict
        Each column's reference category.
    n_complete_ : int
        The number of rows behind the reported ratios, be they complete as given or by imputation.
    n_imputations_ : int
        Zero if nothing was imputed.
    robust_ : bool
        Whether the standard errors are robust.
    log_likelihood_ : float
        The event's partial log likelihood in those rows, or NaN if any were imputed.

    References
    ----------
    .. [1] D. R. Cox (1972). Regression models and life-tables. Journal of the Royal Statistical
       Society, Series B, 34(2), 187-220.
    .. [2] B. Efron (1977). The efficiency of Cox's likelihood function for censored data. Journal
       of the American Statistical Association, 72(359), 557-565.
    .. [3] P. M. Grambsch and T. M. Therneau (1994). Proportional hazards tests and diagnostics
       based on weighted residuals. Biometrika, 81(3), 515-526.
    .. [4] D. Y. Lin and L. J. Wei (1989). The robust inference for the Cox proportional hazards
       model. Journal of the American Statistical Association, 84(408), 1074-1078.
    .. [5] J. W. Bartlett, S. R. Seaman, I. R. White and J. R. Carpenter (2015). Multiple imputation
       of covariates by fully conditional specification: accommodating the substantive model.
       Statistical Methods in Medical Research, 24(4), 462-487.
    .. [6] J. Barnard and D. B. Rubin (1999). Small-sample degrees of freedom with multiple
       imputation. Biometrika, 86(4), 948-955.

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
        self,
        alpha: float | str = "auto",
        *,
        reference: Mapping[Hashable, Any] | None = None,
        strata: Hashable | Sequence[Hashable] = None,
        cluster: Hashable = None,
        missing: str = "impute",
        interactions: Sequence[tuple[Hashable, Hashable]] | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.alpha = alpha
        self.reference = reference
        self.strata = strata
        self.cluster = cluster
        self.missing = missing
        self.interactions = interactions
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the table `X` and the structured array `y`.

        As in R, weights that are all whole numbers count patients. Any others are taken for weights
        of sampling, and bring robust errors. For those with whole weights, name a `cluster`. A row
        of weight zero is left out.
        """
        if self.alpha != "auto":
            check_number("alpha, unless 'auto',", self.alpha, zero=True)
        check_option("missing", self.missing, ["impute", "drop"])
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        table = check_table(self, X, reset=True)
        table, outcome = without_weightless(table, Outcome.of(y, sample_weight))
        outcome = outcome.tied()
        roles = Roles.of(table, self.strata, self.cluster, self.interactions)
        clusters, table = roles.clusters(table), roles.columns(table)
        reference = check_reference(table, self.reference)
        if not outcome.event.any():
            raise ValueError("Every patient is censored, so there is no event to learn from.")
        self._terms = Terms(table[roles.modelled], reference, roles.pairs, roles.strata)
        self._strata = Strata.learn(table[roles.strata]) if roles.strata else None
        self._unused = [name for name in self._columns if name not in table]
        penalty = 0.0 if self.alpha == "auto" else float(self.alpha)
        has_competing = bool(outcome.other.any())

        imputes = self.missing == "impute" and not is_only_to_predict(self)
        design = Design(table, outcome, roles, clusters, reference, imputes)
        obstacle = obstacle_to_imputing(design)
        if obstacle is not None:
            design = Design(table, outcome, roles, clusters, reference, imputes=False)
            design.notes.append(obstacle)
        self._ratios = ratios_of(design, has_competing, penalty, rng)
        self.references_ = design.references
        self.n_complete_ = design.n_used
        self.n_imputations_ = self._ratios["event"]["n_imputations"]
        self.robust_ = design.clusters is not None
        self.log_likelihood_ = self._ratios["event"]["log_likelihood"]
        del design  # It is as large as the terms that follow.

        terms = self._terms.of(table)
        strata = None if self._strata is None else self._strata.of(table)
        self._causes = {
            name: self._fit_cause(terms, own, strata, penalty)
            for name, own in causes_of(outcome, has_competing).items()
        }
        # Whether a time within rounding of a step falls on it. In older files it does not.
        self._snaps = True
        self.alpha_ = self._causes["event"].alpha
        return self

    def _fit_cause(
        self, terms: np.ndarray, outcome: Outcome, strata: np.ndarray | None, penalty: float
    ) -> Cause:
        # The scale of weights of sampling means nothing, so the automatic penalties follow it.
        unit = 1.0 if are_counts(outcome.counts) else float(outcome.counts.mean())
        n_events, n_terms = outcome.counts[outcome.event].sum() / unit, terms.shape[1]
        if self.alpha == "auto" and n_events < LEAST_EVENTS_A_TERM * n_terms:
            penalty = n_terms * unit
        # Those whose stratum is missing are compared with each other.
        sets = RiskSets(terms, outcome, None if strata is None else strata + 1)
        fit = sets.fit(penalty)
        if fit is None:  # Without a penalty, some term has no estimate.
            penalty = unit
            fit = sets.fit(penalty)
        assert fit is not None
        if strata is None:
            return Cause(fit, penalty)
        whole = RiskSets(terms, outcome)
        jumps = whole.jumps(whole.totals(fit.effects))
        baselines = sets.strata - 1, fit.times, fit.jumps
        return Cause(fit._replace(times=whole.times, jumps=jumps), penalty, baselines=baselines)

    def summary(self, cause: str = "event") -> pd.DataFrame:
        """Return each term's hazard ratio, for one unit of a number or against the reference.

        Parameters
        ----------
        cause : {"event", "competing"}, default="event"

        Returns
        -------
        DataFrame
            ``coef``, its ``se``, the ``hazard_ratio`` with its 95% interval from ``lower`` to
            ``upper``, and Wald's ``p``. The terms are in the order of the columns, and then of the
            interactions. One that cannot be estimated has a ratio of NaN, zero or infinity, and no
            interval. Notes name such terms, say what was imputed or left out, and warn of too few
            events or clusters.

        Notes
        -----
        Of over 200 categories, the rarest share one term, ``infrequent``.

        A term cannot be estimated if:

        - it separates the outcomes, as when no patient at one site had the event. Its ratio is
          zero, infinite or missing;
        - it repeats an earlier term, as when everyone got the treatment that was planned. Its ratio
          is missing, and the earlier term has the whole effect;
        - it does not vary, as when no complete row has that category. Its ratio is missing.

        If the reference category has no events, name another. If you have about as many terms as
        events, use fewer columns, or give `alpha` a number, which draws the ratios towards 1.
        """
        ratios = self._reported(cause)
        tell(*(Note(**note) for note in ratios["notes"]))
        return ratio_table(ratios["terms"], ratios["coef"], ratios["se"], ratios["t_df"])

    def check_proportional_hazards(self, cause: str = "event") -> pd.DataFrame:
        """Test whether each column's hazard ratios stay the same over time, in `summary`'s rows.

        This is Grambsch and Therneau's test, as in R's ``cox.zph``: a column of categories has one
        test for all of them. A small ``p`` says that a ratio changes, so that the one in `summary`
        is an average. The last row is for all terms. With imputations, their scores are pooled.
        """
        ratios = self._reported(cause)
        tell(*(Note(**note) for note in ratios["drift_notes"]))
        chi_square, df = ratios["chi_square"], ratios["df"]
        columns = {"chi_square": chi_square, "df": df, "p": stats.chi2.sf(chi_square, df)}
        return pd.DataFrame(columns, pd.Index(ratios["tested"], name="term"))

    def check_imputation(self, cause: str = "event") -> pd.DataFrame:
        """Return what imputation adds to the doubt about each term of `summary`.

        ``missing_information`` is the share of the variance that the gaps cause. The
        ``monte_carlo_error`` is the standard deviation of ``coef`` over values of `random_state`.
        ``df`` are the degrees of freedom of the interval and of ``p``.
        """
        ratios = self._reported(cause)
        columns = {name: ratios[name] for name in ("missing_information", "monte_carlo_error")}
        return pd.DataFrame(
            columns | {"df": ratios["t_df"]}, pd.Index(ratios["terms"], name="term")
        )

    def plot(self, cause: str = "event", ax: Any = None) -> Any:
        """Draw the hazard ratios of `summary` as a forest plot, and return the figure."""
        summary = self.summary(cause)
        unit = "patients" if self.cluster is None else "rows in clusters"
        if self.n_imputations_:
            unit += ",\nwith gaps imputed"
        return forest_plot(summary, ax, self.n_complete_, unit)

    def predict(self, X: Any) -> np.ndarray:
        """Return the log hazard ratio of the event, against the average training patient.

        With strata, it compares patients of one stratum. Their risks also allow for the stratum.
        """
        table = self._checked(X)
        return self._terms.of(table) @ self._causes["event"].fit.effects

    @property
    def unique_times_(self) -> np.ndarray:
        """The times at which the curves can step."""
        return self._causes["event"].fit.times

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's concordance of `predict`, for the hazard of the event."""
        outcome = Outcome.of(y, sample_weight)
        return concordance(outcome.cause(outcome.event), self.predict(X))

    def _survival(self, X: Any, times: np.ndarray) -> np.ndarray:
        table = self._checked(X)
        if self._snaps:
            times = snapped(times, _steps(self._causes))
        terms = self._terms.of(table)
        strata = np.full(len(table), -1) if self._strata is None else self._strata.of(table)
        curves = np.empty((len(table), len(times)))
        for stratum, rows in pd.Series(strata).groupby(strata).indices.items():
            causes = {name: cause.within(stratum) for name, cause in self._causes.items()}
            for block in gen_batches(len(rows), _BLOCK_ROWS):
                curves[rows[block]] = _spared(causes, terms[rows[block]], times)
        return curves

    def _checked(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        X = as_pandas(X)
        for name in self._unused:
            if isinstance(X, pd.DataFrame) and name not in X and X.shape[1] < len(self._columns):
                X = X.copy()
                X.insert(min(self._columns.index(name), X.shape[1]), name, np.nan)
        return check_table(self, X, reset=False)

    def _learnt_columns(self) -> dict[Hashable, Any]:
        """Return the categories of the strata, and None for a column that is not used."""
        return dict.fromkeys(self._unused) | ({} if self._strata is None else self._strata.levels)

    def _reported(self, cause: str) -> dict[str, Any]:
        check_is_fitted(self)
        check_option("cause", cause, list(self._ratios))
        return self._ratios[cause]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "alpha_")

    def __sklearn_tags__(self) -> Tags:
        tags = with_flow(super().__sklearn_tags__(), takes=TABLE)
        return with_traits(
            tags, grid={"alpha": ["auto", 10, 100]}, follow_up=[COMPETING, ENTRY], lists=True
        )


def _steps(causes: Mapping[str, Cause]) -> np.ndarray:
    return np.unique(np.concatenate([cause.fit.times for cause in causes.values()]))


def _spared(causes: Mapping[str, Cause], terms: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return each patient's probability of not having had the event by each time."""
    if COMPETING not in causes:
        return np.exp(-causes["event"].hazards(terms, times))
    steps = _steps(causes)
    grid = np.union1d(steps[:: max(math.ceil(len(steps) / _MOST_TIMES), 1)], times)
    event = np.diff(causes["event"].hazards(terms, grid), prepend=0)
    other = np.diff(causes[COMPETING].hazards(terms, grid), prepend=0)
    # Each kind takes its share of those who leave in a step.
    leaving = -np.expm1(-event - other) / np.maximum(event + other, np.finfo(float).tiny)
    risk = incidence_of(event * leaving, other * leaving)
    return (1 - risk[:, grid.searchsorted(times)]).clip(0)
