"""The base of every privacy method that keeps the rows."""

import inspect
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from ...containers import (
    TABLE,
    as_polars,
    check_table,
    is_frame,
    most_rows_each,
    output_kind,
    require_one_row_each,
    require_text_categories,
    select_columns,
    traits,
    with_flow,
)
from ...dictionary import as_declared
from ...guarantees import Guarantee, as_configured, as_read, for_several_rows, read_domains
from ...utils import listing
from ._regions import regions

# The second is how scikit-learn's pipelines and column transformers fit a step. It is private, but
# a worker's stack holds no public name. A test fails if it is renamed.
_MAKES_TRAINING_ROWS = ("fit_transform", "_fit_transform_one")


class BasePrivatizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, ABC):
    """The base of a privacy method that keeps rows: write ``__init__``, ``learn`` and ``protect``.

    It supplies ``fit`` and ``transform``, which validate the table, keep its rows, index and column
    names, and pass the unprotected columns through. If ``protect`` draws fresh noise in each call,
    set scikit-learn's tag ``non_deterministic``. One that forms classes may also write
    ``assign_classes(table)``, which numbers each row's class. Then ``describe`` and
    :func:`release` write each class as its ranges and sets.

    Under ``set_output(transform="polars")``, a :class:`CategorySet` is an ``Object`` and an ordered
    category an ``Enum``. What polars would hide from the next step is refused: an index that
    repeats, and categories that are numbers.

    Attributes
    ----------
    guarantee_ : Guarantee
        What ``learn`` returned.

    Notes
    -----
    In the :class:`Guarantee`, state ``k`` or ``epsilon``, and list what the fitted object ``holds``
    and ``exposes``. If you claim differential privacy:

    - Name the parameters ``epsilon`` and ``domains``, so that the commands read cell by cell.
      Declare the trait ``needs_domains``.
    - Get the domains from :meth:`domains_of`, and force every value into its domain, missing ones
      included.
    - Split epsilon over the columns, and draw each column's noise separately.
    - Create the random generator in each call, because a stored one repeats its noise in every
      worker.
    - Set the guarantee's ``relation``, and list whatever breaks the claim in ``void_reasons``.

    Examples
    --------
    >>> import skgraph as sg
    >>> class Decades(sg.BasePrivatizer):
    ...     def learn(self, table, y):
    ...         ages, others = self.split_columns(["age"])
    ...         return sg.Guarantee(claim="Ages are decades.", protected=ages, unprotected=others)
    ...
    ...     def protect(self, table):
    ...         return {"age": table["age"] // 10 * 10}
    >>> X, y = sg.make_cohort(3, random_state=0)
    >>> Decades().fit_transform(X)["age"].tolist()
    [80.0, 60.0, 70.0]
    """

    _columns: list[Hashable]
    _named: bool

    @abstractmethod
    def learn(self, table: pd.DataFrame, y: Any) -> Guarantee:
        """Check the parameters, learn from the training rows, and state the guarantee."""

    @abstractmethod
    def protect(self, table: pd.DataFrame) -> pd.DataFrame | Mapping[Hashable, Any]:
        """Return new values for each protected column, in the order of the rows of `table`."""

    def split_columns(self, names: Any = None) -> tuple[tuple[Hashable, ...], tuple[Hashable, ...]]:
        """In ``learn``, return the columns that `names` lists (all for None), and the others."""
        protected = select_columns(self._columns, names, type(self).__name__)
        if not protected:
            raise ValueError(f"{type(self).__name__} was given no column to protect. Name one.")
        return tuple(protected), tuple(name for name in self._columns if name not in protected)

    def domains_of(self, table: pd.DataFrame) -> dict[Hashable, Any]:
        """In ``learn``, return each column's ``(low, high)`` or categories, from ``domains``."""
        found = read_domains(table, getattr(self, "domains", None), ())
        return {name: domain.written for name, domain in found.items()}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the table `X`, in which each patient should have one row."""
        table = check_table(self, X, reset=True)
        n_rows = most_rows_each(table)
        if n_rows > 1 and output_kind(self) == "polars":
            raise ValueError(
                "The index of X repeats, and polars has none, so the next step could not tell that "
                "a patient has several rows. Use set_output(transform='pandas') or, if the index "
                "does not name patients, X.reset_index(drop=True)."
            )
        guarantee = self.learn(self._own_copy(table), y)
        if not isinstance(guarantee, Guarantee):
            raise TypeError(f"learn must return a skgraph.Guarantee, not {guarantee!r}.")
        if traits(self).needs_domains:
            guarantee = as_configured(guarantee, self)
        self.guarantee_ = as_read(for_several_rows(guarantee, n_rows), table)
        return self

    def transform(self, X: Any) -> Any:
        """Return the table `X` with its protected columns replaced."""
        if _stands_in_for_fit_transform(self):
            self._check_training_rows(X)
        return self.replace_columns(X, self.protect)

    def _check_training_rows(self, X: Any) -> None:
        """Refuse what would break the guarantee when a frozen step makes training rows."""
        require_one_row_each(check_table(self, X, reset=False))
        tags = traits(self)
        if tags.adds_noise and not tags.non_deterministic:
            raise TypeError(
                f"This {type(self).__name__} adds noise in fit_transform only. Frozen, it would "
                "hand the next step true values to train on. Do not freeze it, or give it "
                'noise="both".'
            )

    def describe(self, X: Any) -> Any:
        """Return the fitted table `X` with ranges, sets and groups as text, for people to read.

        It takes the table again because the fitted estimator keeps no class's extremes.
        """
        return self.replace_columns(X, lambda table: regions(self, table)[0])

    def replace_columns(self, X: Any, protect: Callable[[pd.DataFrame], Any]) -> Any:
        """Return `X` with the columns that `protect` gives.

        It is the kind of table that ``set_output`` asks for, or else the kind that `X` is.
        """
        table = check_table(self, X, reset=False)
        new = dict(protect(self._own_copy(table)).items())
        # A column that was claimed and forgotten would pass through raw.
        if set(new) != set(self.guarantee_.protected):
            raise ValueError(
                f"protect returned the columns {listing(new)}, but the guarantee covers "
                f"{listing(self.guarantee_.protected)}."
            )
        if any(np.shape(values) != (len(table),) for values in new.values()):
            raise ValueError(f"protect must return a value for each of the {len(table)} rows.")
        # Built afresh, so that it shares no memory with the raw values; and by position.
        columns = {name: getattr(c, "array", c) for name, c in (dict(table.items()) | new).items()}
        output = pd.DataFrame(columns, copy=True)
        output.index, output.columns = table.index, table.columns
        return self._as_asked(output, X)

    def _as_asked(self, output: pd.DataFrame, X: Any) -> Any:
        # scikit-learn's own conversion, which follows, would lose the columns' types.
        kind = output_kind(self)
        is_polars = type(X).__module__.startswith("polars")
        if kind == "default":
            if not (self._named and is_frame(X)):
                return output.to_numpy()
            kind = "polars" if is_polars else "pandas"
        if kind != "polars":
            return output
        if not is_polars:
            require_text_categories(output)
        return as_polars(output)

    def _own_copy(self, table: pd.DataFrame) -> pd.DataFrame:
        return as_declared(table, getattr(self, "domains", None)).copy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns, which do not change."""
        names = super().get_feature_names_out(input_features)
        if not self._named or input_features is not None:
            return names
        # scikit-learn would rename integer columns, which later steps refer to.
        is_polars = output_kind(self) == "polars"
        return np.array([str(name) if is_polars else name for name in self._columns], object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "guarantee_")

    def __sklearn_tags__(self) -> Tags:
        tags = with_flow(super().__sklearn_tags__(), takes=TABLE, gives=TABLE)
        tags.privacy_step = True
        return tags


def _stands_in_for_fit_transform(privatizer: BasePrivatizer) -> bool:
    """Tell whether another estimator is making its training rows with the privatizer's transform.

    A FrozenEstimator hides ``fit_transform``, and tells what it holds nothing of its ``fit``. So
    only the callers show the difference from a prediction.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name in _MAKES_TRAINING_ROWS:
            return frame.f_locals.get("self") is not privatizer
    return False
