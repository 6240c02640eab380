"""The terms whose hazard ratios are reported, for the patients who lack no value."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...containers import (
    DENSE_CODES,
    as_numbers,
    category_counts,
    category_weights,
    code_matrix,
    in_order,
    is_categorical,
    is_many,
    is_numeric,
    label,
    select_columns,
)
from ...files import bare
from ...utils import Note, listing

_MOST_CATEGORIES = 200


class Design:
    """The complete cases' terms: numbers as they are, and categories against a reference.

    A term that does not vary among them is kept, so that it can be shown as having no estimate.
    """

    def __init__(self, table: pd.DataFrame, reference: Mapping[Hashable, Any]) -> None:
        is_gap = {name: _is_missing(column) for name, column in table.items()}
        # A column with no value at all would leave nobody.
        self.gaps = {name: own for name, own in is_gap.items() if 0 < own.sum() < len(table)}
        self.is_complete = np.ones(len(table), bool)
        for own in self.gaps.values():
            self.is_complete &= ~own
        self.names, self.units, self.notes = list[str](), list[float](), list[Note]()
        self.places, self.references = dict[Hashable, np.ndarray](), dict[Hashable, str]()
        self._parts = list[np.ndarray]()
        for name, column in table.items():
            if is_gap[name].all():
                self._add(name, [str(name)], np.zeros((self.is_complete.sum(), 1)))
            elif is_many(column):
                self._add_codes(column)
            elif is_numeric(column):
                self._add_number(column)
            else:
                self._add_categories(column, reference.get(name))
        self.terms = np.hstack(self._parts, dtype=float)
        del self._parts

    def _add(self, column: Hashable, names: list[str], values: np.ndarray, unit: float = 1) -> None:
        if not names:
            names, values = [str(column)], np.zeros((len(values), 1))
        self.places[column] = len(self.names) + np.arange(len(names))
        self.names += names
        self.units += [unit] * len(names)
        self._parts.append(values)

    def _add_number(self, column: pd.Series) -> None:
        values = as_numbers(column)[self.is_complete]
        # A penalty is on the effect of one standard deviation.
        unit = values.std() if len(values) and np.ptp(values) else 1
        self._add(column.name, [str(column.name)], values[:, None] / unit, unit)

    def _add_codes(self, column: pd.Series) -> None:
        held, codes = code_matrix(column)
        held = held[self.is_complete]
        counts = held.sum(axis=0, dtype=float)
        kept = sorted(range(len(codes)), key=lambda i: (-counts[i], codes[i]))[:DENSE_CODES]
        if len(codes) > len(kept):
            fact = f"Of the {len(codes)} codes in {column.name!r}, the {len(kept)} commonest"
            self._note("rare codes", f"{fact} have a hazard ratio, and the rest no term.", column)
        names = [f"{column.name}: {codes[i]}" for i in kept]
        self._add(column.name, names, held[:, kept].toarray())

    def _add_categories(self, column: pd.Series, chosen: Any) -> None:
        complete = column[self.is_complete]
        seen, reference = _levels(complete), reference_of(column, chosen)
        if seen and (chosen is None or reference not in seen):
            asked, reference = reference, reference_of(complete, None)
            if chosen is not None:
                fact = f"No complete case has {asked!r} in {column.name!r}, so the reference is"
                self._note("other reference", f"{fact} {reference!r}.", column)
        ranked = list(dict.fromkeys([reference, *seen, *_levels(column)]))
        n_own = len(ranked) if len(ranked) <= _MOST_CATEGORIES else _MOST_CATEGORIES - 1
        own, pooled = _ordered(column, ranked[1:n_own]), ranked[n_own:]
        positions = {level: i for i, level in enumerate([reference, *own])}
        levels = [label(level) for level in own]
        if pooled:
            positions |= dict.fromkeys(pooled, n_own)
            levels.append("infrequent")
            fact = f"Of the {len(ranked)} categories of {column.name!r}, the {len(pooled)} rarest"
            self._note("pooled", f"{fact} are pooled in one term, 'infrequent'.", column)
        shares = category_weights(complete, positions, len(levels) + 1).toarray()
        # In a set of categories, the known ones take the share of those that are missing.
        shares /= shares.sum(axis=1, keepdims=True)
        self.references[column.name] = label(reference)
        names = [f"{column.name}: {level} vs {label(reference)}" for level in levels]
        self._add(column.name, names, shares[:, 1:])

    def _note(self, kind: str, fact: str, column: pd.Series) -> None:
        self.notes.append(Note(kind, fact, columns=(column.name,)))


def check_reference(table: pd.DataFrame, reference: Any) -> Mapping[Hashable, Any]:
    """Return the parameter `reference` as a mapping from columns of categories."""
    if not isinstance(reference, Mapping | None):
        raise ValueError("reference must be a dict from column to category, such as {'sex': 'F'}.")
    names = select_columns(table, list(reference or {}), "reference")
    others = [name for name in names if is_numeric(table[name]) or is_many(table[name])]
    if others:
        raise ValueError(
            f"{listing(others)} holds no category, so it has no reference. Make it a category."
        )
    return reference or {}


def reference_of(column: pd.Series, chosen: Any) -> Any:
    """Return the chosen category; or else an ordered column's first, or the commonest."""
    levels = _levels(column)
    if chosen is None or not levels:
        return next(iter(_ordered(column, levels) if has_order(column) else levels), None)
    spelt = [bare(label(level)) for level in levels]
    if bare(chosen) not in spelt:
        raise ValueError(
            f"Column {column.name!r} has no category {chosen!r}, only {listing(in_order(levels))}."
        )
    return levels[spelt.index(bare(chosen))]


def _levels(column: pd.Series) -> list[Any]:
    """Return the categories that patients have, commonest first. Missing is not one."""
    return [level for level in category_counts(column) if level is not None]


def has_order(column: pd.Series) -> bool:
    """Tell whether a column is an ordered category."""
    return bool(getattr(column.dtype, "ordered", False))


def _ordered(column: pd.Series, levels: list[Any]) -> list[Any]:
    order = column.cat.categories if has_order(column) else ()
    places = {level: i for i, level in enumerate(order)}
    return sorted(in_order(levels), key=lambda level: places.get(level, len(places)))


def _is_missing(column: pd.Series) -> np.ndarray:
    if not is_categorical(column):
        return column.isna().to_numpy()
    return category_weights(column, dict.fromkeys(_levels(column), 0), 1).toarray()[:, 0] == 0
