"""What a builder learns from histories, in a form that adds up over parts of a cohort."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...containers import Histories, Ontology, blocks, in_days, offsets_of, patient_rows
from ._timeline import STEPS, Events, steps_filled
from ._values import Measurements, Spread, with_text_read
from ._vocabulary import event_names, groups_of, patient_name
from ._words import common_words, count_words, with_result

# Events that are sorted and linked at once: a rule of thumb, which bounds the memory.
_BLOCK_EVENTS = 200_000
_NO_NUMBERS = Spread.of(np.empty(0))


@dataclass
class Survey:
    """Counts and summaries. It lists rare codes too, so no fitted model keeps it."""

    roll_up: bool
    ontologies: Sequence[Ontology]
    reads_values: bool
    names: dict[str, str] = field(default_factory=dict)
    n_patients: Counter[str] = field(default_factory=Counter)
    always: dict[str, str] = field(default_factory=dict)
    groups: Counter[str] = field(default_factory=Counter)
    lineages: dict[str, list[str]] = field(default_factory=dict)
    values: dict[tuple[str, str], Spread] = field(default_factory=dict)
    words: Counter[tuple[str, str]] = field(default_factory=Counter)
    columns: set[str] = field(default_factory=set)
    gaps: Spread = _NO_NUMBERS
    ages: Spread = _NO_NUMBERS
    filled: np.ndarray = field(default_factory=lambda: np.zeros(len(STEPS)))
    n_with_events: int = 0
    has_rolled: bool = False

    def add(self, known: Histories) -> None:
        """Take in patients that no earlier part had."""
        name, names = event_names(known.events, self.roll_up)
        key, keys = pd.factorize(names["key"])
        # A patient with several prediction times counts once.
        owner = pd.factorize(known.groups)[0]
        pairs, gaps = [], []
        for block, events in in_blocks(known, key[name]):
            pairs.append(pd.unique(owner[block][events.patient] * len(keys) + events.name))
            gap = np.diff(events.time)
            gaps.append(gap[(gap > 0) & (np.diff(events.patient) == 0)])
            self.filled += steps_filled(events)
            self.n_with_events += len(pd.unique(events.patient))
        places = np.divmod(np.unique(np.concatenate(pairs)), max(len(keys), 1))
        has = sparse.csr_array((np.ones(len(places[0])), places), (len(known), len(keys)))
        self.n_patients.update(dict(zip(keys, has.sum(axis=0), strict=True)))
        self._add_groups(names.drop_duplicates("key"), has)
        _keep_first(self.names, names["key"], names["name"])
        _keep_first(self.always, names["rare_key"], names["rare"])
        self.always.update((sex, sex) for sex in sorted(set(patient_names(known))))
        if self.reads_values:
            results = with_text_read(known.events)
            patient = owner[patient_rows(known)]
            self.words.update(count_words(results, key[name], keys, patient))
            for measure, spread in Measurements(results, name, names).spreads(patient).items():
                self.values[measure] = self.values.get(measure, _NO_NUMBERS) + spread
        self.gaps += Spread.of(np.concatenate(gaps))
        self.ages += Spread.of(ages_of(known).dropna().to_numpy())
        self.columns.update(optional_columns(known))
        self.has_rolled |= bool(names["rolled"].any())

    def common(self, min_patients: int) -> dict[str, str]:
        """Return the name, by its key, of each code and each code's word that enough patients have.

        A word's lineage begins with its code.
        """
        names = {k: v for k, v in self.names.items() if self.n_patients[k] >= min_patients}
        for key, word in common_words(self.words, min_patients):
            names[with_result(key, word)] = with_result(names[key], word)
            self.lineages[with_result(key, word)] = [names[key], *self.lineages[key][1:]]
        return names

    def scales(self, min_patients: int) -> dict[tuple[str, str], np.ndarray]:
        """Return the percentiles of each code and unit for which enough patients have values."""
        return {
            measure: spread.percentiles
            for measure, spread in sorted(self.values.items())
            if spread.n_patients >= min_patients
        }

    def _add_groups(self, names: pd.DataFrame, has: sparse.csr_array) -> None:
        lineages = groups_of(names, self.ontologies)
        self.lineages.update(zip(names["key"], lineages, strict=True))
        group, groups = pd.factorize(pd.Series([name for own in lineages for name in own]))
        starts = offsets_of([len(own) for own in lineages])
        within = sparse.csr_array((np.ones(len(group)), group, starts), (len(names), len(groups)))
        self.groups.update(dict(zip(groups, (has @ within > 0).sum(axis=0), strict=True)))


def _keep_first(spellings: dict[str, str], keys: Any, names: Any) -> None:
    for key, name in zip(keys, names, strict=True):
        spellings[key] = min(name, spellings.get(key, name))


def optional_columns(histories: Histories) -> list[str]:
    """Return those of the columns that shape a graph which the histories have."""
    of_patients = [name for name in ("sex", "age") if name in histories.patients]
    return of_patients + [name for name in ("kind", "end") if name in histories.events]


def patient_names(histories: Histories) -> list[str]:
    """Return the name of each patient's own node."""
    return [patient_name(sex) for sex in histories.patients.get("sex", [None] * len(histories))]


def ages_of(histories: Histories) -> pd.Series:
    """Return each patient's age, or NaN."""
    return histories.patients.get("age", pd.Series(np.nan, index=range(len(histories))))


def in_blocks(
    histories: Histories, name: np.ndarray, value: np.ndarray | None = None
) -> Iterator[tuple[slice, Events]]:
    """Yield blocks of patients, with their events in an order that the table's cannot change."""
    patient = patient_rows(histories)
    by_patient = np.argsort(patient, kind="stable")
    n_events = np.bincount(patient, minlength=len(histories))
    starts = offsets_of(n_events)
    time = histories.events["time"].to_numpy()
    end = histories.events["end"].to_numpy() if "end" in histories.events else time
    limits = histories.patients.get("index_time", pd.Series(np.nan, range(len(histories))))
    limit = in_days(limits.to_numpy())
    for block in blocks(n_events, _BLOCK_EVENTS):
        rows = by_patient[starts[block.start] : starts[block.stop]]
        began = in_days(time[rows])
        columns = [patient[rows], began, name[rows], np.fmax(began, in_days(end[rows]))]
        if value is not None:
            columns.append(value[rows])
        # lexsort goes by its last key first.
        order = np.lexsort(columns[::-1])
        own, began, named, ended = (column[order] for column in columns[:4])
        values = np.zeros(len(rows)) if value is None else columns[4][order]
        # A history without an index_time is seen from its last event.
        latest = began[np.searchsorted(own, own, side="right") - 1]
        age = np.fmax(limit[own], latest) - began
        yield block, Events(own - block.start, began, named, ended, values, age)
