"""The study of what privacy costs each model."""

import os
import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length, check_random_state

from .._validation import Seed, check_count, listing
from ..containers._encoder import TableEncoder
from ..containers._table import as_frame
from ..survival._metrics import scoring_weights
from ..survival._outcome import check_horizon, check_outcome, kaplan_meier, make_outcome
from ..survival._split import SurvivalKFold, warn_of_repeats
from ._execute import execute
from ._fit import stream
from ._notes import privacy_notes, privacy_record, try_settings
from ._plan import plan
from ._result import COLUMNS, StudyResult
from ._screen import screen
from ._task import Task

Splits = list[tuple[np.ndarray, np.ndarray]]

_SIMULATION = (
    "This study is a simulation for someone who holds the raw data. Its output is not itself "
    "private, and it releases no protected table."
)


def privacy_study(
    X: Any,
    y: Any,
    *,
    horizon: float,
    models: Any = None,
    privacy: dict[str, dict[str, Any]] | None = None,
    cv: Any = 5,
    groups: Any = None,
    keep_censoring_predictors: bool = False,
    n_jobs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> StudyResult:
    """Cross-validate each model at each level of privacy, on the same folds.

    In each fold the privatizer, encoder, graph and model are fitted on the training rows alone.
    The test rows pass through the fitted privatizer too. A study is a simulation for someone who
    holds the raw data: its output is not itself private.

    Parameters
    ----------
    X : DataFrame
        Features known at baseline, a row a patient.
    y : structured array
        Event and time.
    horizon : float
        The time by which the event is predicted, in the unit of `y`.
    models : list or dict, optional
        Each is ``"model"``, ``"builder+model"``, an estimator or a pipeline; a dict also names
        them. A name may carry parameters, as in ``"cosine:threshold=0.5+graphsage"``. By default
        the paper's six.
    privacy : dict, optional
        Privatizer to its parameters; by default ``{"k-anonymity": {"k": [3, 9, 30]}, "laplace":
        {"epsilon": [2, 1, 0.5, 0.1]}}``. The levels are those of ``k``, ``epsilon``, or else a
        parameter that is given a list of numbers; the rest are passed as they are. A method
        without levels runs once. No privacy is always included. Unless told otherwise, noise
        covers the numeric columns, or all if there are none, with domains from the training rows.
        To compare variants, write their parameters in the keys: ``"k-anonymity:strategy=outcome"``.
        A private model, such as "private-hinsage", is listed here or in `models`. It runs once for
        each of its own epsilons, on the raw rows.
    cv : int or splitter, default=5
        A number of folds for :class:`SurvivalKFold`, or any splitter.
    groups : array-like, optional
        Rows of one group, such as a patient or a hospital, stay in one fold.
    keep_censoring_predictors : bool, default=False
        Columns that predict censoring, as a year of diagnosis does, flatter every model. They are
        left out with a warning unless this is set.
    n_jobs : int, optional
        Worker processes. Inside ``joblib.parallel_config(backend="dask")``, the cluster's are used.
    checkpoint : path, optional
        A folder that keeps each finished fit, so that an interrupted study resumes. A fit is reused
        only for the same data, fold, seed, settings and code. It needs a whole `random_state`.
    random_state : int or RandomState, optional
        Seeds the folds, noise and models. The seed used is in the result's ``settings``.
    verbose : int, default=0
        If not 0, show a progress bar.

    Returns
    -------
    StudyResult
        A row of results for each model, privacy level and fold.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(400, random_state=0)
    >>> study = sg.privacy_study(
    ...     X, y, horizon=1096, models=["logistic"], privacy={"k-anonymity": {"k": [3, 30]}}
    ... )
    >>> study.summary().columns.tolist()
    ['none', 'k=3', 'k=30']
    """
    X = as_frame(X)
    event, time = check_outcome(y)
    if isinstance(groups, str):
        raise ValueError(f"groups takes a value for each row, such as X[{groups!r}], not a name.")
    check_consistent_length(X, time, groups)
    check_horizon(event, time, horizon)
    # A cell that no model can take is the user's to fix, not hundreds of failed fits.
    TableEncoder().fit(X)
    y = make_outcome(event, time)
    if checkpoint is not None and not isinstance(random_state, Integral):
        raise ValueError("checkpoint needs a whole number as random_state, or no run would match.")
    seed = _seed(random_state)
    splits = _splits(X, y, cv, groups, horizon, seed)
    X, screen_notes = screen(X, event, time, horizon, keep_censoring_predictors)
    pipelines, settings = plan(models, privacy, X, horizon)
    smallest = min((train for train, _ in splits), key=len)
    trials = try_settings(settings[1:], X.iloc[smallest], y[smallest])
    notes = [
        _SIMULATION,
        f"{len(X)} patients, {np.sum(event & (time <= horizon))} with the event by {horizon:g} "
        f"(Kaplan-Meier risk {1 - kaplan_meier(event, time).at(horizon):.1%}) and "
        f"{np.sum(~event & (time < horizon))} censored before it.",
        f"Features, which must all be known at baseline: {listing(X, X.shape[1])}.",
        *screen_notes,
        *privacy_notes(trials),
    ]

    tasks = [
        Task(
            X, y, fold, split, setting, dict([setting.model]) if setting.model else pipelines, seed
        )
        for setting in settings
        for fold, split in enumerate(splits)
    ]
    fits, n_reused = execute(tasks, n_jobs, checkpoint, verbose)
    for message, category in dict.fromkeys(item for fit in fits for item in fit.caught):
        warnings.warn(message, category, stacklevel=2)
    if n_reused:
        notes.append(f"{n_reused} of {len(fits)} fits were taken from an earlier, equal run.")

    names = [fit.row["model"] for fit in fits]
    rows = sorted((fit.row for fit in fits), key=lambda row: names.index(row["model"]))
    results = pd.DataFrame(rows, columns=COLUMNS)
    if len(errors := results["error"].dropna()):
        notes.append(f"{len(errors)} of {len(results)} fits failed, first with {errors.iloc[0]}")
        warnings.warn(notes[-1], stacklevel=2)
    record = {
        "horizon": float(horizon),
        "seed": seed,
        "features": list(map(str, X)),
        **privacy_record(trials),
    }
    return StudyResult(results, notes, record)


def _seed(random_state: Seed) -> int:
    if isinstance(random_state, Integral):
        check_count("random_state", random_state, 0)
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def _splits(X: Any, y: np.ndarray, cv: Any, groups: Any, horizon: float, seed: int) -> Splits:
    """Return the folds, once sure that each keeps its groups apart and can be scored."""
    if cv is None or isinstance(cv, Integral):
        cv = SurvivalKFold(5 if cv is None else int(cv), random_state=stream(seed, "folds"))
    if groups is None and not isinstance(cv, SurvivalKFold):
        warn_of_repeats(X)
    # Other stratified splitters cannot read (event, time), but can spread the events.
    target = y["event"] if "Stratified" in type(cv).__name__ else y
    splits = list(check_cv(cv).split(X, target, groups))
    units = np.arange(len(y)) if groups is None else pd.factorize(pd.Series(groups))[0]
    for fold, (train, test) in enumerate(splits):
        if np.intersect1d(units[train], units[test]).size:
            raise ValueError(
                f"Fold {fold} has a patient or group on both sides. Split with SurvivalKFold."
            )
        try:
            for rows in (train, test):
                scoring_weights(y["event"][rows], y["time"][rows], horizon)
        except ValueError as error:
            raise ValueError(f"Fold {fold} of {len(splits)} cannot be scored. {error}") from None
    return splits
