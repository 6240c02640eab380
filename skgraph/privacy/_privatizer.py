"""What privatizers share: the shape of their output, and the statement of their guarantee."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from .._validation import listing
from ..containers._tags import TABLE, with_flow


class PrivacyWarning(UserWarning):
    """Tells the holder of the data that a guarantee is void, or that values were altered.

    Examples
    --------
    >>> import warnings, skgraph as sg
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", sg.PrivacyWarning)
    ...     sg.LaplacePrivatizer(domains="from_data").fit([[1.0], [2.0]])
    Traceback (most recent call last):
    skgraph...PrivacyWarning: The guarantee is void...
    """


@dataclass(frozen=True, kw_only=True)
class Guarantee:
    """What a fitted privatizer promises, and what it does not. It prints as prose.

    Attributes
    ----------
    claim : str
        The promise, if it is not void.
    protected, unprotected : tuple
        The columns that it covers, and those that pass through unchanged. The outcome and the
        row index are never covered.
    k : int or None
        The least size of a class.
    epsilon : float or None
        One patient's budget for one call.
    column_epsilon : dict
        Each protected column's part of `epsilon`.
    void_reasons : tuple of str
        Why the claim does not hold, if it does not.
    caveats : tuple of str
        Its limits.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(100, random_state=0)
    >>> guarantee = sg.KAnonymizer(5, quasi_identifiers=["age", "sex"]).fit(X).guarantee_
    >>> guarantee.void, guarantee.unprotected
    (False, ('marker', 'noise', 'stage', 'diagnosis'))
    """

    claim: str
    protected: tuple[Hashable, ...]
    unprotected: tuple[Hashable, ...]
    k: int | None = None
    epsilon: float | None = None
    column_epsilon: dict[Hashable, float] = field(default_factory=dict)
    void_reasons: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()

    @property
    def void(self) -> bool:
        """Whether the claim does not hold."""
        return bool(self.void_reasons)

    @property
    def scope(self) -> str:
        """Name everything that is protected, and everything that is not."""
        covered = listing(self.protected, len(self.protected))
        bare = listing(self.unprotected, len(self.unprotected))
        return (
            f"Protected columns: {covered}. Not protected: the outcome, the row index and order"
            + (f", and the columns {bare}." if bare else ".")
        )

    def __repr__(self) -> str:
        opening = f"VOID: {'; '.join(self.void_reasons)}. Otherwise: " if self.void else ""
        return "\n".join([opening + self.claim, self.scope, *self.caveats])


class Privatizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """A transformer that replaces some columns and keeps the rows, index and column names."""

    _columns: list[Hashable]
    _named: bool

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns, which do not change."""
        names = super().get_feature_names_out(input_features)
        # scikit-learn would rename integer columns, which later steps refer to.
        return np.array(self._columns, object) if self._named and input_features is None else names

    def _replaced(self, X: Any, frame: pd.DataFrame, new: dict[Hashable, Any]) -> Any:
        """Return `frame` with the `new` columns, as a DataFrame if one came in."""
        # Built afresh, so that it shares no block of memory with the raw values it replaces.
        table = pd.DataFrame(
            {name: new.get(name, column.array) for name, column in frame.items()}, copy=True
        )
        table.index, table.columns = frame.index, frame.columns
        return table if self._named and isinstance(X, pd.DataFrame) else table.to_numpy()

    def _others(self, protected: list[Hashable]) -> tuple[Hashable, ...]:
        if not protected:
            raise ValueError(f"{type(self).__name__} was given no column to protect. Name one.")
        return tuple(name for name in self._columns if name not in protected)

    def __sklearn_tags__(self) -> Tags:
        return with_flow(super().__sklearn_tags__(), takes=(TABLE,), gives=TABLE)
