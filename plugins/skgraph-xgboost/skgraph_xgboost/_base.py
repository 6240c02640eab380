"""What the two models share: the boosting, its stopping, and scikit-survival's method names."""

import inspect
from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import xgboost
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import (
    Tags,
    check_array,
    check_consistent_length,
    check_random_state,
    check_scalar,
)
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
from sksurv.functions import StepFunction

import skgraph as sg

# Rules of thumb for choosing the rounds: the most, how many may pass without a gain, and the folds.
_MOST_ROUNDS = 1000
_PATIENCE = 25
_FOLDS = 3
# A cohort with too few events to hold some out gets a few rounds.
_FEW_EVENTS = 9
_FEW_ROUNDS = 20

_SHARED_DOC = """
    Parameters
    ----------
    n_estimators : int or "auto", default="auto"
        Boosting rounds. "auto" takes the best of up to 1,000 by three folds of the training rows,
        or 20 if they have fewer than nine events.
    learning_rate : float, default=0.05
    max_depth : int, default=2
    subsample : float, default=0.5
        Share of the rows that a tree sees.
    colsample_bynode : float, default=0.5
        Share of the columns that a split chooses from.
    min_child_weight : float, default=1.0
        The least sum of second derivatives in a leaf: roughly, its expected events.
    reg_lambda : float, default=10.0
        L2 penalty on the leaves.
    n_jobs : int, default=1
        Threads. A study runs its fits in parallel already.
    random_state : int or RandomState, optional"""


def documented(cls: Any) -> Any:
    """Put the shared parameters into a model's docstring."""
    shared = inspect.cleandoc(_SHARED_DOC)
    own = inspect.cleandoc(cls.__doc__ or "")
    heading = "Parameters\n----------"
    if heading not in own:
        own = own.replace("Attributes\n", f"{heading}\n\nAttributes\n")
    cls.__doc__ = own.replace(heading, shared)
    return cls


class BoostedSurvival(RegressorMixin, BaseEstimator, ABC):
    """Boosted trees whose margin, with what `_finish` learns, gives survival curves."""

    # The loss's first and second derivatives, where XGBoost's own will not do.
    _derivatives: Any = None

    def __init__(
        self,
        n_estimators: int | str = "auto",
        *,
        learning_rate: float = 0.05,
        max_depth: int = 2,
        subsample: float = 0.5,
        colsample_bynode: float = 0.5,
        min_child_weight: float = 1.0,
        reg_lambda: float = 10.0,
        n_jobs: int = 1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.subsample = subsample
        self.colsample_bynode = colsample_bynode
        self.min_child_weight = min_child_weight
        self.reg_lambda = reg_lambda
        self.n_jobs = n_jobs
        self.random_state = random_state

    @abstractmethod
    def _objective(
        self, event: np.ndarray, time: np.ndarray, weight: np.ndarray
    ) -> tuple[dict, dict]:
        """Return XGBoost's parameters for the loss, and the labels of its ``DMatrix``."""

    @abstractmethod
    def _finish(
        self, margin: np.ndarray, event: np.ndarray, time: np.ndarray, weight: np.ndarray
    ) -> None:
        """Learn what turns a margin into a curve."""

    @abstractmethod
    def _survival(self, margin: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return a row of survival probabilities for each margin."""

    @abstractmethod
    def predict(self, X: Any) -> np.ndarray:
        """Return a risk score, which is higher for an earlier event."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to numbers `X`, which may have missing values, and the outcome (event, time).

        A row counts as many times as its `sample_weight` says, against the penalties too.
        """
        event, time = sg.check_outcome(y)
        X = validate_data(self, X, dtype=np.float32, ensure_all_finite="allow-nan")
        check_consistent_length(X, time)
        weight = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
        if not weight.all():
            X, event, time, weight = (part[weight > 0] for part in (X, event, time, weight))
        if not event.any():
            raise ValueError("Every patient is censored, so there is no event to learn from.")
        rng = check_random_state(self.random_state)
        params, labels = self._objective(event, time, weight)
        params |= self._tree_params() | {"seed": rng.randint(2**31), "nthread": self.n_jobs}

        def matrix(rows: Any) -> xgboost.DMatrix:
            parts = {name: values[rows] for name, values in labels.items()}
            return xgboost.DMatrix(X[rows], weight=weight[rows], nthread=self.n_jobs, **parts)

        self.n_estimators_: Any = self.n_estimators
        if self.n_estimators == "auto":
            self.n_estimators_ = self._best_rounds(params, matrix, event, rng)
        self.booster_ = xgboost.train(
            params, matrix(slice(None)), self.n_estimators_, obj=self._derivatives
        )
        self.unique_times_ = np.unique(time)
        self._finish(self.booster_.inplace_predict(X, predict_type="margin"), event, time, weight)
        return self

    def predict_survival_function(
        self, X: Any, return_array: bool = False, *, times: Any = None
    ) -> np.ndarray:
        """Return each patient's probability of staying free of the event.

        Parameters
        ----------
        X : array-like of shape (n_patients, n_features)
        return_array : bool, default=False
            Return the values at ``unique_times_``, in place of a ``StepFunction`` a patient.
        times : array-like, optional
            Return the values at these times.

        Returns
        -------
        ndarray
        """
        margin = self._margin(X)
        if times is not None:
            return self._survival(margin, check_array(np.ravel(times), ensure_2d=False))
        if return_array:
            return self._survival(margin, self.unique_times_)
        # A StepFunction would extend its first value back to zero.
        knots = np.union1d(0, self.unique_times_)
        return np.array([StepFunction(knots, row) for row in self._survival(margin, knots)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's concordance."""
        return sg.concordance_scorer()(self, X, y, sample_weight)

    def _best_rounds(self, params: dict, matrix: Any, event: np.ndarray, rng: Any) -> int:
        """Boost on each of some folds side by side, until their held-out loss stops falling."""
        if event.sum() < _FEW_EVENTS:
            return _FEW_ROUNDS
        fold = np.empty(len(event), int)
        fold[np.lexsort((rng.permutation(len(event)), event))] = np.arange(len(event)) % _FOLDS
        parts = [(matrix(fold != i), matrix(fold == i)) for i in range(_FOLDS)]
        boosters = [xgboost.Booster(params, part) for part in parts]
        losses: list[float] = []
        for step in range(_MOST_ROUNDS):
            loss = 0.0
            for booster, (train, held_out) in zip(boosters, parts, strict=True):
                booster.update(train, step, self._derivatives)
                loss += self._held_out_loss(booster, held_out)
            losses.append(loss if np.isfinite(loss) else np.inf)
            if step - np.argmin(losses) >= _PATIENCE:
                break
        return int(np.argmin(losses)) + 1

    def _held_out_loss(self, booster: xgboost.Booster, data: xgboost.DMatrix) -> float:
        return float(booster.eval(data).rpartition(":")[2])

    def _margin(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "booster_")
        X = validate_data(self, X, reset=False, dtype=np.float32, ensure_all_finite="allow-nan")
        return self.booster_.inplace_predict(X, predict_type="margin").astype(float)

    def _tree_params(self) -> dict[str, Any]:
        if self.n_estimators != "auto":
            check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        check_scalar(self.max_depth, "max_depth", Integral, min_val=1)
        shares = ("learning_rate", "subsample", "colsample_bynode")
        for name in shares:
            value = getattr(self, name)
            check_scalar(value, name, Real, min_val=0, max_val=1, include_boundaries="right")
        penalties = ("min_child_weight", "reg_lambda")
        for name in penalties:
            check_scalar(getattr(self, name), name, Real, min_val=0)
        return {name: getattr(self, name) for name in ("max_depth", *shares, *penalties)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return sg.with_traits(tags, grid={"max_depth": [2, 1, 4]})
