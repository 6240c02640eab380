"""The ``predict`` subcommand."""

import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from .._text import bare, category_finder, plain
from .._validation import listing
from ..datasets._cells import TextFile, find_columns
from ..datasets._gdc import CALENDAR, TREATMENT, gdc_cases, is_gdc
from ..datasets._identifiers import ID_NAME, identifier_columns
from ..datasets._values import (
    MISSING,
    blank_missing,
    parse_numbers,
    require_clear_mark,
    require_parsed,
)
from ..storage._expected import Expected, expected_columns
from ..storage._file import read
from ..storage._staging import staged
from ..storage._walk import parts
from ..survival._horizon_risk import HorizonRisk, final_step
from ._output import require_own
from ._vectors import as_text

_ENDING = ",risk,note"


def run(args: Namespace) -> int:
    """Open a model, read new rows as it read its own, and write their risks."""
    require_own(args.out, _require_risks)
    if args.out and args.out.suffix.lower() != ".csv":
        raise ValueError(f"--out must end in .csv, got {args.out.name!r}.")
    model, reading = read(args.model, args.trust)
    if not isinstance(last := final_step(model), HorizonRisk):
        raise ValueError(f"{args.model.name} does not end in HorizonRisk, so it gives no risk.")
    expected = expected_columns(model)
    X, ids = _read(args, expected, [*reading.get("na_values", []), *args.na_values])
    notes = _notes(X, expected)
    if any(_is_noisy(part) for part in parts(model)):
        warnings.warn(
            "The model noises each row anew, so every run gives other risks.", stacklevel=1
        )
    # With nothing known of a patient, a risk would only be the cohort's.
    risks = np.where(X.isna().all(axis=1), np.nan, np.round(model.predict(X), 6))
    table = pd.DataFrame({"risk": risks, "note": notes})
    table.index = as_text(pd.Index(ids)).rename(as_text(pd.Index([ids.name]))[0])
    with staged(args.out) as out:
        table.to_csv(out or sys.stdout, lineterminator="\n")
    summary = f"each row's risk of the event by {last.horizon:g}"
    print(
        f"Wrote {summary} to {args.out}" if args.out else summary,
        file=None if args.out else sys.stderr,
    )
    return 0


def _require_risks(path: Path) -> None:
    with path.open(errors="replace") as file:
        if not file.readline().rstrip().endswith(_ENDING):
            raise ValueError(f"{path.name} holds no risks.")


def _is_noisy(part: Any) -> bool:
    return "guarantee_" in getattr(part, "__dict__", {}) and get_tags(part).non_deterministic


def _read(
    args: Namespace, expected: dict[str, Expected], na_values: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """Return the model's columns, and each row's identifier or else its line."""
    if not args.sheet and is_gdc(args.file):
        asked = [bool(expected.keys() & set(names)) for names in (CALENDAR, TREATMENT)]
        cases = gdc_cases(args.file, *asked)[0]
        names = find_columns(cases, expected, args.file.name)
        return cases[names].set_axis(list(expected), axis="columns"), cases.index.to_series()
    file = TextFile(
        args.file, expected, sheet=args.sheet, encoding=args.encoding, decimal=args.decimal
    )
    cells = file.cells_under(expected)
    names = find_columns(cells, expected, file.name)
    require_clear_mark(cells[names], args.decimal)
    markers = MISSING | set(map(bare, na_values))
    X = pd.DataFrame(
        {
            name: _typed(cells[own], expected[name], markers, args.decimal)
            for name, own in zip(expected, names, strict=True)
        }
    )
    others = cells[[name for name in cells if name and name not in names]]
    # Among new patients, whose follow-up is unknown, a *_id is a patient's if it does not repeat.
    found = identifier_columns(others.assign(**{"": others.index}), [""])
    found.sort(key=lambda name: not ID_NAME.fullmatch(plain(name)))
    if key := find_columns(cells, [args.id], file.name) if args.id else found:
        return X, cells[key[0]]
    return X, cells.index.to_series(name="line")


def _typed(cells: pd.Series, expected: Expected, markers: Any, decimal: str | None) -> pd.Series:
    if not expected.is_used:
        return pd.Series(np.nan, cells.index)
    if expected.categories is None:
        numbers, unparsed = parse_numbers(blank_missing(cells, markers), decimal)
        require_parsed(unparsed, "Correct them, or list them in --na-values.")
        return numbers
    find = category_finder(category for category in expected.categories if pd.notna(category))
    spelt = {}
    for text in cells.unique():
        other = np.nan if bare(text) in markers else text
        spelt[text] = other if (category := find(text)) is None else category
    return pd.Series([spelt[text] for text in cells], cells.index, dtype=object)


def _notes(X: pd.DataFrame, expected: dict[str, Expected]) -> list[str]:
    """Say for each row which of its values the model could not use as they are."""
    unknown, far = {}, {}
    for name, (categories, low, high, _) in expected.items():
        if categories is None:
            far[name] = (X[name] < low) | (X[name] > high)
        else:
            unknown[name] = X[name].notna() & ~X[name].isin(categories)
    faults = {
        "missing": X[[name for name in X if expected[name].is_used]].isna(),
        "unknown to the model": pd.DataFrame(unknown, X.index),
    }
    faults["far from the training values"] = pd.DataFrame(far, X.index)
    notes = np.full(len(X), "", object)
    for fault, table in faults.items():
        if len(rows := np.flatnonzero(table.any(axis=1))):
            warnings.warn(
                f"{len(rows)} of {len(X)} rows have a value that is {fault}, in "
                f"{listing(table.columns[table.any()])}. Their notes say which.",
                stacklevel=1,
            )
            flagged = table.to_numpy(bool)[rows]
            notes[rows] += [f"; {fault}: {', '.join(table.columns[row])}" for row in flagged]
    return [note.removeprefix("; ") for note in notes]
