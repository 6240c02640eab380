"""One directed graph for each patient's history."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..containers import (
    GRAPH_SET,
    HISTORIES,
    GraphSet,
    Histories,
    blocks,
    distinct,
    offsets_of,
    patient_rows,
)
from ..utils import check_count, check_flag, check_option, listing
from ._builder import BaseGraphBuilder
from ._timeline import Timeline
from ._vocabulary import OTHER, PATIENT, as_snomed, event_names, patient_name

# Events whose edges are worked out at once.
_BLOCK_EVENTS = 200_000
# One patient may well have only rare codes, but not this many.
_SUSPECT_CODES = 20
_TYPICAL_AGE = 50.0
_AGE_SPREAD = 20.0


class _Events(NamedTuple):
    """A block's events, sorted by patient, time, name and end. Times are in days."""

    patient: np.ndarray
    time: np.ndarray
    name: np.ndarray
    end: np.ndarray


class EHRGraphBuilder(BaseGraphBuilder):
    """Turn each patient's history into a directed graph.

    Node 0 is the patient, coded by sex. It links to the first events, weighted by age. Each event
    is a node, which links to the events of the next moment, weighted by the time between. An event
    with an ``end`` also links to the first events at or after it, so what happens in between forms
    a branch. An end before the start counts as none. Nothing after ``index_time`` enters, an
    ``end`` included, and a patient with no events is a single node.

    Parameters
    ----------
    min_patients : int, default=3
        A code that fewer training patients have becomes "(other)" of its kind, as does a code that
        `fit` never met.
    roll_up : bool, default=False
        Cut ICD-9 and ICD-10 codes to their category, so that E78.5 becomes E78. This takes codes
        that name their system, as ICD10:E785 does, and any of that shape whose kind is missing or
        begins with diag, condition, dx, icd or problem. Give other systems a kind of their own.
    max_links : int, default=4
        Between two moments, each event of the larger links to at most this many of the smaller.
        Small moments are thus linked in full, and edges stay linear in events.
    weights : {"scaled", "raw"}, default="scaled"
        "scaled" gives gap / (gap + `typical_gap_`), and age / 100. "raw" gives the paper's days
        and years, whose range swamps a network's inputs.
    age_feature : bool, default=True
        Also give node 0 its age as a continuous feature, which is zero at the other nodes.

    Attributes
    ----------
    vocabulary_ : list of str
        The name of each node code.
    columns_ : list of str
        Those of ``sex``, ``age``, ``kind`` and ``end`` that the training histories had.
    typical_gap_ : float
        The median days between a training patient's moments.
    typical_age_ : float
        The median age, which stands in for a missing one.

    See Also
    --------
    plot_history : Draw one patient's graph.

    References
    ----------
    .. [1] H.-R. Yao, N. Cao, K. Russell, D.-C. Chang, O. Frieder and J. Fineman (2022).
       Self-supervised representation learning on electronic health records with Graph Kernel
       Infomax.

    Examples
    --------
    >>> import pandas as pd
    >>> import skgraph as sg
    >>> patients = pd.DataFrame({"patient_id": [1], "sex": ["F"], "age": [61]})
    >>> events = pd.DataFrame(
    ...     {"patient_id": 1, "time": [0, 9, 40], "end": [30, None, None], "code": list("abc")}
    ... )
    >>> builder = sg.EHRGraphBuilder(min_patients=1, weights="raw")
    >>> graph = builder.fit_transform(sg.Histories(patients, events))
    >>> [graph.vocabulary[code] for code in graph.codes]
    ['patient: female', 'a', 'b', 'c']
    >>> graph.edges.tolist(), graph.weights.tolist()
    ([[0, 1], [1, 2], [2, 3], [1, 3]], [61.0, 9.0, 31.0, 40.0])
    """

    takes, gives = HISTORIES, GRAPH_SET
    # Version 0.1 read all of Synthea's conditions and procedures as SNOMED's.
    _saw_systems = False

    def __init__(
        self,
        *,
        min_patients: int = 3,
        roll_up: bool = False,
        max_links: int = 4,
        weights: str = "scaled",
        age_feature: bool = True,
    ) -> None:
        self.min_patients = min_patients
        self.roll_up = roll_up
        self.max_links = max_links
        self.weights = weights
        self.age_feature = age_feature

    def fit(self, X: Histories, y: Any = None) -> Self:
        """Learn the vocabulary and the typical gap from the histories `X`. `y` is ignored."""
        check_count("min_patients", self.min_patients)
        check_count("max_links", self.max_links)
        check_option("weights", self.weights, ["scaled", "raw"])
        check_flag("roll_up", self.roll_up)
        check_flag("age_feature", self.age_feature)
        known, _ = _known(X)
        name, names = event_names(known.events, self.roll_up)
        if self.roll_up and not names["rolled"].any():
            warnings.warn("roll_up changed nothing: no code is a detailed ICD code.", stacklevel=2)
        # A patient with several prediction times counts once.
        owner, pairs, gaps = pd.factorize(known.groups)[0], [], []
        for block, events in _in_blocks(known, name):
            pairs.append(pd.unique(owner[block][events.patient] * len(names) + events.name))
            gap = np.diff(events.time)
            gaps.append(gap[(gap > 0) & (np.diff(events.patient) == 0)])
        n_patients = np.bincount(
            np.unique(np.concatenate(pairs)) % max(len(names), 1), minlength=len(names)
        )
        common = names["name"][n_patients >= self.min_patients]
        rare = names["rare"]
        self.vocabulary_ = [OTHER, *sorted({*_patient_names(known), *common, *rare} - {OTHER})]
        self.columns_, self._saw_systems = _optional_columns(known), True
        all_gaps, ages = np.concatenate(gaps), _ages(known).dropna()
        self.typical_gap_ = float(np.median(all_gaps)) if len(all_gaps) else 1.0
        self.typical_age_ = float(ages.median()) if len(ages) else _TYPICAL_AGE
        return self

    def fit_transform(self, X: Histories, y: Any = None) -> GraphSet:
        """Learn from the histories `X`, and return their graphs."""
        return self.fit(X).transform(X)

    def transform(self, X: Histories) -> GraphSet:
        """Return a graph for each patient in the histories `X`, in their order."""
        check_is_fitted(self)
        known, rows = _known(X)
        if not self._saw_systems:
            known.events["code"] = as_snomed(known.events["code"], self.vocabulary_)
        name, names = event_names(known.events, self.roll_up)
        vocabulary = pd.Index(self.vocabulary_)
        exact, rare = vocabulary.get_indexer(names["name"]), vocabulary.get_indexer(names["rare"])
        self._report_mismatch(known, exact)
        code = np.where(exact >= 0, exact, rare.clip(0))
        patient_code = vocabulary.get_indexer(_patient_names(known)).clip(0)
        ages = _ages(known).fillna(self.typical_age_).to_numpy()
        parts = [
            self._graphs(events, code[events.name], patient_code[block], ages[block])
            for block, events in _in_blocks(known, name)
        ]
        arrays = {key: np.concatenate([part.pop(key) for part in parts]) for key in list(parts[0])}
        if self.age_feature:
            features = np.zeros((len(arrays["codes"]), 1), np.float32)
            features[offsets_of(arrays["n_nodes"])[:-1], 0] = (ages - _TYPICAL_AGE) / _AGE_SPREAD
            arrays["features"] = features
        graphs = GraphSet(**arrays, vocabulary=self.vocabulary_)
        return graphs if len(rows) == len(graphs) else graphs[rows]

    def _report_mismatch(self, known: Histories, exact: np.ndarray) -> None:
        if absent := [name for name in self.columns_ if name not in _optional_columns(known)]:
            warnings.warn(
                f"These histories lack {listing(absent)}, which the training histories had, so "
                "their graphs are not comparable.",
                stacklevel=3,
            )
        names = (name for name in self.vocabulary_ if not name.startswith(PATIENT))
        has_codes = any(not name.endswith(OTHER) for name in names)
        if has_codes and len(exact) >= _SUSPECT_CODES and (exact < 0).all():
            warnings.warn(
                f"None of these {len(exact)} codes was learnt in fit. Are they spelt another way?",
                stacklevel=3,
            )

    def _graphs(
        self, events: _Events, code: np.ndarray, patient_code: np.ndarray, age: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the arrays of a block's graphs, in each of which node 0 is the patient."""
        timeline = Timeline(events.patient, events.time)
        first = timeline.first_events()
        source, target = np.hstack(
            [timeline.to_next(self.max_links), timeline.past_end(events.end, self.max_links)]
        )
        gap = events.time[target] - events.time[source]
        if self.weights == "scaled":
            gap, age = gap / (gap + self.typical_gap_), age / 100
        n_events = np.bincount(events.patient, minlength=len(age))
        starts = offsets_of(n_events)[:-1]
        node = np.arange(len(code)) - starts[events.patient] + 1
        target = np.r_[first, target]
        edges = np.c_[np.r_[np.zeros_like(first), node[source]], node[target]].astype(np.int32)
        weights = np.r_[age[events.patient[first]], gap].astype(np.float32)
        order = np.argsort(target, kind="stable")
        return {
            "n_nodes": n_events + 1,
            "n_edges": np.bincount(events.patient[target], minlength=len(age)),
            "edges": edges[order],
            "weights": weights[order],
            "codes": np.insert(code, starts, patient_code),
        }

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return ``["graph"]``, so that a pipeline can name the columns of a later step."""
        check_is_fitted(self)
        return np.array(["graph"], object)


def _known(X: Any) -> tuple[Histories, np.ndarray]:
    if not isinstance(X, Histories):
        raise TypeError(
            f"EHRGraphBuilder takes Histories, got {type(X).__name__}. Make them with "
            "Histories(patients, events), or with a reader such as read_events."
        )
    if not len(X):
        raise ValueError("The histories hold no patient.")
    return distinct(X.known())


def _optional_columns(histories: Histories) -> list[str]:
    return [name for name in ("sex", "age") if name in histories.patients] + [
        name for name in ("kind", "end") if name in histories.events
    ]


def _patient_names(histories: Histories) -> list[str]:
    return [patient_name(sex) for sex in histories.patients.get("sex", [None] * len(histories))]


def _ages(histories: Histories) -> pd.Series:
    return histories.patients.get("age", pd.Series(np.nan, index=range(len(histories))))


def _in_blocks(histories: Histories, name: np.ndarray) -> Iterator[tuple[slice, _Events]]:
    """Yield blocks of patients, with their events in an order that the table's cannot change."""
    patient = patient_rows(histories)
    by_patient = np.argsort(patient, kind="stable")
    n_events = np.bincount(patient, minlength=len(histories))
    starts = offsets_of(n_events)
    time = histories.events["time"].to_numpy()
    end = histories.events["end"].to_numpy() if "end" in histories.events else time
    for block in blocks(n_events, _BLOCK_EVENTS):
        rows = by_patient[starts[block.start] : starts[block.stop]]
        began, ended = _days(time[rows]), _days(end[rows])
        events = _Events(patient[rows] - block.start, began, name[rows], np.fmax(began, ended))
        order = np.lexsort(events[::-1])
        yield block, _Events(*(column[order] for column in events))


def _days(times: np.ndarray) -> np.ndarray:
    if times.dtype.kind == "M":
        return (times - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return times
