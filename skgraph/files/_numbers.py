"""From cells to numbers, without a guess at whether a mark sets off decimals or thousands."""

import contextlib
import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..utils import argument, worded
from ._by_cell import is_by_cell
from ._text import arrow_text, bare, blank_missing, examples, plain
from ._typed import is_text

# Categories in their own right, but gaps among numbers or statuses.
NO_VALUE = frozenset({"-", "none", "unknown", "missing", "not available"})
# Less "none", which can be an amount.
GAPS = NO_VALUE - {"none"}
# In place of a decimal mark: each cell must show its own.
EACH_OWN = "each its own"
_NUMERAL = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?"
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:%s\d{3})+"
_PLAIN = r"^-?(?:0|[1-9][0-9]*)(?:[%s][0-9]+)?(?:[eE][+-]?[0-9]+)?$"
_COMMAS = r"^[+-]?\d+,(?:\d\d?|\d{4,})$"
# Most text is ruled out as a number by one of these.
LETTER = "[a-df-zA-DF-Z]"
# A rule of thumb: so many cells rule out most columns of text, before a whole one is parsed.
_SAMPLE = 16


class Plain(NamedTuple):
    """A column's numbers; and its cells, if they bear on the decimal mark of the whole file."""

    values: np.ndarray
    doubtful: Any = None


def plain_numbers(
    column: pa.ChunkedArray, markers: frozenset[str], decimal: str | None
) -> Plain | None:
    """Return what `parse_numbers` would, if the column is typed or has only bare numerals.

    Nearly every column of numbers is such, and this way is many times quicker.
    """
    if is_text(column.type):
        return _from_text(column.combine_chunks(), markers, decimal)
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return None
    # Through its shortest digits, so that a single-precision 61.1 is not 61.099998.
    exact = column.cast(pa.string()) if pa.types.is_float32(column.type) else column
    values = exact.cast(pa.float64(), safe=False).to_numpy()
    if np.isinf(values).any():
        return None
    return Plain(np.where(np.isin(values, _numbers_among(markers)), np.nan, values))


def _from_text(text: pa.Array, markers: frozenset[str], decimal: str | None) -> Plain | None:
    sample = [cell for cell in text[:_SAMPLE].to_pylist() if cell]
    if any(cell != cell.strip() for cell in sample):
        text = pc.utf8_trim_whitespace(text)
        sample = [cell.strip() for cell in sample]
    is_given = decimal in (".", ",")
    mark = "," if "," in "".join(sample) else "."
    if is_given:
        mark = str(decimal)
    is_numeral = re.compile(_PLAIN % mark).match
    gaps = _with_gaps(markers)
    if not all(is_numeral(cell) or bare(cell) in gaps for cell in sample):
        return None
    is_plain, numerals, values = _numerals(text, mark, all(map(is_numeral, sample)))
    is_odd = pc.and_not(pc.not_equal(pc.binary_length(text), 0), is_plain)
    odd = text.filter(is_odd).unique().to_pylist() if is_odd.true_count else []
    if len(odd) > len(gaps) or not all(bare(cell) in gaps for cell in odd):
        return None
    if not np.isfinite(values).all():
        return None
    is_like = np.isin(values, _numbers_among(markers))
    if is_like.any():
        like = numerals.filter(is_like).unique().to_pylist()
        found = pa.array([cell for cell in like if bare(cell) in markers], text.type)
        is_marker = pc.is_in(numerals, found).to_numpy(zero_copy_only=False)
        values = np.where(is_marker, np.nan, values)
        numerals = numerals.filter(~is_marker)
        sample = []
    if not len(numerals):
        return None
    doubtful = numerals if mark == "," else None
    if not is_given and not _shows_mark(sample, mark, decimal):
        marked = numerals.filter(pc.match_substring(numerals, mark))
        grouped = _GROUPED % f"[{mark}]"
        n_grouped = _matching(marked, f"^{grouped}$") if len(marked) else 0
        # Written to three places throughout, as a pH may be, it is taken at its word.
        if n_grouped == len(numerals) and mark == ".":
            doubtful = None if GAPS.intersection(map(bare, odd)) - markers else numerals
        elif n_grouped and (n_grouped == len(marked) or (mark, decimal) == (",", EACH_OWN)):
            return None
    if len(values) == len(text):
        return Plain(values, doubtful)
    filled = np.full(len(text), np.nan)
    filled[is_plain.fill_null(False).to_numpy(zero_copy_only=False)] = values
    return Plain(filled, doubtful)


def _numerals(text: pa.Array, mark: str, looks_clean: bool) -> tuple[Any, Any, np.ndarray]:
    """Return which cells are numerals with no leading zero, those cells, and their values."""

    def parsed(is_plain: pa.Array) -> tuple[Any, Any, np.ndarray]:
        numerals = text if is_plain.true_count == len(text) else text.filter(is_plain)
        pointed = numerals if mark == "." else pc.replace_substring(numerals, ",", ".")
        return is_plain, numerals, pointed.cast(pa.float64()).to_numpy()

    # Parsing is check enough, and far quicker than the pattern.
    if looks_clean and (mark == "." or b"." not in bytes(text.buffers()[2])):
        with contextlib.suppress(pa.ArrowInvalid):
            found = parsed(pc.not_equal(pc.binary_length(text), 0))
            has_zero = pc.and_not(pc.starts_with(text, "0"), pc.starts_with(text, "0" + mark))
            longest = pc.max(pc.binary_length(text.filter(has_zero))).as_py() or 0
            if np.isfinite(found[2]).all() and longest < 2:
                return found
    return parsed(pc.match_substring_regex(text, _PLAIN % mark))


def _shows_mark(sample: list[str], mark: str, decimal: str | None) -> bool:
    """Tell whether a cell has decimals that cannot be thousands, and may speak for the others."""
    is_decimal = re.compile(rf"-?\d+[{mark}](?:\d\d?|\d{{4,}})$|-?0[{mark}]\d").match
    return (mark, decimal) != (",", EACH_OWN) and any(map(is_decimal, sample))


def _matching(text: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(text, pattern).true_count


@functools.lru_cache(64)
def _with_gaps(markers: frozenset[str]) -> frozenset[str]:
    return markers | GAPS | {""}


@functools.lru_cache(64)
def _numbers_among(markers: frozenset[str]) -> list[float]:
    found = []
    for marker in markers:
        with contextlib.suppress(ValueError):
            found.append(float(marker.replace(",", ".")))
    return found


def require_clear_mark(columns: Mapping[str, pa.Array]) -> None:
    """Raise if a column is written like 250.000 throughout, and another has decimal commas."""
    grouped = re.compile(_GROUPED % r"\.")
    firsts = {}
    for name, text in columns.items():
        first = next(filter(None, text[:_SAMPLE].to_pylist()), "")
        if grouped.fullmatch(first):
            firsts[name] = first
    if firsts and any(_matching(text, _COMMAS) for text in columns.values()):
        for name, first in firsts.items():
            text = columns[name].drop_null()
            if _matching(text, f"^{grouped.pattern}$") == len(text):
                raise _unclear_mark(name, first)


def parse_numbers(cells: pd.Series, decimal: str | None) -> tuple[pd.Series, pd.Series]:
    """Return the cells as floats, and those that are neither a number nor missing.

    With `decimal` None the column's own cells must show which mark is the decimal one.
    """
    if cells.dtype.kind == "f":
        return cells, cells[:0]
    if decimal is None and is_by_cell():
        decimal = "."
    cells = blank_missing(cells, NO_VALUE)
    codes, written = pd.factorize(cells)
    values = np.full(len(written) + 1, np.nan)
    distinct = arrow_text(written)
    found = _from_text(distinct, frozenset(), decimal)
    if found is not None:
        values[:-1] = found.values
    else:
        places = np.flatnonzero(pc.invert(pc.match_substring_regex(distinct, LETTER)))
        if len(places):
            values[places] = _carefully(written[places], decimal, cells.name)
    numbers = pd.Series(values[codes], cells.index, name=cells.name)
    is_word = np.isnan(values[codes]) & (codes >= 0)
    return numbers, cells if is_word.all() else cells[is_word]


def _carefully(written: pd.Index, decimal: str | None, name: Any) -> pd.Series:
    """Parse numerals in any spelling, with marks of thousands too."""
    text = pd.Series(written, dtype=object).map(plain).astype(object)
    text = text.str.replace("\N{MINUS SIGN}", "-")
    if decimal != EACH_OWN:
        return _by_mark(text, decimal or _decimal_mark(text, name))
    # Take 1.234 for a decimal, or refuse it. No other cell can make it a thousand.
    point, comma = _by_mark(text, "."), _by_mark(text, ",")
    unclear = text[(point - comma).abs() > 0]
    if len(unclear):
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
            f"{examples(unparsed)}. {remedy}"
        )
