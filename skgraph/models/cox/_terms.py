"""The terms of a Cox model: numbers as they are, and categories against a reference."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...containers import (
    DENSE_CODES,
    TableEncoder,
    encoded_terms,
    is_many,
    is_numeric,
    label,
    select_columns,
)
from ...files import bare
from ...utils import listing


class Terms:
    """An encoder's outputs, less each reference category and whatever never varies."""

    def __init__(self, table: pd.DataFrame, reference: Mapping[Hashable, Any]) -> None:
        select_columns(table, list(reference), "reference")
        if numbers := [
            name for name in reference if is_numeric(table[name]) or is_many(table[name])
        ]:
            raise ValueError(
                f"{listing(numbers)} holds no category, so it has no reference. Make it a category."
            )
        encoder = TableEncoder(max_codes=DENSE_CODES, sparse_output=False)
        self.encoder = encoder.set_output(transform="default").fit(table)
        encoded, terms = self.encoder.transform(table), encoded_terms(self.encoder)
        self.center, self.references = encoded.mean(axis=0), dict[Hashable, str]()
        self.categories = list[np.ndarray]()
        is_kept = np.ptp(encoded, axis=0) > 0
        for name, column in table.items():
            own = np.flatnonzero([owner == name for owner, *_ in terms])
            if not (is_many(column) or is_numeric(column)) and terms[own[0]][1] is not None:
                levels = [str(terms[i][1]) for i in own]
                place = _reference(column, levels, self.center[own], reference.get(name))
                is_kept[own[place]], self.references[name] = False, levels[place]
                self.categories.append(own)
        self.kept = np.flatnonzero(is_kept)
        # In the order of an ordered column's categories, and else in the encoder's.
        self.kept = (
            self.kept[np.lexsort(np.transpose([_place(table, *terms[i][:2]) for i in self.kept]))]
            if len(self.kept)
            else self.kept
        )
        self.names = [self._name(*terms[i][:2]) for i in self.kept]
        self.units = np.array([terms[i][2] for i in self.kept], float)
        self.is_number = np.array([terms[i][1] is None for i in self.kept], bool)

    def _name(self, column: Hashable, level: str | None) -> str:
        against = f" vs {self.references[column]}" if column in self.references else ""
        return str(column) if level is None else f"{column}: {level}{against}"

    def of(self, table: pd.DataFrame) -> np.ndarray:
        """Return centred terms. A category that training never met counts as the average one."""
        encoded = self.encoder.transform(table)
        for own in self.categories:
            encoded[:, own] += (1 - encoded[:, own].sum(axis=1, keepdims=True)) * self.center[own]
        return (encoded - self.center)[:, self.kept]


def _order(column: pd.Series) -> list[str]:
    is_ordered = getattr(column.dtype, "ordered", False)
    return [str(label(value)) for value in column.cat.categories] if is_ordered else []


def _place(table: pd.DataFrame, name: Hashable, level: str | None) -> tuple[int, int]:
    order = _order(table[name])
    return order.index(level) if level in order else len(order), table.columns.get_loc(name)


def _reference(column: pd.Series, levels: list[str], shares: np.ndarray, chosen: Any) -> int:
    """Return the place of the chosen level; or else of the first in order, or the commonest."""
    if chosen is None:
        first = [levels.index(level) for level in _order(column) if level in levels]
        return first[0] if first else int(shares.argmax())
    if bare(chosen) not in (spelt := [bare(level) for level in levels]):
        raise ValueError(
            f"Column {column.name!r} has no category {chosen!r}, only {listing(levels)}."
        )
    return spelt.index(bare(chosen))
