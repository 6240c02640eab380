"""The plain baseline for histories: which codes, how often, and with what values."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..containers import HISTORIES, NUMBERS, Histories, distinct, patient_rows, with_flow
from ..utils import Note, check_count, check_flag, listing, tell
from ._vocabulary import event_names, patient_name

_SUMMARIES = ("first", "last", "min", "max", "mean")
_QUANTILES = np.linspace(0, 1, 101)


class HistoryCounts(TransformerMixin, BaseEstimator):
    """Describe each history by its codes' counts and its values, with no training.

    It is the baseline that learnt vectors have to beat. Counts are TF-IDF: the logarithm of each,
    weighted by its code's rarity, and scaled to length one. Each code and unit that has values
    gets their first, last, least, greatest and mean. Values are first ranked among the training
    patients', from -1 to 1, so an impossible one does no harm, and 0 stands for none. Nothing
    after ``index_time`` enters.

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
    quantiles_ : dict
        For each code and unit with values, their percentiles in training.

    Examples
    --------
    >>> import pandas as pd, skgraph as sg
    >>> patients = pd.DataFrame({"patient_id": [1, 2], "age": [61, 47]})
    >>> events = pd.DataFrame({"patient_id": [1, 2], "time": 0, "code": "pH", "value": [7.2, 735]})
    >>> counts = sg.HistoryCounts(min_patients=1).fit(sg.Histories(patients, events))
    >>> counts.get_feature_names_out().tolist()[:4]
    ['pH', 'age', 'pH first', 'pH last']
    """

    def __init__(self, *, min_patients: int = 3, roll_up: bool = False) -> None:
        self.min_patients = min_patients
        self.roll_up = roll_up

    def fit(self, X: Histories, y: Any = None) -> Self:
        """Learn the codes, their rarity and their values' ranks. `y` is ignored."""
        check_count("min_patients", self.min_patients)
        check_flag("roll_up", self.roll_up)
        known, events, _ = self._events(X)
        # A patient with several prediction times counts once.
        events["owner"] = pd.factorize(known.groups)[0][events["row"]]
        n_patients = events.groupby("name", observed=True)["owner"].nunique()
        self.codes_ = sorted(n_patients.index[n_patients >= self.min_patients])
        self.quantiles_ = {
            str(key): np.quantile(own["value"], _QUANTILES)
            for key, own in events.dropna(subset="value").groupby("measure", observed=True)
            if own["owner"].nunique() >= self.min_patients
        }
        ages = known.patients.get("age", pd.Series(dtype=float)).dropna()
        self._ages = np.quantile(ages, _QUANTILES) if len(ages) else np.zeros(1)
        counts = self._counts(events, len(known))
        self._weights = TfidfTransformer().fit(counts).idf_ if self.codes_ else np.zeros(0)
        return self

    def transform(self, X: Histories) -> sparse.csr_array:
        """Return a sparse row for each row of the histories `X`."""
        check_is_fitted(self)
        known, events, rows = self._events(X)
        counts = self._counts(events, len(known))
        counts.data = (1 + np.log(counts.data)) * self._weights[counts.indices]
        counts = (
            sparse.diags_array(1 / np.maximum(sparse.linalg.norm(counts, axis=1), 1)) @ counts
            if self.codes_
            else counts
        )
        ages = known.patients.get("age", pd.Series(np.nan, range(len(known)))).to_numpy(float)
        parts = [counts, sparse.csr_array(np.nan_to_num(_ranks(ages, self._ages))[:, None])]
        return sparse.hstack([*parts, self._summaries(events, len(known))], format="csr")[rows]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each column."""
        check_is_fitted(self)
        summaries = [f"{key} {summary}" for key in self.quantiles_ for summary in _SUMMARIES]
        return np.array([*self.codes_, "age", *summaries], object)

    def _events(self, X: Any) -> tuple[Histories, pd.DataFrame, np.ndarray]:
        """Return the distinct histories, their known events, and each row's place among them."""
        if not isinstance(X, Histories) or not len(X):
            raise TypeError("HistoryCounts takes Histories, of at least one patient.")
        known, rows = distinct(X.known())
        number, names = event_names(known.events, self.roll_up)
        name = pd.Categorical.from_codes(number, names["name"])
        units = pd.Categorical(known.events.get("unit", pd.Series("", known.events.index)))
        pairs, measure = np.unique(
            number * (len(units.categories) + 1) + units.codes + np.int64(1), return_inverse=True
        )
        spelt = [
            "",
            *(f" ({text})" * bool(text) for text in (str(u).strip() for u in units.categories)),
        ]
        titles = pd.Series(
            [
                names["name"][i] + spelt[j]
                for i, j in zip(*np.divmod(pairs, len(spelt)), strict=True)
            ],
            dtype=object,
        )
        events = pd.DataFrame(
            {
                "row": patient_rows(known),
                "time": known.events["time"],
                "name": name,
                "measure": titles.astype("category").array.take(measure),
                "value": _values(known.events),
            }
        )
        sexes = known.patients.get("sex", pd.Series(dtype=object)).dropna().map(patient_name)
        own = pd.DataFrame({"row": sexes.index, "name": sexes.to_numpy(object)})
        return known, pd.concat([events, own], ignore_index=True) if len(own) else events, rows

    def _counts(self, events: pd.DataFrame, n_rows: int) -> sparse.csr_array:
        column = pd.Index(self.codes_).get_indexer(events["name"])
        places = events["row"][column >= 0], column[column >= 0]
        return sparse.csr_array((np.ones(len(places[1])), places), (n_rows, len(self.codes_)))

    def _summaries(self, events: pd.DataFrame, n_rows: int) -> sparse.csr_array:
        events = events.assign(key=pd.Index(list(self.quantiles_)).get_indexer(events["measure"]))
        learnt = events["name"].isin([key.split(" (")[0] for key in self.quantiles_])
        if len(lost := events[learnt & events["value"].notna()]) and (lost["key"] < 0).mean() > 0.5:
            fact = "Most values have another unit than their code had in fit, and are left out."
            tell(Note("other units", fact, "Write the units as in training."))
        # By value too, so that the order of the table cannot choose between simultaneous results.
        events = events[(events["key"] >= 0) & events["value"].notna()].sort_values(
            ["time", "value"]
        )
        ranks, quantiles = (
            events["value"].to_numpy(float, copy=True),
            list(self.quantiles_.values()),
        )
        for key, rows in events.groupby("key").indices.items():
            ranks[rows] = _ranks(ranks[rows], quantiles[key])
        table = events.assign(value=ranks).groupby(["row", "key"])["value"].agg(list(_SUMMARIES))
        row, key = (table.index.get_level_values(level).to_numpy(int) for level in (0, 1))
        columns = len(_SUMMARIES) * key[:, None] + np.arange(len(_SUMMARIES))
        places = np.repeat(row, len(_SUMMARIES)), columns.ravel()
        shape = n_rows, len(_SUMMARIES) * len(quantiles)
        return sparse.csr_array((table.to_numpy(float).ravel(), places), shape)

    def __sklearn_tags__(self) -> Tags:
        return with_flow(super().__sklearn_tags__(), takes=HISTORIES, gives=NUMBERS)


def _values(events: pd.DataFrame) -> pd.Series:
    given = events.get("value", pd.Series(np.nan, events.index))
    given = given if given.dtype.kind in "biuf" else given.astype(str).where(given.notna())
    values = pd.to_numeric(given, errors="coerce").astype(float)
    if len(unread := given[given.notna() & ~np.isfinite(values)]):
        fact = f"{len(unread)} values are not numbers, so only their codes count"
        tell(
            Note(
                "values as text", fact, cells=f": {listing(unread.unique(), 3)}.", count=len(unread)
            )
        )
    return values.where(np.isfinite(values))


def _ranks(values: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Return each value's place from -1 to 1. Tied percentiles share their middle."""
    levels, group = np.unique(quantiles, return_inverse=True)
    places = np.bincount(group, np.linspace(-1, 1, len(quantiles))) / np.bincount(group)
    return np.interp(values, levels, places) if len(levels) > 1 else np.zeros(len(values))
