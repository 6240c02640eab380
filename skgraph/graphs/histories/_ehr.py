"""One directed graph for each patient's history."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ...containers import (
    GRAPH_SET,
    HISTORIES,
    RESULT,
    GraphSet,
    Histories,
    Ontology,
    as_bits,
    as_ontologies,
    distinct,
    in_pieces,
    joined_graphs,
    latest_rows,
    marks_of,
    offsets_of,
    patient_rows,
    with_traits,
)
from ...files import FilePath
from ...utils import Note, check_count, check_flag, check_number, check_option, listing, tell
from .._builder import BaseGraphBuilder
from ._codebook import Codebook
from ._matching import (
    as_snomed,
    foreign_names,
    kind_of,
    kinds_in,
    require_known_codes,
    tell_foreign,
    tell_moved_values,
    with_learnt_kinds,
    with_learnt_points,
)
from ._survey import Survey, ages_of, in_blocks, optional_columns, patient_names
from ._timeline import Events, Timeline, chosen_step, merged, steps_of
from ._values import Measurements, with_text_read
from ._vocabulary import NO_KIND, PATIENT, event_names
from ._words import with_words

_OPTIONAL = ("sex", "age", "kind", "end")
# In years, to bring adults' ages near zero and the edge of age near one: rules of thumb.
_TYPICAL_AGE, _AGE_SPREAD, _FULL_AGE = 50.0, 20.0, 100
# Ranks stop this far short of -1 and 1, whose normal scores are infinite.
_MOST_EXTREME = 0.99


class EHRGraphBuilder(BaseGraphBuilder):
    """Turn each patient's history into a directed graph.

    Node 0 is the patient, coded by sex. It links to the first events, weighted by age. Each event
    is a node, which links to the events of the next moment, weighted by the time between. An event
    with an ``end`` also links to the first events at or after it, so what happens in between forms
    a branch. An end before the start counts as none. Nothing after ``index_time`` enters, an
    ``end`` included, and a patient with no events is a single node.

    If the training histories have values, time is cut into steps, and a step's events of one code
    become one node, with their number and mean value. So hourly vital signs stay few. A value is
    first ranked among the training patients' values of its code and unit, where an impossible one
    does no harm. Codes match however their format spells them: ``ICD10:E78.5`` is
    ``DIAGNOSIS//ICD//10//E785``.

    A result at a limit, as ``<0.01``, ranks in the middle of all that lies beyond it. A result in
    words joins its code, as in ``lab: covid = positive``, if `min_patients` have it; free text does
    not.

    `transform` reads only what `fit` met: it leaves out other kinds of event, and ignores a column
    that the training histories lacked. An event without a kind takes that of its code. Histories
    in which no code was learnt are refused.

    Parameters
    ----------
    min_patients : int, default=3
        A code that fewer training patients have becomes "(other)" of its kind, as does a code that
        `fit` never met.
    roll_up : bool, default=False
        Cut ICD-9 and ICD-10 codes to their category, so that E78.5 becomes E78. This takes codes
        that name their system, as ICD10:E785 does, and any of that shape whose kind is missing or
        begins with diag, condition, dx, icd or problem. Give other systems a kind of their own.
    max_links : int or None, default=4
        Between two moments, each event of the larger links to at most this many of the smaller.
        Small moments are thus linked in full, and edges stay linear in events. None links every
        pair, as the paper does, so edges can grow with the square of a moment's events.
    weights : {"scaled", "raw"}, default="scaled"
        "scaled" gives gap / (gap + `typical_gap_`), and age / 100. "raw" gives the paper's days
        and years, whose range swamps a network's inputs.
    age_feature : bool, default=True
        Also give node 0 its age as a continuous feature, which is zero at the other nodes.
    values : bool, default=True
        Use the events' results, in numbers or in words. False gives the paper's graph, of codes
        alone.
    time_step : float or "auto", default="auto"
        In days. "auto" takes the longest step of which a typical history fills about twelve:
        hours in intensive care, and months for visits. Before a patient's latest 32 filled steps,
        ever more are merged.
    ontology : Ontology, path or list of them, optional
        A rare or new code then stands for its nearest ancestor that `min_patients` have, and an
        embedder learns each code together with its ancestors.
    warm_start : bool, default=False
        Keep the codes, the scales and the time step of the last fit, and add the new codes.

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
    time_step_ : float
        The days in a step.
    scales_ : dict
        For each code and unit that has values, their percentiles in training.
    seen_ : list of bytes
        For each fit, four bits a patient, by which :func:`evaluate` notices a group of training
        patients among those to be tested. Whoever holds a person's first events
        can test them too. No match shows that the person was not trained on. A match is evidence
        that they were, although one stranger in five matches. A builder from an earlier release
        has none.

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
    # None in a builder of version 0.1, which matches codes only as they are written.
    _codebook: Codebook | None
    # The training events' kinds. None in a stored builder that takes in every event.
    _kinds: list[str] | None
    scales_: dict[tuple[str, str], np.ndarray]
    vocabulary_: list[str]

    def __init__(
        self,
        *,
        min_patients: int = 3,
        roll_up: bool = False,
        max_links: int | None = 4,
        weights: str = "scaled",
        age_feature: bool = True,
        values: bool = True,
        time_step: float | str = "auto",
        ontology: Ontology | FilePath | Sequence[Ontology | FilePath] | None = None,
        warm_start: bool = False,
    ) -> None:
        self.min_patients = min_patients
        self.roll_up = roll_up
        self.max_links = max_links
        self.weights = weights
        self.age_feature = age_feature
        self.values = values
        self.time_step = time_step
        self.ontology = ontology
        self.warm_start = warm_start

    def fit(self, X: Histories, y: Any = None) -> Self:
        """Learn the vocabulary and the scales from the histories `X`. `y` is ignored."""
        return self.fit_parts([X])

    def fit_parts(self, parts: Iterable[Histories]) -> Self:
        """Fit as `fit` does, to histories that come in parts and share no patient."""
        check_count("min_patients", self.min_patients)
        if self.max_links is not None:
            check_count("max_links, unless None,", self.max_links)
        check_option("weights", self.weights, ["scaled", "raw"])
        for name in ("roll_up", "age_feature", "values", "warm_start"):
            check_flag(name, getattr(self, name))
        if self.time_step != "auto":
            check_number("time_step, unless 'auto',", self.time_step)
        earlier = None
        if self.warm_start and hasattr(self, "vocabulary_"):
            earlier = self._codebook or Codebook.as_written(self.vocabulary_)
        # Values that came later would turn the graphs into another kind.
        reads_values = self.values and (earlier is None or bool(self.scales_))
        survey = Survey(self.roll_up, as_ontologies(self.ontology), reads_values)
        kinds = set() if earlier is None else self._met_kinds()
        marks = []
        for part in parts:
            known = distinct(latest_rows(_checked(part)).known())[0]
            survey.add(known)
            marks.append(marks_of(known))
            kinds |= kinds_in(known.events)
        if self.roll_up and not survey.has_rolled:
            warnings.warn("roll_up changed nothing: no code is a detailed ICD code.", stacklevel=3)
        if survey.ontologies and not survey.groups:
            tell(Note("ontology", "The ontology has none of these codes, so it changes nothing."))
        self._codebook = Codebook.learn(survey, self.min_patients, earlier)
        self.vocabulary_ = self._codebook.names
        self._kinds = sorted(kinds)
        self.seen_ = [*(getattr(self, "seen_", []) if earlier else []), as_bits(marks)]
        scales = survey.scales(self.min_patients)
        self.scales_ = scales | self.scales_ if earlier else scales
        self._reads_text = True
        columns = survey.columns.union(self.columns_ if earlier else ())
        self.columns_: list[str] = [name for name in _OPTIONAL if name in columns]
        if earlier is None:
            self.typical_gap_ = survey.gaps.median(1.0)
            self.typical_age_ = survey.ages.median(_TYPICAL_AGE)
        if earlier is None or not hasattr(self, "time_step_"):
            chosen = chosen_step(survey.filled, survey.n_with_events)
            self.time_step_ = chosen if self.time_step == "auto" else float(self.time_step)
        return self

    def _met_kinds(self) -> set[str]:
        if self._kinds is not None:
            return set(self._kinds)
        if "kind" not in self.columns_:
            return {NO_KIND}
        # The first name, "(other)", is there whether or not an event lacked a kind.
        return {kind_of(name) for name in self.vocabulary_[1:] if not name.startswith(PATIENT)}

    def fit_transform(self, X: Histories, y: Any = None) -> GraphSet:
        """Learn from the histories `X`, and return their graphs."""
        return self.fit(X).transform(X)

    def transform(self, X: Histories) -> GraphSet:
        """Return a graph for each patient in the histories `X`, in their order."""
        check_is_fitted(self)
        pieces = [self._transform(piece) for piece in in_pieces(_checked(X))]
        return pieces[0] if len(pieces) == 1 else joined_graphs(pieces)

    def _transform(self, X: Histories) -> GraphSet:
        known, rows = distinct(X.known())
        self._write_as_in_training(known)
        self._tell_lacking(known)
        codebook = self._codebook or Codebook.as_written(self.vocabulary_)
        # An event's word joins its name, but its value is ranked under its plain code.
        plain, plain_names = event_names(known.events, self.roll_up)
        name, names = with_words(known.events, plain, plain_names, codebook.keys)
        code, is_known = codebook.codes(names)
        is_kept = self._kept_events(known.events, name, names, is_known)
        if not is_kept.all():
            known.events = known.events[is_kept].reset_index(drop=True)
            plain, name = plain[is_kept], name[is_kept]
        value = self._scores(known, plain, plain_names) if self.scales_ else None
        patient_code = pd.Index(self.vocabulary_).get_indexer(patient_names(known)).clip(0)
        ages = ages_of(known).fillna(self.typical_age_).to_numpy()
        # The order of a moment's events decides their links, so it may not hang on a spelling.
        order = np.argsort(names["key" if self._codebook else "name"].to_numpy(), kind="stable")
        parts = [
            self._graphs(events, code[order], patient_code[block], ages[block])
            for block, events in in_blocks(known, np.argsort(order)[name], value)
        ]
        arrays: dict[str, Any] = {
            key: np.concatenate([part.pop(key) for part in parts]) for key in list(parts[0])
        }
        if self.age_feature:
            features = np.zeros((len(arrays["codes"]), 1), np.float32)
            features[offsets_of(arrays["n_nodes"])[:-1], 0] = (ages - _TYPICAL_AGE) / _AGE_SPREAD
            arrays["features"] = features
        graphs = GraphSet(**arrays, vocabulary=self.vocabulary_, ancestors=codebook.ancestors)
        return graphs if len(rows) == len(graphs) else graphs[rows]

    def _kept_events(
        self, events: pd.DataFrame, name: np.ndarray, names: pd.DataFrame, is_known: np.ndarray
    ) -> np.ndarray:
        """Tell which events enter the graphs, or raise if none has a learnt code."""
        is_foreign = foreign_names(names, is_known, self._met_kinds())
        require_known_codes(events, is_known, is_foreign[name], self.vocabulary_)
        leaves_out = self._kinds is not None
        if is_foreign.any():
            tell_foreign(names[is_foreign], int(is_foreign[name].sum()), leaves_out)
        return ~is_foreign[name] if leaves_out else np.ones(len(name), bool)

    def _scores(self, known: Histories, name: np.ndarray, names: pd.DataFrame) -> np.ndarray:
        """Return each event's value as the normal score of its rank in training, or NaN."""
        measurements = Measurements(known.events, name, names)
        tell_moved_values(measurements, self.scales_, patient_rows(known))
        rank = measurements.ranked(self.scales_)[0]
        return ndtri((1 + rank.clip(-_MOST_EXTREME, _MOST_EXTREME)) / 2)

    def _write_as_in_training(self, known: Histories) -> None:
        """Give the histories the codes, kinds and columns of training, as far as can be."""
        known.events = with_learnt_points(known.events, self.vocabulary_)
        if self._codebook is None:
            # A builder of version 0.1 met no table of results, and knows all of Synthea's
            # conditions and procedures as SNOMED's.
            if RESULT in known.events:
                known.events = known.events[~known.events[RESULT].eq(True)]
            known.events = as_snomed(known.events, self.vocabulary_)
        if self._kinds is not None:
            self._keep_learnt_columns(known, self._kinds)
        if self._reads_text and self.values:
            known.events = with_text_read(known.events)

    def _keep_learnt_columns(self, known: Histories, kinds: list[str]) -> None:
        unmet = [name for name in ("sex", "age") if name not in self.columns_]
        known.patients = known.patients.drop(columns=unmet, errors="ignore")
        if "end" not in self.columns_:
            known.events = known.events.drop(columns="end", errors="ignore")
        known.events = with_learnt_kinds(known.events, kinds, self.vocabulary_, self.roll_up)
        count = 0 if NO_KIND in kinds else int(known.events["kind"].isna().sum())
        if count:
            fact = f"{count} events have no kind, and their code does not tell which it is."
            tell(Note("no kind", fact, "Give each event its kind, as in training.", count=count))

    def _tell_lacking(self, known: Histories) -> None:
        absent = [name for name in self.columns_ if name not in optional_columns(known)]
        if self._kinds == [NO_KIND] and "kind" in absent:
            absent.remove("kind")
        if self.scales_ and len(known.events) and "value" not in known.events:
            absent.append("value")
        if absent:
            fact = (
                f"These histories lack {listing(absent)}, which the training histories had, so "
                "that counts as missing for every patient."
            )
            tell(Note("columns lacking", fact, "Add it if it is known.", columns=tuple(absent)))

    def _graphs(
        self, events: Events, code: np.ndarray, patient_code: np.ndarray, age: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the arrays of a block's graphs, in each of which node 0 is the patient."""
        # For each array over the nodes: the events' entries, and the patient's.
        by_node: dict[str, tuple[np.ndarray, Any]] = {}
        events = events._replace(name=code[events.name])
        if self._codebook is not None:
            steps = steps_of(events, self.time_step_)
            if self.scales_:
                events, steps, counts = merged(events, steps)
                by_node |= {"counts": (counts, 1), "values": (events.value, np.nan)}
            by_node["steps"] = steps, 0
        by_node["codes"] = events.name, patient_code
        timeline = Timeline(events.patient, events.time)
        first = timeline.first_events()
        most = self.max_links or len(events.time)
        source, target = np.hstack([timeline.to_next(most), timeline.past_end(events.end, most)])
        gap = events.time[target] - events.time[source]
        if self.weights == "scaled":
            gap = gap / (gap + self.typical_gap_)
            age = age / _FULL_AGE
        n_events = np.bincount(events.patient, minlength=len(age))
        starts = offsets_of(n_events)[:-1]
        node = np.arange(len(events.name)) - starts[events.patient] + 1
        target = np.r_[first, target]
        edges = np.c_[np.r_[np.zeros_like(first), node[source]], node[target]].astype(np.int32)
        weights = np.r_[age[events.patient[first]], gap].astype(np.float32)
        order = np.argsort(target, kind="stable")
        arrays = {
            "n_nodes": n_events + 1,
            "n_edges": np.bincount(events.patient[target], minlength=len(age)),
            "edges": edges[order],
            "weights": weights[order],
        }
        for name, (of_events, of_patient) in by_node.items():
            arrays[name] = np.insert(of_events, starts, of_patient)
        return arrays

    def __sklearn_tags__(self) -> Tags:
        return with_traits(super().__sklearn_tags__(), event_nodes=True)


def _checked(X: Any) -> Histories:
    if not isinstance(X, Histories):
        raise TypeError(
            f"EHRGraphBuilder takes Histories, got {type(X).__name__}. Make them with "
            "Histories(patients, events), or with a reader such as read_events."
        )
    if not len(X):
        raise ValueError("The histories hold no patient.")
    return X
