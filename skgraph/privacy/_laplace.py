"""Local differential privacy by Laplace noise and randomised response."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import pandas as pd
from sklearn.utils import Tags

from .._validation import Seed, check_number, check_option, listing
from ..containers._table import check_table, select_columns
from . import _diffprivlib
from ._domains import Choices, Interval, declared, observed
from ._noise import Noise
from ._privatizer import Guarantee, PrivacyWarning, Privatizer

# Below this, noise in grid steps nears the limit up to which floats hold every whole number.
_LEAST_COLUMN_EPSILON = 1e-6


class LaplacePrivatizer(Privatizer):
    """Add noise to each patient's values, for local differential privacy.

    Numbers get Laplace noise, on a public grid of 1,000 steps between their bounds; the result
    is unbiased, so it can fall outside them. Categories get randomised response. Rows, their
    order, the index and the column names are kept.

    A value outside its domain is first mapped into it, with a warning: a number to the nearest
    bound, or the middle if missing; a category to the first of its list, or to missing if the
    column is nullable.

    Parameters
    ----------
    epsilon : float, default=1.0
        The total for one patient in one call, split evenly over `columns`.
    domains : dict or "from_data"
        Column to a ``(low, high)`` tuple or a list of categories, from public knowledge.
        "from_data" reads them off the table, which voids the guarantee.
    columns : list of column names, optional
        By default every column. The others pass through unprotected.
    nullable : list of column names, optional
        Columns that may be missing; being missing is then protected too. By default none, or
        with "from_data" those that have missing values.
    mechanism : str, default="discrete"
        For numbers. "discrete" is the vectorised discrete Laplace. The others are diffprivlib's,
        which go value by value: "Laplace", "LaplaceTruncated", "LaplaceFolded",
        "LaplaceBoundedDomain", "Snapping", "Staircase", "Geometric", "GeometricTruncated" and
        "GeometricFolded".
    noise : {"both", "fit"}, default="both"
        "both" adds fresh noise in every call, and each call spends `epsilon` again. "fit" adds
        it in ``fit_transform`` only, and ``transform`` returns its input: a model learns from a
        private release and scores true records.
    random_state : int or RandomState, optional
        For simulations only. A seed voids the guarantee, since two releases with one seed
        subtract to the true difference. By default noise comes from the operating system.

    Attributes
    ----------
    domains_ : dict
        The domain of each protected column, in the form of `domains`.
    guarantee_ : Guarantee
        What is protected, and what is not.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(100, random_state=0)
    >>> domains = {"age": (18, 95), "sex": ["female", "male"]}
    >>> privatizer = sg.LaplacePrivatizer(2.0, domains=domains, columns=["age", "sex"])
    >>> privatizer.fit_transform(X).shape
    (100, 6)
    >>> privatizer.guarantee_.column_epsilon
    {'age': 1.0, 'sex': 1.0}
    """

    def __init__(
        self,
        epsilon: float = 1.0,
        *,
        domains: Mapping[Hashable, Any] | str | None = None,
        columns: Sequence[Hashable] | None = None,
        nullable: Sequence[Hashable] | None = None,
        mechanism: str = "discrete",
        noise: str = "both",
        random_state: Seed = None,
    ) -> None:
        self.epsilon = epsilon
        self.domains = domains
        self.columns = columns
        self.nullable = nullable
        self.mechanism = mechanism
        self.noise = noise
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the domains against the columns of `X`, and split the budget. `y` is ignored."""
        check_number("epsilon", self.epsilon)
        check_option("noise", self.noise, ("both", "fit"))
        mechanism = self.mechanism
        if mechanism != "discrete":
            mechanism = _diffprivlib.mechanism_name(mechanism)
        frame = check_table(self, X, reset=True)
        protected = select_columns(frame, self.columns, "columns")
        unprotected = self._others(protected)
        share = float(self.epsilon) / len(protected)
        if share < _LEAST_COLUMN_EPSILON:
            raise ValueError(f"epsilon must be at least {_LEAST_COLUMN_EPSILON:g} for each column.")
        self._domains = self._read_domains(frame, protected, mechanism)
        self.domains_ = {
            name: (domain.low, domain.high)
            if isinstance(domain, Interval)
            else list(domain.categories)
            for name, domain in self._domains.items()
        }
        self._noise = Noise(self.random_state)
        self.guarantee_ = Guarantee(
            claim=f"Each patient's protected values are {self.epsilon:g}-differentially private.",
            protected=tuple(protected),
            unprotected=unprotected,
            epsilon=float(self.epsilon),
            column_epsilon=dict.fromkeys(protected, share),
            void_reasons=self._void_reasons(),
            caveats=self._caveats(mechanism),
        )
        if self.domains == "from_data":
            warnings.warn(
                "The guarantee is void, because domains taken from the data reveal its extremes "
                "and rare categories. Give public domains before releasing anything.",
                PrivacyWarning,
                stacklevel=2,
            )
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return `X` with noise."""
        return self.fit(X)._privatize(X)

    def transform(self, X: Any) -> Any:
        """Return `X` with fresh noise, or as it is if ``noise="fit"``."""
        if self.noise == "fit":
            return self._replaced(X, check_table(self, X, reset=False), {})
        return self._privatize(X)

    def _privatize(self, X: Any) -> Any:
        frame = check_table(self, X, reset=False)
        noised, mapped = {}, []
        for name, domain in self._domains.items():
            epsilon = self.guarantee_.column_epsilon[name]
            noised[name], n_mapped = domain.privatize(frame[name], epsilon, self._noise)
            if n_mapped:
                mapped.append(f"{n_mapped} in column {name!r} ({domain.rule})")
        if mapped:
            warnings.warn(
                f"Values outside their domain were mapped into it: {'; '.join(mapped)}. Widen the "
                "domain or list the column in nullable. Keep these counts private.",
                PrivacyWarning,
                stacklevel=4,
            )
        return self._replaced(X, frame, noised)

    def _read_domains(
        self, frame: pd.DataFrame, protected: list[Hashable], mechanism: str
    ) -> dict[Hashable, Interval | Choices]:
        nullable = [] if self.nullable is None else select_columns(frame, self.nullable, "nullable")
        if isinstance(self.domains, str) and self.domains == "from_data":
            if self.nullable is None:
                nullable = [name for name in protected if frame[name].hasnans]
            return {name: observed(frame[name], name in nullable, mechanism) for name in protected}
        given = self.domains if isinstance(self.domains, Mapping) else {}
        if absent := [name for name in protected if name not in given]:
            raise ValueError(
                f"domains has no entry for the columns {listing(absent)}. Give each a public "
                "(low, high) tuple or list of categories, or leave it out of columns. For a "
                "simulation, domains='from_data' will do."
            )
        return {
            name: declared(name, given[name], name in nullable, mechanism) for name in protected
        }

    def _void_reasons(self) -> tuple[str, ...]:
        reasons = {
            "the domains come from the data": self.domains == "from_data",
            "the noise is seeded": self.random_state is not None,
        }
        return tuple(reason for reason, holds in reasons.items() if holds)

    def _caveats(self, mechanism: str) -> tuple[str, ...]:
        caveats = {
            "Each call on the same patient spends epsilon again.": True,
            "Only fit_transform adds noise; transform returns true values.": self.noise == "fit",
            f"{mechanism} noise is floating-point, and can leak through its lowest bits.": (
                _diffprivlib.is_floating_point(mechanism)
            ),
        }
        return tuple(caveat for caveat, holds in caveats.items() if holds)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Fresh noise is the one exception to a patient's output being the same in every batch.
        tags.non_deterministic = self.noise == "both"
        return tags
