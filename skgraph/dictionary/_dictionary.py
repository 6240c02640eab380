"""The data dictionary."""

import codecs
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..containers import as_pandas, is_many, record_provenance
from ..files import (
    EACH_OWN,
    FORMULA,
    STATISTICAL,
    Cells,
    FilePath,
    Labels,
    column_key,
    find_columns,
    is_path,
    matching,
    open_table,
    read_cells,
    require_replaceable,
    whole_file,
)
from ..utils import Note, listing, tell
from ._draft import draft_entries
from ._entry import FEATURES, Entry, record_entries, recorded_entries
from ._never import Rule, rule_text, tell_broken
from ._real_values import Values, values_by_column
from ._redcap import HEADERS, is_redcap, redcap_entries
from ._sentences import RuleReader
from ._sheet import COLUMNS, EXTRAS, LAST_ROW, as_table, read_entries


class DataDictionary:
    """What each column of a registry means: its type, label, unit, range and coded values.

    Give it to a reader as ``dictionary``, and nothing is inferred from the rows. Give it to a
    private method as ``domains``, and its ranges and values are the public domains.

    Parameters
    ----------
    table : DataFrame
        A row for each column, with ``name`` and ``type``, and any of ``label``, ``unit``, ``low``,
        ``high``, ``values``, ``missing`` and ``source``. A type is number, category, ordered, date,
        identifier or list. ``values`` and ``missing`` are separated by ``|``, and each may be
        ``code=label``. A ``source`` of ``data`` voids differential privacy. A row of the type rule
        has a sentence for its name, such as ``never sex = male and site = ovary`` or
        ``psa only if sex = male``. See docs/reference/dictionary.md.

    Examples
    --------
    >>> import pandas as pd, skgraph as sg
    >>> rows = [
    ...     {"name": "age", "type": "number", "low": 18, "high": 95, "missing": "999"},
    ...     {"name": "sex", "type": "category", "values": "1=female|2=male"},
    ... ]
    >>> dictionary = sg.DataDictionary(pd.DataFrame(rows))
    >>> dictionary.domains
    {'age': (18.0, 95.0), 'sex': ['female', 'male']}
    >>> dictionary.apply(pd.DataFrame({"age": [61, 999], "sex": [2, 1]})).to_dict("list")
    {'age': [61.0, nan], 'sex': ['male', 'female']}
    >>> rows += [
    ...     {"name": "psa", "type": "number"},
    ...     {"name": "psa only if sex = male", "type": "rule"},
    ... ]
    >>> sg.DataDictionary(pd.DataFrame(rows)).never
    [{'psa': '*', 'sex': ['female']}]
    """

    def __init__(self, table: pd.DataFrame) -> None:
        table = as_pandas(table)
        if not isinstance(table, pd.DataFrame):
            raise TypeError("DataDictionary takes a DataFrame. For a file, use its method read.")
        cells = Cells.of_frame(table, "the dictionary").without_blank_rows()
        find_columns(cells, COLUMNS[:2], "The dictionary")
        self._entries = _each_once(read_entries(cells), "The dictionary")

    @classmethod
    def read(cls, path: FilePath, **reading: Any) -> "DataDictionary":
        """Read a dictionary of skgraph's or of REDCap's, from text or a workbook.

        Of a Stata, SAS, SPSS or R file, it returns the :meth:`draft`, with that file's labels.
        `reading` may give the ``sheet`` or the ``encoding``.

        Notes
        -----
        REDCap's first field and those marked as identifiers become identifiers, unless they are
        dates. Choices and each checkbox become categories, validated fields become numbers or
        dates, and free text is left out. A field note such as ``kg`` is taken for the unit.
        Branching logic without round brackets or functions becomes a rule, except on a checkbox or
        a calculation.
        """
        if Path(path).suffix.lower() in STATISTICAL:
            return cls.draft(path, **reading)
        # A steward may have filtered the sheet to edit it.
        reading["hidden_rows"] = "keep"
        file = open_table(path, [*COLUMNS, *HEADERS], **reading)
        header = file.header([*COLUMNS, *HEADERS])
        if is_redcap(header.names):
            return dictionary_of(_each_once(redcap_entries(file.cells(header)), file.name))
        if not set(COLUMNS[:2]) <= set(map(column_key, header.names)):
            raise ValueError(
                f"{file.name} is not a data dictionary, which has the columns name and type, nor "
                "one from REDCap. To draft one from a table of patients, use skgraph dictionary."
            )
        if header.names[-1] == LAST_ROW:
            _require_whole(Path(path))
        return dictionary_of(_each_once(read_entries(file.cells(header)), file.name))

    @classmethod
    def draft(cls, X: Any, *, na_values: Values = (), **reading: Any) -> "DataDictionary":
        """Draft one from a DataFrame or a file, and flag what looks like a code or a placeholder.

        Its ranges and values come from the patients, so its ``source`` says ``data``. For a file,
        `reading` may give ``decimal``, ``sheet``, ``encoding``, ``where`` and ``hidden_rows``, as
        in :func:`read_table`.
        """
        X = read_cells(X, **reading) if is_path(X) else X
        cells = X if isinstance(X, Cells) else _with_types(as_pandas(X))
        if not find_columns(cells, filter(None, cells), cells.file):
            raise ValueError(f"{cells.file} has no column with a name.")
        markers = values_by_column(na_values, cells)
        entries = _each_once(draft_entries(cells, markers, reading.get("decimal")), cells.file)
        flagged = [entry.name for entry in entries if entry.note]
        if flagged:
            fact = f"The draft has a note on {listing(flagged, 20)}."
            tell(Note("draft", fact, "Check those rows first.", columns=tuple(flagged)))
        return dictionary_of(entries)

    def write(self, path: FilePath) -> None:
        """Write a ``.csv`` file for a spreadsheet. Only an earlier dictionary is replaced."""
        path = Path(path)
        if path.suffix.lower() != ".csv":
            raise ValueError(f"A dictionary is written to a name ending in .csv, not {path.name}.")
        require_replaceable((path, _was_written))
        with whole_file(path) as file:
            file.write_bytes(dictionary_csv(self))

    def apply(self, X: Any) -> pd.DataFrame:
        """Return a DataFrame with its codes as labels, and NaN for its markers of missing.

        A value that is not listed is refused. One outside its range gets a note, as do rows that
        break a rule. Dates, identifiers and columns without a row in the dictionary stay as they
        are.
        """
        table = as_pandas(X)
        if not isinstance(table, pd.DataFrame):
            raise TypeError("apply takes a DataFrame. For a file, give read_table a dictionary.")
        entries = entries_for(table.columns, self)
        typed = _read(table, entries, strict=True)
        tell_broken(typed, RuleReader(entries).held(), "They are kept.")
        record_entries(typed, entries)
        if any(entry.is_from_data for entry in entries.values()):
            record_provenance(typed, by_cell=False)
        return typed

    @property
    def table(self) -> pd.DataFrame:
        """A copy as a DataFrame. Edit it, and make a new dictionary of it."""
        return as_table(self._entries)

    @property
    def domains(self) -> dict[str, Any]:
        """The ``(low, high)`` or the categories of each column that has them."""
        domains = {entry.name: entry.domain for entry in self._entries}
        return {name: domain for name, domain in domains.items() if domain is not None}

    @property
    def never(self) -> list[Rule]:
        """The combinations that its rules forbid, as :class:`PrivateSynthesizer` takes them."""
        return RuleReader({entry.name: entry for entry in self._entries}).held()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DataDictionary) and self._entries == other._entries

    def __deepcopy__(self, memo: Any) -> "DataDictionary":
        return self  # It never changes.

    def __getstate__(self) -> dict[str, Any]:
        # A note may quote a patient, and a saved model keeps its dictionary.
        return {"_entries": [replace(entry, note="") for entry in self._entries]}

    def __repr__(self) -> str:
        # A study's report prints it, so it shows no value.
        drafted = sum(entry.is_from_data for entry in self._entries)
        source = f", {drafted} from the data" if drafted else ""
        return f"<DataDictionary of {len(self._entries)} columns{source}>"


def dictionary_csv(dictionary: DataDictionary) -> bytes:
    """Return a dictionary's file, in which no text is a formula."""
    table = dictionary.table
    for name in table.columns.difference(["low", "high"]):
        table[name] = [FORMULA.sub("'", text) for text in table[name]]
    table[LAST_ROW] = np.where(table.index == len(table) - 1, "yes", "")
    # With the byte-order mark, Excel knows the encoding.
    return table.to_csv(index=False, float_format=_digits, lineterminator="\n").encode("utf-8-sig")


def _require_whole(path: Path) -> None:
    """Raise if a file is as `dictionary_csv` wrote it, but lacks the row that it marked as last.

    A spreadsheet saves it otherwise, and whoever edits it there may remove any row.
    """
    content = path.read_bytes()
    is_as_written = content.startswith(codecs.BOM_UTF8 + b"name,") and b"\r\n" not in content
    if is_as_written and not re.search(rb",yes$", content, re.MULTILINE):
        raise ValueError(
            f"{path.name} seems to be cut off, as no row has yes under {LAST_ROW}. Copy it again. "
            "If you removed that row yourself, write yes in another, or remove the column."
        )


def holds_dictionary(path: FilePath, **reading: Any) -> bool:
    """Tell whether a file is a dictionary, of skgraph's or of REDCap's."""
    if Path(path).suffix.lower() in STATISTICAL:
        return False
    names = open_table(path, whole=False, **reading).header([*COLUMNS, *HEADERS]).names
    return is_redcap(names) or {"name", "type", "values"} <= set(map(column_key, names))


def _was_written(path: Path) -> bool:
    """Tell whether a file is a dictionary with no column of a steward's own."""
    names = {column_key(name) for name in open_table(path, whole=False).header_with(COLUMNS).names}
    return names <= {*COLUMNS, *EXTRAS}


def _digits(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def _each_once(entries: list[Entry], source: str) -> list[Entry]:
    names = pd.Index([entry.name for entry in entries])
    if names.has_duplicates:
        repeated = listing(names[names.duplicated()].unique())
        raise ValueError(f"{source} describes {repeated} twice. Keep one row.")
    return entries


def _with_types(table: Any) -> Cells:
    """Return a DataFrame's cells, with the types and labels that it has already."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"draft takes a DataFrame or a file, not a {type(table).__name__}.")
    known = recorded_entries(table)
    if isinstance(table.index.name, str) and table.index.name not in table:
        known[table.index.name] = Entry(table.index.name, "identifier")
        table = table.reset_index()
    cells = Cells.of_frame(table)
    for name, (_, column) in zip(cells, table.items(), strict=True):
        kind = _type_of(column)
        values = {}
        if kind == "ordered":
            values = {str(level): str(level) for level in column.cat.categories}
        own = known.get(name, Entry(name, kind))
        if own.type == "identifier":
            kind = own.type
        cells.labels[name] = Labels(own.label, values, kind)
    return cells


def _type_of(column: pd.Series) -> str:
    """Return the type that a column's dtype shows. Numbers may be codes, so they show none."""
    if getattr(column.dtype, "ordered", False):
        return "ordered"
    if is_many(column):
        return "list"
    kind = pd.api.types.infer_dtype(column)
    if kind in ("date", "datetime", "datetime64"):
        return "date"
    return "category" if kind in ("string", "categorical", "boolean") else ""


def _read(table: pd.DataFrame, entries: Mapping[Any, Entry], strict: bool) -> pd.DataFrame:
    typed = table.copy(deep=False)
    chosen = {}
    for name, entry in entries.items():
        if entry.type == "list" and is_many(table[name]):
            typed[name] = entry.read(table[name], None).where(table[name].notna()).array
        elif entry.type in FEATURES:
            chosen[name] = entry
    cells = Cells.of_frame(table[list(chosen)])
    own = dict(zip(cells, chosen.values(), strict=True))
    codes = {name for name, entry in own.items() if entry.type != "number"}
    markers = {name: entry.markers for name, entry in own.items()}
    used = cells.frame(markers, codes=codes, decimal=EACH_OWN)
    for name, (text, entry) in zip(chosen, own.items(), strict=True):
        typed[name] = entry.read(used[text], None, strict=strict).array
    return typed


def as_declared(table: pd.DataFrame, domains: Any) -> pd.DataFrame:
    """Return a table in the terms of `domains`, if that is a dictionary: labels, and NaN."""
    if not isinstance(domains, DataDictionary):
        return table
    return _read(table, entries_for(table.columns, domains), strict=False)


def as_dictionary(given: Any) -> DataDictionary | None:
    """Return the dictionary that an argument is or names, if any."""
    if given is None or isinstance(given, DataDictionary):
        return given
    return DataDictionary.read(given) if is_path(given) else DataDictionary(given)


def dictionary_of(entries: Iterable[Entry]) -> DataDictionary:
    """Return a dictionary of entries that have been checked."""
    dictionary = DataDictionary.__new__(DataDictionary)
    dictionary._entries = list(entries)
    return dictionary


def entries_of(dictionary: DataDictionary | None) -> list[Entry]:
    """Return the entries, in the dictionary's order."""
    return [] if dictionary is None else dictionary._entries


def entries_for(columns: Iterable[Any], dictionary: DataDictionary | None) -> dict[Any, Entry]:
    """Return the entry of each column that has one, whatever its letter case or spacing."""
    matches_of = matching(columns)
    found: dict[Any, Entry] = {}
    for entry in entries_of(dictionary):
        matches = matches_of(entry.name)
        if len(matches) > 1:
            raise ValueError(f"The table has the columns {listing(matches)}. Rename one.")
        if matches and (matches[0] not in found or matches[0] == entry.name):
            found[matches[0]] = entry
    return found


def rules_for(columns: Iterable[Any], dictionary: DataDictionary | None) -> list[Rule]:
    """Return the rules that name only these columns, spelt as they are."""
    return RuleReader(entries_for(columns, dictionary)).held()


def with_rules(dictionary: DataDictionary, rules: Iterable[Rule]) -> DataDictionary:
    """Return a dictionary that also has these rules, as far as it lists their categories."""
    reader = RuleReader({entry.name: entry for entry in entries_of(dictionary)})
    for rule in rules:
        own = dict(rule)
        for name, value in rule.items():
            entry = reader.entries[name]
            if isinstance(value, list) and entry.type != "number":
                listed = set(entry.categories)
                own[name] = [category for category in value if category in listed]
        if [] not in own.values():
            reader.add(rule_text(own))
    return dictionary_of(reader.entries.values())
