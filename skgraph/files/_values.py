"""From text cells to numbers and categories."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..utils import Note, argument, listing, tell, worded
from ._text import bare, plain

MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", ".", "--", "'--", "not reported"}
    | {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "[discrepancy]"}
)
# Categories in their own right, but gaps among numbers or statuses.
NO_VALUE = frozenset({"-", "none", "unknown", "missing", "not available"})
# More distinct numerals than this look like a measurement.
_MOST_GRADES = 10
_ROWS_SEEN = 2000
# In place of a decimal mark: each cell must show its own.
EACH_OWN = "each its own"
PADDED = r"0\d+(?:\.\d+)?"
_NUMERAL = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?"
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:%s\d{3})+"


def blank_missing(cells: pd.Series, markers: Iterable[str]) -> pd.Series:
    """Replace the markers of a missing value by NaN."""
    markers = set(markers)
    return cells.mask(
        cells.isin([text for text in cells.dropna().unique() if bare(text) in markers])
    )


def parse_numbers(cells: pd.Series, decimal: str | None) -> tuple[pd.Series, pd.Series]:
    """Return the cells as floats, and those that are neither a number nor missing.

    With `decimal` None the column's own cells must show which mark is the decimal one.
    """
    cells = blank_missing(cells, NO_VALUE)
    written = pd.Series(cells.dropna().unique(), dtype=object)
    text = written.map(plain).astype(object).str.replace("\N{MINUS SIGN}", "-")
    if decimal == EACH_OWN:
        values = _by_own_mark(text, cells.name)
    else:
        values = _by_mark(text, decimal or _decimal_mark(text, cells.name))
    numbers = cells.map(values.set_axis(written)).astype(float)
    return numbers, cells[numbers.isna() & cells.notna()]


def _by_own_mark(text: pd.Series, name: Any) -> pd.Series:
    """Take 1.234 for a decimal, or refuse it. No other cell can make it a thousand."""
    point, comma = _by_mark(text, "."), _by_mark(text, ",")
    if len(unclear := text[(point - comma).abs() > 0]):
        commas = unclear[unclear.str.contains(",")]
        if len(commas) or _decimal_mark(text, name) == ",":
            raise _unclear_mark(name, [*commas, *unclear][0])
    return point.fillna(comma)


def _by_mark(text: pd.Series, decimal: str) -> pd.Series:
    thousands = "[, ]" if decimal == "." else "[. ]"
    grouped = text.str.fullmatch(_GROUPED % thousands + rf"(?:\{decimal}\d*)?")
    digits = text.mask(grouped, text.str.replace(thousands, "", regex=True))
    if decimal == ",":
        digits = digits.str.translate(str.maketrans(",.", ".,"))
    # pandas' own parser picks its precision for the column as a whole.
    values = digits.where(digits.str.fullmatch(_NUMERAL).astype(bool)).astype(float)
    return values.where(np.isfinite(values))


def _decimal_mark(text: pd.Series, name: Any) -> str:
    numerals = text[text.str.fullmatch(r"[+-]?[\d., ]*\d(?:e[+-]?\d+)?")]
    for mark, other in (",.", ".,"):
        marked = numerals[numerals.str.contains(mark, regex=False)]
        decimals = marked.str.fullmatch(rf"[^{mark}]*[{mark}][^{other}{mark}]+")
        if (decimals & ~marked.str.fullmatch(_GROUPED % f"[{mark}]")).any():
            return mark
    unclear = numerals[numerals.str.fullmatch(_GROUPED % "[.,]")]
    # A column that is written to three places throughout, as a pH may be, is taken at its word.
    if unclear.empty or (len(unclear) == len(numerals) and not unclear.str.contains(",").any()):
        return "."
    raise _unclear_mark(name, unclear.iloc[0])


def require_clear_mark(cells: pd.DataFrame, decimal: str | None) -> None:
    """Raise if a column is written like 250.000 throughout, and another has decimal commas."""
    columns = [column.dropna()[:_ROWS_SEEN].astype(object) for _, column in cells.items()]
    commas = r"[+-]?\d+,(?:\d\d?|\d{4,})"
    if decimal is None and any(text.str.fullmatch(commas).any() for text in columns):
        for name, text in zip(cells, columns, strict=True):
            if len(text := text[text != ""]) and text.str.fullmatch(_GROUPED % r"\.").all():
                raise _unclear_mark(name, text.iloc[0])


def _unclear_mark(name: Any, cell: str) -> ValueError:
    return ValueError(
        f"Column {name!r} has {cell!r}, where the mark may set off decimals or thousands. Give the "
        f"decimal mark, ',' or '.', in {argument('decimal')}."
    )


def require_parsed(unparsed: pd.Series, remedy: str = "") -> None:
    """Raise if a column of numbers has other cells."""
    if len(unparsed):
        remedy = remedy or worded("Correct them, or list them in {na_values}.")
        count = "1 cell does" if len(unparsed) == 1 else f"{len(unparsed)} cells do"
        raise ValueError(
            f"Column {unparsed.name!r} should hold numbers, but {count} not: "
            f"{listing(unparsed.unique(), 3)}, first on line {unparsed.index[0]}. {remedy}"
        )


def parse_feature(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Return a column as numbers if that is what it holds, and else as categories."""
    written = cells.dropna()
    if len(padded := written[written.str.fullmatch(PADDED)]):
        if written.nunique() > _MOST_GRADES:
            fact = f"Column {cells.name!r} is read as codes"
            why = f", because of the leading zero in {padded.iloc[0]!r}."
            advice = "If it is a measurement, remove such zeros; if not, name it in {categorical}."
            tell(Note("read as categories", fact, advice, cells=why, columns=(cells.name,)))
        return cells.infer_objects()
    numbers, unparsed = parse_numbers(cells, decimal)
    if numbers.isna().all() and cells.notna().any():
        return one_spelling(cells)
    return one_spelling(cells) if are_categories(numbers, unparsed) else numbers


def are_categories(numbers: pd.Series, unparsed: pd.Series) -> bool:
    """Tell whether words make a column of numbers one of categories. Among measurements, raise."""
    remedy = "Correct them, list them in {na_values}, or name the column in {categorical}."
    are_grades = numbers.nunique() <= _MOST_GRADES and (numbers.dropna() % 1 == 0).all()
    if len(unparsed) and (are_grades or len(unparsed) > numbers.count()):
        fact, words = (
            f"Column {numbers.name!r} is read as categories",
            listing(unparsed.unique(), 3),
        )
        why = f", because beside numbers it has {words}, first on line {unparsed.index[0]}."
        tell(Note("read as categories", fact, remedy, cells=why, columns=(numbers.name,)))
        return True
    require_parsed(unparsed, worded(remedy))
    return False


def one_spelling(cells: pd.Series) -> pd.Series:
    """Merge categories that differ only in case or spacing into their commonest spelling."""
    usual: dict[str, str] = {}
    spelling = {text: usual.setdefault(plain(text), text) for text in cells.value_counts().index}
    if merged := [text for text in spelling if spelling[text] != text]:
        fact = f"In column {cells.name!r}, spellings were merged"
        how = f": read {listing(merged, 3)} as {listing(map(spelling.get, merged), 3)}."
        advice = "To keep them apart, name the column in {categorical}."
        tell(Note("spellings merged", fact, advice, cells=how, columns=(cells.name,)))
    return cells.map(spelling).infer_objects()
