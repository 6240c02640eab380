"""Signs that a column identifies patients."""

import re
from collections.abc import Iterable

import pandas as pd

from .._text import bare, plain
from ..containers._table import is_categorical
from ._values import MISSING, blank_missing

ID_NAME = re.compile(
    r"id|pid|mrn|patient|subject|bcr_patient_barcode"
    r"|(patient|pat|subject|case|person|participant|record)[ _.-]?(id|no|nr|number)"
)
_NUMBERED = re.compile(r".*([ _.-](?i:id|no|nr|number|barcode)|[a-z]I[dD])")
_PERSONAL = re.compile(r"((first|last|full|patient|family|given)[ _.-]?|sur|fore)?name|e-?mail|ssn")
_FEW_ROWS = 20
# A patient has fewer rows than this, on average. A hospital has more.
_MOST_ROWS = 50


def identifier_sign(column: pd.Series, holds_codes: bool) -> str | None:
    """Say why a parsed column looks like an identifier, if it does."""
    name = str(column.name)
    if ID_NAME.fullmatch(plain(name)) or _PERSONAL.fullmatch(plain(name)):
        return "its name"
    # Without its commonest value, which may be a filler such as "none".
    counts = column.value_counts().iloc[1:]
    if counts.sum() < _FEW_ROWS or 2 * len(counts) < counts.sum():
        return None
    if is_categorical(column):
        is_sign = not holds_codes or _NUMBERED.fullmatch(name)
        return "text that differs for most patients" if is_sign else None
    numbers = column.dropna()
    if (numbers % 1 == 0).all() and (_NUMBERED.fullmatch(name) or numbers.min() >= 1e6):
        return "whole numbers that differ for most patients"
    return None


def repeating_patients(
    cells: pd.DataFrame, fixed: list[str], suspects: Iterable[str] = ()
) -> list[str]:
    """Return the columns by which rows seem to repeat a patient, as their `fixed` ones agree."""
    found = []
    for name in [name for name in cells if name and name not in fixed]:
        is_patient = ID_NAME.fullmatch(plain(name))
        if not (is_patient or name in suspects or _NUMBERED.fullmatch(name)):
            continue
        key = as_key(cells[name]).dropna()
        n_repeats = key.duplicated().sum()
        n_copies = cells.loc[key.index, fixed].assign(**{name: key}).duplicated().sum()
        is_fine_grained = _MOST_ROWS * key.nunique() > len(key)
        if n_repeats and (is_patient or (is_fine_grained and n_copies >= 0.8 * n_repeats)):
            found.append(name)
    return found


def as_key(cells: pd.Series) -> pd.Series:
    """Return identifiers in one spelling, with NaN for a marker of missing."""
    return blank_missing(cells, MISSING).map(bare, na_action="ignore")
