"""The audit of a file, whose cells are read as a recipient would read them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from ..containers import is_numeric
from ..files import (
    MISSING,
    PADDED,
    TextFile,
    bare,
    blank_missing,
    find_columns,
    one_spelling,
    parse_feature,
    parse_numbers,
)
from ..privacy import ANYTHING, Audit, audit
from ..readers import as_key, one_row_each, repeating_patients
from ..utils import Note, tell

# A float cannot tell these apart.
_LONG_CODE = r"\d{16,}"


def audit_file(
    path: Path,
    quasi_identifiers: list[str],
    sensitive: list[str],
    *,
    patient_id: str | None = None,
    categorical: Iterable[str] = (),
    na_values: Iterable[str] = (),
    **reading: Any,
) -> tuple[Audit, int]:
    """Return the audit, and the k that is beyond doubt however the file is read."""
    named, decimal = [*quasi_identifiers, *sensitive], reading.get("decimal")
    file = TextFile(path, named, **reading)
    cells = file.cells_under(named)
    known, hidden, as_text = (
        find_columns(cells, names, file.name)
        for names in (quasi_identifiers, sensitive, categorical)
    )
    markers = MISSING | set(map(bare, na_values))
    used = pd.DataFrame({name: blank_missing(cells[name], markers) for name in known + hidden})
    if patient_id:
        (key,) = find_columns(cells, [patient_id], file.name)
        used = one_row_each(used, as_key(cells[key]), "Keep one row a patient.")
    table = pd.DataFrame(
        {
            name: c if name in as_text else (_known if name in known else _hidden)(c, decimal)
            for name, c in used.items()
        }
    )
    # As categories, since the reader has already said what it made of them.
    found = audit(
        table.astype({n: "category" for n in hidden if not is_numeric(table[n])}), known, hidden
    )
    literal = audit(cells.loc[used.index], known)
    if literal.n_classes > found.n_classes:
        fact = (
            f"Spellings of one value, or of missing, were merged. As written, k is {literal.k} and "
            f"{literal.n_unique} rows are unique."
        )
        advice = "Spell them alike before the table is released, or name codes in {categorical}."
        tell(Note("spellings merged", fact, advice))
    if repeats := repeating_patients(cells.loc[used.index].replace(ANYTHING, ""), known):
        advice = (
            "If it identifies patients, name it in {patient_id}: several rows of one patient make "
            "k look larger than it is."
        )
        tell(Note("repeats", f"Column {repeats[0]!r} repeats.", advice, columns=(repeats[0],)))
    return found, 1 if repeats else min(found.k, literal.k)


def _known(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Return numbers if all are, and else text: a protected table mixes 40 with [30, 34]."""
    if cells.dropna().str.fullmatch(f"{PADDED}|{_LONG_CODE}").any():
        return cells
    numbers, unparsed = parse_numbers(cells, decimal)
    return numbers if numbers.count() and not len(unparsed) else one_spelling(cells)


def _hidden(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Read a sensitive column as a feature is read, since t depends on its type."""
    shown = cells.mask(cells == ANYTHING)
    if shown.dropna().str.fullmatch(_LONG_CODE).any():
        return shown
    if len(padded := shown[shown.str.fullmatch(PADDED, na=False)]):
        fact = f"For t, column {cells.name!r} is taken as categories"
        why = f", because of the leading zero in {padded.iloc[0]!r} on line {padded.index[0]}."
        advice = "If it is a measurement, remove such zeros; if not, name it in {categorical}."
        tell(Note("read as categories", fact, advice, cells=why, columns=(cells.name,)))
        return shown
    return parse_feature(shown, decimal)
