"""Text as people save it: its encoding, and the spellings that mean the same."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import pandas as pd
from bs4.dammit import UnicodeDammit

from ..utils import argument

# Where a spreadsheet would see a formula, and the apostrophe that was put there to stop it. A
# negative whole number is safe, and OMOP's identifiers include them.
FORMULA = re.compile(r"^(?!-\d+$)(?='*[=+\-@\t\r])")
ESCAPED = re.compile("^'" + FORMULA.pattern[1:])
YES = {"1", "true", "yes", "y", "ja", "oui", "wahr", "vrai"}
NO = {"0", "false", "no", "n", "nein", "non", "falsch", "faux"}


def decode(content: bytes, file_name: str, encoding: str | None = None) -> tuple[str, str]:
    """Return the text of a file, and its encoding."""
    known = [] if encoding is None else [encoding]
    decoded = UnicodeDammit(content or b" ", known, user_encodings=["utf-8", "cp1252"])
    text = unicodedata.normalize("NFC", decoded.unicode_markup or "")
    if decoded.contains_replacement_characters or "\0" in text[:32] or not text.strip():
        raise ValueError(
            f"{file_name} is empty, or is not a text file. Save the table as CSV or TSV, or "
            "under a name that ends in .xlsx, .xls, .ods, .parquet or .gz if it is one of those. "
            f"For UTF-16 with no byte-order mark, set {argument('encoding')} to utf-16-le."
        )
    if encoding is not None and len(decoded.tried_encodings) != 1:
        raise ValueError(f"{file_name} is not in the encoding {encoding!r}.")
    return text, decoded.original_encoding or "utf-8"


def plain(name: object) -> str:
    """Return a name without the case and spacing that differ between exports."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def column_key(name: object) -> str:
    """Return a column's name as this package spells it: "Patient ID" is "patient_id"."""
    return re.sub(r"[ -]", "_", plain(name))


def bare(value: object) -> str:
    """Return a code as `plain` does, and without the ".0" that a column of floats adds."""
    text = plain(value)
    return re.sub(r"(?<=\d)[.,]0+$", "", text) if text.endswith("0") else text


def category_finder(categories: Iterable[Any]) -> Callable[[Any], Any]:
    """Return a function from a value to the category that it spells, or to None.

    It allows for what a spreadsheet does to a code, unless two categories would then be alike.
    """
    categories = list(categories)
    exact = {str(c): c for c in categories} | {c: c for c in categories}
    by_bare: dict[str, list[Any]] = {}
    by_digits: dict[str, list[Any]] = {}
    for category in categories:
        words = (YES if category else NO) if isinstance(category, bool) else {bare(category)}
        for word in words:
            by_bare.setdefault(word, []).append(category)
            by_digits.setdefault(_unpadded(word), []).append(category)

    def find(value: Any) -> Any:
        # pandas takes 1, 1.0 and True for one value, and keeps whichever comes first.
        is_whole = isinstance(value, Real) and float(value).is_integer()
        text = str(int(value)) if is_whole else str(value)
        if value in exact or text in exact:
            return exact[value if value in exact else text]
        found = by_bare.get(bare(text)) or by_digits.get(_unpadded(bare(text)), [])
        return found[0] if len(found) == 1 else None

    return find


def _unpadded(text: str) -> str:
    return re.sub(r"^0+(?=\d+$)", "", text)


def inert(text: str) -> str:
    """Return text that a spreadsheet will not run as a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def inert_labels(ids: pd.Index) -> pd.Index:
    """Return identifiers that a spreadsheet shows as they are."""
    return ids.astype(str).str.replace(FORMULA, "'", regex=True)
