"""The events behind one patient's vector, or a prediction made from it."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from ...containers import RESULT, Histories
from ...survival import transformed
from ...utils import Seed, check_option
from .._predict import fitted_model
from ._shapley import by_size, fitted_steps, prediction, shapley

# All these are rules of thumb, which trade detail for time and memory.
# With more events or codes than this, only those that stand out get an effect of their own.
_MOST_PARTS = 500
# Events in the copies of a history that are embedded at once.
_BLOCK_EVENTS = 200_000
# To find those that stand out, the parts are cut into runs. In each round, a few runs are cut up.
_FIRST_RUNS = 16
_ROUNDS = 9
_RUNS_CUT = 6
_CUT_INTO = 4
# In the end so many runs keep an effect of their own, and the rest go into so many pools.
_KEPT_RUNS = 40
_POOLS = 8


def explain_events(
    model: Any,
    history: Histories,
    *,
    toward: Histories | None = None,
    by: str = "event",
    n_samples: int = 20,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Share one patient's vector, or their prediction, among the events of their history.

    Effects are Shapley values, estimated by sampling: the mean change when an event is added to
    some of the others and the graph is built again. They add up to the change from a history with
    the same age and sex and no event. They describe the model, not what causes an outcome.
    If the training histories were all of about one length, the model has seen nothing like the
    shortened ones, and the effects can mislead. It needs the extra ``skgraph[explain]``.

    Parameters
    ----------
    model : Pipeline or FitResult
        Fitted on histories. If it ends in an embedder, what changes is the cosine similarity to
        the patient's own vector. If it ends in a predictor, it is the prediction.
    history : Histories
        One patient, such as ``histories[0]``. Events after their ``index_time`` play no part.
    toward : Histories, optional
        Another patient. What changes is then the similarity to them, which shows why a search
        found the two alike.
    by : {"event", "code"}, default="event"
        "code" takes all the events of a code together.
    n_samples : int, default=20
        Random orders in which they are added. More give steadier effects.
    random_state : int or RandomState, default=0
        Seeds the orders.

    Returns
    -------
    DataFrame
        The events, or the codes with their ``count``, and their ``effect``, largest first. Of more
        than 500, only those that stand out, 40 at most, get an effect of their own. The others
        share that of a group equally, and the column ``together`` gives each group's size.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.pipeline import make_pipeline
    >>> histories, _ = sg.make_histories(50, n_events=8, random_state=0)
    >>> embed = make_pipeline(sg.EHRGraphBuilder(), sg.GKIEmbedder(max_epochs=1)).fit(histories)
    >>> why = sg.explain_events(embed, histories[0], by="code", n_samples=2)
    >>> why.columns.tolist()
    ['kind', 'code', 'count', 'effect']
    """
    check_option("by", by, ("event", "code"))
    steps = fitted_steps(fitted_model(model, "explain_events"))
    known = _one(history, "history")
    predicts = hasattr(steps[-1], "predict")
    if predicts and toward is not None:
        raise ValueError(
            "toward compares vectors. Pass the steps up to the embedder, as model[:2]."
        )
    events = known.events.drop(columns="patient_id")
    table = events.drop(columns=RESULT, errors="ignore")
    # The row of the table to which each event belongs.
    part = np.arange(len(events))
    if by == "code":
        keys = [name for name in ("kind", "code") if name in events]
        groups = events.groupby(keys, observed=True, dropna=False, sort=False)
        table = groups.size().reset_index(name="count")
        part = groups.ngroup().to_numpy()
    # Also the one call whose warnings are of the history as it is, and not of a part.
    whole = prediction(steps, known) if predicts else _vectors(steps, known)
    if toward is not None:
        whole = _vectors(steps, _one(toward, "toward"))

    def value(present: np.ndarray) -> np.ndarray:
        copy, event = np.nonzero(present[:, part])
        patients = known.patients.iloc[np.zeros(len(present), int)]
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            copies = Histories(
                patients.assign(patient_id=np.arange(len(present))),
                events.iloc[event].assign(patient_id=copy),
            )
            return prediction(steps, copies) if predicts else _vectors(steps, copies) @ whole[0]

    is_screened = len(table) > _MOST_PARTS
    group = np.arange(len(table))
    if is_screened:
        # In this order, a run of events is a code's, or a stretch of time within one.
        order = table.sort_values([name for name in ("kind", "code", "time") if name in table])
        place = np.argsort(order.index)
        group = _screened(lambda present: value(present[:, place]), len(table))[place]
    sizes = np.bincount(group)
    effects = shapley(
        lambda present, _: value(present[:, group]),
        len(sizes),
        n_samples,
        random_state,
        most_rows=_BLOCK_EVENTS // max(len(events), 1),
    )
    table = table.assign(effect=effects[group] / sizes[group])
    if is_screened:
        table["together"] = sizes[group]
    return by_size(table).reset_index(drop=True)


def _screened(value: Callable[[np.ndarray], np.ndarray], n_parts: int) -> np.ndarray:
    """Return a group for each part, given the value of any rows of parts that are present.

    Runs of parts are tried alone and left out, and those that matter most are cut up, again and
    again. The runs that matter least are pooled.
    """
    parts = np.arange(n_parts)
    none, whole = value(np.array([np.zeros(n_parts, bool), np.ones(n_parts, bool)]))

    def weighed(run: np.ndarray) -> tuple[float, np.ndarray]:
        present = np.isin(parts, run)
        alone, without = value(np.array([present, ~present]))
        return abs(alone - none) + abs(whole - without), run

    runs = [weighed(run) for run in np.array_split(parts, _FIRST_RUNS)]
    runs.sort(key=lambda pair: -pair[0])
    for _ in range(_ROUNDS):
        cut = [i for i, (_, run) in enumerate(runs[:_KEPT_RUNS]) if len(run) > 1][:_RUNS_CUT]
        pieces = [piece for i in cut for piece in np.array_split(runs[i][1], _CUT_INTO)]
        runs = [pair for i, pair in enumerate(runs) if i not in cut]
        runs += [weighed(piece) for piece in pieces if len(piece)]
        runs.sort(key=lambda pair: -pair[0])
    group = np.empty(n_parts, int)
    for i, (_, run) in enumerate(runs):
        pool = run[0] * _POOLS // n_parts
        group[run] = i if i < _KEPT_RUNS else _KEPT_RUNS + pool
    return np.unique(group, return_inverse=True)[1]


def _one(history: Any, name: str) -> Histories:
    if not isinstance(history, Histories) or len(history) != 1:
        raise ValueError(f"{name} must be the Histories of one patient, such as histories[0].")
    return history.known()


def _vectors(steps: list[Any], histories: Histories) -> np.ndarray:
    vectors = transformed(steps, histories)
    return normalize(np.asarray(vectors.toarray() if sparse.issparse(vectors) else vectors, float))
