"""The audit of a file, whose cells are read as a recipient would read them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from ..containers import CATEGORIES, is_numeric
from ..files import find_columns, one_spelling, padded_cells, parse_numbers, read_cells
from ..privacy import ANYTHING, Audit, audit
from ..readers import Rules, as_key, one_row_each, repeating_patients
from ..utils import Note, tell

# A float cannot tell these apart.
_LONG_CODE = r"\d{16,}"


def audit_file(
    path: Path,
    quasi_identifiers: list[str],
    sensitive: list[str],
    *,
    patient_id: str | None = None,
    dictionary: Any = None,
    categorical: Iterable[str] = (),
    numeric: Iterable[str] = (),
    na_values: Iterable[str] = (),
    **reading: Any,
) -> tuple[Audit, int]:
    """Return the audit, and the k that is beyond doubt however the file is read."""
    cells = read_cells(path, [*quasi_identifiers, *sensitive], **reading)
    known, hidden = (find_columns(cells, n, cells.file) for n in (quasi_identifiers, sensitive))
    rules = Rules(cells, dictionary, None, categorical, numeric, na_values, reading.get("decimal"))
    rules.require_declared(known + hidden)
    used = rules.frame(known + hidden, codes=known + hidden)
    ids = [name for name, entry in rules.declared.items() if entry.type == "identifier"]
    if key := patient_id or next((name for name in ids[:1] if name not in used), None):
        (key,) = find_columns(cells, [key], cells.file)
        used = one_row_each(used, as_key(cells[key]), "Keep one row a patient.")
    table = pd.DataFrame(
        {name: (_known if name in known else _hidden)(c, rules) for name, c in used.items()}
    )
    cells = cells.on(used.index)
    # As categories, since the reader has already said what it made of them.
    found = audit(
        table.astype({n: "category" for n in hidden if not is_numeric(table[n])}), known, hidden
    )
    literal = audit(pd.DataFrame({name: cells[name] for name in known}), known)
    if literal.n_classes > found.n_classes:
        fact = (
            f"Spellings of one value, or of missing, were merged. As written, k is {literal.k} and "
            f"{literal.n_unique} rows are unique."
        )
        advice = "Spell them alike before the table is released, or name codes in {categorical}."
        tell(Note("spellings merged", fact, advice))
    if repeats := repeating_patients(cells, known, no_id=[ANYTHING]):
        advice = (
            "If it identifies patients, name it in {patient_id}: several rows of one patient make "
            "k look larger than it is."
        )
        tell(Note("repeats", f"Column {repeats[0]!r} repeats.", advice, columns=(repeats[0],)))
    return found, 1 if repeats else min(found.k, literal.k)


def _is_long_code(cells: pd.Series) -> bool:
    return bool(pd.Series(cells.unique()).str.fullmatch(_LONG_CODE, na=False).any())


def _known(cells: pd.Series, rules: Rules) -> pd.Series:
    """Return numbers if all are, and else text: a protected table mixes 40 with [30, 34]."""
    if (entry := rules.entries.get(cells.name)) and entry.type in CATEGORIES:
        return entry.read(cells, None, strict=False)
    is_number = cells.name in rules.as_numbers or bool(entry and entry.type == "number")
    if cells.name in rules.as_text or _is_long_code(cells):
        return cells
    if not is_number and len(padded_cells(cells)):
        return cells
    numbers, unparsed = parse_numbers(cells, rules.decimal)
    return numbers if numbers.count() and not len(unparsed) else one_spelling(cells)


def _hidden(cells: pd.Series, rules: Rules) -> pd.Series:
    """Read a sensitive column as a feature is read, since t depends on its type."""
    if cells.name in rules.as_text and cells.name not in rules.entries:
        return cells
    if cells.name in rules.declared and rules.declared[cells.name].type == "list":
        # Each set of codes is one value.
        return rules.typed(cells).map(lambda codes: "|".join(sorted(codes)))
    shown = cells.mask(cells == ANYTHING)
    return shown if _is_long_code(shown) else rules.typed(shown)
