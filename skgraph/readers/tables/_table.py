"""The reader of a registry's own table."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...containers import TABLE, with_reader_traits
from ...dictionary import DataDictionary, Values, as_dictionary
from ...files import Cells, FilePath, Where, column_key, open_table, plain
from ...utils import argument, as_list, listing, suggestion, worded
from ._adtte import ADTTE
from ._cohort import cohort_of
from ._follow_up import FollowUp
from ._rules import Rules, chosen_rows


def _prepare(
    path: Path, options: dict[str, Any], *, groups: str | None, horizon: Any, **_: Any
) -> tuple[dict[str, Any], str]:
    """Ask for all that a study or a fit lacks at once, and keep the rows of a group apart."""
    if "endpoint" in options:
        raise ValueError(
            worded("{endpoint} is for an ADTTE or cBioPortal file, in place of {time} and {event}.")
        )
    needed = ["event"] if options.keys() & {"start", "end"} else ["time", "event"]
    absent = [name for name in needed if name not in options]
    if horizon is None:
        absent.append("horizon")
    if absent and "outcome" not in options:
        how: Any = {name: options.get(name) for name in ("sheet", "encoding")}
        columns = filter(None, open_table(path, whole=False, **how).header().names)
        message = (
            f"{path.name} is not a GDC file, so it needs {' and '.join(map(argument, absent))}. "
            f"Its columns are {listing(columns, 40)}."
        )
        if "time" in absent:
            message += worded(" For dates, give {start} and {end} in place of {time}.")
        raise ValueError(message)
    if groups:
        # Grouping by patient is what allows several rows for one, so that column is not merged on.
        if plain(options.get("patient_id")) == plain(groups):
            del options["patient_id"]
        if options.get("dictionary") is None:
            options["categorical"] = [*as_list(options.get("categorical", ())), groups]
        elif not options.get("features"):
            raise ValueError(worded("With {dictionary} and {groups}, list the {features}."))
    source = f"{path.name}; the event is given by {options.get('outcome') or options['event']!r}."
    for key, what in {"event_values": "The event", "competing_values": "A competing event"}.items():
        values = [] if options.get(key) is None else as_list(options[key])
        if any(str(value) for value in values):
            source += f" {what} is {' or '.join(repr(str(own)) for own in values)}."
    if "end" in options:
        source += worded(" Times run from {start} to {end}, in days for dates.")
    return options, source


@with_reader_traits(gives=TABLE, prepare=_prepare)
def read_table(
    path: FilePath,
    *,
    time: str | None = None,
    event: str | None = None,
    start: str | None = None,
    end: str | Iterable[str] | None = None,
    features: Iterable[str] | None = None,
    event_values: Iterable[Any] | None = None,
    patient_id: str | None = "auto",
    categorical: Iterable[str] = (),
    na_values: Values = (),
    decimal: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    domains: Mapping[str, Any] | DataDictionary | None = None,
    dictionary: DataDictionary | FilePath | None = None,
    numeric: Iterable[str] = (),
    competing_values: Iterable[Any] | None = None,
    entry: str | None = None,
    lists: Iterable[str] = (),
    where: Where | None = None,
    real_values: Values = (),
    hidden_rows: str | None = None,
    outcome: str | None = None,
) -> tuple[pd.DataFrame, np.ndarray]:
    r"""Read a file with one row for each patient.

    The header is the first line that names the outcome's columns, in any letter case; it also
    shows the separator. Patients without a status or any follow-up are left out, and counted
    in a warning. Rows of start and stop, of which a patient has several, become one row with the
    features of the first.

    Parameters
    ----------
    path : path
        Text separated by commas, tabs, semicolons or bars, which may be gzipped; a workbook
        (.xlsx, .xlsm, .xls or .ods); or a .parquet, .dta, .xpt, .sas7bdat, .sav or .rds file.
    time : str, optional
        The column with the time to the event or to the end of follow-up.
    event : str
        The column with the status: 1/0, true/false, yes/no or dead/alive. Or the first of
        several `end` columns, in which a date means the event.
    start : str, optional
        In place of `time`, the column with the date on which follow-up starts.
    end : str or list of str, optional
        The date on which it ends. Of several, such as death and last contact, each patient's
        first is taken. Times are then in days.
    features : list of str, optional
        The columns of `X`. By default all other named columns, so list them if the file also
        has columns recorded after baseline. An empty list reads only the patients and outcome.
    event_values : list, optional
        For any other coding, the statuses that count as the event. The rest are censored. It is
        also needed for 1/0 or yes/no in a column with a name such as ``alive`` or ``censored``.
    patient_id : str or None, default="auto"
        The column that becomes the index. A patient's rows are merged if they agree, and
        refused if not. "auto" takes a column with a name such as ``patient_id``, or any ``*_id``
        whose rows share their time.
    categorical : list of str, optional
        Columns of codes to keep as text although they look like numbers.
    na_values : list or dict, optional
        Markers of a missing value, beside the usual ones. ``{"age": [999]}``, or ``"age=999"`` in a
        list, holds for that column alone.
    decimal : {".", ","}, optional
        The decimal mark, for a file whose numbers do not show it.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February, for a file whose dates do not show it.
    sheet : str, optional
        The sheet of a workbook, if several have the outcome's columns.
    encoding : str, optional
        For text that is not Unicode or Windows-1252, such as "cp1251".
    domains : dict or DataDictionary, optional
        The public domains of a private model or of noise; ``{}`` for a private curve. Give them
        whenever differential privacy follows. Each cell is then read by itself, so that one
        patient's row cannot change how the others are read. Where only other rows could settle
        it, the reader asks for `decimal`, `dayfirst`, `encoding` or `patient_id`.
    dictionary : DataDictionary or path, optional
        Gives each column its type, coded values and markers of missing, and each cell is read by
        itself. Codes become their labels. By default the features are its numbers and categories,
        and the index is its first identifier.
    numeric : list of str, optional
        Columns that are numbers, although they have leading zeros or look like codes.
    competing_values : list, optional
        The statuses of events that rule the event out, as death does a relapse. If a date is the
        event, the `end` columns that date those. An empty list says that there are none.
    entry : str, optional
        For late entry, the column with the time at which each patient came under observation. It
        is a duration beside `time`, and a date beside `start`. "none" says that a column which
        looks like one is not.
    lists : list of str, optional
        Columns in which a cell holds several codes, separated by bars, semicolons or commas. A cell
        that is empty or marked as missing has none. Each is a feature. For a file of codes, see
        :func:`read_codes`.
    where : dict, optional
        Keeps only the rows with these values, as in ``{"endpoint": "death"}``, before anything else
        is judged. A column may have a list of values.
    real_values : list or dict, optional
        Numbers that look like placeholders, but are values. One such as an age of 999 is refused
        until it is listed here or in `na_values`, which take the same forms.
    hidden_rows : {"keep", "drop"}, optional
        Whether the rows that a workbook hides count. Needed if it hides any.
    outcome : str, optional
        In place of `time` and `event`, the column of a yes-or-no outcome. It is read as a status.

    Returns
    -------
    X : DataFrame
        Floats, text, lists and a dictionary's ordered categories, with NaN for missing.
    y : structured array
        ``event`` and ``time``; and if they were asked for, ``competing`` and ``entry``. For an
        `outcome` it is a plain array of 1 and 0.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skgraph import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "registry.csv")
    ...     _ = path.write_text("id;Age;Days;Status\nA;61,5;420;Dead\nB;48;900;Alive\n")
    ...     X, y = read_table(path, time="days", event="status")
    >>> X["Age"].to_dict(), y.tolist()
    ({'A': 61.5, 'B': 48.0}, [(True, 420.0), (False, 900.0)])
    """
    if outcome is None:
        if event is None:
            raise TypeError("read_table needs an event, or else a yes-or-no outcome.")
        named = FollowUp.named(event, time, start, end, entry, event_values, competing_values)
        named = named._replace(dayfirst=dayfirst)
    elif any(given is not None for given in (time, event, start, end, entry, competing_values)):
        raise ValueError(worded("Give a yes-or-no {outcome}, or {event} with its time, not both."))
    else:
        values = None if event_values is None else as_list(event_values)
        named = FollowUp(outcome, None, event_values=values)
    reading = {"sheet": sheet, "encoding": encoding, "decimal": decimal, "hidden_rows": hidden_rows}
    dictionary = as_dictionary(dictionary)
    labelled = domains if dictionary is None and isinstance(domains, DataDictionary) else dictionary
    cells = chosen_rows(_cells_with(path, named.columns, **reading), where, labelled)
    typing = categorical, numeric, na_values, decimal, lists
    rules = Rules(cells, dictionary, domains, *typing, real_values=real_values, where=where)
    # In that standard, 1 means censored.
    if plain(event) == "cnsr" and set(map(plain, ADTTE)) <= set(map(plain, cells)):
        named = named._replace(competing_values=named.competing_values or [])
        if event_values is None:
            named = named._replace(event_values=[0])
    X, y = cohort_of(rules, named, features, patient_id)
    return X, y if outcome is None else y["event"].astype(int)


def _cells_with(path: FilePath, names: list[str], **reading: Any) -> Cells:
    file = open_table(path, names, **reading)
    header = file.header(names)
    for name in names:
        if column_key(name) not in map(column_key, header.names):
            known = suggestion(name, filter(None, header.names))
            raise ValueError(f"{file.name} has no column {name!r}. {known}{file.hint()}")
    return file.cells(header)
