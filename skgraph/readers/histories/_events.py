"""Histories from a plain table of events."""

import functools
from typing import Any

import pandas as pd

from ...containers import (
    HISTORIES,
    INDEX_NAMES,
    VALUE_TEXT,
    Histories,
    is_frame,
    look_like_serials,
    parse_results,
    with_reader_traits,
)
from ...dictionary import DataDictionary, as_dictionary, entries_for
from ...files import (
    MISSING,
    FilePath,
    blank_missing,
    is_by_cell,
    parse_numbers,
    parse_times,
    read_columns,
    recode,
    require_amounts,
    whole_numbers,
)
from ...utils import Note, listing, tell, worded
from ._assembly import as_histories, event_table, patient_table, preferring, with_text

_EVENTS = ("patient_id", "time", "code")
_PATIENTS = ("sex", "age", "index_time", "split")
# How R, SQL and spreadsheets write a missing value. NA is also sodium.
_NULLS = {"NA", "N/A", "#N/A", "NULL", "NaN", "\\N"}


@with_reader_traits(gives=HISTORIES, lists_everyone=False)
def read_events(
    events: FilePath,
    patients: FilePath | None = None,
    *,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    hidden_rows: str | None = None,
    dictionary: DataDictionary | FilePath | None = None,
) -> Histories:
    r"""Read histories from a table of events and a table of patients.

    Each is a CSV or TSV file, which may be gzipped, a workbook or a Parquet file. Separators, the
    letter case of names and kinds, empty rows and a title above the header make no difference.
    Events without a patient, a time or a code are left out, with a warning. For DataFrames, use
    :class:`Histories` itself.

    Parameters
    ----------
    events : path
        Has ``patient_id``, ``time`` and ``code``, and optionally ``end``, ``kind``, ``value`` and
        ``unit``. A value is a number, a limit such as ``<0.01`` or a word such as ``positive``;
        the last two are kept in ``value_text``, which the file may also have. Times are dates, or
        else days from any origin. A date without a time of day means midnight.
    patients : path, optional
        Has ``patient_id`` and, where known, ``sex``, ``age`` in years and ``index_time``. Its
        other columns ride along. Without this file, the patients are those who have events.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February. Needed only if no date in a file shows it.
    decimal : {".", ","}, optional
        The decimal mark. Needed only if a column does not show it.
    sheet : str, optional
        The sheet with the events. Needed only if several have their columns.
    encoding : str, optional
        For text that is not Unicode or Windows-1252, such as "cp1251".
    hidden_rows : {"keep", "drop"}, optional
        Whether the rows that a workbook hides count. Needed only if it hides some.
    dictionary : DataDictionary or path, optional
        Describes columns of `patients`, such as the codes of ``sex``.

    Returns
    -------
    Histories

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import skgraph as sg
    >>> text = "Patient ID;Time;Code\n007;18.02.2019;E78.5\n007;01.03.2019;J13"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "events.csv").write_text(text)
    ...     sg.read_events(pathlib.Path(folder, "events.csv")).events
      patient_id       time   code
    0        007 2019-02-18  E78.5
    1        007 2019-03-01    J13
    """
    if is_frame(events) or is_frame(patients):
        raise TypeError("read_events takes paths. For DataFrames, use Histories(patients, events).")
    reading: dict[str, Any] = {"decimal": decimal, "encoding": encoding, "hidden_rows": hidden_rows}
    if dictionary is not None and patients is None:
        raise ValueError(worded("{dictionary} describes the table of {patients}. Give that too."))
    optional = ["end", "kind", *INDEX_NAMES]
    dates = ["time", "end"]
    read = functools.partial(read_columns, events, _EVENTS, dates=dates, sheet=sheet, **reading)
    try:
        cells = read(optional=[*optional, "value", VALUE_TEXT, "unit"])
    except ValueError as error:
        # A graph needs no values, so a fault in those alone must not cost the events.
        cells = read(optional=optional)
        tell(Note("values left out", "Left out the values and units", cells=f". {error}"))
    file = cells.attrs["file"]
    for name in ("patient_id", "code"):
        found = sorted(_NULLS.intersection(cells[name].cat.categories))
        if found:
            fact = f"{file} has {listing(found)} as a {name}, which is taken as written."
            advice = "If it means missing, empty those cells."
            tell(Note("marker kept", fact, advice, columns=(name,)))
    times = parse_times(cells, dates, dayfirst=dayfirst, decimal=decimal)
    labels = {name: cells[name] for name in ("kind", "code", "unit") if name in cells}
    if "kind" in labels and not is_by_cell():
        labels["kind"] = _in_commonest_case(labels["kind"])
    if "value" in cells or VALUE_TEXT in cells:
        labels["value"], labels[VALUE_TEXT] = _results(cells, decimal)
    table = event_table(cells, "patient_id", **times, **labels)
    if table.empty:
        raise ValueError(f"{file} has no usable event.")
    if look_like_serials(table["time"]):
        fact = f"The times in {file} look like a spreadsheet's dates, but are read as days."
        advice = "Any index_time must count from the same day. Better, format the cells as dates."
        tell(Note("doubtful times", fact, advice))
    if patients is None:
        people = table[["patient_id"]].drop_duplicates()
    else:
        people = _read_patients(patients, dayfirst, as_dictionary(dictionary), reading)
    misplaced = [name for name in INDEX_NAMES if name in cells]
    if misplaced and "index_time" not in people:
        raise ValueError(
            f"{file} has a column {misplaced[0]}, which would be ignored there. Put it "
            "in the table of patients, as index_time."
        )
    return as_histories(people, table)


def _in_commonest_case(kinds: pd.Series) -> pd.Series:
    counts = kinds.value_counts()
    # The last one stands: the commonest, and of those the one in small letters.
    ranked = sorted(counts.index, key=lambda kind: (counts[kind], kind))
    spelt = {kind.casefold(): kind for kind in ranked}
    return recode(kinds, lambda written: written.map(lambda kind: spelt[kind.casefold()]))


def _results(cells: pd.DataFrame, decimal: str | None) -> tuple[pd.Series, pd.Series]:
    source = cells.attrs["file"]
    values, text = parse_results(cells.get("value", cells.get(VALUE_TEXT)), source, decimal)
    if "value" in cells and VALUE_TEXT in cells:
        return with_text(values, preferring(text, cells[VALUE_TEXT]), source, decimal)
    return values, text


def _read_patients(
    path: FilePath, dayfirst: bool | None, dictionary: Any, reading: dict[str, Any]
) -> pd.DataFrame:
    cells = read_columns(path, ["patient_id"], _PATIENTS, rest=True, **reading)
    cells = patient_table(cells, "patient_id")
    decimal = reading["decimal"]
    columns = {"patient_id": cells["patient_id"]}
    columns |= parse_times(cells, ["index_time"], dayfirst=dayfirst, decimal=decimal)
    for name, entry in entries_for(cells.columns.difference(list(columns)), dictionary).items():
        columns[name] = entry.read(
            blank_missing(cells[name].astype(object), entry.markers), decimal
        )
    for name in cells.columns.difference(list(columns)):
        columns[name] = as_typed(cells[name], decimal)
    return pd.DataFrame(columns)[cells.columns]


def as_typed(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Return ages as numbers, and another column as numbers or booleans if all of it is such."""
    text = blank_missing(cells.astype(object), MISSING)
    if cells.name == "age":
        return require_amounts(text, decimal, "Give ages in years.")
    if is_by_cell():
        return text.infer_objects()
    whole = whole_numbers(text)
    if whole is not None:
        return whole
    if text.str.lower().isin(["true", "false"]).all():
        return text.str.lower() == "true"
    written = text.dropna()
    # Leading zeros, or more digits than a float holds, mark a code.
    if written.str.match(r"0\d|-?\d{16}").any() or not written.str.fullmatch(r"[-+\d.,eE]+").all():
        return text.infer_objects()
    numbers, unparsed = parse_numbers(text, decimal)
    return text.infer_objects() if len(unparsed) else numbers
