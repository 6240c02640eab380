"""Reading the cohort that the flags of ``study`` and ``fit`` describe."""

import warnings
from argparse import Namespace
from typing import Any, NamedTuple

import pandas as pd

from .._text import plain
from .._validation import listing
from ..datasets._cells import TextFile, find_columns
from ..datasets._cohorts import load_gbsg2
from ..datasets._gdc import BASELINE, CALENDAR, TREATMENT, is_gdc, read_gdc
from ..datasets._table import read_table
from ..datasets._values import warn_holder
from ..protection._domains import BY_CELL
from ..registry import components
from ._formats import leaves_open, read_with

_THREE_YEARS = 1096
_UNLISTED = (
    "With no --features, every {} is taken to be known at baseline. One that was recorded later "
    "makes the scores too good."
)
_PASSED_ON = (
    "time",
    "event",
    "start",
    "end",
    "event_values",
    "decimal",
    "dayfirst",
    "sheet",
    "encoding",
)
_TABLE_FLAGS = (*_PASSED_ON, "id", "categorical", "na_values")


class Cohort(NamedTuple):
    """The patients, and notes on their reading that quote no cell, the first on their source."""

    X: pd.DataFrame
    y: Any
    horizon: float
    groups: pd.Series | None
    notes: list[str]
    cautions: list[str]


def horizon_of(args: Namespace) -> float:
    """Return the horizon. Reading refuses a file for which the default will not do."""
    return _THREE_YEARS if args.horizon is None else args.horizon


def read_cohort(args: Namespace, domains: dict[Any, Any] | None = None) -> Cohort:
    """Read the file, or the default cohort, and warn of what was done to it.

    With `domains`, a reader that can reads each cell by itself, and the table's attrs say so.
    """
    # Now, or a plugin's warning would be recorded among the notes on the data.
    components()
    with warnings.catch_warnings(record=True) as caught:
        X, y, source = _read(args, domains)
    for message in [source, *(warning.message for warning in caught)]:
        warnings.warn(str(message), stacklevel=1)
    notes = [getattr(warning.message, "summary", str(warning.message)) for warning in caught]
    cautions = [n for n, w in zip(notes, caught, strict=True) if getattr(w.message, "is_grave", 0)]
    groups = None
    if args.groups:
        (name,) = find_columns(X, [args.groups], "The cohort")
        groups, X = X[name], X.drop(columns=name)
        if X.columns.empty:
            raise ValueError(f"{name!r} forms the groups, so no feature is left. List others.")
    return Cohort(X, y, horizon_of(args), groups, [source, *notes], cautions)


def kept_columns(X: pd.DataFrame, args: Namespace) -> list[str] | None:
    """Return the features that --keep names."""
    return args.keep and find_columns(X, args.keep, "The list of features")


def _read(args: Namespace, domains: Any) -> tuple[pd.DataFrame, Any, str]:
    """Return the features, with the column of groups among them; the outcome; and their source."""
    wanted = args.features and [*args.features, *filter(None, [args.groups])]
    flags = {
        f"--{flag.replace('_', '-')}": ("patient_id" if flag == "id" else flag, getattr(args, flag))
        for flag in _TABLE_FLAGS
        if getattr(args, flag) not in (None, [], "")
    }
    reader = args.format
    if args.file is None:
        if flags or reader:
            flag = next(iter(flags), "--format")
            raise ValueError(f"{flag} describes a file, but no FILE was given.")
        X, y = load_gbsg2()
        X.attrs[BY_CELL] = True
        source = "Data: the GBSG2 breast-cancer trial; the event is recurrence or death, in days."
    elif reader and (reader.params or reader.name not in ("table", "gdc")):
        if wanted and leaves_open(reader, "features"):
            flags["--features"] = ("features", wanted)
        if takes_domains := domains is not None and leaves_open(reader, "domains"):
            flags["domains"] = ("domains", domains)
        X, y, source = _read_format(args, flags)
        X.attrs.setdefault(BY_CELL, takes_domains)
    elif reader.name == "gdc" if reader else not args.sheet and is_gdc(args.file):
        if flags:
            warnings.warn(f"Ignored {', '.join(flags)}: a GDC file needs none.", stacklevel=1)
        X, y, source = _read_gdc(args, {plain(name) for name in wanted or [args.groups] if name})
    else:
        source = f"Data: {args.file.name}; the event is given by {args.event!r}."
        source += " Times run from --start to --end, in days for dates." * bool(args.start)
        if not wanted:
            warn_holder(_UNLISTED.format("other column"), is_grave=True)
        return *_read_table(args, wanted, domains), source
    if wanted:
        X = X[list(dict.fromkeys(find_columns(X, wanted, "The cohort")))]
    return X, y, source


def _read_format(args: Namespace, flags: dict[str, Any]) -> tuple[pd.DataFrame, Any, str]:
    name = args.format.name
    if args.horizon is None and name != "gdc":
        raise ValueError(f"--format {name} needs --horizon, in the unit of the file's times.")
    found = read_with(args.format, args.file, flags)
    if not (isinstance(found, tuple) and len(found) == 2 and isinstance(found[0], pd.DataFrame)):
        raise ValueError(
            f"A study needs a table and an outcome, but the reader {name} returned "
            f"{type(found).__name__}."
        )
    if not args.features:
        warn_holder(_UNLISTED.format("column it gives"), is_grave=True)
    return found[0], found[1], f"Data: {args.file.name}, read as {name}."


def _read_gdc(args: Namespace, named: set[str]) -> tuple[pd.DataFrame, Any, str]:
    calendar = args.keep_censoring_predictors or bool(named & set(CALENDAR))
    treatment = bool(named & set(TREATMENT))
    offered = BASELINE + CALENDAR + TREATMENT
    if others := sorted(named - set(offered)):
        raise ValueError(
            f"A GDC file offers the paper's features, and {listing(others)} is not one of them: "
            f"{listing(offered, len(offered))}."
        )
    source = f"Data: {args.file.name}, a GDC clinical file; the event is death, in days."
    if not calendar:
        source += f" {listing(CALENDAR)} are left out, as calendar columns predict censoring."
    if not treatment:
        source += " Treatments are left out because they are not known at diagnosis."
    if not (calendar and treatment):
        source += " --features can name them."
    return *read_gdc(args.file, calendar=calendar, treatment=treatment), source


def _read_table(
    args: Namespace, features: list[str] | None, domains: Any
) -> tuple[pd.DataFrame, Any]:
    needed = ["time"] * (not args.start and not args.end) + ["event", "horizon"]
    if absent := [flag for flag in needed if getattr(args, flag) is None]:
        file = TextFile(args.file, sheet=args.sheet, encoding=args.encoding, head=True)
        raise ValueError(
            f"{file.name} is not a GDC file, so it needs --{' and --'.join(absent)}. Its columns "
            f"are {listing(file.widest_header(), 40)}."
            + " For dates, give --start and --end in place of --time."
            * ("time" in absent)
        )
    # Grouping by patient is what allows several rows for one, so that column is not merged on.
    patient_id = args.id if args.id and plain(args.id) != plain(args.groups) else "auto"
    return read_table(
        args.file,
        features=features,
        patient_id=patient_id,
        categorical=[*(args.categorical or ()), *filter(None, [args.groups])],
        na_values=args.na_values or (),
        domains=domains,
        **{flag: getattr(args, flag) for flag in _PASSED_ON},
    )
