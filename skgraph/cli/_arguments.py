"""The command's arguments. This module imports nothing heavy."""

import argparse
import functools
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ._analysis_arguments import analyse, curve
from ._flags import (
    CODES,
    COLUMNS,
    DICTIONARY,
    HIDDEN_ROWS,
    ID,
    LEVEL_CHOSEN,
    OUTCOME,
    TRUST,
    VALUES,
    WHERE,
    AddParser,
    cohort_flags,
    file_flags,
    history_flags,
    ledger_flags,
    model_list,
    outcome_flags,
    privacy_spec,
    share,
    spec,
    times,
)
from ._history_arguments import embed, evaluate, similar

_ACCEPT_SHIFT: dict[str, Any] = {
    **COLUMNS,
    "help": "columns whose values are right, although they lie apart from those of training",
}
_GROUPS: dict[str, Any] = {
    "metavar": "COL",
    "help": "names each row's patient, if a patient has several rows",
}
_SEED: dict[str, Any] = {"dest": "random_state", "type": int, "default": 0, "metavar": "N"}
_CONFIGURATION = """\
A configuration gives every column a role (docs/reference/release.md has the rest)::

  cohort = "breast"
  ledger = "ledger.sqlite"
  # dictionary = "dictionary.csv"

  [roles]
  identifier = ["patient_id"]
  drop = ["notes"]
  protected = ["age", "sex", "stage"]
  sensitive = ["status"]
  unprotected = ["days"]

  [method]
  name = "k-anonymity"
  k = 10
  l_diversity = 2
"""


def parser() -> argparse.ArgumentParser:
    """Build the parser."""
    main = argparse.ArgumentParser(
        prog="skgraph",
        description="Survival prediction under privacy, and vectors from patient histories.",
    )
    main.add_argument("--version", action="version", version=f"skgraph {version('skgraph')}")
    commands = main.add_subparsers(dest="command", required=True)
    # Each command's arguments, and the module that has its function run_NAME.
    for add_command, module in (
        (_dictionary, "._releases"),
        (_study, "._study"),
        (_fit, "._prediction"),
        (_predict, "._prediction"),
        (_validate, "._prediction"),
        (curve, "._analysis"),
        (analyse, "._analysis"),
        (_release, "._releases"),
        (_audit, "._releases"),
        (_ledger, "._releases"),
        (embed, "._embedding"),
        (evaluate, "._embedding"),
        (similar, "._embedding"),
        (_plugins, "._plugins"),
    ):
        # An abbreviation that works today would break when a later flag shares its start.
        add_command(functools.partial(commands.add_parser, allow_abbrev=False))
        command = commands.choices[add_command.__name__.removeprefix("_")]
        command.set_defaults(module=module, flags=_flags_of(command))
    return main


def _flags_of(command: argparse.ArgumentParser) -> dict[str, str]:
    """Return the flag that sets each argument, so that messages can name it."""
    flags = {}
    for action in command._actions:
        long = [flag for flag in action.option_strings if flag.startswith("--")]
        flags[action.dest] = " or ".join(long) or action.dest
    return flags


def _dictionary(add_parser: AddParser) -> None:
    add = add_parser(
        "dictionary",
        help="draft a data dictionary, to edit in a spreadsheet",
        description="Write a row for each column of a table: its type, label, unit, range, coded "
        "values and markers of missing. What looks like a code or a placeholder gets a note. A "
        "REDCap data dictionary is converted.",
    ).add_argument
    add("file", type=Path, metavar="FILE", help="a table in any format that skgraph reads")
    add(
        "--out",
        type=Path,
        default="skgraph-dictionary.csv",
        metavar="FILE.csv",
        help="a new file (default: %(default)s)",
    )
    add("--na-values", **VALUES, default=[], help="more markers of a missing value")
    add("--where", **WHERE)
    file_flags(add)


def _study(add_parser: AddParser) -> None:
    study = add_parser(
        "study",
        help="measure what privacy costs, and recommend what to hand over",
        description="Cross-validate each model at each level of privacy. This is a simulation for "
        "someone who holds the raw data. Lists are separated by commas. skgraph plugins lists the "
        "names, and each takes parameters as NAME:PARAM=VALUE:PARAM=VALUE.",
    )
    cohort_flags(study)
    study.add_argument(
        "--out",
        type=Path,
        default=Path("skgraph-study"),
        metavar="DIR",
        help="folder for report.html, recommended.toml and the figures (default: %(default)s)",
    )

    add = study.add_argument_group("the study").add_argument
    add(
        "--preset",
        choices=["decision", "paper"],
        help="decision (default) scores what each method would hand over, on all the features; "
        "paper has the models and grid of Fedeli and others, and also scores protected test rows",
    )
    add(
        "--epsilon",
        type=float,
        metavar="E",
        help="fix epsilon before the study looks at the data: every private method is tried at "
        "this level alone",
    )
    add(
        "--max-loss",
        type=share,
        default="3%",
        metavar="SHARE",
        help="how much of the AUC the recommendation may give up, as 3%% or 0.03 (default: 3%%)",
    )
    add(
        "--models",
        type=model_list,
        metavar="NAMES",
        help="such as logistic:C=1,knowledge:relations=[stage,sex]+hinsage (default: "
        "logistic, cox, survival-forest, knowledge+hinsage-survival; or the paper's six)",
    )
    add(
        "--privacy",
        type=privacy_spec,
        action="append",
        metavar="METHOD:PARAM=LEVELS",
        help="may be repeated, and take more :PARAM=VALUE; none for no privacy alone (default: "
        "the preset's), as in synthetic:epsilon=2,1 or k-anonymity:k=5,20",
    )
    add(
        "--noise-columns",
        **COLUMNS,
        help="the columns that get noise, or all (the paper preset takes the numeric ones)",
    )
    add(
        "--view",
        dest="views",
        action="append",
        metavar="COLS|FILE",
        help="a view for snf: features, or a file of more columns, or of vectors from embed; "
        "may be repeated",
    )
    add(
        "--labels",
        type=Path,
        metavar="FILE",
        help="with histories as FILE: each patient_id, their index_time and the outcome's columns",
    )
    add("--noise", choices=["both", "fit"], help="with --preset paper: fit noises no test row")
    add("--tune", action="store_true", help="search a small grid inside each fold; much slower")
    add("--subgroups", **COLUMNS, help="features to score apart by (default: up to six)")
    add("--groups", metavar="COL", help="keep rows with the same value in one fold")
    add("--folds", type=int, metavar="N", help="default: 5, or with --labels the dataset's split")
    add("--repeats", type=int, default=1, metavar="N", help="of the folds (default: %(default)s)")
    add("--seed", **_SEED, help="default: %(default)s")
    add("--jobs", type=int, metavar="N", help="worker processes (default: one a core, up to 8)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, which gets the raw rows")
    add("--quiet", action="store_true", help="show no progress bar")
    add("--verbose", action="store_true", help="print the tables and every note, as in the report")


def _fit(add_parser: AddParser) -> None:
    fit = add_parser(
        "fit",
        help="fit one model to every patient, and save it",
        description="Fit a model of the risk by a horizon, or of a yes-or-no outcome, for skgraph "
        "predict. FILE is a table of patients; or histories, as a table of events or a dataset's "
        "folder. It measures no accuracy: skgraph study and skgraph evaluate do.",
    )
    cohort_flags(fit)
    fit.add_argument("--outcome", **OUTCOME)
    fit.add_argument("--groups", **_GROUPS)
    add = history_flags(fit)
    add(
        "--embedder",
        metavar="FILE|NAME",
        help="a model from skgraph embed, which stays as it is; or one to train, such as counts "
        "(default: gki)",
    )
    add("--epochs", type=int, metavar="N", help="0 for the untrained control (default: by size)")
    add("--trust", **TRUST)
    add("--quiet", action="store_true", help="show no progress bar")
    add = fit.add_argument_group("the model").add_argument
    add(
        "--out",
        type=Path,
        default="skgraph-model.skops",
        metavar="FILE",
        help="default: %(default)s",
    )
    add(
        "--model",
        default="logistic",
        metavar="NAME",
        help="as in a study; or private-vectors, after an --embedder (default: %(default)s)",
    )
    add(
        "--privacy",
        type=spec,
        metavar="METHOD:PARAM=VALUE",
        help="a privacy method at one level, such as k-anonymity:k=10 (default: none)",
    )
    add("--seed", **_SEED, help="never seeds noise (default: %(default)s)")
    add("--level-chosen", **LEVEL_CHOSEN)
    ledger_flags(add)


def _predict(add_parser: AddParser) -> None:
    predict = add_parser(
        "predict",
        help="give new patients their risks",
        description="Write each row's risk by a saved model. Columns are found by name, and they "
        "and histories are read as in training. This is research software, not a medical device.",
    )
    add = predict.add_argument
    add("model", type=Path, metavar="MODEL", help="from skgraph fit, or skgraph.save")
    add("file", type=Path, metavar="FILE", help="a table of patients, or histories; no outcome")
    add("--out", type=Path, metavar="FILE.csv", help="default: print the risks")
    add("--id", **ID, help="identifies patients (default: the column that did so in the fit)")
    add("--dictionary", **DICTIONARY, help="if they are coded otherwise (default: the model's)")
    add("--na-values", **VALUES, default=[], help="beside those that skgraph fit was given")
    add("--codes", **CODES)
    add("--where", **WHERE)
    add("--accept-shift", **_ACCEPT_SHIFT)
    file_flags(add, dates=True)
    add("--trust", **TRUST)
    add = history_flags(predict)
    add("--format", type=spec, metavar="READER", help="a reader's name (default: as in the fit)")


def _validate(add_parser: AddParser) -> None:
    validate = add_parser(
        "validate",
        help="score a saved model on another cohort",
        description="Measure a saved model's discrimination, calibration and net benefit on other "
        "patients, overall and by subgroup. Their outcome must mean what it did in training.",
    )
    add = validate.add_argument
    add("model", type=Path, metavar="MODEL", help="from skgraph fit, or skgraph.save")
    add("file", type=Path, metavar="FILE", help="a table of patients or histories, with outcomes")
    add(
        "--out",
        type=Path,
        default=Path("skgraph-validation"),
        metavar="DIR",
        help="folder for report.html and the tables (default: %(default)s)",
    )
    add("--horizon", type=times, metavar="T", help="default: every time that the model predicts")
    add("--subgroups", **COLUMNS, help="columns to score apart by (default: up to six features)")
    add("--groups", **_GROUPS)
    add("--accept-shift", **_ACCEPT_SHIFT)
    add("--trust", **TRUST)
    add("--outcome", **OUTCOME)
    outcome_flags(validate)("--codes", **CODES)
    history_flags(validate)


def _release(add_parser: AddParser) -> None:
    add = add_parser(
        "release",
        help="write a protected or synthetic table, and its public record",
        description="Protect a table as a configuration says, enter it in the cohort's ledger, and"
        "\nwrite DIR/public (the table, with its dictionary and record) and DIR/steward-only.",
        epilog=_CONFIGURATION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    ).add_argument
    add("file", type=Path, metavar="FILE", help="a table with a row for each patient")
    add("--config", type=Path, required=True, metavar="FILE.toml", help="see below")
    add("--dictionary", **DICTIONARY, help="in place of the configuration's")
    add("--where", **WHERE)
    add("--hidden-rows", choices=HIDDEN_ROWS["choices"], help="in place of the configuration's")
    add("--out", type=Path, metavar="DIR", help="a new or empty folder")
    add("--dry-run", action="store_true", help="print the report; write and spend nothing")
    add("--new-ledger", action="store_true", help="start the ledger, in a first release")


def _audit(add_parser: AddParser) -> None:
    add = add_parser(
        "audit",
        help="measure k, l, t and the risk of re-identification",
        description="Measure how well any table hides its rows. Missing values are grouped "
        "together, and rows that are all * are counted apart. Lists are separated by commas.",
    ).add_argument
    columns: dict[str, Any] = {**COLUMNS, "default": []}
    add("file", type=Path, metavar="FILE", help="a table, raw or protected")
    add("--quasi-identifiers", **columns, required=True, help="what an outsider might know")
    add("--sensitive", **columns, help="what they should not learn")
    add("--id", **ID, help="identifies patients, so that each counts once")
    add("--dictionary", **DICTIONARY, help="says what each column means")
    add("--categorical", **columns, help="codes to compare exactly as they are written")
    add("--numeric", **columns, help="numbers, although they have leading zeros")
    add("--na-values", **VALUES, default=[], help="more markers of a missing value")
    add("--where", **WHERE)
    file_flags(add)
    add("--require-k", type=int, default=1, metavar="K", help="exit with 1 if k is below this")
    add("--json", action="store_true", help="print the figures as JSON")


def _ledger(add_parser: AddParser) -> None:
    add = add_parser(
        "ledger",
        help="show what each cohort has spent, or set a budget",
        description="Print a ledger's totals and entries. With --cohort and --budget, first set "
        "that cohort's total budget; the change stays on record.",
    ).add_argument
    add("file", type=Path, metavar="FILE", help="the ledger; setting a budget starts one")
    add("--cohort", metavar="NAME", help="whose budget to set")
    add("--budget", type=float, metavar="EPSILON", help="the total over all its releases")
    add("--delta", type=float, metavar="DELTA", help="the total delta, which private models need")


def _plugins(add_parser: AddParser) -> None:
    add_parser(
        "plugins",
        help="list the components, built in and from plugins",
        description="List each component with its kind and distribution, and report any plugin "
        "that has a fault. SKGRAPH_DISABLE_PLUGIN_AUTOLOAD=1 turns plugins off.",
    )
