"""Reading the cohort of a study or a fit, with the reader that suits its file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..containers import provenance, record_provenance
from ..datasets import load_gbsg2
from ..files import TextFile, find_columns, plain
from ..readers import CALENDAR, GDC_BASELINE, TREATMENT, is_gdc, read_gdc, read_table
from ..registry import Spec, components, parse_spec
from ..utils import Note, argument, as_list, listening, listing, tell, worded
from ._named import leaves_open, read_with, require_file

THREE_YEARS = 1096
_UNLISTED = Note(
    "features unlisted",
    "Every other column is taken to be known at baseline. One that was recorded later makes the "
    "scores too good.",
    "List those that were known in {features}.",
    grave=True,
)


class Reading(NamedTuple):
    """The patients, and the notes on how they were read. The first names their source."""

    X: pd.DataFrame
    y: Any
    horizon: float
    groups: pd.Series | None
    notes: list[Note]


def read_cohort(
    file: Path | None,
    *,
    horizon: float | None = None,
    format: str | None = None,
    features: Iterable[str] | None = None,
    groups: str | None = None,
    keep_censoring_predictors: bool = False,
    domains: dict[Any, Any] | None = None,
    **options: Any,
) -> Reading:
    """Read a file, or else the sample cohort. With `domains`, read cell by cell if possible."""
    # Now, or a plugin's warning would be recorded among the notes on the data.
    components()
    notes, reader = list[Note](), None if format is None else parse_spec(format)
    wanted = [*as_list(features), *filter(None, [groups])] if features else None
    with listening(notes.append):
        if file is None:
            require_file([*options, *["format"] * bool(reader)], read_cohort)
            X, y = load_gbsg2()
            record_provenance(X, by_cell=True)
            source = "the GBSG2 breast-cancer trial; the event is recurrence or death, in days."
        elif reader and (reader.params or reader.name not in ("table", "gdc")):
            X, y = _read_format(reader, file, horizon, wanted, domains, options)
            source = f"{file.name}, read as {reader.name}."
            tell(*[_UNLISTED] * (not wanted))
        elif reader.name == "gdc" if reader else "sheet" not in options and is_gdc(file):
            if ignored := ", ".join(map(argument, options)):
                tell(Note("ignored", f"Ignored {ignored}: a GDC file needs none."))
            named = {plain(name) for name in wanted or [groups] if name}
            X, y, source = _read_gdc(file, named, keep_censoring_predictors)
        else:
            tell(*[_UNLISTED] * (not wanted))
            X, y = _read_table(file, horizon, groups, features=wanted, domains=domains, **options)
            source = f"{file.name}; the event is given by {options['event']!r}."
            source += worded(" Times run from {start} to {end}, in days for dates.") * (
                "end" in options
            )
            wanted = None
    tell(*(notes := [Note("source", f"Data: {source}"), *notes]))
    if wanted:
        X = X[list(dict.fromkeys(find_columns(X, wanted, "The cohort")))]
    units = None
    if groups:
        (name,) = find_columns(X, [groups], "The cohort")
        units, X = X[name], X.drop(columns=name)
        if X.columns.empty:
            raise ValueError(f"{name!r} forms the groups, so no feature is left. List others.")
    return Reading(X, y, THREE_YEARS if horizon is None else horizon, units, notes)


def features_named(X: pd.DataFrame, names: Any) -> list[str] | None:
    """Return some features as the table spells them."""
    return None if names is None else find_columns(X, as_list(names), "The list of features")


def _read_format(
    reader: Spec, file: Path, horizon: Any, wanted: Any, domains: Any, options: dict[str, Any]
) -> tuple[pd.DataFrame, Any]:
    if horizon is None and reader.name != "gdc":
        needs = worded("needs {horizon}, in the unit of the file's times.")
        raise ValueError(f"{argument('format')} {reader.name} {needs}")
    given = {"features": wanted, "domains": domains}
    taken = {k: value for k, value in given.items() if value is not None and leaves_open(reader, k)}
    found = read_with(reader, file, options | taken)
    if not (isinstance(found, tuple) and len(found) == 2 and isinstance(found[0], pd.DataFrame)):
        raise ValueError(
            f"A study needs a table and an outcome, but the reader {reader.name} returned "
            f"{type(found).__name__}."
        )
    if provenance(found[0]).by_cell is None:
        record_provenance(found[0], by_cell="domains" in taken)
    return found


def _read_gdc(file: Path, named: set[str], calendar: bool) -> tuple[pd.DataFrame, Any, str]:
    calendar, treatment = calendar or bool(named & set(CALENDAR)), bool(named & set(TREATMENT))
    offered = GDC_BASELINE + CALENDAR + TREATMENT
    if others := sorted(named - set(offered)):
        raise ValueError(
            f"A GDC file offers the paper's features, and {listing(others)} is not one of them: "
            f"{listing(offered, len(offered))}."
        )
    source = f"{file.name}, a GDC clinical file; the event is death, in days."
    if not calendar:
        source += f" {listing(CALENDAR)} are left out, as calendar columns predict censoring."
    if not treatment:
        source += " Treatments are left out because they are not known at diagnosis."
    if not (calendar and treatment):
        source += worded(" {features} can name them.")
    return *read_gdc(file, calendar=calendar, treatment=treatment), source


def _read_table(file: Path, horizon: Any, groups: Any, **options: Any) -> tuple[pd.DataFrame, Any]:
    needed = ["time"] * (not options.keys() & {"start", "end"}) + ["event"]
    if absent := [name for name in needed if name not in options] + ["horizon"] * (horizon is None):
        how: Any = {name: options.get(name) for name in ("sheet", "encoding")}
        columns = TextFile(file, head=True, **how).widest_header()
        raise ValueError(
            f"{file.name} is not a GDC file, so it needs {' and '.join(map(argument, absent))}. "
            f"Its columns are {listing(columns, 40)}."
            + worded(" For dates, give {start} and {end} in place of {time}.")
            * ("time" in absent)
        )
    if groups:
        # Grouping by patient is what allows several rows for one, so that column is not merged on.
        if plain(options.get("patient_id")) == plain(groups):
            del options["patient_id"]
        options["categorical"] = [*options.get("categorical", ()), groups]
    return read_table(file, **options)
