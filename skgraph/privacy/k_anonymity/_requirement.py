"""What each class must show of the sensitive columns and the outcome."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, column_or_1d

from ...containers import select_columns
from ...survival import Outcome, is_outcome
from ...utils import check_count, check_number, listing
from ._diversity import Sensitive

OUTCOME = "outcome"
# Rounding must not fail a class that is exactly t away.
TOLERANCE = 1e-9


class Demand(NamedTuple):
    """The least diversity and the greatest distance that are asked of one column."""

    label: str
    column: Sensitive
    least: int | None
    farthest: float | None

    def __str__(self) -> str:
        parts = [f"has at least {self.least} distinct values"] if self.least else []
        if self.farthest is not None:
            parts.append(f"is within t={self.farthest:g} of the whole table")
        return f"In {self.label}, each class {' and '.join(parts)}."


class Demands:
    """The parameters ``sensitive``, ``l_diversity`` and ``t_closeness``, read against a table."""

    def __init__(
        self, table: pd.DataFrame, y: Any, sensitive: Any, l_diversity: Any, t_closeness: Any
    ) -> None:
        levels = {"l_diversity": l_diversity, "t_closeness": t_closeness}
        if sensitive is None:
            given = [level for level in levels.values() if level is not None]
            sensitive = [n for x in given for n in (x if isinstance(x, Mapping) else [OUTCOME])]
        self.names = select_columns([*table, OUTCOME], sensitive, "sensitive")
        least, farthest = (self._by_name(*item) for item in levels.items())
        for level in least.values():
            check_count("l_diversity", level)
        for level in farthest.values():
            check_number("t_closeness", level, zero=True, below=1)
        self.items = [
            Demand(label, Sensitive(column), least.get(name), farthest.get(name))
            for name in self.names
            if name in least or name in farthest
            for label, column in _columns(name, table, y).items()
        ]
        for item in self.items:
            if (item.least or 0) > item.column.n_known:
                raise ValueError(
                    f"l_diversity={item.least} cannot hold for {item.label}, which has "
                    f"{item.column.n_known} distinct values in the whole table. Lower it, or "
                    "give a dict with a level for each sensitive name."
                )

    def _by_name(self, parameter: str, level: Any) -> Mapping[Hashable, Any]:
        if level is None:
            return {}
        if not self.names:
            raise ValueError(f"{parameter} needs a sensitive column, but none is named.")
        if not isinstance(level, Mapping):
            return dict.fromkeys(self.names, level)
        if others := [name for name in level if name not in self.names]:
            raise ValueError(f"{parameter} names {listing(others)}, which sensitive does not.")
        return level

    def are_met(self, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Tell which classes meet every demand."""
        met = np.ones(classes.max() + 1, dtype=bool)
        for _, column, least, farthest in self.items:
            if least is not None:
                met &= column.diversity(rows, classes, missing=False) >= least
            if farthest is not None:
                met &= column.distance(rows, classes) <= farthest + TOLERANCE
        return met


def _columns(name: Hashable, table: pd.DataFrame, y: Any) -> dict[str, pd.Series]:
    if name in table:
        return {f"column {name!r}": table[name]}
    if y is None:
        raise ValueError("A sensitive outcome requires y to be passed, but the target y is None.")
    check_consistent_length(table, y)
    if not is_outcome(y):
        return {"the outcome": pd.Series(column_or_1d(y))}
    outcome = Outcome.of(y)
    status = outcome.event if outcome.competing is None else outcome.event + 2 * outcome.other
    return {
        "the outcome's status": pd.Series(status),
        "the outcome's time": pd.Series(outcome.time),
    }
