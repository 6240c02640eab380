"""The raw table of a release: every column with a role, and every patient once."""

import hashlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..containers import as_pandas, is_categorical, is_numeric
from ..files import (
    EACH_OWN,
    FilePath,
    TextFile,
    bare,
    blank_missing,
    file_hash,
    find_columns,
    parse_feature,
    parse_numbers,
    require_parsed,
)
from ..privacy import number_text
from ..readers import (
    as_key,
    identifier_sign,
    markers_beside,
    one_row_each,
    parse_by_cell,
    parse_events,
    repeating_patients,
    require_certain_text,
    tell_merged,
)
from ..utils import Note, argument, listing, tell
from ._config import RELEASED, ROLES, Config


class Source(NamedTuple):
    """The columns to release, by line; the unprotected ones as text; the outcome; the hash.

    `frame` is the DataFrame that was given in place of a file.
    """

    table: pd.DataFrame
    written: pd.DataFrame
    outcome: pd.DataFrame | None
    sha256: str
    frame: pd.DataFrame | None


def read_source(source: FilePath | pd.DataFrame, config: Config, *, by_cell: bool) -> Source:
    """Read a file or a DataFrame, in which a named index counts as a column.

    With `by_cell`, no protected value or outcome depends on another row.
    """
    if isinstance(source := as_pandas(source), pd.DataFrame):
        index = any(source.index.names)
        sha256 = hashlib.sha256(source.to_csv(index=index).encode()).hexdigest()
        # A patient whose every value is missing must not pass for a blank line.
        text = (_own_dates(source) if by_cell else source).to_csv(index=index, na_rep="<NA>")
        file = TextFile("the table", content=text.encode())
    else:
        reading = {key: config.reading[key] for key in ("sheet", "encoding", "decimal")}
        file, sha256 = TextFile(source, config.roles, **reading), file_hash(source)
    cells = _cells(file, config)
    released = [name for name in cells if config.roles[name] in RELEASED]
    ends = config.ends
    used = pd.DataFrame({name: _blanked(cells[name], config) for name in [*released, *ends]})
    if by_cell:
        require_certain_text(file, cells, [*used, *config.columns("identifier")[:1]])
    used = _one_row_each(used, cells, config)
    table = pd.DataFrame({name: _typed(used[name], config, by_cell) for name in released})
    _refuse_identifiers(table, cells, config)
    as_is = config.columns("sensitive", "unprotected")
    written = {name: _as_written(used[name], table[name]) for name in as_is}
    frame = source if isinstance(source, pd.DataFrame) else None
    return Source(table, pd.DataFrame(written), _outcome(used, config, by_cell), sha256, frame)


def _own_dates(table: pd.DataFrame) -> pd.DataFrame:
    """Write each date by itself. If one has a time of day, pandas would give all of them one."""
    table = table.copy()
    for i in np.flatnonzero([kind.kind in "mM" for kind in table.dtypes]):
        own = table.iloc[:, i].astype(object)
        table.isetitem(i, own.map(lambda cell: str(cell).removesuffix(" 00:00:00"), "ignore"))
    return table


def _cells(file: TextFile, config: Config) -> pd.DataFrame:
    cells = file.cells_under(config.roles)
    named = [name for name in config.roles if name]
    spellings = find_columns(cells, named, file.name)
    if len(set(spellings)) < len(spellings):
        raise ValueError("[roles] lists a column twice, in two spellings. Keep one.")
    if "" in cells and cells[[""]].ne("").any(axis=None) and "" not in config.roles:
        raise ValueError(f'{file.name} has a column without a name. Name it, or drop it as "".')
    if others := [name for name in cells if name and name not in spellings]:
        raise ValueError(
            f"Every column needs a role, so that no identifier slips through, but {file.name} also "
            f"has {listing(others, 200)}. List each under [roles] as one of {listing(ROLES)}."
        )
    cells = cells[[name for name in cells if name]]
    return cells.rename(columns=dict(zip(spellings, named, strict=True)))


def _blanked(cells: pd.Series, config: Config) -> pd.Series:
    """Mark what is missing. A domain may list a marker, such as "not reported", as a category."""
    domain = config.params.get("domains", {}).get(cells.name)
    markers = markers_beside(domain) | set(map(bare, config.reading["na_values"]))
    return blank_missing(cells, markers)


def _one_row_each(used: pd.DataFrame, cells: pd.DataFrame, config: Config) -> pd.DataFrame:
    """Merge each patient's rows, since k rows of one patient hide nobody."""
    merged = used
    if keys := config.columns("identifier"):
        merged = one_row_each(
            used,
            as_key(cells[keys[0]]),
            "Keep one row a patient, drop the columns that differ, or list first the identifier "
            "that tells patients apart.",
        )
        if n_merged := len(used) - len(merged):
            tell_merged(n_merged, keys[0], "the input")
    elif n_copies := cells.duplicated().sum():
        fact = f"{n_copies} rows equal an earlier row in every column."
        tell(Note("repeats", fact, count=int(n_copies)))
    if others := repeating_patients(cells.loc[merged.index], config.columns("protected"), keys):
        raise ValueError(
            f"Column {others[0]!r} repeats, so patients seem to have several rows, and the "
            "guarantee would not hold for them. List it first as an identifier. If it does not "
            "stand for a patient, drop it under a name that does not suggest so."
        )
    return merged


def _typed(cells: pd.Series, config: Config, by_cell: bool) -> pd.Series:
    domain, decimal = config.params.get("domains", {}).get(cells.name), config.reading["decimal"]
    if domain is not None:
        return parse_by_cell(cells, domain, decimal)
    if cells.name in config.reading["categorical"]:
        return cells
    # A status is a code: halfway between 1 and 3 is not 2.
    is_code = cells.name == config.outcome.get("event")
    if by_cell and config.roles[cells.name] == "protected":
        return cells.map(bare, "ignore") if is_code else parse_by_cell(cells, None, decimal)
    parsed = parse_feature(cells, decimal)
    return parsed.map(bare, "ignore") if is_code and not is_categorical(parsed) else parsed


def _refuse_identifiers(table: pd.DataFrame, cells: pd.DataFrame, config: Config) -> None:
    keys = {name: as_key(cells[name]) for name in config.columns("identifier")}
    codes = [*config.reading["categorical"], *(config.params.get("hierarchies") or ())]
    for name, column in table.items():
        # A domain replaces whatever it does not list.
        if name in config.params.get("domains", {}):
            continue
        own = as_key(cells[name])
        copied = [f"repeating {key!r}" for key in keys if (own == keys[key]).mean() > 0.5]
        if sign := next(iter(copied), None) or identifier_sign(column, name in codes):
            raise ValueError(
                f"Column {name!r} looks like an identifier, by {sign}, and the role "
                f"{config.roles[name]} would publish its values. Make it an identifier, drop it, "
                f"or recode it. Name text that holds codes in {argument('categorical')}."
            )


def _as_written(cells: pd.Series, parsed: pd.Series) -> pd.Series:
    """Keep a number's own digits, since as codes 250.0 and 250.00 differ."""
    if not is_numeric(parsed):
        return parsed
    text = cells.str.replace(",", ".")
    is_plain = text.str.fullmatch(r"-?\d+(?:\.\d+)?", na=False)
    is_same = np.isclose(pd.to_numeric(text.where(is_plain)).astype(float), parsed, 1e-12, 0)
    return text.where(is_same, parsed.map(number_text, "ignore"))


def _outcome(used: pd.DataFrame, config: Config, by_cell: bool) -> Any:
    if not config.outcome:
        return None
    decimal = config.reading["decimal"] or (EACH_OWN if by_cell else None)
    time, unparsed = parse_numbers(used[config.outcome["time"]], decimal)
    require_parsed(unparsed)
    event = parse_events(used[config.outcome["event"]], config.outcome["event_values"])
    if n_unusable := (~(usable := (time >= 0) & event.notna())).sum():
        fact = (
            f"{n_unusable} patients have no usable time or status. They are released, but left "
            "out of the survival curves."
        )
        tell(Note("no outcome", fact, count=int(n_unusable)))
    return pd.DataFrame({"time": time, "event": event}).where(usable)
