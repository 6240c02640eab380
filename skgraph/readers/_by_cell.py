"""Reading for differential privacy, where one patient's row must not affect how another's is read.

A value comes from its own cell, the public domain and the flags. What the other rows hold can
refuse a file, but never changes a value.
"""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import pandas as pd

from ..files import (
    EACH_OWN,
    MISSING,
    PADDED,
    TextFile,
    are_categories,
    bare,
    category_finder,
    column_key,
    parse_numbers,
    plain,
    require_parsed,
)
from ..guarantees import Choices, declared
from ..utils import Note, argument, listing, tell
from ._identifiers import ANY_ID, ID_NAME, as_key, identifier_columns


def domain_names(columns: list[str], domains: Any) -> dict[str, Any]:
    """Return the key in `domains` of each column that has one, whatever its letter case."""
    if not isinstance(domains, Mapping):
        raise ValueError(
            "domains must be a dict from a column to a public (low, high) tuple or list of "
            f"categories, got {domains!r}."
        )
    loose = {column_key(name): name for name in domains}
    found: dict[str, Any] = {column: column for column in columns if column in domains}
    for column in columns:
        name = loose.get(column_key(column))
        if column not in found and name not in (None, *found.values()):
            found[column] = name
    return found


def markers_beside(domain: Any) -> frozenset[str]:
    """Return the usual markers of missing, less those that a domain lists, as "not reported"."""
    return MISSING - set(map(bare, domain if isinstance(domain, list) else ()))


def parse_by_cell(cells: pd.Series, domain: Any, decimal: str | None) -> pd.Series:
    """Return numbers for bounds and categories for a list. With no domain, each cell decides."""
    if domain is None:
        return _undeclared(cells, decimal or EACH_OWN)
    if isinstance(declared(cells.name, domain, True), Choices):
        return _categories(cells, domain, decimal or EACH_OWN)
    numbers, unparsed = parse_numbers(cells, decimal or EACH_OWN)
    require_parsed(unparsed)
    return numbers


def _categories(cells: pd.Series, domain: list[Any], decimal: str) -> pd.Series:
    """Spell each cell as the domain does. Any other is left for the mechanism to map and count."""
    find, first = category_finder(domain), cells.dropna().drop_duplicates()
    meant = first.astype(object)
    if all(isinstance(category, Real) for category in domain):
        numbers = parse_numbers(first, decimal)[0]
        meant = meant.mask(numbers.notna(), numbers)
    spelt = {
        text: value if (category := find(value)) is None else category
        for text, value in zip(first, meant, strict=True)
    }
    return pd.Series([spelt.get(text, text) for text in cells], cells.index, object, cells.name)


def _undeclared(cells: pd.Series, decimal: str) -> pd.Series:
    cells = cells.astype(object)
    is_code = cells.fillna("").astype(object).str.fullmatch(PADDED).astype(bool)
    numbers, words = parse_numbers(cells.mask(is_code), decimal)
    # Unlike "unknown", this is often a category, and only other cells could say that it is not.
    is_none = cells.map(plain) == "none"
    words = cells[is_none | cells.index.isin(words.index)]
    if numbers.count() and not are_categories(numbers, words) and is_code.any():
        fact = f"Column {cells.name!r} mixes numbers with codes"
        example = f" such as {cells[is_code].iloc[0]!r}."
        advice = "Give it a domain, or name it in {categorical}."
        tell(Note("read as categories", fact, advice, cells=example, columns=(cells.name,)))
    is_text = is_code | cells.index.isin(words.index)
    return cells.where(is_text, numbers).infer_objects() if is_text.any() else numbers


def identifiers_by_name(names: Iterable[str]) -> list[str]:
    """Return the columns that are named like a patient's identifier, then any other ``*_id``."""
    found = [name for name in names if ID_NAME.fullmatch(plain(name)) or ANY_ID.search(name)]
    return sorted(found, key=lambda name: not ID_NAME.fullmatch(plain(name)))


def require_single_rows(cells: pd.DataFrame, fixed: list[str], suspects: list[str]) -> None:
    """Raise if the rows, but no name, show a column by which patients repeat."""
    found = [name for name in identifier_columns(cells, fixed) if name in suspects]
    if repeated := [name for name in found if as_key(cells[name]).dropna().duplicated().any()]:
        raise ValueError(
            f"Column {repeated[0]!r} repeats, so patients seem to have several rows. Under "
            "differential privacy the rows must not decide that. Name the column that identifies "
            f"patients in {argument('patient_id')}."
        )


def doubt(file: TextFile, cells: pd.DataFrame, used: Iterable[str]) -> str:
    """Say why one row's bytes may have changed the text of other rows' `used` cells, if so."""
    if file.doubtful_quotes:
        return (
            f"Line {file.doubtful_quotes[0]} of {file.name} opens a quote that may take in the "
            "rows below it. Under differential privacy that must be certain. Remove the line "
            "breaks from that cell, or save the table as Excel or Parquet."
        )
    # Some releases of pandas compare text only up to this character.
    if "\0" in file.text:
        return f"{file.name} has a NUL character, so it may be damaged. Remove that."
    if file.is_guess and (
        columns := [name for name in cells if not name.isascii()]
        or [name for name in used if not "".join(cells[name].to_numpy().ravel()).isascii()]
    ):
        return (
            f"{file.name} is not UTF-8, and {listing(columns)} has letters that depend on its "
            "encoding. Under differential privacy that is not guessed. Name it, probably cp1252, "
            f"in {argument('encoding')}."
        )
    return ""


def require_certain_text(file: TextFile, cells: pd.DataFrame, used: Iterable[str]) -> None:
    """Raise on any `doubt`."""
    if reason := doubt(file, cells, used):
        raise ValueError(reason)
