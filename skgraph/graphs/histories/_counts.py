"""The plain baseline for histories: which codes, how often, and with what values."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ...containers import (
    HISTORIES,
    NUMBERS,
    Histories,
    as_bits,
    distinct,
    in_pieces,
    latest_rows,
    marks_of,
    output_kind,
    patient_rows,
    with_flow,
)
from ...utils import check_count, check_flag
from ._matching import (
    foreign_names,
    kinds_in,
    require_known_codes,
    tell_moved_values,
    with_learnt_kinds,
    with_learnt_points,
)
from ._survey import Survey, ages_of
from ._values import Measurements, ranks, with_text_read
from ._vocabulary import event_names, patient_name
from ._words import with_words

_SUMMARIES = ("first", "last", "min", "max", "mean")


class HistoryCounts(TransformerMixin, BaseEstimator):
    """Describe each history by its codes' counts and its values, with no training.

    It is the baseline that learnt vectors have to beat. Counts are TF-IDF: the logarithm of each,
    weighted by its code's rarity, and scaled to length one. Each code and unit that has values
    gets their first, last, least, greatest and mean. Values are first ranked among the training
    patients', from -1 to 1, so an impossible one does no harm, and 0 stands for none. Nothing
    after ``index_time`` enters. An event without a kind takes that of its code, and histories in
    which no code was learnt are refused.

    Parameters
    ----------
    min_patients : int, default=3
        A code that fewer training patients have is left out, as is one that `fit` never met.
    roll_up : bool, default=False
        As in :class:`EHRGraphBuilder`.

    Attributes
    ----------
    codes_ : list of str
        The codes that are counted, with the patient's sex as one more.
    scales_ : dict
        For each code and unit with values, their percentiles in training.
    seen_ : list of bytes
        As in :class:`EHRGraphBuilder`.

    Examples
    --------
    >>> import pandas as pd, skgraph as sg
    >>> patients = pd.DataFrame({"patient_id": [1, 2], "age": [61, 47]})
    >>> events = pd.DataFrame({"patient_id": [1, 2], "time": 0, "code": "pH", "value": [7.2, 735]})
    >>> counts = sg.HistoryCounts(min_patients=1).fit(sg.Histories(patients, events))
    >>> counts.get_feature_names_out().tolist()[:4]
    ['pH', 'age', 'pH first', 'pH last']
    """

    # The training events' kinds. None in a stored model that takes in every event.
    _kinds: list[str] | None

    def __init__(self, *, min_patients: int = 3, roll_up: bool = False) -> None:
        self.min_patients = min_patients
        self.roll_up = roll_up

    def fit(self, X: Histories, y: Any = None) -> Self:
        """Learn the codes, their rarity and their values' ranks. `y` is ignored."""
        known = [_last_known(X)]
        return self._fit(known, known)

    def fit_parts(self, parts: Iterable[Histories]) -> Self:
        """Fit as `fit` does, in two passes over histories that share no patient."""
        return self._fit(map(_last_known, parts), map(_last_known, parts))

    def _fit(self, parts: Iterable[Histories], again: Iterable[Histories]) -> Self:
        check_count("min_patients", self.min_patients)
        check_flag("roll_up", self.roll_up)
        survey = Survey(self.roll_up, [], reads_values=True)
        sexes: Counter[str] = Counter()
        kinds: set[str] = set()
        marks = []
        for known in parts:
            survey.add(known)
            marks.append(marks_of(known))
            # A patient with several prediction times counts once.
            sexes.update(_sexes(known).groupby(known.groups).first().dropna())
            kinds |= kinds_in(known.events)
        self._reads_text = True
        names = {name: name for name, count in sexes.items() if count >= self.min_patients}
        names |= survey.common(self.min_patients)
        self._keys = sorted(names, key=names.__getitem__)
        self.codes_ = [names[key] for key in self._keys]
        self.scales_ = survey.scales(self.min_patients)
        self._kinds = sorted(kinds)
        self.seen_ = [as_bits(marks)]
        self._ages = survey.ages.percentiles
        n_rows, n_with_code = 0, np.zeros(len(self._keys))
        for known in again:
            counts = self._counts(known, *event_names(known.events, self.roll_up))
            n_rows += len(known)
            n_with_code += (counts > 0).sum(axis=0)
        # The smoothed inverse document frequency, as scikit-learn has it.
        self._weights = np.log((1 + n_rows) / (1 + n_with_code)) + 1
        return self

    def transform(self, X: Histories) -> Any:
        """Return a row for each of the histories `X`, sparse unless ``set_output`` is set."""
        check_is_fitted(self)
        rows = sparse.vstack([self._rows(piece) for piece in in_pieces(_checked(X))], format="csr")
        # scikit-learn's trees take only 32-bit indices.
        rows.indices, rows.indptr = sparse.safely_cast_index_arrays(rows, np.int32)
        return rows if output_kind(self) == "default" else rows.toarray()

    def counted(self, X: Histories) -> np.ndarray:
        """Tell, for each event that the histories `X` know of in time, whether its code counts."""
        check_is_fitted(self)
        name, names = self._names(_checked(X).known())
        return names["key"].isin(self._keys).to_numpy()[name]

    def _names(self, known: Histories) -> tuple[np.ndarray, pd.DataFrame]:
        """Write the events as in training, and return their `event_names`."""
        known.events = with_learnt_points(known.events, self.codes_)
        if self._kinds is not None:
            known.events = with_learnt_kinds(known.events, self._kinds, self.codes_, self.roll_up)
        return event_names(known.events, self.roll_up)

    def _rows(self, X: Histories) -> sparse.csr_array:
        known, rows = distinct(X.known())
        name, names = self._names(known)
        if self._reads_text:
            known.events = with_text_read(known.events)
        is_known = names["key"].isin(self._keys).to_numpy()
        is_foreign = foreign_names(names, is_known, self._kinds or ())
        require_known_codes(known.events, is_known, is_foreign[name], self.codes_)
        counts = self._counts(known, name, names)
        counts.data = (1 + np.log(counts.data)) * self._weights[counts.indices]
        if self.codes_:
            lengths = np.maximum(sparse.linalg.norm(counts, axis=1), 1)
            counts = sparse.diags_array(1 / lengths) @ counts
        ages = np.nan_to_num(ranks(ages_of(known).to_numpy(float), self._ages))
        parts = [counts, sparse.csr_array(ages[:, None]), self._summaries(known, name, names)]
        return sparse.hstack(parts, format="csr")[rows]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each column."""
        check_is_fitted(self)
        names = dict(zip(self._keys, self.codes_, strict=True))
        measures = [f"{names[key]} ({unit})" if unit else names[key] for key, unit in self.scales_]
        summaries = [f"{measure} {summary}" for measure in measures for summary in _SUMMARIES]
        return np.array([*self.codes_, "age", *summaries], object)

    def _counts(self, known: Histories, name: np.ndarray, names: pd.DataFrame) -> sparse.csr_array:
        name, names = with_words(known.events, name, names, self._keys)
        keys = pd.Index(self._keys, dtype=object)
        row = np.r_[patient_rows(known), np.arange(len(known))]
        column = np.r_[keys.get_indexer(names["key"])[name], keys.get_indexer(_sexes(known))]
        places = row[column >= 0], column[column >= 0]
        return sparse.csr_array((np.ones(len(places[1])), places), (len(known), len(keys)))

    def _summaries(
        self, known: Histories, name: np.ndarray, names: pd.DataFrame
    ) -> sparse.csr_array:
        measurements = Measurements(known.events, name, names)
        row = patient_rows(known)
        tell_moved_values(measurements, self.scales_, row)
        value, key = measurements.ranked(self.scales_)
        events = known.events[["time"]].assign(row=row, key=key, value=value)
        # By value too, so that the order of the table cannot choose between simultaneous results.
        events = events[key >= 0].sort_values(["time", "value"])
        table = events.groupby(["row", "key"])["value"].agg(list(_SUMMARIES))
        row, key = (table.index.get_level_values(level).to_numpy(int) for level in (0, 1))
        columns = len(_SUMMARIES) * key[:, None] + np.arange(len(_SUMMARIES))
        places = np.repeat(row, len(_SUMMARIES)), columns.ravel()
        shape = len(known), len(_SUMMARIES) * len(self.scales_)
        return sparse.csr_array((table.to_numpy(float).ravel(), places), shape)

    def __sklearn_tags__(self) -> Tags:
        return with_flow(super().__sklearn_tags__(), takes=HISTORIES, gives=NUMBERS)


def _checked(X: Any) -> Histories:
    if not isinstance(X, Histories) or not len(X):
        raise TypeError("HistoryCounts takes Histories, of at least one patient.")
    return X


def _last_known(X: Any) -> Histories:
    known, _ = distinct(latest_rows(_checked(X)).known())
    known.events = with_text_read(known.events)
    return known


def _sexes(known: Histories) -> pd.Series:
    sex = known.patients.get("sex", pd.Series(None, range(len(known)))).astype(object)
    return sex.map(patient_name, na_action="ignore").astype(object)
