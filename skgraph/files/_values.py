"""Whether a column holds numbers or categories, where nothing says which."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..utils import Note, listing, tell, worded
from ._numbers import LETTER, first_line, parse_numbers, require_parsed
from ._text import arrow_text, bare_all, plain

# More distinct numerals than this look like a measurement.
_MOST_GRADES = 10
_PADDED = r"0\d+(?:\.\d+)?"
_MEASURE = re.compile(
    r"\b(age|weight|height|bmi|bsa|size|length|diameter|volume|dose|duration|pressure|rate|days"
    r"|weeks|months|years|count|num|nodes|score|pulse|sbp|dbp|kg|cm|mm|mg|ml)\b"
)
_CODE = re.compile(
    r"\b(code|cd|id|no|nr|site|centre|center|hospital|clinic|region|county|zip|postcode|icd|type"
    r"|group|grp|band|class|cat|category|histology|morphology|topography|race|ethnicity|stage)\b"
)
_COUNT = re.compile(r"(n|num|number) (?!stage|cat)")


def name_suggests(name: object) -> str | None:
    """Tell from its words whether a column holds a "code" or a "measure"."""
    words = " ".join(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)).lower()))
    # A number of sites is a measure, and an age group is a code.
    if _COUNT.match(words):
        return "measure"
    return "code" if _CODE.search(words) else "measure" if _MEASURE.search(words) else None


def padded_cells(cells: pd.Series) -> pd.Series:
    """Return the cells whose leading zeros make the column one of codes. An age has none."""
    if cells.dtype.kind == "f" or name_suggests(cells.name) == "measure":
        return cells[:0]
    values = pd.Series(cells.unique()).dropna().astype(str)
    found = values[values.str.fullmatch(_PADDED)]
    return cells[cells.isin(found)] if len(found) else cells[:0]


def parse_feature(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Return a column as numbers if that is what it holds, and else as categories."""
    if cells.dtype.kind == "f":
        return cells
    values = arrow_text(cells.unique()).drop_null()
    if len(values) and pc.match_substring_regex(values, LETTER).true_count == len(values):
        return cells if _are_distinct(values) else one_spelling(cells)
    if len(padded := padded_cells(cells)):
        if cells.nunique() > _MOST_GRADES or not name_suggests(cells.name):
            fact = f"Column {cells.name!r} is read as codes"
            why = f", because of the leading zero in {padded.iloc[0]!r} on {first_line(padded)}."
            advice = "If it is a measurement, name it in {numeric}; if not, in {categorical}."
            tell(Note("read as categories", fact, advice, cells=why, columns=(cells.name,)))
        return cells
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
        why = f", because beside numbers it has {words}, first on {first_line(unparsed)}."
        tell(Note("read as categories", fact, remedy, cells=why, columns=(numbers.name,)))
        return True
    require_parsed(unparsed, worded(remedy))
    return False


def _are_distinct(values: pa.Array) -> bool:
    return len(bare_all(values).unique()) == len(values)


def one_spelling(cells: pd.Series) -> pd.Series:
    """Merge categories that differ only in case or spacing into their commonest spelling."""
    if _are_distinct(arrow_text(cells.unique())):
        return cells
    usual: dict[str, str] = {}
    spelling = {text: usual.setdefault(plain(text), text) for text in cells.value_counts().index}
    if merged := [text for text in spelling if spelling[text] != text]:
        fact = f"In column {cells.name!r}, spellings were merged"
        how = f": read {listing(merged, 3)} as {listing(map(spelling.get, merged), 3)}."
        advice = "To keep them apart, name the column in {categorical}."
        tell(Note("spellings merged", fact, advice, cells=how, columns=(cells.name,)))
    return cells.map(spelling).infer_objects()
