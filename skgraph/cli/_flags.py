"""The types of value, and the flags, that subcommands share. This module imports nothing heavy."""

import argparse
import contextlib
import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any


def comma_list(text: str) -> list[str]:
    """Split a list as a CSV row, so that quotes protect a comma."""
    return [item.strip() for item in next(csv.reader([text])) if item.strip()]


def _explained(parse: Callable[[str], Any], text: str) -> Any:
    try:
        return parse(text)
    except ValueError as error:  # argparse would replace its message.
        raise argparse.ArgumentTypeError(str(error)) from None


def spec(text: str) -> str:
    """Check NAME:PARAM=VALUE."""
    from ..registry import parse_spec

    _explained(parse_spec, text)
    return text


def model_list(text: str) -> list[str]:
    """Split a list of models, whose parameters may hold commas."""
    from ..registry import split

    if ":" not in text:
        return comma_list(text)
    return [item for item in _explained(lambda text: split(text, ","), text) if item]


def privacy_spec(text: str) -> dict[str, dict[str, Any]]:
    """Read a privacy method, or none."""
    from ..registry import parse_spec

    return {} if text == "none" else dict([_explained(parse_spec, text)])


class ByColumn(argparse.Action):
    """Gather COL=VALUE into a dict, whose values have the type `const`."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: Any = None) -> None:
        name, _, text = value.partition("=")
        found = getattr(namespace, self.dest, None) or {}
        if not (name and text) or name in found:
            parser.error(f"write {flag} {self.metavar}, once for each column, not {value!r}")
        setattr(namespace, self.dest, found | {name: self.const(text)})


class _Conditions(argparse.Action):
    """Gather COL=VALUE,VALUE into a dict of lists."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: Any = None) -> None:
        name, _, text = value.partition("=")
        name = name.strip()
        values = comma_list(text)
        if not (name and values):
            parser.error(f"write {flag} COL=VALUE, as in {flag} endpoint=death, not {value!r}")
        found = getattr(namespace, self.dest, None) or {}
        setattr(namespace, self.dest, found | {name: [*found.get(name, []), *values]})


AddParser = Callable[..., argparse.ArgumentParser]
TRUST: dict[str, Any] = {
    "dest": "trusted",
    "type": comma_list,
    "default": [],
    "metavar": "TYPES",
    "help": "a plugin's types in the model, whose code you accept to run",
}
COLUMNS: dict[str, Any] = {"type": comma_list, "metavar": "COLS"}
CODES: dict[str, Any] = {
    "action": ByColumn,
    "const": Path,
    "metavar": "COL=FILE",
    "help": "a column of lists, from a file with a row for each patient and code; may be repeated",
}
DICTIONARY: dict[str, Any] = {"type": Path, "metavar": "FILE"}
HIDDEN_ROWS: dict[str, Any] = {
    "choices": ["keep", "drop"],
    "help": "whether a workbook's hidden rows count",
}
ID: dict[str, Any] = {"dest": "patient_id", "metavar": "COL"}
LEVEL_CHOSEN: dict[str, Any] = {
    "choices": ["unknown", "in-advance", "from-data"],
    "help": "whether epsilon was fixed before the data were seen; the output says so",
}
OUTCOME: dict[str, Any] = {
    "metavar": "COL",
    "help": "a yes-or-no outcome, in place of --time and --event (default for MEDS: boolean_value)",
}
VALUES: dict[str, Any] = {"type": comma_list, "metavar": "VALUES"}
WHERE: dict[str, Any] = {
    "action": _Conditions,
    "metavar": "COL=VALUE",
    "help": "keep only the rows with this value, or with one of several; may be repeated",
}


def file_flags(add: Callable[..., Any], dates: bool = False) -> None:
    """Add the flags that settle what a file does not show."""
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add("--sheet", metavar="NAME", help="of a workbook, if several have the columns")
    add("--hidden-rows", **HIDDEN_ROWS)
    add("--encoding", metavar="NAME", help="such as cp1251 (default: Unicode or Windows-1252)")
    if dates:
        add(
            "--dayfirst",
            action=argparse.BooleanOptionalAction,
            help="whether 01/02/2024 is in February, if no date shows it",
        )


def history_flags(command: argparse.ArgumentParser) -> Callable[..., Any]:
    """Add the flags that only histories need. Return what adds more of them."""
    add = command.add_argument_group("with histories as FILE").add_argument
    add("--labels", type=Path, metavar="PATH", help="a row for each patient_id and index_time")
    add(
        "--patients", type=Path, metavar="FILE", help="for events: patient_id, sex, age, index_time"
    )
    dataset_flags(add)
    return add


def dataset_flags(add: Callable[..., Any]) -> None:
    """Add the flags of the readers of a dataset's folder."""
    add(
        "--index-time",
        metavar="WHEN",
        help="for a folder: last_visit (the default), none for the whole history, or a date",
    )
    add(
        "--kinds",
        **COLUMNS | {"metavar": "NAMES"},
        help="for meds: keep these, as in DIAGNOSIS,PROCEDURE",
    )
    add("--admission", metavar="CODE", help="for meds: how the codes that start a visit begin")


def ledger_flags(add: Callable[..., Any]) -> None:
    """Add the flags that charge a ledger."""
    add("--ledger", type=Path, metavar="FILE", help="charge this ledger before writing")
    add("--cohort", metavar="NAME", help="whose budget in that ledger; skgraph ledger sets one")


def share(text: str) -> float:
    """Read 3% or 0.03. A bare 3 could be meant either way."""
    with contextlib.suppress(ValueError):
        value = float(text.strip().removesuffix("%"))
        if "%" in text:
            value /= 100
        if 0 <= value < 1:
            return value
    raise argparse.ArgumentTypeError(f"write a share such as 3% or 0.03, not {text!r}")


def times(text: str) -> float | list[float]:
    """Read one time, or several in any order."""
    try:
        found = sorted({float(item) for item in text.split(",")})
    except ValueError:
        raise argparse.ArgumentTypeError(f"write times such as 365,1096, not {text!r}") from None
    return found if len(found) > 1 else found[0]


def cohort_flags(command: argparse.ArgumentParser) -> None:
    """Add the flags that describe a table of patients to learn from."""
    add = command.add_argument
    add(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="text, Excel, Parquet, Stata, SAS, SPSS or R; or from GDC, cBioPortal or CDISC "
        "(default: GBSG2)",
    )
    add(
        "--horizon",
        type=times,
        metavar="T",
        help="predict the event by this time, or by several; in days for dates (GDC and GBSG2: "
        "1096 unless given)",
    )
    add = outcome_flags(command)
    add("--features", **COLUMNS, help="the columns known at baseline (default: all the rest)")
    add("--categorical", **COLUMNS, help="codes that look like numbers")
    add("--numeric", **COLUMNS, help="numbers that look like codes, or have leading zeros")
    add("--lists", **COLUMNS, help="columns whose cells hold several codes, as TP53;KRAS")
    add("--codes", **CODES)
    meaning = "that column's hierarchy, with the columns code and parent; may be repeated"
    add("--ontology", dest="parents", **CODES | {"help": meaning})

    add = command.add_argument_group("the checks before fitting").add_argument
    add("--keep", **COLUMNS, help="features to keep, although a check would leave them out")
    add(
        "--keep-censoring-predictors",
        action="store_true",
        help="keep columns that predict censoring, although they flatter the scores",
    )


def either_outcome_flags(add: Callable[..., Any]) -> None:
    """Add the flags that find a yes-or-no or a censored outcome among labels or patients."""
    add("--outcome", **OUTCOME)
    _time_flags(add)
    _status_flags(add)


def _time_flags(add: Callable[..., Any]) -> None:
    add("--time", metavar="COL", help="time to the event or to the end of follow-up")
    add("--event", metavar="COL", help="status: 1/0, yes/no or dead/alive")
    add("--start", metavar="COL", help="in place of --time, the date on which follow-up starts")
    add("--end", **COLUMNS, help="the date on which it ends; of several, a patient's first")


def _status_flags(add: Callable[..., Any]) -> None:
    add("--event-values", **VALUES, help="the statuses that count as the event")
    add("--competing-values", **VALUES, help="those that rule it out, as death does a relapse")
    add(
        "--entry",
        metavar="COL",
        help="for late entry: when each patient came under observation; or none",
    )


def outcome_flags(command: argparse.ArgumentParser) -> Callable[..., Any]:
    """Add the flags that find each patient's outcome in a file. Return what adds more of them."""
    _time_flags(command.add_argument)

    add = command.add_argument_group("reading the file").add_argument
    add("--format", type=spec, metavar="READER", help="a reader's name (default: by its columns)")
    add("--dictionary", **DICTIONARY, help="says what each column means; see skgraph dictionary")
    add("--endpoint", metavar="NAME", help="of an ADTTE or cBioPortal file, such as OS or PFS")
    _status_flags(add)
    add("--id", **ID, help="identifies patients (default: a name such as patient_id)")
    add("--where", **WHERE)
    add("--na-values", **VALUES, help="more markers of a missing value, as --na-values=-9,age=999")
    add("--real-values", **VALUES, help="numbers such as 999 that are values, and no placeholders")
    file_flags(add, dates=True)
    return add
