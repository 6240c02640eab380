"""The container of patients and their events."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ...utils import Note, listing, tell
from .._rows import blocks, owners, selected_rows, spans
from ..tables import as_pandas, by_row
from ._delays import DELAYS, as_became_known, without_hindsight
from ._results import VALUE_TEXT
from ._tables import (
    ages_at,
    as_ages,
    as_labels,
    check_ids,
    convert_times,
    index_columns,
    report_unlimited,
    tell_not_alive,
    with_columns,
)

# After `known`, the patient whom a labelled row is about.
_OWNER = "source_patient_id"
# The column that marks the events from a dataset's tables of results and devices, which a model of
# version 0.1 never met.
RESULT = "is_result"
_MEDS_NAMES = {"subject_id": "patient_id", "prediction_time": "index_time"}
# The events that the rows of one piece see, counted once for each row: a rule of thumb.
_PIECE_EVENTS = 1_000_000


class Histories:
    """Patients and their events, one patient a row.

    It slices by row as an array does, so scikit-learn can split it into folds.

    Parameters
    ----------
    patients : DataFrame
        ``patient_id`` and, where known, ``sex``, ``age`` in years and ``index_time``: the time
        of the prediction, after which nothing enters a graph. A patient without one is taken
        whole, with a warning if the column is there. Other columns, such as labels, ride along and
        never enter a graph.
    events : DataFrame
        ``patient_id``, ``time`` and ``code``, and optionally ``end``, ``kind`` (diagnosis, drug
        and so on), and a result's ``value`` with its ``unit``. That is a number, a limit such as
        "<0.01" or a word such as "positive"; the readers put the last two in ``value_text``. Times
        are dates, or else days from any origin. Dates with a time zone are converted to UTC.

    Attributes
    ----------
    patients, events : DataFrame
        The checked tables, with ``code`` and ``kind`` as categories. They may be edited, for
        example to set ``index_time``. Then set ``age`` too: an age at death or at the last contact
        gives away the future.

    Examples
    --------
    >>> import pandas as pd
    >>> import skgraph as sg
    >>> patients = pd.DataFrame({"patient_id": ["a", "b"], "age": [61, 47]})
    >>> events = pd.DataFrame(
    ...     {"patient_id": "a", "time": ["2019-02-18", "2019-03-01"], "code": ["E78.5", "J13"]}
    ... )
    >>> histories = sg.Histories(patients, events)
    >>> histories, histories[1]
    (<Histories: 2 patients, 2 events>, <Histories: 1 patients, 0 events>)
    """

    # Dates of birth by patient, from a reader. They give exact ages at other times.
    _births: pd.Series | None = None
    # When each patient's sex was first recorded, where a reader knows.
    _sex_times: pd.Series | None = None
    # The start of each patient's last visit, if a reader dated the events in its light.
    _last_visits: pd.Series | None = None
    # Whether `at` made the rows, so that a patient may have several.
    _is_labelled = False
    # Whether the times came with a zone, and so are in UTC.
    _had_zone = False

    def __init__(self, patients: pd.DataFrame, events: pd.DataFrame) -> None:
        self.patients = with_columns("patients", patients, ["patient_id"])
        self.events = with_columns("events", events, ["patient_id", "time", "code"])
        misplaced = index_columns(self.events)
        if misplaced and "index_time" not in self.patients:
            raise ValueError(
                f"{misplaced[0]} is a column of events. Move it to patients, as index_time."
            )
        check_ids(self.patients["patient_id"], self.events["patient_id"])
        self._had_zone = convert_times(self.patients, self.events)
        if "index_time" in self.patients:
            report_unlimited(self.patients, self.events)
        if "age" in self.patients:
            self.patients["age"] = as_ages(self.patients["age"])
        for name in self.events.columns.intersection(["code", "kind", VALUE_TEXT]):
            self.events[name] = as_labels(self.events[name])

    @property
    def shape(self) -> tuple[int]:
        """The number of rows."""
        return (len(self),)

    @property
    def groups(self) -> np.ndarray:
        """Each row's patient. Give it to a splitter, to keep a patient's rows in one fold."""
        return self.patients.get(_OWNER, self.patients["patient_id"]).to_numpy()

    def at(self, labels: pd.DataFrame) -> "Histories":
        """Return a row for each label, which sees its patient's events up to the label's time.

        The rows share one table of events. Of the patients' own columns only ``sex`` and ``split``
        are kept, since an outcome of the last visit says nothing of an earlier time. ``age`` is
        that at the label's time.

        Parameters
        ----------
        labels : DataFrame
            ``patient_id``, ``index_time`` and any outcomes. A patient may have several rows. MEDS's
            names, ``subject_id`` and ``prediction_time``, work too.

        Examples
        --------
        >>> import pandas as pd, skgraph as sg
        >>> patients = pd.DataFrame({"patient_id": [1], "age": [70], "index_time": [4000]})
        >>> events = pd.DataFrame({"patient_id": 1, "time": [0, 900], "code": ["E78", "I21"]})
        >>> labels = pd.DataFrame({"patient_id": 1, "index_time": [10, 1000], "admitted": [0, 1]})
        >>> rows = sg.Histories(patients, events).at(labels)
        >>> rows.patients["age"].tolist(), rows.groups.tolist(), len(rows[0].known().events)
        ([59.0, 62.0], [1, 1], 1)
        """
        if self._is_labelled or _OWNER in self.patients:
            raise ValueError("These rows are labels already. Call at on the patients' histories.")
        once = distinct(self)[0]
        labels = as_pandas(labels)
        if isinstance(labels, pd.DataFrame):
            renamed = {theirs: ours for theirs, ours in _MEDS_NAMES.items() if ours not in labels}
            labels = labels.rename(columns=renamed)
        labels = with_columns("labels", labels, ["patient_id", "index_time"])
        # The first event stands for all, whose times have one form.
        first = once.events[["time"]].dropna().iloc[:1]
        if self._had_zone:
            # Local times without their zone would be taken for UTC, and could see hours ahead.
            first["time"] = first["time"].dt.tz_localize("UTC")
        convert_times(labels, first)
        people = once.patients.set_index(once.patients["patient_id"].astype(str))
        ids = labels["patient_id"].astype(str)
        unknown = ids[~ids.isin(people.index)]
        if len(unknown):
            raise ValueError(
                f"{len(unknown)} labels are of patients that the histories lack: "
                f"{listing(unknown.unique(), 3)}. Their own look like {listing(people.index[:3])}."
            )
        people = people.loc[ids].reset_index(drop=True)
        if self._sex_times is not None and "sex" in people:
            is_later = people["patient_id"].map(self._sex_times) > labels["index_time"]
            people["sex"] = people["sex"].mask(is_later)
        for name in people.columns.intersection(["patient_id", "sex", "split"]):
            # The labels' own sex and split stand. The identifier takes the histories' type.
            if name == "patient_id" or name not in labels:
                labels[name] = people[name]
        if "age" in labels:
            labels["age"] = as_ages(labels["age"])
        elif "age" in people:
            labels["age"] = ages_at(labels["index_time"], people, self._births)
        count = int(labels.duplicated(["patient_id", "index_time"]).sum())
        if count:
            tell(Note("repeats", f"{count} labels repeat a patient and a time.", count=count))
        tell_not_alive(people.get("death_time"), labels["index_time"])
        rows = copy.copy(self)
        rows.patients = labels
        rows.events = as_became_known(once.events)
        rows._is_labelled = True
        rows._last_visits = None
        return rows

    def known(self) -> "Histories":
        """Return what was known at each ``index_time``: no later event, and no later ``end``.

        An event that had not ended has no result yet.

        Use it for any other features, such as counts of codes, to give them the same limit. After
        :meth:`at`, each row gets its own events under its own ``patient_id``, which is its number.
        """
        known, rows = distinct(_apart(self) if self._is_labelled else self)
        for name in known.events.columns.intersection(list(DELAYS.values())):
            del known.events[name]
        if "index_time" in known.patients:
            limit = known.patients["index_time"].to_numpy()[patient_rows(known)]
            if "end" in known.events:
                # The value of what is still going on, such as a total dose, is not yet known.
                is_open = known.events["end"] > limit
                for name in known.events.columns.intersection(["end", "value", VALUE_TEXT]):
                    known.events[name] = known.events[name].mask(is_open)
            later = known.events["time"] > limit
            if later.any():
                known.events = known.events[~later].reset_index(drop=True)
        if VALUE_TEXT in known.events and known.events[VALUE_TEXT].isna().all():
            del known.events[VALUE_TEXT]
        for name in known.events.columns.intersection(["code", "kind", "unit", VALUE_TEXT]):
            if not isinstance(known.events[name].dtype, pd.CategoricalDtype):
                continue
            # The categories, and their order, would tell of the later events.
            counts = known.events[name].value_counts()
            known.events[name] = known.events[name].cat.set_categories(
                sorted(counts.index[counts > 0])
            )
        known.patients = known.patients.iloc[rows].reset_index(drop=True)
        return known

    def to_table(self) -> pd.DataFrame:
        """Return each row's age and sex, and for each kind of event the codes known by its time.

        The table suits :func:`privacy_study` and every model of a table. It leaves out the order
        of events, their values, and the patients' other columns.

        Examples
        --------
        >>> import pandas as pd, skgraph as sg
        >>> patients = pd.DataFrame({"patient_id": [1], "age": [70], "index_time": [400]})
        >>> events = pd.DataFrame({"patient_id": 1, "time": [0, 900], "code": ["E78", "I21"]})
        >>> sg.Histories(patients, events.assign(kind="diagnosis")).to_table()
                     age diagnosis
        patient_id
        1           70.0     [E78]
        """
        people = self.patients[self.patients.columns.intersection(["age", "sex"])]
        table = people.set_axis(pd.Index(self.groups, name="patient_id"))
        for kind, lists in _code_lists(self).items():
            table[f"{kind} codes" if kind in people else kind] = lists
        return table

    def __len__(self) -> int:
        return len(self.patients)

    def __getitem__(self, key: Any) -> "Histories":
        part = copy.copy(self)
        rows = selected_rows(self, key)
        part.patients = self.patients.iloc[rows].reset_index(drop=True)
        if self._is_labelled:
            _warn_if_parted(self.patients["patient_id"], rows, key)
        theirs = self.events["patient_id"].isin(part.patients["patient_id"])
        part.events = self.events[theirs].reset_index(drop=True)
        return part

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            "Histories is not an array. EHRGraphBuilder and then GKIEmbedder turn each patient "
            "into numbers."
        )

    def __repr__(self) -> str:
        rows = str(len(self))
        if self._is_labelled:
            rows += f" labels of {self.patients['patient_id'].nunique()}"
        return f"<Histories: {rows} patients, {len(self.events)} events>"


def _warn_if_parted(ids: pd.Series, rows: np.ndarray, key: Any) -> None:
    """Warn of positions, as a splitter gives them, that take only some of a patient's rows."""
    key = key[0] if isinstance(key, tuple) else key
    is_split = isinstance(key, np.ndarray) and key.dtype.kind in "iu" and key.size > 1
    if is_split and ids.drop(ids.index[rows]).isin(ids.iloc[rows]).any():
        warnings.warn(
            "This split parts a patient's rows, so a model would be tested on people that it has "
            "learnt from. Use GroupKFold with groups=histories.groups, and put any search "
            "around HorizonRisk, not inside it.",
            stacklevel=3,
        )


def _code_lists(histories: Histories) -> dict[str, list]:
    """Return for each kind the distinct codes that each row sees."""
    events, order, first, counts = _known_spans(histories)
    seen = events.iloc[order[spans(first, counts)]]
    kind = seen["kind"].astype(object) if "kind" in seen else pd.Series("code", seen.index)
    row = owners(counts)
    code = seen["code"].to_numpy(object)
    places = kind.groupby(kind.fillna("code").to_numpy()).indices
    return {str(name): by_row(row[own], code[own], len(first)) for name, own in places.items()}


def _known_spans(histories: Histories) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
    """Return the events; their order by patient and time; and each row's first and number in it."""
    patients, events = histories.patients, histories.events
    if not histories._is_labelled:
        # The tables may have been edited, as by an index_time given as text.
        once, rows = distinct(histories)
        patients, events = once.patients.iloc[rows], once.events
    owner, ids = pd.factorize(patients["patient_id"])
    theirs = pd.Index(ids).get_indexer(events["patient_id"])
    limits = patients.get("index_time", events["time"].iloc[:0].reindex(range(len(patients))))
    # Ranks put dates and numbers alike on one axis, after each patient's number. No time is last.
    rank = np.unique(np.r_[events["time"], limits], return_inverse=True)[1]
    keys = theirs * len(rank) + rank[: len(events)]
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    first = keys.searchsorted(owner * len(rank))
    stop = keys.searchsorted(owner * len(rank) + rank[len(events) :], "right")
    return events, order, first, stop - first


def _apart(histories: Histories) -> Histories:
    """Make each label a patient of its own, with the events that came by its time."""
    patients = histories.patients
    events, order, first, counts = _known_spans(histories)
    numbers = np.arange(len(patients))
    return Histories(
        patients.assign(**{_OWNER: patients["patient_id"], "patient_id": numbers}),
        events.iloc[order[spans(first, counts)]].assign(patient_id=owners(counts)),
    )


def distinct(histories: Histories) -> tuple[Histories, np.ndarray]:
    """Check the tables again, with each patient once; also return each row's place among them.

    A slice may repeat a patient, as a bootstrap does, and the tables may have been edited.
    """
    patients = histories.patients
    used = patients.columns.intersection(["patient_id", "sex", "age", "index_time"])
    once = Histories(patients[~patients.duplicated(used)], histories.events)
    once.events = without_hindsight(once.events, once.patients, histories._last_visits)
    return once, pd.Index(once.patients["patient_id"]).get_indexer(patients["patient_id"])


def patient_rows(histories: Histories) -> np.ndarray:
    """Return the row of each event's patient, in histories that list each patient once."""
    return pd.Index(histories.patients["patient_id"]).get_indexer(histories.events["patient_id"])


def n_known(histories: Histories) -> np.ndarray:
    """Return the number of events that each row sees."""
    return _known_spans(histories)[3]


def latest_rows(histories: Histories) -> Histories:
    """Return each patient's last label, which sees all that their others do."""
    if not histories._is_labelled:
        return histories
    patients = histories.patients.sort_values("index_time", kind="stable")
    latest = copy.copy(histories)
    latest.patients = patients.drop_duplicates("patient_id", keep="last").sort_index()
    latest._is_labelled = False
    return latest[:]


def in_pieces(histories: Histories) -> Iterator[Histories]:
    """Yield runs of rows, each small enough for `known` to give every label its own events."""
    if not histories._is_labelled or not len(histories):
        yield histories
        return
    for rows in blocks(n_known(histories), _PIECE_EVENTS):
        yield histories[rows]
