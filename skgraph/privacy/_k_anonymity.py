"""k-anonymity by generalisation."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from .._validation import check_count, check_option, listing
from ..containers._categories import category_weights
from ..containers._table import check_table, is_numeric, select_columns
from ..protection._guarantee import Guarantee
from ._axes import CategoryAxis, NumberAxis, in_rank_order
from ._hierarchy import Hierarchy
from ._mondrian import Partition
from ._privatizer import Privatizer
from ._prognosis import RiskScore
from ._regions import Region, category_region, number_regions
from ._requirement import Demands


class KAnonymizer(Privatizer):
    """Replace quasi-identifiers by the values of a class of at least k patients.

    ``fit`` partitions the table by Mondrian's method, with missing as a value. ``transform``
    gives each row the values of the fitted class it falls in, so a new patient never keeps their
    own. Rows, their order, the index and the column names are kept.

    Numbers become the class's mean, or missing if most of the class is. Categories become the
    class's category if it has only one, and otherwise a :class:`CategorySet`.

    Parameters
    ----------
    k : int, default=5
        The least size of a class. It holds for the table given to ``fit``, and for no other.
    quasi_identifiers : list of column names, optional
        By default every column that is not `sensitive`. The others pass through unprotected.
    hierarchies : dict, optional
        Column to its hierarchy: a dict from each value to its groups, narrowest first; rows of a
        value and its groups; or the path of such a CSV file, as ARX writes. Cuts keep a group
        together as long as they can, and ``describe`` names the groups.
    strategy : {"mondrian", "outcome"}, default="mondrian"
        "mondrian" cuts the widest column as evenly as it can. "outcome" fits a risk score to the
        training ``y``, and takes the cuts that keep most of it. That makes the patients of a class
        more alike in outcome, and a model of the table is no better for it on true records.
    score_cuts : int, default=2
        With "outcome", columns are cut down to ``k * 2**score_cuts`` rows, and then the score
        itself is, so the fitted object keeps the score. With 0 it keeps none. Ranges and sets only
        grow wider by such cuts, so take 0 for ``describe``, as :func:`release` does.
    sensitive : list of column names, optional
        What `l_diversity` and `t_closeness` apply to. Unless a column has that name, "outcome"
        stands for ``y``, both its status and its time, and is the default.
    l_diversity : int or dict, optional
        The least number of distinct known values in a class; a dict gives one for each name.
    t_closeness : float or dict, optional
        The greatest earth mover's distance from a class's values to the table's, between 0 and 1.

    Attributes
    ----------
    classes_ : DataFrame
        The values of each class.
    class_sizes_ : ndarray
        The number of fitted rows in each.
    guarantee_ : Guarantee
        What is protected, what is not, and what the fitted object holds.

    Examples
    --------
    >>> import pandas as pd
    >>> from skgraph import KAnonymizer
    >>> X = pd.DataFrame({"age": [30, 34, 70, 76], "stage": ["I", "II", "IV", "IV"]})
    >>> KAnonymizer(k=2).fit_transform(X)
        age            stage
    0  32.0  {I 50%, II 50%}
    1  32.0  {I 50%, II 50%}
    2  73.0               IV
    3  73.0               IV
    >>> stages = {"I": "early", "II": "early", "III": "late", "IV": "late"}
    >>> KAnonymizer(k=2, hierarchies={"stage": stages}).fit(X).describe(X)
            age  stage
    0  [30, 34]  early
    1  [30, 34]  early
    2  [70, 76]     IV
    3  [70, 76]     IV
    """

    def __init__(
        self,
        k: int = 5,
        *,
        quasi_identifiers: Sequence[Hashable] | None = None,
        hierarchies: Mapping[Hashable, Any] | None = None,
        strategy: str = "mondrian",
        score_cuts: int = 2,
        sensitive: Sequence[Hashable] | None = None,
        l_diversity: int | Mapping[Hashable, int] | None = None,
        t_closeness: float | Mapping[Hashable, float] | None = None,
    ) -> None:
        self.k = k
        self.quasi_identifiers = quasi_identifiers
        self.hierarchies = hierarchies
        self.strategy = strategy
        self.score_cuts = score_cuts
        self.sensitive = sensitive
        self.l_diversity = l_diversity
        self.t_closeness = t_closeness

    def fit(self, X: Any, y: Any = None) -> Self:
        """Partition the table `X` into classes. `y` is read if it guides cuts or is sensitive."""
        check_count("k", self.k)
        check_count("score_cuts", self.score_cuts, 0)
        check_option("strategy", self.strategy, ["mondrian", "outcome"])
        frame = check_table(self, X, reset=True)
        if len(frame) < self.k:
            raise ValueError(
                f"A class needs k={self.k} patients, but X has n_samples={len(frame)}. Lower k."
            )
        demands = Demands(frame, y, self.sensitive, self.l_diversity, self.t_closeness)
        protected = self._quasi_identifiers(frame, demands.names)
        unprotected, trees = self._others(protected), self._hierarchies(protected)
        self._axes = {
            name: NumberAxis(trees.get(name))
            if is_numeric(frame[name])
            else CategoryAxis(frame[name], trees.get(name))
            for name in protected
        }
        self._score = RiskScore(frame[protected], y, self.k) if self.strategy == "outcome" else None
        classes = self._cut(frame, demands)
        self.class_sizes_ = np.bincount(classes)
        self.classes_ = pd.DataFrame(
            {name: axis.generalise(frame[name], classes) for name, axis in self._axes.items()}
        )
        claim = (
            f"In the fitted table, at least {self.k} rows share each combination of the "
            "protected columns."
        )
        self.guarantee_ = Guarantee(
            claim=" ".join([claim, *map(str, demands.items)]),
            protected=tuple(protected),
            unprotected=unprotected,
            k=self.k,
            void_reasons=("k=1 hides nobody",) if self.k == 1 else (),
            caveats=self._caveats(bool(demands.items)),
            holds=(
                "each class's size, means and shares",
                "cut points that lie halfway between two patients' values",
            ),
            exposes=self._exposures(self.k),
        )
        return self

    def transform(self, X: Any) -> Any:
        """Give each row of `X` the values of its fitted class."""
        frame = check_table(self, X, reset=False)
        classes = self._partition.apply(self._coordinates(frame))
        return self._replaced(
            X, frame, {name: self.classes_[name].array[classes] for name in self._axes}
        )

    def describe(self, X: Any) -> Any:
        """Return the fitted table `X` with ranges, sets and groups as text, for people to read.

        It takes the table again because the fitted estimator keeps no class's extremes.
        """
        frame = check_table(self, X, reset=False)
        texts = {
            name: [cell.text for cell in cells] for name, cells in self._regions(frame).items()
        }
        return self._replaced(X, frame, texts)

    def _regions(self, frame: pd.DataFrame) -> dict[Hashable, list[Region]]:
        classes = self._partition.apply(self._coordinates(frame))
        if not np.array_equal(np.bincount(classes), self.class_sizes_):
            raise ValueError("describe takes the table given to fit, as k holds for no other.")
        found = {
            name: number_regions(axis.place(frame[name]), classes, axis.hierarchy)
            if isinstance(axis, NumberAxis)
            else [category_region(value, axis.hierarchy) for value in self.classes_[name]]
            for name, axis in self._axes.items()
        }
        return {name: [regions[i] for i in classes] for name, regions in found.items()}

    def _cut(self, frame: pd.DataFrame, demands: Demands) -> np.ndarray:
        table = self._coordinates(frame)
        columns = [axis.coded(table[:, i]) for i, axis in enumerate(self._axes.values())]
        score, column_k = None, self.k
        if self._score is not None:
            score, column_k = table[:, -1] - table[:, -1].mean(), self.k * 2**self.score_cuts
            columns += [in_rank_order(table[:, -1])] * bool(self.score_cuts)
        requirement = demands.are_met if demands.items else None
        self._partition = Partition(table, columns, self.k, score, requirement, column_k)
        if not self.score_cuts:
            # No cut is in the score, so nothing needs it again.
            self._score = None
        return self._partition.apply(table)

    def _coordinates(self, frame: pd.DataFrame) -> np.ndarray:
        places = [axis.place(frame[name]) for name, axis in self._axes.items()]
        return np.column_stack(places if self._score is None else [*places, self._score(frame)])

    def _quasi_identifiers(self, frame: pd.DataFrame, sensitive: list[Hashable]) -> list[Hashable]:
        if self.quasi_identifiers is None:
            return [name for name in frame if name not in sensitive]
        names = select_columns(frame, self.quasi_identifiers, "quasi_identifiers")
        if both := [name for name in names if name in sensitive]:
            raise ValueError(f"{listing(both)} cannot be both a quasi-identifier and sensitive.")
        return names

    def _hierarchies(self, protected: list[Hashable]) -> dict[Hashable, Hierarchy]:
        given = {} if self.hierarchies is None else self.hierarchies
        if not isinstance(given, Mapping):
            raise ValueError("hierarchies must be a dict from a column to its hierarchy.")
        if others := [name for name in given if name not in protected]:
            raise ValueError(
                f"hierarchies names {listing(others)}, but the quasi-identifiers are "
                f"{listing(protected)}."
            )
        return {name: Hierarchy(name, tree) for name, tree in given.items()}

    def _exposures(self, k: int) -> tuple[str, ...]:
        """Name what the fitted state keeps of fewer than k patients."""
        found = []
        if named := [name for name in self._axes if self._has_rare(name, k)]:
            found.append(f"the values of {listing(named)} that fewer than {k} patients have")
        if self._score is not None:
            found.append(
                "a risk score that was fitted to the raw rows and outcomes, whose weights can show "
                "the outcome of a patient with an unusual combination of values"
            )
        return tuple(found)

    def _has_rare(self, name: Hashable, k: int) -> bool:
        """Tell, from the classes alone, whether a column has a category of fewer than k rows."""
        if not isinstance(axis := self._axes[name], CategoryAxis):
            return False
        known = {value: i for i, value in enumerate(v for v in axis.codes if v is not None)}
        counts = self.class_sizes_ @ category_weights(self.classes_[name], known, len(known))
        return bool((counts < k - 0.5).any())

    def _caveats(self, has_demands: bool) -> tuple[str, ...]:
        caveats = {
            "A class whose patients share an outcome or a value still reveals it.": not has_demands,
            "A class still reveals any other value that its patients share.": has_demands,
            "The cuts follow the outcome, so a class says more about its patients' outcomes.": (
                self.strategy == "outcome"
            ),
        }
        return tuple(caveat for caveat, holds in caveats.items() if holds)
