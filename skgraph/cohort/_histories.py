"""Reading the histories to work on, whole or in parts, with the reader that suits their files."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ..containers import HISTORIES, TABLE, Histories, as_pandas
from ..dictionary import as_dictionary
from ..files import cell_by_cell, is_path
from ..guarantees import is_drafted
from ..readers import make_histories, read_labels, split_name
from ..registry import Spec, factory_of, parse_spec
from ..utils import Note, argument, listening, tell, worded
from ._named import all_options, leaves_open, parameters_of, read_with, recognised, traits_of

# Enough for a demonstration, which then takes seconds.
_GENERATED_PATIENTS = 500
_DEFAULT_READER = "events"
# The options of reading that hold for the file of labels too.
LABEL_OPTIONS = ("dayfirst", "decimal", "encoding", "hidden_rows")


def generated() -> Histories:
    """Return the histories that stand in when there is no input."""
    tell(Note("source", "Data: generated histories, as no input was given."))
    return make_histories(_GENERATED_PATIENTS, random_state=0)[0]


def names_histories(source: Any, reading: dict[str, Any]) -> bool:
    """Tell whether a source that could also be a table of patients is meant as histories."""
    if not is_path(source):
        return isinstance(source, Histories)
    if "format" in reading:
        return traits_of(parse_spec(reading["format"])).gives == HISTORIES
    is_named = bool(reading.keys() & {"patients", "index_time", "kinds", "admission"})
    return is_named or (Path(source).is_dir() and recognised(Path(source), TABLE) is None)


def read_histories(source: Any, reading: dict[str, Any], labels: Any = None) -> Histories:
    """Return the histories that `source` is or holds, with a row for each of any `labels`."""
    table = None if labels is None else labels_table(labels, reading)
    if source is None:
        histories = generated()
    elif is_path(source):
        reader = history_reader(Path(source), reading)
        options = _options(reader, reading, labels)
        histories = _checked(read_with(reader, Path(source), options), reader)
        if not (table is None or traits_of(reader).lists_everyone or "patients" in reading):
            histories = _with_everyone(histories, table, Path(source).name)
    else:
        histories = source
    return histories if table is None else histories.at(table)


def _with_everyone(found: Histories, labels: pd.DataFrame, file_name: str) -> Histories:
    """Add the labelled patients whom a file of events cannot list, as they have none."""
    key = _id_column(labels)
    if key is None:
        return found
    ids = labels[key].dropna().astype(str)
    absent = ids[~ids.isin(found.patients["patient_id"].astype(str))].drop_duplicates()
    # If most are absent, the identifiers are spelt otherwise, which is refused later.
    if not 0 < len(absent) <= ids.nunique() / 2:
        return found
    fact = f"{len(absent)} labelled patients are not in {file_name}, and count as having no code."
    tell(Note("no codes", fact, count=len(absent)))
    everyone = pd.concat([found.patients, absent.to_frame("patient_id")], ignore_index=True)
    histories = Histories(*(own.astype({"patient_id": str}) for own in (everyone, found.events)))
    histories._had_zone = found._had_zone
    return histories


def read_privately(source: Any, reading: dict[str, Any], labels: Any = None) -> Histories:
    """Read histories so that no patient's rows have a say in how another's are read."""
    reader = history_reader(Path(source), reading) if is_path(source) else None
    given = {**(reader.params if reader else {}), **reading}
    if is_drafted(as_dictionary(given.get("dictionary"))):
        raise ValueError(
            "The dictionary comes from the data, and the model would keep it. Make its rows "
            "public, and then clear their cell under source."
        )
    # Without a mark, the other results would decide whether 1.234 is a number.
    is_pinned = reader and "decimal" in parameters_of(reader) and given.get("decimal") is None
    if is_pinned:
        reading = reading | {"decimal": "."}
    notes: list[Note] = []
    with listening(notes.append, to_all=False), cell_by_cell():
        histories = read_histories(source, reading, labels)
    tell(*notes)
    if any(note.kind == "values left out" for note in notes):
        raise ValueError(
            "A fault in some values cost every patient's. Under differential privacy one "
            "patient's row must not change another's, so correct it."
        )
    if is_pinned and any("decimal" in note.arguments for note in notes):
        raise ValueError(
            "Some values are no number with a decimal point. Under differential privacy the data "
            f"must not choose the decimal mark, so give it in {argument('decimal')}."
        )
    people = histories.patients["patient_id"]
    if pd.Series(histories.groups).groupby(people.to_numpy()).nunique().gt(1).any():
        raise ValueError(
            "The column source_patient_id parts the rows of one patient_id, who would then spend "
            "the budget several times. Rename it."
        )
    return histories


def part_readers(
    source: Any, reading: dict[str, Any], labels: Any, smallest: bool
) -> tuple[list[Callable[[], Histories]], int]:
    """Return what reads each part of a dataset, if it has several; and the number of labels."""
    if not is_path(source):
        return [], 0
    reader = history_reader(Path(source), reading)
    parts = traits_of(reader).parts
    if parts is None:
        return [], 0
    options = all_options(reader, _options(reader, reading, labels))
    try:
        inspect.signature(factory_of(reader.name, "reader")).bind(source, **options)
    except TypeError:
        # Reading it whole says which argument is at fault.
        return [], 0
    # A cluster's workers have another working directory.
    loaders = parts(Path(source).absolute(), smallest, **options)
    if len(loaders) < 2:
        return [], 0
    if labels is not None:
        labels = labels_table(labels, reading)
        if _id_column(labels) is None:
            return [], 0  # Reading it whole says what they lack.
    n_labels = 0 if labels is None else len(labels)
    return [functools.partial(_read_part, load, reader, labels) for load in loaders], n_labels


def code_descriptions(source: Any, reading: dict[str, Any]) -> dict[str, str]:
    """Return what a dataset says that its codes mean."""
    if not is_path(source):
        return {}
    describe = traits_of(history_reader(Path(source), reading)).code_descriptions
    return {} if describe is None else dict(describe(Path(source)))


def splits_of(histories: Histories) -> pd.Series:
    """Return each row's split as MEDS spells it, or NaN."""
    given = histories.patients.get("split", pd.Series(index=histories.patients.index))
    return given.astype(object).map(split_name, na_action="ignore")


def history_reader(path: Path, reading: dict[str, Any]) -> Spec:
    """Return the reader that is named, or that recognises the path, or else that of events."""
    if "format" in reading:
        return parse_spec(reading["format"])
    how = {name: reading[name] for name in ("sheet", "encoding") if name in reading}
    reader = recognised(path, HISTORIES, **how)
    if reader is not None:
        return reader
    if path.is_dir():
        raise ValueError(
            f"{path} is a folder. Say what it holds with {argument('format')} mimic, meds, omop or "
            "synthea, or name a table of events."
        )
    return Spec(_DEFAULT_READER, {})


def _options(reader: Spec, reading: dict[str, Any], labels: Any) -> dict[str, Any]:
    """Return the arguments to call a reader with."""
    options = {name: value for name, value in reading.items() if name != "format"}
    if is_path(labels):
        # These may be meant for the file of labels alone.
        for name in LABEL_OPTIONS:
            if name not in parameters_of(reader):
                options.pop(name, None)
    if labels is not None and options.get("index_time") is not None:
        raise ValueError(worded("{labels} gives the times of prediction. Leave out {index_time}."))
    if not leaves_open(reader, "index_time"):
        if "index_time" in options and leaves_open(reader, "patients"):
            raise ValueError(
                f"{argument('index_time')} does not apply to {argument('format')} {reader.name}. "
                f"Give index_time as a column of {argument('patients')}."
            )
    elif labels is not None:
        # Labels bring their own times, so the reader need not find each patient's last visit.
        options["index_time"] = None
    return options


def _checked(found: Any, reader: Spec) -> Histories:
    if not isinstance(found, Histories):
        raise ValueError(f"The reader {reader.name} does not return Histories. Choose another.")
    return found


def labels_table(labels: Any, reading: dict[str, Any]) -> pd.DataFrame:
    """Return the labels of a file or a table."""
    if not is_path(labels):
        return as_pandas(labels)
    return read_labels(labels, **{name: reading[name] for name in LABEL_OPTIONS if name in reading})


def _id_column(labels: Any) -> str | None:
    """Return the column that names the labels' patients, if they are a table with one."""
    columns = getattr(labels, "columns", ())
    return next((name for name in ("patient_id", "subject_id") if name in columns), None)


def _read_part(load: Callable[[], Histories], reader: Spec, labels: Any) -> Histories:
    histories = _checked(load(), reader)
    if labels is None:
        return histories
    theirs = (
        labels[_id_column(labels)].astype(str).isin(histories.patients["patient_id"].astype(str))
    )
    return histories.at(labels[theirs]) if theirs.any() else histories[:0]
