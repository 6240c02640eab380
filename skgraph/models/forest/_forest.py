"""The survival forest."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_array, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data
from sksurv.ensemble import RandomSurvivalForest
from sksurv.functions import StepFunction

from ...containers import require_numbers, with_traits
from ...survival import COMPETING, ENTRY, Outcome, concordance, snapped, without_weightless
from ...utils import Seed, check_option, check_size
from ._histogram_trees import HistogramTrees
from ._score_forest import RegressionTrees, ScoreForest

# Rules of thumb for time and memory. The class's docstring gives the last three.
# The curve values held at once while predicting, of which a row counts for at least so many.
_BLOCK_CELLS = 2**21
_LEAST_ROW_CELLS = 1024
_MOST_EXACT_ROWS = 20_000
_MOST_CELLS = 500_000_000
_MOST_SPARSE = 500


class SurvivalForest(RegressorMixin, BaseEstimator):
    """A random forest for a censored outcome, with scikit-survival's methods.

    It allows for late entry. With competing events, "survival" is one less the cumulative
    incidence of the event, and the trees split on whatever moves that incidence. Of a sparse
    matrix it uses the 500 columns with the fewest zeros.

    Parameters
    ----------
    n_estimators : int, default=100
        Number of trees.
    min_samples_leaf : int, default=15
        The fewest patients in a leaf.
    max_features : "sqrt", "log2", int, float or None, default="sqrt"
        Features tried at each split.
    max_depth : int, optional
        The deepest a tree grows.
    split : {"auto", "scores", "histogram", "logrank"}, default="auto"
        "scores" grows regression trees on log-rank scores, and gives Kaplan-Meier curves that
        step at up to 256 quantiles of the event times; its size grows linearly with the rows.
        "histogram" gives such curves too, from faster trees that cut binned features by observed
        and expected events. "auto" takes it above 20,000 rows, and else "scores".
        "logrank" is :class:`sksurv.ensemble.RandomSurvivalForest`, which runs the log-rank test
        in every node; its time and size grow with the rows times the distinct times, which may
        be 500 million at most. It takes neither competing events nor late entry.
    linear_index : bool, default=True
        Except with "logrank", let the trees also split on a ridge regression of the scores, which
        adds up effects too small or rare for a split of their own.
    n_jobs : int, optional
        Trees grown at once.
    random_state : int or RandomState, optional
        Seeds the samples and the features tried.

    Attributes
    ----------
    unique_times_ : ndarray
        The times at which the curves can step.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if all are strings.

    Notes
    -----
    A patient's log-rank score is their observed events less their expected events. The scores are
    computed once and not in every node, which suits effects that keep their direction over time.
    If hazards cross, use ``split="logrank"``. To predict, the forest pools the leaves that a
    patient falls in, and takes their Kaplan-Meier curve. Each histogram tree draws 63% of the rows,
    without replacement unless they have weights, and divides each feature into about 32 bins;
    missing values go with the highest.

    References
    ----------
    .. [1] S. Fedeli, F. Schain, S. Imtiaz, Z. Abbas and V. Vlassov (2021). Privacy preserving
       survival prediction.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(300, random_state=0)
    >>> X = sg.TableEncoder().fit_transform(X)
    >>> forest = sg.SurvivalForest(random_state=0).fit(X, y)
    >>> forest.predict_survival_function(X[:5], return_array=True, times=[365, 1096]).shape
    (5, 2)
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        min_samples_leaf: int = 15,
        max_features: Any = "sqrt",
        max_depth: int | None = None,
        split: str = "auto",
        linear_index: bool = True,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.max_depth = max_depth
        self.split = split
        self.linear_index = linear_index
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest on the numbers `X` and the structured array `y` of (event, time).

        Each tree draws its rows in proportion to `sample_weight`, of which only the ratios matter.
        A row of weight zero is dropped. `min_samples_leaf` counts rows, and not their weights.
        """
        check_option("split", self.split, ("auto", "scores", "histogram", "logrank"))
        X, outcome = without_weightless(self._checked(X, reset=True), Outcome.of(y, sample_weight))
        self._used = _fullest_columns(X) if sparse.issparse(X) else None
        X = self._dense(X)
        outcome = outcome.tied()
        time = outcome.time
        if not outcome.event.any():
            raise ValueError("Every patient is censored, so there is no event to learn from.")
        outcome.require_handled_by(self, "SurvivalForest(split='logrank')")
        settings = self.get_params()
        del settings["split"], settings["linear_index"]
        if self.split == "logrank":
            check_size(
                "split='logrank'",
                "rows times distinct times",
                len(X) * len(np.unique(time)),
                _MOST_CELLS,
                "Use split='auto', or round the times.",
            )
            self._forest = RandomSurvivalForest(**settings).fit(X, outcome.y, outcome.weight)
            self.unique_times_ = self._forest.unique_times_
        else:
            is_large = self.split == "auto" and len(X) > _MOST_EXACT_ROWS
            is_binned = self.split == "histogram" or is_large
            trees = HistogramTrees(**settings) if is_binned else RegressionTrees(**settings)
            self._forest = ScoreForest(trees, X, outcome, self.linear_index)
            self.unique_times_ = self._forest.times
        self._longest = float(time.max())
        # Whether a time within rounding of a step falls on it. In older files it does not.
        self._snaps = True
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return a risk score: the cumulative hazard, summed over the event times."""
        X = self._numbers(X)
        if not isinstance(self._forest, ScoreForest):
            return np.concatenate([self._forest.predict(rows) for rows in self._blocks(X)])
        times = self.unique_times_
        return np.concatenate(
            [self._forest.curves(rows, times, survival=False).sum(1) for rows in self._blocks(X)]
        )

    def predict_survival_function(
        self, X: Any, return_array: bool = False, *, times: Any = None
    ) -> np.ndarray:
        """Return each patient's probability of staying free of the event.

        Parameters
        ----------
        X : array-like of shape (n_patients, n_features)
            The patients.
        return_array : bool, default=False
            Return values rather than a :class:`sksurv.functions.StepFunction` for each patient.
        times : array-like, optional
            Return an array of the values at these times only. A curve stays level after the last
            event.

        Returns
        -------
        ndarray
            Step functions, or values at `times` (by default `unique_times_`), a row a patient.
        """
        return self._curves(X, return_array, times, survival=True)

    def predict_cumulative_hazard_function(
        self, X: Any, return_array: bool = False, *, times: Any = None
    ) -> np.ndarray:
        """Return each patient's cumulative hazard, as `predict_survival_function` does."""
        return self._curves(X, return_array, times, survival=False)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's concordance."""
        return concordance(Outcome.of(y, sample_weight), self.predict(X))

    def _curves(self, X: Any, return_array: bool, times: Any, survival: bool) -> np.ndarray:
        X = self._numbers(X)
        if times is not None:
            asked = check_array(np.ravel(times), ensure_2d=False, input_name="times")
            if self._snaps:
                asked = snapped(asked, self.unique_times_)
            return self._values(X, asked, survival)
        if return_array:
            return self._values(X, self.unique_times_, survival)
        # A StepFunction extends its first value back to zero, and raises past its last time.
        knots = self.unique_times_
        if isinstance(self._forest, ScoreForest):
            knots = np.unique(np.r_[0, knots, self._longest])
        return np.array([StepFunction(knots, row) for row in self._values(X, knots, survival)])

    def _values(self, X: np.ndarray, times: np.ndarray, survival: bool) -> np.ndarray:
        forest = self._forest
        if isinstance(forest, ScoreForest):
            return np.vstack([forest.curves(rows, times, survival) for rows in self._blocks(X)])
        if survival:
            whole = forest.predict_survival_function
        else:
            whole = forest.predict_cumulative_hazard_function
        steps = np.searchsorted(self.unique_times_, times, side="right") - 1
        values = np.vstack([whole(rows, return_array=True)[:, steps] for rows in self._blocks(X)])
        return np.where(steps < 0, float(survival), values)

    def _blocks(self, X: np.ndarray) -> list[np.ndarray]:
        size = max(_BLOCK_CELLS // max(len(self.unique_times_), _LEAST_ROW_CELLS), 1)
        return [X[rows] for rows in gen_batches(len(X), size)]

    def _numbers(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "unique_times_")
        return self._dense(self._checked(X, reset=False))

    def _checked(self, X: Any, reset: bool) -> Any:
        require_numbers(X)
        return validate_data(
            self,
            X,
            reset=reset,
            dtype=np.float32,
            accept_sparse="csr",
            ensure_all_finite="allow-nan",
        )

    def _dense(self, X: Any) -> np.ndarray:
        if self._used is not None:
            X = X[:, self._used]
        return X.toarray() if sparse.issparse(X) else X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        follow_up = [] if self.split == "logrank" else [COMPETING, ENTRY]
        return with_traits(tags, grid={"min_samples_leaf": [15, 5, 50]}, follow_up=follow_up)


def _fullest_columns(X: sparse.csr_array) -> np.ndarray:
    counts = np.bincount(X.indices, minlength=X.shape[1])
    return np.sort(np.argsort(-counts, kind="stable")[:_MOST_SPARSE])
