"""A model's curves in the forms that scikit-survival's models give them."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted


class SurvivalFunctions:
    """scikit-survival's methods, for a model that has `unique_times_` and `_survival`."""

    # Whether a curve stays level after its last step. If not, it ends there.
    _goes_on: ClassVar[bool] = True
    unique_times_: Any

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # A Pipeline has these methods only once scikit-survival has been imported.
        import sksurv  # noqa: F401

        return super().__new__(cls)

    def predict_survival_function(
        self, X: Any, return_array: bool = False, *, times: Any = None
    ) -> np.ndarray:
        """Return each patient's probability of not having had the event.

        Parameters
        ----------
        X : as in ``fit``
            The patients.
        return_array : bool, default=False
            Return values rather than a :class:`sksurv.functions.StepFunction` for each patient.
        times : array-like, optional
            Return an array of the values at these times only.

        Returns
        -------
        ndarray
            Step functions, or values at `times` (by default `unique_times_`), a row a patient.
        """
        return self._as_asked(self._survival, X, return_array, times)

    def predict_cumulative_hazard_function(
        self, X: Any, return_array: bool = False, *, times: Any = None
    ) -> np.ndarray:
        """Return minus the log of what `predict_survival_function` returns."""
        return self._as_asked(self._cumulative_hazard, X, return_array, times)

    def _survival(self, X: Any, times: np.ndarray) -> np.ndarray:
        """Return a row for each patient, and a column for each time."""
        raise NotImplementedError

    def _cumulative_hazard(self, X: Any, times: np.ndarray) -> np.ndarray:
        return np.log(1 / self._survival(X, times).clip(np.finfo(float).tiny))

    def _as_asked(
        self, curves: Callable[..., np.ndarray], X: Any, return_array: bool, times: Any
    ) -> np.ndarray:
        check_is_fitted(self)
        if times is not None:
            return curves(X, check_array(np.ravel(times), ensure_2d=False, input_name="times"))
        if return_array:
            return curves(X, self.unique_times_)
        from sksurv.functions import StepFunction

        from ._level import LevelStepFunction

        # A StepFunction would extend its first value back to zero.
        knots = np.union1d(0, self.unique_times_)
        rows = curves(X, knots)
        if self._goes_on:
            return np.array([LevelStepFunction(knots, row, domain=(0, np.inf)) for row in rows])
        return np.array([StepFunction(knots, row) for row in rows])
