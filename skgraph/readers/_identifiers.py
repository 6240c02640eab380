"""Signs that a column identifies patients."""

import re
from collections.abc import Iterable

import pandas as pd

from ..containers import as_numbers, is_categorical
from ..files import MISSING, bare, blank_missing, plain

ID_NAME = re.compile(
    r"id|pid|mrn|patient|subject|bcr_patient_barcode"
    r"|(patient|pat|subject|case|person|participant|record)[ _.-]?(id|no|nr|number)"
)
ANY_ID = re.compile(r"[ _.-](?i:id)$|[a-z]I[dD]$|^(?i:usubjid|subjid|studyid)$")
_NUMBERED = re.compile(r".*([ _.-](?i:id|no|nr|number|barcode)|[a-z]I[dD])")
_PERSONAL = re.compile(r"((first|last|full|patient|family|given)[ _.-]?|sur|fore)?name|e-?mail|ssn")
_DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](?:\d\d?|[A-Za-z]{3,})[-/. ]\d{2,4})(?:[ T].*)?"
NAME, DATES = "its name", "dates"
_FEW_VALUES = 12
_FEW_ROWS = 20
# A patient has fewer rows than this, on average. A hospital has more.
_MOST_ROWS = 50


def identifier_columns(cells: pd.DataFrame, fixed: list[str]) -> list[str]:
    """Return the columns that identify patients or rows. A patient's repeats, so it comes first."""
    found = {}
    for name, column in cells.items():
        # A hospital_id spans many times of follow-up; a study_id that means a patient has one.
        if ID_NAME.fullmatch(plain(name)) or (
            ANY_ID.search(name)
            and (cells[fixed].groupby(column.to_numpy()).nunique() == 1).all(axis=None)
        ):
            found[name] = column.nunique()
    return sorted(found, key=found.__getitem__)


def identifier_sign(column: pd.Series, holds_codes: bool) -> str | None:
    """Say why a parsed column looks like an identifier, if it does."""
    name = str(column.name)
    if ID_NAME.fullmatch(plain(name)) or _PERSONAL.fullmatch(plain(name)):
        return NAME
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


def feature_sign(column: pd.Series) -> str | None:
    """Say why a feature seems to tell who a patient is, or when they came, and not how they are."""
    values = column.dropna()
    if values.nunique() <= _FEW_VALUES:
        return None
    if is_categorical(column):
        if pd.Series(values.unique()).astype(str).str.fullmatch(_DATE).mean() > 0.9:
            return DATES
        return identifier_sign(column, holds_codes=False)
    numbers = pd.Series(as_numbers(values), name=column.name)
    if (numbers % 1 != 0).any():
        return None
    # So many measurements in so short a range would not all differ.
    is_counter = numbers.is_unique and 50 <= len(numbers) > (numbers.max() - numbers.min()) / 3
    return identifier_sign(numbers, holds_codes=False) or (
        "a running number" if is_counter else None
    )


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
