"""Text as people save it: its encoding, and the spellings that mean the same."""

import re
import unicodedata

from bs4.dammit import UnicodeDammit


def decode(content: bytes, file_name: str) -> tuple[str, str | None]:
    """Return the text of a file, and its encoding."""
    decoded = UnicodeDammit(content or b" ", user_encodings=["utf-8", "cp1252"])
    text = unicodedata.normalize("NFC", decoded.unicode_markup or "")
    if decoded.contains_replacement_characters or "\0" in text[:32] or not text.strip():
        raise ValueError(
            f"{file_name} is empty, or is not a text file. Save the table as CSV or TSV in "
            "UTF-8, uncompressed."
        )
    return text, decoded.original_encoding


def plain(name: object) -> str:
    """Return a name without the case and spacing that differ between exports."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def bare(value: object) -> str:
    """Return a code as `plain` does, and without the ".0" that a column of floats adds."""
    return re.sub(r"(?<=\d)[.,]0+$", "", plain(value))


def inert(text: str) -> str:
    """Return text that a spreadsheet will not run as a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
