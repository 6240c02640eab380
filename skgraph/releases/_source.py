"""The raw table of a release: every column with a role, and every patient once."""

import hashlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..containers import Entry, as_pandas, identifier_sign, is_categorical, is_numeric
from ..files import (
    Cells,
    FilePath,
    bare_cells,
    file_hash,
    find_columns,
    parse_numbers,
    read_cells,
    refuse_totals,
    require_parsed,
)
from ..privacy import number_text
from ..readers import (
    Rules,
    as_key,
    copies,
    one_row_each,
    parse_events,
    repeating_patients,
    tell_merged,
)
from ..utils import Note, argument, listing, tell
from ._config import RELEASED, ROLES, Config


class Source(NamedTuple):
    """The columns to release, by line; the unprotected ones as text; the outcome; the hash.

    `frame` is the DataFrame that was given in place of a file. `entries` describe the columns.
    """

    table: pd.DataFrame
    written: pd.DataFrame
    outcome: pd.DataFrame | None
    sha256: str
    frame: pd.DataFrame | None
    entries: dict[str, Entry]


def read_source(source: FilePath | pd.DataFrame, config: Config, *, by_cell: bool) -> Source:
    """Read a file or a DataFrame, in which a named index counts as a column.

    With `by_cell`, no protected value or outcome depends on another row.
    """
    if isinstance(source := as_pandas(source), pd.DataFrame):
        index = any(source.index.names)
        sha256 = hashlib.sha256(source.to_csv(index=index).encode()).hexdigest()
        cells = Cells.of_frame(source.reset_index(allow_duplicates=True) if index else source)
        # As in a file, whose header is line 1.
        cells = replace(cells, lines=pd.RangeIndex(len(cells)) + 2)
        # A patient whose every value is missing is no blank row.
        is_kept = cells.lines.isin(cells.without_blank_rows().lines) | source.isna().any(axis=1)
        cells = cells.on(cells.lines[np.asarray(is_kept)])
        refuse_totals(cells.last_row(), cells.file)
    else:
        reading = {key: config.reading[key] for key in ("sheet", "encoding", "decimal")}
        cells, sha256 = read_cells(source, config.roles, **reading), file_hash(source)
    cells, domains = (
        _with_roles(cells, config),
        config.params.get("domains", {} if by_cell else None),
    )
    typing = (config.reading[key] for key in ("categorical", "numeric", "na_values", "decimal"))
    rules = Rules(cells, config.dictionary, domains, *typing)
    released = [name for name in cells if name and config.roles[name] in RELEASED]
    rules.require_declared(released)
    if lists := [
        name for name in released if name in rules.declared and rules.declared[name].type == "list"
    ]:
        raise ValueError(f"A release takes no column of lists, so drop {listing(lists)}.")
    as_is = config.columns("sensitive", "unprotected")
    used = rules.frame([*released, *config.ends], codes=[*as_is, *config.ends[1:]])
    rules.require_certain([*used, *config.columns("identifier")[:1]])
    keys = {name: as_key(cells[name]) for name in config.columns("identifier")}
    used = _one_row_each(used, cells, keys, config)
    table = pd.DataFrame({name: _typed(used[name], rules, config, by_cell) for name in released})
    _refuse_identifiers(table, rules, keys, config)
    rules.tell_doubts(table[config.columns("protected")])
    written = {name: _as_written(used[name], table[name]) for name in as_is}
    frame = source if isinstance(source, pd.DataFrame) else None
    outcome = _outcome(used, rules, config)
    entries = rules.declared if by_cell else rules.entries
    return Source(table, pd.DataFrame(written), outcome, sha256, frame, entries)


def _with_roles(cells: Cells, config: Config) -> Cells:
    """Return the cells under the names in [roles], which must list every column."""
    if not len(cells):
        raise ValueError("The table has no patients.")
    named = [name for name in config.roles if name]
    spellings = find_columns(cells, named, cells.file)
    if len(set(spellings)) < len(spellings):
        raise ValueError("[roles] lists a column twice, in two spellings. Keep one.")
    if "" not in config.roles and cells.n_unnamed():
        raise ValueError(f'{cells.file} has a column without a name. Name it, or drop it as "".')
    if others := [name for name in cells if name and name not in spellings]:
        raise ValueError(
            f"Every column needs a role, so that no identifier slips through, but {cells.file} "
            f"also has {listing(others, 200)}. List each under [roles] as one of {listing(ROLES)}."
        )
    return cells.rename(dict(zip(spellings, named, strict=True)))


def _one_row_each(
    used: pd.DataFrame, cells: Cells, keys: dict[str, pd.Series], config: Config
) -> pd.DataFrame:
    """Merge each patient's rows, since k rows of one patient hide nobody."""
    merged, names = used, list(keys)
    if keys:
        merged = one_row_each(
            used,
            keys[names[0]],
            "Keep one row a patient, drop the columns that differ, or list first the identifier "
            "that tells patients apart.",
        )
        if n_merged := len(used) - len(merged):
            tell_merged(n_merged, names[0], "the input")
    elif n_copies := len(copies(cells[name] for name in cells if name)):
        fact = f"{n_copies} rows equal an earlier row in every column."
        tell(Note("repeats", fact, count=n_copies))
    if others := repeating_patients(cells.on(merged.index), config.columns("protected"), names):
        raise ValueError(
            f"Column {others[0]!r} repeats, so patients seem to have several rows, and the "
            "guarantee would not hold for them. List it first as an identifier. If it does not "
            "stand for a patient, drop it under a name that does not suggest so."
        )
    return merged


def _typed(cells: pd.Series, rules: Rules, config: Config, by_cell: bool) -> pd.Series:
    by_cell &= config.roles[name := str(cells.name)] == "protected"
    is_declared = name in rules.domains or name in rules.as_text
    if name != config.outcome.get("event") or is_declared:
        return rules.typed(cells, by_cell=by_cell)
    # A status is a code: halfway between 1 and 3 is not 2.
    if by_cell and name not in rules.entries:
        return bare_cells(cells)
    parsed = rules.typed(cells, by_cell=by_cell)
    return parsed if is_categorical(parsed) else bare_cells(parsed)


def _refuse_identifiers(
    table: pd.DataFrame, rules: Rules, keys: dict[str, pd.Series], config: Config
) -> None:
    codes = [*rules.as_text, *(config.params.get("hierarchies") or ())]
    for name, column in table.items():
        entry, sign = rules.declared.get(name), None
        if entry and entry.type == "identifier":
            raise ValueError(
                f"The dictionary calls {name!r} an identifier, and the role {config.roles[name]} "
                "would publish its values. Make it an identifier under [roles], or drop it."
            )
        # A domain replaces whatever it does not list.
        if name not in rules.domains:
            own = as_key(rules.cells[name]) if keys else None
            copied = [f"repeating {key!r}" for key in keys if (own == keys[key]).mean() > 0.5]
            holds_codes = name in codes or bool(entry and entry.values and not entry.is_from_data)
            sign = next(iter(copied), None) or identifier_sign(column, holds_codes)
        if sign:
            raise ValueError(
                f"Column {name!r} looks like an identifier, by {sign}, and the role "
                f"{config.roles[name]} would publish its values. Make it an identifier, drop it, "
                f"or recode it. Name text that holds codes in {argument('categorical')}."
            )


def _as_written(cells: pd.Series, parsed: pd.Series) -> pd.Series:
    """Keep a number's own digits, since as codes 250.0 and 250.00 differ."""
    if not is_numeric(parsed):
        return parsed
    rows = pd.factorize(cells, use_na_sentinel=False)[0]
    firsts = ~pd.Index(rows).duplicated()
    text, numbers = cells[firsts].str.replace(",", "."), parsed[firsts]
    is_plain = text.str.fullmatch(r"-?\d+(?:\.\d+)?", na=False)
    is_same = np.isclose(text.where(is_plain).astype(float), numbers, 1e-12, 0)
    text = text.astype(object).where(is_same, numbers[~is_same].map(number_text, "ignore"))
    return text.take(rows).set_axis(cells.index)


def _outcome(used: pd.DataFrame, rules: Rules, config: Config) -> Any:
    if not config.outcome:
        return None
    time, unparsed = parse_numbers(used[config.outcome["time"]], rules.mark)
    require_parsed(unparsed)
    listed = config.outcome["event_values"], config.outcome.get("competing_values")
    status = parse_events(*rules.statuses(used[config.outcome["event"]], *listed))
    table, usable = pd.DataFrame({"time": time, "status": status}), (time >= 0) & status.notna()
    if "entry" in config.outcome:
        entry, unparsed = parse_numbers(used[config.outcome["entry"]], rules.mark)
        require_parsed(unparsed)
        table["entry"], usable = entry.clip(lower=0), usable & ((entry <= 0) | (entry < time))
    return table.where(usable)
