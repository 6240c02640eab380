"""The raw table of a release: every column with a role, and every patient once."""

import hashlib
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from .._text import bare, plain
from .._validation import listing
from ..containers._table import is_categorical
from ..datasets._cells import FilePath, TextFile, find_columns
from ..datasets._patients import one_row_each, parse_events
from ..datasets._table import ID_NAME
from ..datasets._values import MISSING, blank_missing, parse_feature, parse_numbers, require_parsed
from ._config import RELEASED, ROLES, Config

# Text that differs in this share of the rows names patients, whatever its column is called.
_NEARLY_UNIQUE = 0.8
_FEW_ROWS = 10


class Source(NamedTuple):
    """The columns to release, indexed by line; time and event, if named; and the file's hash."""

    table: pd.DataFrame
    outcome: pd.DataFrame | None
    sha256: str


def read_source(source: FilePath | pd.DataFrame, config: Config) -> Source:
    """Read a file or a DataFrame, in which a named index counts as a column."""
    if isinstance(source, pd.DataFrame):
        path, content = Path("the table"), source.to_csv(index=any(source.index.names)).encode()
    else:
        path, content = Path(source), Path(source).read_bytes()
    cells = _cells(TextFile(path, content), config)
    released = [name for name in cells if config.roles[name] in RELEASED]
    ends = [config.outcome[key] for key in ("time", "event") if config.outcome]
    used = pd.DataFrame({name: _blanked(cells[name], config) for name in [*released, *ends]})
    used = _one_row_each(used, cells, config)
    table = pd.DataFrame({name: _typed(used[name], config) for name in released})
    _refuse_identifiers(table, config)
    return Source(table, _outcome(used, config), hashlib.sha256(content).hexdigest())


def _cells(file: TextFile, config: Config) -> pd.DataFrame:
    cells = file.cells_under(config.roles)
    spellings = find_columns(cells, config.roles, file.name)
    if len(set(spellings)) < len(spellings):
        raise ValueError("[roles] lists a column twice, in two spellings. Keep one.")
    if "" in cells and cells[[""]].ne("").any(axis=None):
        raise ValueError(f"{file.name} has a column without a name. Name it, and give it a role.")
    if others := [name for name in cells if name and name not in spellings]:
        raise ValueError(
            f"Every column needs a role, so that no identifier slips through, but {file.name} also "
            f"has {listing(others, 200)}. List each under [roles] as one of {listing(ROLES)}."
        )
    named = cells[[name for name in cells if name]]
    return named.rename(columns=dict(zip(spellings, config.roles, strict=True)))


def _blanked(cells: pd.Series, config: Config) -> pd.Series:
    """Mark what is missing. A domain may list a marker, such as "not reported", as a category."""
    domain = config.params.get("domains", {}).get(cells.name)
    listed = set(map(bare, domain)) if isinstance(domain, list) else set()
    return blank_missing(cells, (MISSING - listed) | set(map(bare, config.reading["na_values"])))


def _one_row_each(used: pd.DataFrame, cells: pd.DataFrame, config: Config) -> pd.DataFrame:
    """Merge each patient's rows, since k rows of one patient hide nobody."""
    if not (keys := config.columns("identifier")):
        warnings.warn(
            "No column is an identifier, so each row is taken to be another patient. If a patient "
            f"has several, the guarantee is weaker than stated. {used.duplicated().sum()} rows "
            "repeat an earlier one.",
            stacklevel=2,
        )
        return used
    merged = one_row_each(
        used,
        blank_missing(cells[keys[0]].map(bare), {""}),
        "Keep one row a patient, drop the columns that differ, or list first the identifier that "
        "tells patients apart.",
    )
    if n_merged := len(used) - len(merged):
        warnings.warn(f"Merged {n_merged} rows that repeat a {keys[0]}.", stacklevel=2)
    for name in keys[1:]:
        if n_repeats := cells.loc[merged.index, name].loc[lambda c: c != ""].duplicated().sum():
            warnings.warn(
                f"{n_repeats} rows repeat a {name}, and are taken to be other patients because "
                f"their {keys[0]} differs. If they are not, list {name!r} first.",
                stacklevel=2,
            )
    return merged


def _typed(cells: pd.Series, config: Config) -> pd.Series:
    domain = config.params.get("domains", {}).get(cells.name)
    if isinstance(domain, tuple):
        return _numbers(cells, config)
    if isinstance(domain, list):
        listed = {bare(category): category for category in domain}
        return cells.map(
            lambda cell: cell if cell in domain else listed.get(bare(cell), cell), "ignore"
        )
    if cells.name in config.reading["categorical"]:
        return cells
    parsed = parse_feature(cells, config.reading["decimal"])
    # A status is a code: halfway between 1 and 3 is not 2.
    is_code = cells.name == config.outcome.get("event") and not is_categorical(parsed)
    return parsed.map(bare, "ignore") if is_code else parsed


def _numbers(cells: pd.Series, config: Config) -> pd.Series:
    numbers, unparsed = parse_numbers(cells, config.reading["decimal"])
    require_parsed(unparsed, "Correct them, or list them in na_values under [reading].")
    return numbers


def _refuse_identifiers(table: pd.DataFrame, config: Config) -> None:
    for name, column in table.items():
        # A domain replaces whatever it does not list.
        if config.roles[name] == "protected" and name in config.params.get("domains", {}):
            continue
        is_free_text = is_categorical(column) and column.count() >= _FEW_ROWS
        if ID_NAME.fullmatch(plain(name)):
            sign = "its name"
        elif is_free_text and column.nunique() >= _NEARLY_UNIQUE * column.count():
            sign = "text that differs for nearly every patient"
        else:
            continue
        raise ValueError(
            f"Column {name!r} looks like an identifier, by {sign}, and the role "
            f"{config.roles[name]} would publish its values. Make it an identifier, drop it, or "
            "recode it."
        )


def _outcome(used: pd.DataFrame, config: Config) -> Any:
    if not config.outcome:
        return None
    time = _numbers(used[config.outcome["time"]], config)
    event = parse_events(used[config.outcome["event"]], config.outcome["event_values"])
    if n_unusable := (~(usable := (time >= 0) & event.notna())).sum():
        warnings.warn(
            f"{n_unusable} patients have no usable time or status. They are released, but left "
            "out of the survival curves.",
            stacklevel=2,
        )
    return pd.DataFrame({"time": time, "event": event}).where(usable)
