"""What repeats a study, and reads its file alike for a release. None of it is a patient's cell."""

import csv
import io
import os
import re
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..cohort import is_plain_table
from ..dictionary import as_dictionary, entries_of, flat_values
from ..files import find_columns, is_path, open_table
from ..readers import identifiers_by_name, named_entry
from ..utils import as_list

# The arguments that have a flag, by the kind of value that it takes.
_WORDS = ["time", "event", "start", "format", "endpoint", "entry", "patient_id", "groups"]
_WORDS += ["decimal", "sheet", "hidden_rows", "encoding"]
_LISTS = ["end", "event_values", "competing_values", "na_values", "real_values", "categorical"]
_LISTS += ["numeric", "lists", "keep"]
_FILES = ["codes", "parents"]
_SWITCHES = ["dayfirst", "keep_censoring_predictors"]
_FLAGS = {"patient_id": "--id", "parents": "--ontology"}
# Those of a release's configuration, under [reading].
_READING = ["categorical", "numeric", "na_values", "real_values", "decimal", "sheet", "encoding"]
_READING += ["where", "hidden_rows"]
# How Python prints a class, a function and any other object, such as a layer or a callback.
_CLASS, _OBJECT = r"<class '([\w.<>]+)'>", r"<([\w.<>]+) object at 0x\w+>"
_FUNCTION = r"<function ([\w.<>]+) at 0x\w+>"


def python_call(X: Any, arguments: Mapping[str, Any]) -> str:
    """Return a call of ``privacy_study``. What cannot be written out stands as ``...``."""
    words = [_literal(X)] if X is None or is_path(X) else ["X", "y"]
    words += [f"{name}={_literal(value, name)}" for name, value in arguments.items()]
    return "skgraph.privacy_study(\n" + "".join(f"    {word},\n" for word in words) + ")"


def _literal(value: Any, name: Any = None) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if _may_list_data(value, name):
        return "..."
    if is_path(value):
        return repr(os.fspath(value))
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_literal(value[key], key)}" for key in value) + "}"
    if isinstance(value, list | tuple | range | np.ndarray):
        items = ", ".join(map(_literal, value))
        return f"({items},)" if isinstance(value, tuple) and items else f"[{items}]"
    if value is None or isinstance(value, Real):
        return repr(value)
    is_plain = hasattr(value, "get_params") or hasattr(value, "get_n_splits")
    if is_plain and "array(" not in repr(value) and "hierarchies" not in repr(value):
        return _as_code(" ".join(repr(value).split()))
    return "..."


def _as_code(text: str) -> str:
    """Write the classes, functions and objects among an estimator's parameters by their names."""
    text = re.sub(_OBJECT, r"\1(...)", text)
    text = re.sub(_CLASS, r"\1", re.sub(_FUNCTION, r"\1", text))
    return re.sub(r"[\w.]*<locals>\.", "", text).replace("<lambda>", "...")


def _may_list_data(value: Any, name: Any) -> bool:
    """Tell whether an argument can have an entry for each patient, or for each value of theirs."""
    if name in ("cv", "groups"):
        return pd.api.types.is_list_like(value)
    if name in _FILES:
        return not _are_files(value)
    return name == "hierarchies"


def _are_files(by_column: Mapping[Any, Any] | None) -> bool:
    return all(map(is_path, (by_column or {}).values()))


def describe_file(file: Path, X: pd.DataFrame, given: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the file's name and flags; and for a plain table, its outcome and its columns.

    Return None if no command can read it with the arguments that were `given`.
    """
    options = {name: value for name, value in given.items() if value is not None}
    options.pop("features", None)  # A recommendation lists those that passed the checks.
    dictionary = options.pop("dictionary", None)
    has_flags = options.keys() <= {*_WORDS, *_LISTS, *_FILES, *_SWITCHES, "where"}
    has_files = all(_are_files(options.get(name)) for name in _FILES)
    if not (has_flags and has_files and (dictionary is None or is_path(dictionary))):
        return None
    if "patient_id" in given and given["patient_id"] is None:
        return None
    # As lists of text, which is how the command gives them.
    for name in options.keys() & _LISTS:
        options[name] = list(map(str, flat_values(options[name])))
    if "where" in options:
        where = options["where"]
        options["where"] = {column: list(map(str, as_list(where[column]))) for column in where}
    found: dict[str, Any] = {"name": file.as_posix(), "flags": _flags(options)}
    if dictionary is not None:
        found["dictionary"] = Path(dictionary).as_posix()
    if not (options.keys() >= {"time", "event"} and is_plain_table(file, options)):
        return found

    roles = ["time", "event", "entry"] if named_entry(options.get("entry")) else ["time", "event"]
    ends = [options[role] for role in roles]
    how = {key: options[key] for key in ("sheet", "encoding") if key in options}
    names = open_table(file, ends, whole=False, **how).header(ends).names
    outcome = dict(zip(roles, find_columns(names, ends, file.name), strict=True))
    entries = entries_of(as_dictionary(dictionary))
    declared = [entry.name for entry in entries if entry.type == "identifier"]
    keys = [X.index.name, options.get("patient_id"), *declared, *identifiers_by_name(names)]
    unused = [key for key in keys if key in names and key not in X and key not in outcome.values()]
    statuses = {key: options[key] for key in ("event_values", "competing_values") if key in options}
    return found | {
        "columns": list(dict.fromkeys(names)),
        "identifiers": unused[:1],
        "outcome": outcome | statuses,
        "reading": {key: options[key] for key in _READING if key in options},
    }


def _flags(options: dict[str, Any]) -> list[str]:
    flags = []
    for name, value in sorted(options.items()):
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        if name in _WORDS:
            flags.append(f"{flag}={value}")
        elif name in _LISTS:
            flags.append(f"{flag}={_listed(value)}")
        elif name in _FILES:
            flags += [f"{flag}={column}={Path(path).as_posix()}" for column, path in value.items()]
        elif name == "where":
            flags += [f"{flag}={column}={_listed(values)}" for column, values in value.items()]
        elif value:
            flags.append(flag)
        elif name == "dayfirst":
            flags.append("--no-dayfirst")
    return flags


def _listed(values: list[str]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(values)
    return text.getvalue()
