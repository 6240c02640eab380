"""How a column is typed: by the dictionary, a domain, the file's labels or its own cells."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..containers import (
    CATEGORIES,
    FEATURES,
    DataDictionary,
    Entry,
    as_dictionary,
    as_lists,
    entries_for,
    entries_of,
    in_one_case,
    labelled_entry,
    looks_coded,
    looks_listed,
    placeholders,
    relabelling,
)
from ..files import (
    EACH_OWN,
    Cells,
    bare,
    find_columns,
    parse_feature,
    parse_numbers,
    require_parsed,
)
from ..utils import Note, as_list, listing, tell, worded
from ._by_cell import domain_names, markers_beside, parse_by_cell
from ._patients import statuses


class Rules:
    """What the user has said of a file's columns. Every reader of a table types them by these.

    With a `dictionary` or `domains` the file is read `by_cell`, and nothing is inferred.
    """

    def __init__(
        self,
        cells: Cells,
        dictionary: Any = None,
        domains: Any = None,
        categorical: Iterable[str] = (),
        numeric: Iterable[str] = (),
        na_values: Iterable[Any] = (),
        decimal: str | None = None,
        lists: Iterable[str] = (),
    ) -> None:
        if isinstance(domains, DataDictionary):
            # Its ranges and values are applied by the mechanism, if another one reads the file.
            dictionary, domains = domains if dictionary is None else dictionary, {}
        self.cells, self.decimal, self.dictionary = cells, decimal, as_dictionary(dictionary)
        self.by_cell = domains is not None or dictionary is not None
        self.as_text = set(find_columns(cells, as_list(categorical), cells.file))
        self.as_lists = set(find_columns(cells, as_list(lists), cells.file))
        self.as_text |= self.as_lists
        self.as_numbers = set(find_columns(cells, as_list(numeric), cells.file))
        if both := self.as_text & self.as_numbers:
            raise ValueError(listing(both) + worded(" is in both {categorical} and {numeric}."))
        self.markers = frozenset(map(bare, as_list(na_values)))
        self.declared = entries_for(filter(None, cells), self.dictionary)
        for name, entry in self.declared.items():
            others = self.as_text if entry.type == "number" else self.as_numbers
            if name in others or (name in self.as_lists and entry.type != "list"):
                raise ValueError(
                    f"The dictionary gives {name!r} the type {entry.type}. Change it there."
                )
        self.names = domain_names(list(cells), domains) if domains is not None else {}
        self.domains = {column: domains[name] for column, name in self.names.items()}
        self.names |= {name: entry.name for name, entry in self.declared.items()}
        self.entries = self._labelled() | self.declared

    def _labelled(self) -> dict[str, Entry]:
        """Return entries for the columns that only the file's own labels describe."""
        found = {}
        for name, labels in self.cells.labels.items():
            if name in self.declared or name in self.domains:
                continue
            kind = "number" if name in self.as_numbers else "category" * (name in self.as_text)
            if labels.values:
                labels = labels._replace(type=kind or labels.type * (not self.by_cell))
                is_text = not all(map(_is_numeral, labels.values))
                labels = labels._replace(type=labels.type or "category" * is_text)
                written = None if self.by_cell else self.cells[name]
                found[name] = labelled_entry(name, labels, written)
            elif labels.label:
                found[name] = Entry(name, "", labels.label, is_from_data=True)
        return found

    @property
    def mark(self) -> str | None:
        """The decimal mark, or how to find it."""
        return self.decimal or (EACH_OWN if self.by_cell else None)

    def require_declared(self, names: Iterable[str]) -> None:
        """Raise if there is a dictionary, and it lacks one of the columns."""
        if self.dictionary is not None and (absent := [n for n in names if n not in self.declared]):
            raise ValueError(
                f"The dictionary has no row for {listing(absent)}. Add one, or leave that out."
            )

    def require_certain(self, names: Iterable[str]) -> None:
        """Raise if one row's bytes may have changed others' text, and that must not be."""
        if self.by_cell and (reason := self.cells.doubt(names)):
            raise ValueError(reason)

    def frame(
        self, names: Iterable[str], *, codes: Iterable[str] = (), dates: Iterable[str] = ()
    ) -> pd.DataFrame:
        """Return columns with NaN for what is missing. `codes` and `dates` are not made numbers."""
        markers, as_text, relabelled = {}, {*codes, *self.as_text}, {}
        for name in names:
            entry, domain = self.entries.get(name), self.domains.get(name)
            usual = markers_beside(domain) if entry is None else entry.markers
            markers[name] = usual | self.markers if self.markers else usual
            listed = domain if isinstance(domain, list) and entry is None else None
            if listed is not None or (entry is not None and entry.type not in ("", "number")):
                as_text.add(name)
            relabelled[name] = relabelling(self.cells.value_labels(name), entry, listed)
        labels = {bare(text) for own in self.cells.labels.values() for text in own.values.values()}
        sought = set(self.markers - labels)
        if unused := sought - self.cells.occurring(sought, [*markers, *self.cells]):
            fact = f"No cell of {self.cells.file} is {listing(sorted(unused))}."
            tell(Note("unused marker", fact, "Check the spelling in {na_values}."))
        how: Any = {"dates": set(dates), "decimal": self.mark, "relabelled": relabelled}
        return self.cells.frame(markers, codes=as_text, **how)

    def typed(self, cells: pd.Series, *, by_cell: bool | None = None) -> pd.Series:
        """Return a column of `frame` as numbers or categories."""
        name = cells.name
        if name in self.declared:
            return self.declared[name].read(cells, self.decimal)
        if name in self.as_lists:
            return as_lists(cells) if self.by_cell else in_one_case(as_lists(cells))
        if name in self.domains:
            return parse_by_cell(cells, self.domains[name], self.decimal)
        if (entry := self.entries.get(name)) and entry.type in CATEGORIES:
            return entry.read(cells, None, strict=entry.type == "ordered")
        if name in self.as_text:
            return cells
        if name in self.as_numbers:
            numbers, unparsed = parse_numbers(cells, self.mark)
            require_parsed(unparsed)
            return numbers
        if self.by_cell if by_cell is None else by_cell:
            return parse_by_cell(cells, None, self.decimal)
        return parse_feature(cells, self.decimal)

    def table(self, used: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        """Return the named columns of a `frame`, typed, and tell of those that look wrong."""
        table, kinds = used[names].copy(deep=False), used.dtypes.to_dict()
        # Numbers are ready, unless a dictionary has a range for them.
        for name in names:
            if kinds[name].kind != "f" or name in self.declared:
                typed = self.typed(column := used[name])
                if typed is not column:
                    table[name] = typed
        self.tell_doubts(table)
        return table

    def statuses(
        self, cells: pd.Series, event_values: Any, competing: Any
    ) -> tuple[pd.Series, Any, Any]:
        """Return a status, and the values of the event and of competing ones, as it is labelled."""
        return statuses(
            cells,
            self.entries.get(cells.name),
            event_values,
            competing,
            cells.name in self.declared,
        )

    def tell_doubts(self, table: pd.DataFrame) -> None:
        """Name the columns that are empty, or whose numbers look like codes or placeholders."""
        if len(empty := table.columns[table.isna().all()]):
            fact = f"These columns are empty, so they tell nothing: {listing(empty)}."
            tell(Note("empty", fact, columns=(*empty,)))
        texts = table.select_dtypes(exclude=[float, "category"])
        known = {*self.declared, *self.as_text, *self.domains}
        if found := [n for n in texts if n not in known and looks_listed(texts[n])]:
            fact = f"These columns are used as categories, but look like lists: {listing(found)}."
            advice = "If each cell holds several codes, name them in {lists}."
            tell(Note("lists", fact, advice, columns=(*found,)))
        numbers, coded, gaps = table.select_dtypes(float), [], {}
        for name, values in zip(numbers, numbers.to_numpy().T, strict=True):
            entry = self.declared.get(name)
            if name in self.domains or (entry and not entry.is_from_data):
                continue
            if found := placeholders(values):
                gaps[name] = found
            if name not in self.as_numbers and looks_coded(values, name, found):
                coded.append(name)
        in_draft = "Change their rows in the dictionary." * (self.dictionary is not None)
        if coded:
            fact = f"These columns are used as numbers, but look like codes: {listing(coded)}."
            advice = "If they are codes, name them in {categorical}; if not, in {numeric}."
            tell(Note("codes", fact, in_draft or advice, columns=(*coded,)))
        if gaps:
            fact = f"These columns may have a placeholder for missing: {listing(gaps)}"
            which = ", ".join(f"{v:g}" for v in np.unique(np.concatenate(list(gaps.values()))))
            advice = (
                "List it in {na_values}; or, if other columns use that number, in a {dictionary}."
            )
            said: Any = {"cells": f". Taken for an amount: {which}.", "columns": (*gaps,)}
            tell(Note("placeholders", fact, in_draft or advice, grave=True, **said))

    def described(self, names: Iterable[str]) -> dict[str, Entry]:
        """Return the entries that may be kept with a table, under the names that it will have."""
        # A file's own labels may have been made from its rows.
        entries = self.declared if self.by_cell else self.entries
        return {self.names.get(name, name): entries[name] for name in names if name in entries}

    def features(self, others: Iterable[str]) -> list[str]:
        """Return the dictionary's features, less `others`. Tell of the columns left out."""
        taken, found, left = {"", *others}, list[str](), dict[str, list[str]]()
        for name in (name for name in self.cells if name not in taken):
            kind = self.declared[name].type if name in self.declared else None
            (found if kind in FEATURES else left.setdefault(kind or "", [])).append(name)
        there = {entry.name for entry in self.declared.values()}
        if absent := [
            e.name
            for e in entries_of(self.dictionary)
            if e.type in FEATURES and e.name not in there
        ]:
            fact = f"{self.cells.file} does not have {listing(absent)} of the dictionary."
            tell(Note("absent", fact, columns=(*absent,)))
        for kind, names in left.items():
            why = f"the dictionary gives the type {kind}" if kind else "the dictionary has no row"
            fact = f"Left out {listing(names)} of {self.cells.file}, for which {why}."
            tell(Note(kind or "not in the dictionary", fact, columns=(*names,)))
        return found


def _is_numeral(code: str) -> bool:
    return code.lstrip("-").replace(".", "").replace(",", "").isdigit()
