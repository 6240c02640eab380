"""The ``audit`` subcommand."""

import json
import warnings
from argparse import Namespace

import pandas as pd

from .._text import bare
from .._validation import check_count
from ..containers._table import is_numeric
from ..datasets._cells import TextFile, find_columns
from ..datasets._identifiers import as_key, repeating_patients
from ..datasets._patients import one_row_each
from ..datasets._values import (
    MISSING,
    PADDED,
    blank_missing,
    one_spelling,
    parse_feature,
    parse_numbers,
)
from ..privacy._audit import audit
from ..privacy._hierarchy import ANYTHING

# A float cannot tell these apart.
_LONG_CODE = r"\d{16,}"


def run(args: Namespace) -> int:
    """Read the named columns and print their audit. The status is 1 if k falls short."""
    check_count("--require-k", args.require_k)
    named = [*args.quasi_identifiers, *args.sensitive]
    file = TextFile(
        args.file, named, sheet=args.sheet, encoding=args.encoding, decimal=args.decimal
    )
    cells = file.cells_under(named)
    known, hidden, as_text = (
        find_columns(cells, names, file.name)
        for names in (args.quasi_identifiers, args.sensitive, args.categorical)
    )
    markers = MISSING | set(map(bare, args.na_values))
    used = pd.DataFrame({name: blank_missing(cells[name], markers) for name in known + hidden})
    if args.id:
        (key,) = find_columns(cells, [args.id], file.name)
        used = one_row_each(used, as_key(cells[key]), "Keep one row a patient.")
    table = pd.DataFrame(
        {
            name: c if name in as_text else (_known if name in known else _hidden)(c, args.decimal)
            for name, c in used.items()
        }
    )
    # As categories, since the reader has already said what it made of them.
    found = audit(
        table.astype({n: "category" for n in hidden if not is_numeric(table[n])}), known, hidden
    )
    literal = audit(cells.loc[used.index], known)
    if literal.n_classes > found.n_classes:
        warnings.warn(
            f"Spellings of one value, or of missing, were merged. As written, k is {literal.k} and "
            f"{literal.n_unique} rows are unique. Spell them alike before the table is released, "
            "or name codes in --categorical.",
            stacklevel=1,
        )
    if repeats := repeating_patients(cells.loc[used.index].replace(ANYTHING, ""), known):
        warnings.warn(
            f"Column {repeats[0]!r} repeats. If it identifies patients, name it in --id: several "
            "rows of one patient make k look larger than it is.",
            stacklevel=1,
        )
    print(json.dumps(found.as_dict(), indent=2) if args.json else found)
    # A check that passes must leave no doubt.
    return int((1 if repeats else min(found.k, literal.k)) < args.require_k)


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
        warnings.warn(
            f"For t, column {cells.name!r} is taken as categories, because of the leading zero in "
            f"{padded.iloc[0]!r} on line {padded.index[0]}. If it is a measurement, remove such "
            "zeros; if not, name it in --categorical.",
            stacklevel=1,
        )
        return shown
    return parse_feature(shown, decimal)
