"""Which cells hold the values that a user chose, however either is written."""

import re
from collections.abc import Hashable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from ..utils import argument, as_list, listing
from ._text import MISSING, NO, YES, plain

# From a column's name to a value, or to several of which a row must have one.
Where = Mapping[str, Any]

# A leading zero makes a code, and 1,000 may be a thousand.
_NUMERAL = re.compile(r"[+-]?(?:0|[1-9]\d*)(?:\.\d+|,(?!\d{3}$)\d+)?")
_MIDNIGHT = re.compile(r"(?<=\d{4}-\d\d-\d\d)[ t]00:00:00(?:\.0+)?$")
_MOST_LISTED = 20


def check_where(where: Any) -> None:
    """Require a mapping that gives each column at least one value."""
    if not isinstance(where, Mapping) or not all(as_list(own) for own in where.values()):
        raise ValueError(
            f"{argument('where')} must give each column a value or a list of values, as in "
            f"{{'endpoint': 'death'}}, got {where!r}."
        )


def has_value(cells: pd.Series, values: Any, labels: Mapping[str, str], file: str) -> np.ndarray:
    """Mark the cells that are one of `values`, or whose code has one as its label.

    Each cell is judged by itself, so no patient's row decides whether another's is kept.
    """
    rows, written = pd.factorize(cells.fillna(""))
    keys = [_key(text) for text in written]
    is_chosen = np.zeros(len(written), bool)
    for value in as_list(values):
        sought = _spellings(value)
        labelled = {_key(code) for code, label in labels.items() if _key(label) in sought}
        is_match = np.array([key in (labelled or sought) for key in keys], bool)
        if not is_match.any():
            by_code = {_key(code): label for code, label in labels.items()}
            shown = dict.fromkeys(map(by_code.get, keys, written))
            raise ValueError(
                f"{argument('where')} asks for {listing([value])} in column {cells.name!r}, but "
                f"no row of {file} has that. It has {listing(shown, _MOST_LISTED)}."
            )
        is_chosen |= is_match
    return is_chosen[rows]


def _spellings(value: Any) -> set[Hashable]:
    if isinstance(value, bool | np.bool_):
        return set(map(_key, YES if value else NO))
    if pd.isna(value) or not plain(value):
        return set(MISSING)
    return {_key(value)}


def _key(value: Any) -> Hashable:
    text = plain(value).replace("\N{MINUS SIGN}", "-")
    if _NUMERAL.fullmatch(text):
        return Decimal(text.replace(",", "."))
    return _MIDNIGHT.sub("", text)
