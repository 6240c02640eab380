"""A first dictionary, from a table's cells and the labels that its file holds."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..files import (
    GAPS,
    MISSING,
    Cells,
    Labels,
    bare,
    one_spelling,
    padded_cells,
    parse_numbers,
    plain,
)
from ..utils import listening, listing
from ._dictionary_entry import CATEGORIES, Coded, Entry
from ._signs import ANY_ID, ID_NAME, holds_dates, identifier_sign, looks_coded, placeholders

_NO_AMOUNT = MISSING | GAPS - {"-"} | {"don't know", "refused", "not applicable", "not recorded"}
# A cell of a spreadsheet holds little more.
_MOST_VALUES = 500


def labelled_entry(name: str, labels: Labels, written: pd.Series | None) -> Entry:
    """Return what a file's labels say of a column. Its `written` cells, if given, show its type."""
    named = {bare(code) for code, label in labels.values.items() if bare(label) not in _NO_AMOUNT}
    if written is None:
        is_category = len(named) > 1
    else:
        # A scale with a label at each end is still a number.
        seen = set(map(bare, written.dropna().unique())) - set(map(bare, labels.values)) | named
        is_category = bool(named) and 2 * len(named) >= len(seen)
    kind = labels.type or ("category" if is_category else "number")
    gaps = _NO_AMOUNT if kind == "number" else MISSING
    pairs = [(code, "" if label == code else label) for code, label in labels.values.items()]
    values = tuple(pair for pair in pairs if bare(pair[1] or pair[0]) not in gaps)
    missing = tuple(pair for pair in pairs if bare(pair[1] or pair[0]) in gaps)
    return Entry(name, kind, labels.label, values=values, missing=missing, is_from_data=True)


def draft_entries(cells: Cells, markers: frozenset[str], decimal: str | None) -> list[Entry]:
    """Return an entry for each named column. That of the patient's identifier comes first."""
    names = [name for name in cells if name]
    codes = {name for name, own in cells.labels.items() if own.type and own.type != "number"}
    used = cells.frame(dict.fromkeys(names, markers), codes=codes, decimal=decimal)
    # What a reader would say goes into each entry's note.
    with listening(lambda _: None, to_all=False):
        entries = [_entry(cells, used[name], markers - MISSING, decimal) for name in names]
    ids = [entry for entry in entries if entry.type == "identifier"]
    key = min(ids, key=lambda entry: _rank(entry.name, cells), default=None)
    return sorted(entries, key=lambda entry: entry is not key)


def _rank(name: str, cells: Cells) -> tuple[bool, bool, bool]:
    return not ID_NAME.fullmatch(plain(name)), not ANY_ID.search(name), cells[name].hasnans


def _entry(cells: Cells, column: pd.Series, markers: frozenset[str], decimal: str | None) -> Entry:
    labels = cells.labels.get(name := str(column.name), Labels())
    entry = Entry(name, labels.type, labels.label, is_from_data=True)
    if labels.values:
        entry = labelled_entry(name, labels, cells[name])
    own = cells.occurring(set(markers), [name]) - {bare(code) for code, _ in entry.missing}
    missing = (*entry.missing, *((marker, "") for marker in sorted(own)))
    entry = replace(entry, missing=missing or (("NA", ""),) * column.hasnans)
    if entry.type == "identifier":
        return Entry(name, "identifier", labels.label, is_from_data=True)
    if entry.type in ("date", "list") or (column.dtype.kind != "f" and holds_dates(column)):
        return replace(entry, type="list" if entry.type == "list" else "date")
    numbers, words = parse_numbers(column.drop(padded_cells(column).index), decimal)
    is_number = entry.type == "number" or (
        not entry.type and len(numbers) == len(column) and numbers.count() > len(words)
    )
    is_unique = ANY_ID.search(name) and 2 * column.nunique() > column.count() > 0
    if sign := "its name" * bool(is_unique) or identifier_sign(
        numbers if is_number else column, False
    ):
        note = "" if sign == "its name" else f"It looks like an identifier, by {sign}."
        return Entry(name, "identifier", labels.label, is_from_data=True, note=note)
    if not column.count():
        return replace(entry, type=entry.type or "number", note="It is empty.")
    if is_number and not (len(words) and numbers.nunique() <= 10 and not entry.type):
        return _numbers(entry, numbers.dropna().to_numpy(), words)
    return _categories(entry, column if column.dtype.kind != "f" else cells[name][column.notna()])


def _numbers(entry: Entry, numbers: np.ndarray, words: pd.Series) -> Entry:
    gaps = [float(code) for code, _ in entry.missing if code.lstrip("-").isdigit()]
    numbers = numbers[~np.isin(numbers, gaps)]
    gaps, notes = placeholders(numbers) if len(numbers) else [], []
    rest, values = numbers[~np.isin(numbers, gaps)], entry.values
    if looks_coded(numbers, entry.name, gaps) and len(codes := np.unique(rest)) <= _MOST_VALUES:
        values = values or tuple((f"{code:.0f}", "") for code in codes)
        notes.append("It looks like codes: if so, change its type to category or ordered.")
    if gaps:
        listed = "|".join(f"{gap:g}" for gap in gaps)
        notes.append(f"{listed} looks like a placeholder: if so, add it to missing.")
    if len(words):
        notes.append(f"It also has {listing(words.unique(), 3)}: correct or add to missing.")
    ends = [float(rest.min()), float(rest.max())] if len(rest) and np.ptp(rest) else [None, None]
    own = replace(entry, type="number", values=values, note=" ".join(notes))
    return replace(own, low=ends[0], high=ends[1])


def _categories(entry: Entry, column: pd.Series) -> Entry:
    entry = replace(entry, type=entry.type if entry.type in CATEGORIES else "category")
    find, markers = entry.finder(), entry.markers
    written = one_spelling(column).dropna().unique()
    others = [text for text in written if find(text) is None and bare(text) not in markers]
    if len(others) > _MOST_VALUES:
        return replace(entry, values=(), note=f"It has {len(others)} values, too many to list.")
    added: Coded = tuple((text, "") for text in sorted(others, key=_in_order))
    note = f"The file has no label for {listing(others, 3)}." * bool(others and entry.values)
    return replace(entry, values=entry.values + added, note=note)


def _in_order(text: str) -> tuple[int, str]:
    return len(text) if text.isdigit() else 10**6, text.casefold()
