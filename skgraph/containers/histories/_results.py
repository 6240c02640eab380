"""An event's result as it is written: a number, a limit such as <0.01, or a word."""

import numpy as np
import pandas as pd

from ...files import (
    MISSING,
    beyond,
    blank_missing,
    distinct_cells,
    parse_numbers,
    recode,
    split_limit,
    spread,
)
from ...utils import Note, argument, listing, tell

# The column of events with a result's limit or word.
VALUE_TEXT = "value_text"
# A rule of thumb: so many values that a decimal mark cannot read are no slips of the pen.
_LEAST_MISREAD = 10
_NUMERAL = r"[-+]?[\d., ]*\d[\d., ]*"
# In 1,200 and 1.200, the mark may set off decimals or thousands.
_GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
# What MIMIC-IV leaves of a text that it has removed.
_NO_RESULT = MISSING | {"___"}


def parse_results(
    cells: pd.Series,
    source: str,
    decimal: str | None = None,
    *,
    is_typed: bool = False,
    has_points: bool = False,
) -> tuple[pd.Series, pd.Series]:
    """Return the value of each of some categories, and the text of each limit or word.

    A limit's value is that which a table would give it, and its text begins with < or >. A column
    that `is_typed` holds plain numbers by its standard, so no mark in it groups digits. In one
    that `has_points`, a point sets off decimals.
    """
    text = blank_missing(distinct_cells(cells).astype(object), _NO_RESULT)
    signs = pd.Series("", text.index, object)
    numerals = text.copy()
    is_mixed = text.str.contains(r"\d", na=False) & ~text.str.fullmatch(_NUMERAL, na=False)
    if is_mixed.any():
        split = np.array([split_limit(cell) for cell in text[is_mixed]], object)
        signs[is_mixed], numerals[is_mixed] = split.T
    is_clear = numerals.str.contains(r"\d", na=False)
    if decimal is None and not is_typed:
        is_clear &= ~_unclear_marks(numerals, has_points)
    values = _numbers(numerals.where(is_clear), decimal)
    is_limit = (signs != "") & values.notna()
    values[is_limit] = list(map(beyond, signs[is_limit], values[is_limit], numerals[is_limit]))

    is_unread = values.isna() & numerals.str.fullmatch(_NUMERAL, na=False)
    unread = cells[cells.isin(text[is_unread])]
    if decimal is not None and len(unread) >= _LEAST_MISREAD:
        has_mark = values.notna() & numerals.str.contains(decimal, regex=False, na=False)
        if len(unread) > cells.isin(text[has_mark]).sum():
            raise ValueError(
                f"{len(unread)} values in {source} are no numbers with the decimal mark "
                f"{decimal!r}: {listing(unread.unique(), 3)}. Give the file's own mark as "
                f"{argument('decimal')}."
            )
    if len(unread):
        fact = f"{len(unread)} values in {source} are no clear number, and are left empty"
        advice = "" if is_typed or has_points else "For a number such as 1,200, give {decimal}."
        shown = f": {listing(unread.unique(), 3)}."
        tell(Note("values as text", fact, advice, cells=shown, count=len(unread)))
    written = text.where(values.isna() & ~is_unread)
    written[is_limit] = signs[is_limit] + numerals[is_limit]
    return spread(cells, values), recode(cells, lambda _: written)


def _unclear_marks(numerals: pd.Series, has_points: bool) -> pd.Series:
    """Mark the doubtful. Results of all kinds share a column, so one comma settles no other."""
    is_grouped = numerals.str.fullmatch(_GROUPED, na=False)
    others = numerals[~is_grouped].dropna()
    shows_points = others.str.fullmatch(r"[^.]*\.\d+").any()
    if has_points or (shows_points and not others.str.contains(r"\d,\d*$").any()):
        return is_grouped & numerals.str.contains(",", na=False)
    return is_grouped


def _numbers(numerals: pd.Series, decimal: str | None) -> pd.Series:
    is_comma = numerals.str.contains(r",[^.]*$", na=False)
    points = parse_numbers(numerals.mask(is_comma), decimal or ".")[0]
    commas = parse_numbers(numerals.where(is_comma), decimal or ",")[0]
    return points.fillna(commas)


def limit_sides(values: pd.Series, text: pd.Series) -> np.ndarray:
    """Return -1 for each result below a limit, 1 for one above, and 0 for any other."""
    first = distinct_cells(text).str[:1]
    sides = np.r_[(first == ">").astype(np.int8) - (first == "<").astype(np.int8), 0]
    return np.where(values.isna(), 0, sides.astype(np.int8)[text.cat.codes.to_numpy()])
