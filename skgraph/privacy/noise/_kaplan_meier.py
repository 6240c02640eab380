"""A Kaplan-Meier curve that may be published."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.optimize import isotonic_regression
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ...guarantees import ADD_REMOVE, AS_GIVEN, Guarantee, Noise, exposures, void_reasons
from ...survival import Outcome, life_cells, life_table
from ...utils import Seed, check_number
from ._budget import LEAST_SHARE


class PrivateKaplanMeier(BaseEstimator):
    """Estimate a survival curve under central differential privacy.

    Each patient is counted once: as an event or as censored in one interval, or as followed to the
    end. Every count gets discrete Laplace noise, and the curve is the life-table estimate from
    those counts. Curves of groups that share no patient cost `epsilon` once between them.

    Parameters
    ----------
    epsilon : float, default=1.0
        The budget of one fit, against adding or removing one patient.
    times : list of float
        The rising times at which survival is estimated, chosen without looking at the data. Each
        adds noise, so take a dozen or so. Those censored in an interval count for half of it.
    random_state : int or RandomState, optional
        For simulations only: a seed voids the guarantee.

    Attributes
    ----------
    times_, survival_ : ndarray
        The curve, which starts at 1 at time 0 and never rises.
    events_, at_risk_ : ndarray
        The noisy life table, which is private too. Trust the curve only while the number at risk
        is many times ``1 / epsilon``. A noisy count can be negative.
    guarantee_ : Guarantee
        What is protected.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.load_gbsg2()
    >>> curve = sg.PrivateKaplanMeier(1.0, times=[365, 730, 1096, 1461]).fit(y)
    >>> bool(0.55 < curve.predict([1096])[0] < 0.73)
    True
    """

    def __init__(
        self,
        epsilon: float = 1.0,
        *,
        times: Sequence[float] | None = None,
        random_state: Seed = None,
    ) -> None:
        self.epsilon = epsilon
        self.times = times
        self.random_state = random_state

    def fit(self, y: Any) -> Self:
        """Estimate the curve of the structured array `y` of (event, time). It spends the budget."""
        check_number("epsilon", self.epsilon)
        if self.epsilon < LEAST_SHARE:
            raise ValueError(f"epsilon must be at least {LEAST_SHARE:g}.")
        ends = self._ends()
        counts = np.bincount(life_cells(Outcome.of(y), ends), minlength=2 * len(ends) + 1)
        noise = Noise(self.random_state).discrete_laplace(self.epsilon, len(counts))
        self.events_, self.at_risk_ = life_table(counts + noise)
        # Negative counts offset positive ones. Cutting each off at zero would bias the curve down.
        hazards = np.minimum(self.events_ / np.maximum(self.at_risk_, 1), 1)
        rough = np.cumprod(1 - hazards)
        smooth = isotonic_regression(
            rough, weights=np.maximum(self.at_risk_, 1) ** 2, increasing=False
        ).x
        self.times_, self.survival_ = np.r_[0, ends], np.r_[1, np.clip(smooth, 0, 1)]
        self.guarantee_ = Guarantee(
            claim=f"The curve and its life table are {self.epsilon:g}-differentially private "
            "against adding or removing one row.",
            protected=(),
            unprotected=(),
            covers_outcome=True,
            epsilon=float(self.epsilon),
            relation=ADD_REMOVE,
            void_reasons=void_reasons(None, self.random_state),
            caveats=("Each fit spends the budget again.", AS_GIVEN),
            exposes=exposures(None, self.random_state),
        )
        return self

    def predict(self, times: Any) -> np.ndarray:
        """Return survival at `times`, joining the estimates by lines. It is NaN outside them."""
        check_is_fitted(self)
        return np.interp(times, self.times_, self.survival_, left=np.nan, right=np.nan)

    def _ends(self) -> np.ndarray:
        ends = np.asarray([] if self.times is None else self.times)
        if ends.ndim == 1 and ends.dtype.kind in "iuf" and np.isfinite(ends).all():
            ends = ends[1:] if ends[:1].tolist() == [0] else ends
            if len(ends) and (np.diff(ends.astype(float), prepend=0) > 0).all():
                return ends.astype(float)
        raise ValueError(
            "times must list rising positive times from public knowledge, such as [365, 730, "
            f"1096], got {self.times!r}."
        )
