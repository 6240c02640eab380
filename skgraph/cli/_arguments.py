"""The command's arguments. This module imports only the standard library."""

import argparse
import csv
from importlib.metadata import version
from pathlib import Path
from typing import Any


def _list(text: str) -> list[str]:
    return [item.strip() for item in next(csv.reader([text])) if item.strip()]


def _privacy(text: str) -> dict[str, dict[str, list[float]]]:
    if text == "none":
        return {}
    method, _, assignment = text.partition(":")
    parameter, _, values = assignment.partition("=")
    try:
        levels = [int(value) if value.isdigit() else float(value) for value in values.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected none, or a method and its levels such as k-anonymity:k=3,9, got {text!r}"
        ) from None
    return {method: {parameter: levels}}


def parser() -> argparse.ArgumentParser:
    """Build the parser."""
    main = argparse.ArgumentParser(
        prog="skgraph", description="Survival prediction on patient graphs under privacy."
    )
    main.add_argument("--version", action="version", version=f"skgraph {version('skgraph')}")
    study = main.add_subparsers(dest="command", required=True).add_parser(
        "study",
        help="measure what privacy costs each model",
        description="Cross-validate each model at each level of privacy. This is a simulation for "
        "someone who holds the raw data. Lists are separated by commas.",
        # An abbreviation that works today would break when a later flag shares its start.
        allow_abbrev=False,
    )
    columns: dict[str, Any] = {"type": _list, "metavar": "COLS"}
    values: dict[str, Any] = {"type": _list, "metavar": "VALUES"}

    add = study.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="CSV, TSV or GDC file (default: GBSG2)")
    add("--time", metavar="COL", help="time to the event or to the end of follow-up")
    add("--event", metavar="COL", help="status: 1/0, yes/no or dead/alive")
    add(
        "--horizon",
        type=float,
        metavar="T",
        help="predict the event by this time (for GDC and GBSG2, 1096 days unless given)",
    )
    add(
        "--out",
        type=Path,
        default=Path("skgraph-study"),
        metavar="DIR",
        help="folder for results.csv, auc.png and study.json (default: %(default)s)",
    )

    add = study.add_argument_group("reading the file").add_argument
    add("--features", **columns, help="the columns known at baseline (default: all the rest)")
    add("--event-values", **values, help="the statuses that count as the event")
    add("--id", metavar="COL", help="identifies patients (default: a name such as patient_id)")
    add("--categorical", **columns, help="codes that look like numbers")
    add("--na-values", **values, help="more markers of a missing value, as --na-values=-9,999")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")

    add = study.add_argument_group("the study").add_argument
    add(
        "--models",
        type=_list,
        metavar="NAMES",
        help="such as logistic,knowledge+hinsage (default: survival-forest, random-forest, mlp, "
        "knowledge+hinsage, snf+graphsage, cosine+graphsage)",
    )
    add(
        "--privacy",
        type=_privacy,
        action="append",
        metavar="METHOD:PARAM=LEVELS",
        help="may be repeated; none for no privacy alone (default: k-anonymity:k=3,9,30 and "
        "laplace:epsilon=2,1,0.5,0.1)",
    )
    add(
        "--noise-columns",
        **columns,
        help="the columns that get noise, or all (default: the numeric ones, or all if none is)",
    )
    add("--noise", choices=["both", "fit"], help="noise test rows too (both, the default) or not")
    add(
        "--keep-censoring-predictors",
        action="store_true",
        help="keep columns that predict censoring, although they flatter the scores",
    )
    add("--groups", metavar="COL", help="keep rows with the same value in one fold")
    add("--folds", type=int, default=5, metavar="N", help="default: %(default)s")
    add("--repeats", type=int, default=1, metavar="N", help="of the folds (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add("--jobs", type=int, metavar="N", help="worker processes (default: one a core, up to 8)")
    add("--quiet", action="store_true", help="show no progress bar")
    return main
