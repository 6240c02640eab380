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
from ..datasets._patients import FLOW
from ..survival._metrics import scoring_weights
from ..survival._outcome import check_horizon, check_outcome, kaplan_meier, make_outcome
from ..survival._split import SurvivalKFold
from ._evidence import OutOfFold, cohort_flow, subgroup_members
from ._execute import execute
from ._fit import stream
from ._gather import gather
from ._notes import guarantees, privacy_notes, privacy_record, try_settings
from ._plan import plan, plan_baseline
from ._recipe import python_call
from ._result import StudyResult
from ._screen import screen
from ._task import Task
from ._tuning import plan_grids, tuning_note
from ._wording import FAILED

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
    tune: bool | dict[str, dict[str, Any]] = False,
    keep: Any = None,
    keep_censoring_predictors: bool = False,
    subgroups: Any = None,
    n_jobs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> StudyResult:
    """Cross-validate each model at each level of privacy, on the same folds.

    In each fold the privatizer, encoder, graph and model are fitted on the training rows alone.
    The model is scored on the test patients' true records, as a recipient would use it, and again
    with the test rows passed through the fitted privatizer, as in the paper. A study is a
    simulation for someone who holds the raw data: its output is not itself private.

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
        the paper's six. A logistic regression is fitted too, as the baseline of the answer.
        Without privacy, each graph model is fitted again with no links, as its control.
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
    tune : bool or dict, default=False
        Choose each model's parameters by a grid search inside each protected training fold. True
        takes a small grid for each built-in model. A dict gives grids by model, as in
        ``{"logistic": {"C": [0.1, 1]}}``. A private model is never tuned.
    keep : list of column names, optional
        Features to keep, although :func:`check_cohort` would leave them out.
    keep_censoring_predictors : bool, default=False
        Columns that predict censoring, as a year of diagnosis does, flatter every model. They are
        left out with a warning unless this is set.
    subgroups : list of column names, optional
        The report scores patients apart by these. By default up to six: age, sex, and other
        features with at most eight values.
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
        A row of results for each model, privacy level and fold; the answer; and the report.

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
    X = as_frame(X).copy(deep=False)
    # How the file was read is nothing to a simulation, which promises no privacy.
    flow, X.attrs = X.attrs.get(FLOW), {}
    event, time = check_outcome(y)
    if isinstance(groups, str):
        raise ValueError(f"groups takes a value for each row, such as X[{groups!r}], not a name.")
    check_consistent_length(X, time, groups)
    check_horizon(event, time, horizon)
    y = make_outcome(event, time)
    if checkpoint is not None and not isinstance(random_state, Integral):
        raise ValueError("checkpoint needs a whole number as random_state, or no run would match.")
    seed = _seed(random_state)
    splits = _splits(X, y, cv, groups, horizon, seed)
    units = None if groups is None else pd.factorize(pd.Series(groups), use_na_sentinel=False)[0]
    given = X
    X, checks, screen_notes = screen(X, y, horizon, units, keep, keep_censoring_predictors)
    # A cell that no model can take is the user's to fix, not hundreds of failed fits.
    TableEncoder().fit(X)
    members = subgroup_members(given, subgroups, list(X))
    pipelines, settings = plan(models, privacy, X, horizon)
    baseline, added = plan_baseline(pipelines, horizon)
    grids = plan_grids(tune, pipelines := pipelines | added)
    smallest = min((train for train, _ in splits), key=len)
    trials = try_settings(settings[1:], X.iloc[smallest], y[smallest])
    notes = [_SIMULATION, *_cohort_notes(X, y, horizon), *screen_notes, *privacy_notes(trials)]
    if tune:
        private = [setting.model[0] for setting in settings if setting.model]
        notes.append(tuning_note(grids, list(dict.fromkeys([*pipelines, *private]))))

    tasks = [
        Task(X, y, fold, split, at, dict([at.model]) if at.model else pipelines, seed, grids, units)
        for at in settings
        for fold, split in enumerate(splits)
    ]
    fits, n_reused = execute(tasks, n_jobs, checkpoint, verbose)
    for message, category in dict.fromkeys(item for fit in fits for item in fit.caught):
        warnings.warn(message, category, stacklevel=2)
    if n_reused:
        notes.append(f"{n_reused} of {len(fits)} fits were taken from an earlier, equal run.")

    call = python_call(
        horizon=horizon,
        models=models,
        privacy=privacy,
        cv=cv,
        groups=groups,
        tune=tune,
        keep=keep,
        keep_censoring_predictors=keep_censoring_predictors,
        subgroups=subgroups,
        random_state=seed,
    )
    record = {
        "horizon": float(horizon),
        "seed": seed,
        "features": list(map(str, X)),
        **privacy_record(trials),
        "baseline": baseline,
        "n_groups": None if units is None else int(units.max()) + 1,
        "command": call,
    }
    scored = OutOfFold(y, horizon, [test for _, test in splits], {}, units)
    results, tables = gather(fits, list(added), record, scored, members)
    tables["checks"] = checks.assign(column=checks["column"].map(str, na_action="ignore"))
    tables |= {"flow": cohort_flow(y, horizon, flow), "guarantees": guarantees(trials)}
    if len(errors := results["error"].dropna()):
        notes.append(f"{len(errors)} of {len(results)} {FAILED} {errors.iloc[0]}")
        warnings.warn(notes[-1], stacklevel=2)
    return StudyResult(results, notes, record, tables)


def _cohort_notes(X: pd.DataFrame, y: np.ndarray, horizon: float) -> list[str]:
    event, time = y["event"], y["time"]
    return [
        f"{len(X)} patients, {np.sum(event & (time <= horizon))} with the event by {horizon:g} "
        f"(Kaplan-Meier risk {1 - kaplan_meier(event, time).at(horizon):.1%}) and "
        f"{np.sum(~event & (time < horizon))} censored before it.",
        f"Features, which must all be known at baseline: {listing(X, X.shape[1])}.",
    ]


def _seed(random_state: Seed) -> int:
    if isinstance(random_state, Integral):
        check_count("random_state", random_state, 0)
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def _splits(X: Any, y: np.ndarray, cv: Any, groups: Any, horizon: float, seed: int) -> Splits:
    """Return the folds, once sure that each keeps its groups apart and can be scored."""
    if cv is None or isinstance(cv, Integral):
        cv = SurvivalKFold(5 if cv is None else int(cv), random_state=stream(seed, "folds"))
    # The screen says whether rows repeat, so the splitter need not.
    if type(cv) is SurvivalKFold:
        X = X.reset_index(drop=True)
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
