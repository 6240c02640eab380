"""The ``study`` subcommand."""

import shlex
import tempfile
import time
from argparse import Namespace
from numbers import Real
from typing import Any

import joblib
import pandas as pd

from .._validation import check_count
from ..datasets._cells import file_hash, find_columns
from ..study._checkpoint import discard
from ..study._fit import stream
from ..study._plan import PAPER_PRIVACY
from ..study._run import privacy_study
from ..survival._split import SurvivalKFold
from ._cluster import cluster
from ._cohort import kept_columns, read_cohort

# Each worker holds its own copy of torch.
_MOST_WORKERS = 8
_CHECKPOINT = ".finished-fits"


def run(args: Namespace) -> int:
    """Read the cohort, run the study, print it and write its files."""
    for flag, least in (("folds", 2), ("repeats", 1), ("seed", 0)):
        check_count(f"--{flag}", getattr(args, flag), least)
    if args.jobs == 0:
        raise ValueError("--jobs must be a number of processes, or -1 for every core.")
    X, y, horizon, groups, notes, cautions = read_cohort(args)
    privacy = _privacy(args, X)
    # Find out now, not after the fits, if the results have nowhere to go.
    args.out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=args.out).close()

    started = time.time()
    with cluster(args.scheduler):
        study = privacy_study(
            X,
            y,
            horizon=horizon,
            models=args.models,
            privacy=privacy,
            cv=SurvivalKFold(
                args.folds, n_repeats=args.repeats, random_state=stream(args.seed, "folds")
            ),
            groups=groups,
            tune=args.tune,
            keep=kept_columns(X, args),
            subgroups=args.subgroups and find_columns(X, args.subgroups, "The list of features"),
            keep_censoring_predictors=args.keep_censoring_predictors,
            n_jobs=args.jobs or (-1 if args.scheduler else min(joblib.cpu_count(), _MOST_WORKERS)),
            checkpoint=args.out / _CHECKPOINT,
            random_state=args.seed,
            verbose=not args.quiet,
        )
    study.notes[1:1] = notes
    study.settings |= {"source": notes[0], "cautions": cautions}
    study.settings["command"] = shlex.join(["skgraph", *args.argv])
    if args.file and args.file.is_file():
        study.settings["sha256"] = file_hash(args.file)
    # A full disk must not cost the table, nor a closed pipe the files.
    try:
        study.write(args.out)
    finally:
        print(study)
    print(f"\nWrote results.csv, auc.png and study.json to {args.out}")
    print(f"The report is {args.out / 'report.html'}")
    if study.results["error"].notna().any():
        return 1
    discard(args.out / _CHECKPOINT, started)
    return 0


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
