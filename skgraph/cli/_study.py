"""The ``study`` subcommand."""

import tempfile
import time
import warnings
from argparse import Namespace
from numbers import Real
from typing import Any

import joblib
import pandas as pd

from .._text import plain
from .._validation import check_count, listing
from ..datasets._cells import TextFile, find_columns
from ..datasets._cohorts import load_gbsg2
from ..datasets._gdc import BASELINE, CALENDAR, TREATMENT, is_gdc, read_gdc
from ..datasets._table import read_table
from ..registry import components
from ..study._checkpoint import discard
from ..study._fit import stream
from ..study._plan import PAPER_PRIVACY
from ..study._run import privacy_study
from ..survival._split import SurvivalKFold
from ._cluster import cluster
from ._formats import leaves_open, read_with

_THREE_YEARS = 1096
# Each worker holds its own copy of torch.
_MOST_WORKERS = 8
_CHECKPOINT = ".finished-fits"
_TABLE_FLAGS = ("time", "event", "event_values", "id", "categorical", "na_values", "decimal")


def run(args: Namespace) -> int:
    """Read the cohort, run the study, print it and write its files."""
    for flag, least in (("folds", 2), ("repeats", 1), ("seed", 0)):
        check_count(f"--{flag}", getattr(args, flag), least)
    if args.jobs == 0:
        raise ValueError("--jobs must be a number of processes, or -1 for every core.")
    # Now, or a plugin's warning would be recorded among the notes on the data.
    components()
    with warnings.catch_warnings(record=True) as caught:
        X, y, source = _read(args)
    notes = [source, *(str(warning.message) for warning in caught)]
    for note in notes:
        warnings.warn(note, stacklevel=1)
    groups = None
    if args.groups:
        (name,) = find_columns(X, [args.groups], "The cohort")
        groups, X = X[name], X.drop(columns=name)
        if X.columns.empty:
            raise ValueError(f"{name!r} forms the groups, so no feature is left. List others.")
    privacy = _privacy(args, X)
    # Find out now, not after the fits, if the results have nowhere to go.
    args.out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=args.out).close()

    started = time.time()
    with cluster(args.scheduler):
        study = privacy_study(
            X,
            y,
            horizon=_THREE_YEARS if args.horizon is None else args.horizon,
            models=args.models,
            privacy=privacy,
            cv=SurvivalKFold(
                args.folds, n_repeats=args.repeats, random_state=stream(args.seed, "folds")
            ),
            groups=groups,
            keep_censoring_predictors=args.keep_censoring_predictors,
            n_jobs=args.jobs or (-1 if args.scheduler else min(joblib.cpu_count(), _MOST_WORKERS)),
            checkpoint=args.out / _CHECKPOINT,
            random_state=args.seed,
            verbose=not args.quiet,
        )
    study.notes[1:1] = notes
    # A full disk must not cost the table, nor a closed pipe the files.
    try:
        study.write(args.out)
    finally:
        print(study)
    print(f"\nWrote results.csv, auc.png and study.json to {args.out}")
    if study.results["error"].notna().any():
        return 1
    discard(args.out / _CHECKPOINT, started)
    return 0


def _read(args: Namespace) -> tuple[pd.DataFrame, Any, str]:
    """Return the features, with the column of groups among them; the outcome; and their source."""
    wanted = args.features and [*args.features, *filter(None, [args.groups])]
    flags = {
        f"--{flag.replace('_', '-')}": ("patient_id" if flag == "id" else flag, getattr(args, flag))
        for flag in _TABLE_FLAGS
        if getattr(args, flag)
    }
    reader = args.format
    if args.file is None:
        if flags or reader:
            flag = next(iter(flags), "--format")
            raise ValueError(f"{flag} describes a file, but no FILE was given.")
        X, y = load_gbsg2()
        source = "Data: the GBSG2 breast-cancer trial; the event is recurrence or death, in days."
    elif reader and (reader.params or reader.name not in ("table", "gdc")):
        if wanted and leaves_open(reader, "features"):
            flags["--features"] = ("features", wanted)
        X, y, source = _read_format(args, flags)
    elif reader.name == "gdc" if reader else is_gdc(args.file):
        if flags:
            warnings.warn(f"Ignored {', '.join(flags)}: a GDC file needs none.", stacklevel=1)
        X, y, source = _read_gdc(args, {plain(name) for name in wanted or [args.groups] if name})
    else:
        source = f"Data: {args.file.name}; the event is given by {args.event!r}."
        if not wanted:
            source += " With no --features, every other column is taken to be known at baseline."
        return *_read_table(args, wanted), source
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
    source = f"Data: {args.file.name}, read as {name}."
    if not args.features:
        source += " With no --features, every column it gives is taken to be known at baseline."
    return found[0], found[1], source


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


def _read_table(args: Namespace, features: list[str] | None) -> tuple[pd.DataFrame, Any]:
    if absent := [flag for flag in ("time", "event", "horizon") if getattr(args, flag) is None]:
        raise ValueError(
            f"{args.file.name} is not a GDC file, so it needs --{' and --'.join(absent)}. Its "
            f"columns are {listing(TextFile(args.file).widest_header(), 40)}."
        )
    # Grouping by patient is what allows several rows for one, so that column is not merged on.
    patient_id = args.id if args.id and plain(args.id) != plain(args.groups) else "auto"
    return read_table(
        args.file,
        time=args.time,
        event=args.event,
        features=features,
        event_values=args.event_values,
        patient_id=patient_id,
        categorical=[*(args.categorical or ()), *filter(None, [args.groups])],
        na_values=args.na_values or (),
        decimal=args.decimal,
    )


def _privacy(args: Namespace, X: pd.DataFrame) -> dict[str, dict[str, Any]]:
    privacy: dict[str, dict[str, Any]] = {}
    for given in args.privacy or [PAPER_PRIVACY]:
        for method, params in given.items():
            is_repeated = sum(method in other for other in args.privacy or []) > 1
            if (key := _variant(method, params) if is_repeated else method) in privacy:
                raise ValueError(f"--privacy names {method} twice. List all its levels in one.")
            privacy[key] = dict(params)
    noised = [params for key, params in privacy.items() if key.partition(":")[0] == "laplace"]
    if (args.noise or args.noise_columns) and not noised:
        raise ValueError("--noise and --noise-columns need --privacy laplace:epsilon=LEVELS.")
    for params in noised:
        for flag, name in (("noise", "noise"), ("noise_columns", "columns")):
            if getattr(args, flag) and name in params:
                raise ValueError(f"--privacy and --{flag.replace('_', '-')} both set {name}.")
        if args.noise:
            params["noise"] = args.noise
        if args.noise_columns == ["all"]:
            params["columns"] = None
        elif args.noise_columns:
            params["columns"] = find_columns(X, args.noise_columns, "The cohort")
    return privacy


def _variant(method: str, params: dict[str, Any]) -> str:
    """Name a method that is given more than once by what sets it apart."""
    own = [
        f"{name}={value}"
        if isinstance(value, Real) or str(value).isidentifier()
        else f"{name}={value!r}"
        for name, value in params.items()
        if name not in ("k", "epsilon")
    ]
    return ":".join([method, *own])
