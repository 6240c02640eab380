"""The study of what privacy costs each model."""

import inspect
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

from ..cohort import (
    Cohort,
    by_dictionary,
    by_own_split,
    is_to_be_read,
    read_cohort,
    require_file,
    screen,
    subgroup_members,
    view_name,
)
from ..containers import ontologies_by_column
from ..dictionary import DataDictionary, as_dictionary, with_real_values
from ..files import FilePath, file_hash, find_columns, is_path
from ..registry import study_seed
from ..utils import Seed, argument, as_list, check_count, check_number, check_option
from ._repeat import describe_file, python_call
from .plan import PRESETS, Request, by_patient, plan_folds, plan_study
from .report import MAX_LOSS, Origin, StudyResult, result_of
from .run import execute

# The arguments that change no number, or that a call gives by position.
_NOT_REPEATED = ("X", "y", "n_jobs", "checkpoint", "verbose", "command", "reading")


def privacy_study(
    X: Any,
    y: Any = None,
    *,
    horizon: float | Sequence[float] | None = None,
    preset: str = "decision",
    models: Any = None,
    privacy: dict[str, dict[str, Any]] | None = None,
    epsilon: float | None = None,
    noise_columns: Any = None,
    noise: str | None = None,
    views: Sequence[Any] | None = None,
    cv: Any = None,
    groups: Any = None,
    repeats: int = 1,
    tune: bool | dict[str, dict[str, Any]] = False,
    max_loss: float = MAX_LOSS,
    keep: Any = None,
    keep_censoring_predictors: bool = False,
    subgroups: Any = None,
    dictionary: DataDictionary | FilePath | None = None,
    parents: Mapping[Hashable, Any] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    checkpoint: FilePath | None = None,
    verbose: int = 0,
    command: str | None = None,
    **reading: Any,
) -> StudyResult:
    """Cross-validate each model at each level of privacy, on the same folds.

    In each fold the privacy step, encoder, graph and model are fitted on the training rows alone.
    The model is tested on real patients, whose data were not altered, as a recipient would use it.
    A method that hands over rows is also drawn several times from the whole cohort, and qualifies
    only if the counts, curves and strong hazard ratios survive in every draw. If no rows qualify,
    the study recommends private answers from :func:`analyse`, and simulates what they cost.
    A study is a simulation for someone who holds the raw data: its output is not itself private.

    Parameters
    ----------
    X : DataFrame or path
        Features known at baseline, a row a patient; or a file that also has the outcome.
    y : structured array, optional
        The outcome, beside a DataFrame; see :func:`make_outcome`.
    horizon : float or list of float
        The time by which the event is predicted; for a GDC file, 1096 days unless given. With
        several, each model is a :class:`RiskCurve`, and the recommendation is for the last.
    preset : {"decision", "paper"}, default="decision"
        Gives the default `models` and `privacy`. Under "decision" every method covers every
        feature, and is scored as :class:`TrainOnRelease` scores it. "paper" is the grid of Fedeli
        and others, with noise on the numeric columns. Its default models are as that paper has
        them, such as "paper-snf+paper-graphsage" under the name "snf+graphsage". It also scores
        with the test rows protected, in ``auc_protected`` and so on.
    models : list or dict, optional
        Each is ``"model"``, ``"builder+model"``, an estimator or a pipeline; a dict also names
        them. A name may carry parameters, as in ``"cosine:threshold=0.5+graphsage"``. A logistic
        regression is fitted too, as the baseline. Without privacy, each graph model is fitted again
        with no links, as its control.
    privacy : dict, optional
        Privacy method to its parameters, as in ``{"k-anonymity": {"k": [5, 20]}}``. The levels are
        those of ``k``, ``epsilon``, or else a parameter that is given a list of numbers. No privacy
        is always included, and a level that the cohort is too small for is left out with a note.
        To compare variants, write their parameters in the keys: ``"k-anonymity:l_diversity=2"``.
        A private model is listed here or in `models`. Noise takes its domains from the dictionary
        if that has public ones for all its columns, and else from the training rows. A synthesizer
        follows patients for twice the horizon, unless it is given ``max_time``.
    epsilon : float, optional
        Fixes epsilon before the study looks at the data: every method that has one is tried at this
        level alone. Otherwise the level is chosen from the raw rows, which no epsilon covers, and
        a release's public record says so.
    noise_columns : list of column names or "all", optional
        The columns that get local noise.
    noise : {"both", "fit"}, optional
        Under the paper's preset, whether local noise reaches the test rows too, as by default.
    views : list, optional
        For each :class:`SNFGraphBuilder` that has none: lists of columns, or if `X` is a file also
        files of more columns. Without `models`, they add GraphSAGE on the SNF graph.
    cv : int or splitter, optional
        A number of folds for :class:`SurvivalKFold`, or any splitter. By default five, unless the
        file has a split of its own.
    groups : array-like or str, optional
        Rows of one group, such as a hospital, stay in one fold; for a file, name its column. By
        default, so do rows that share an index label or a column such as ``patient_id``.
    repeats : int, default=1
        How many times to cut the patients into folds.
    tune : bool or dict, default=False
        Choose each model's parameters by a grid search inside each protected training fold. True
        takes the small grid that each model declares. A dict gives grids by model, as in
        ``{"logistic": {"C": [0.1, 1]}}``. A private model is never tuned.
    max_loss : float, default=0.03
        The share of the best AUC without privacy that the recommendation may give up.
    keep : list of column names, optional
        Features to keep, although :func:`check_cohort` would leave them out.
    keep_censoring_predictors : bool, default=False
        Columns that predict censoring, as a year of diagnosis does, flatter every model. They are
        left out with a warning unless this is set.
    subgroups : list of column names, optional
        The report scores patients apart by these. By default up to six: age, sex, and other
        features with at most eight values.
    dictionary : DataDictionary or path, optional
        Gives the report its labels and units, and noise its domains. By default, the one that `X`
        was read with.
    parents : dict, optional
        Column to its :class:`Ontology`, for each model that starts with :class:`TableEncoder` or
        :class:`KnowledgeGraphBuilder`.
    random_state : int or RandomState, optional
        Seeds the folds, noise and models. The seed used is in the result's ``settings``.
    n_jobs : int, optional
        Worker processes. Inside ``joblib.parallel_config(backend="dask")``, the cluster's are used.
    checkpoint : path, optional
        A folder that keeps each finished fit, so that an interrupted study resumes. A fit is reused
        only for the same data, fold, seed, settings and code. It needs a whole `random_state`.
    verbose : int, default=0
        If not 0, show a progress bar.
    command : str, optional
        What the report gives as the way to repeat the study; by default this call.
    **reading
        For a file, as in :func:`fit`; and ``labels``, a file of outcomes, if `X` holds histories.
        A DataFrame takes only ``real_values``.

    Returns
    -------
    StudyResult
        A row of results for each model, privacy level and fold; the recommendation; the report.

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
    arguments = dict(locals())
    if checkpoint is not None and not isinstance(random_state, Integral):
        raise ValueError("checkpoint needs a whole number as random_state, or no run would match.")
    check_option("preset", preset, PRESETS)
    check_number("max_loss", max_loss, zero=True, below=1)
    if epsilon is not None:
        check_number(argument("epsilon"), epsilon)
        epsilon = float(epsilon)
    check_count(argument("repeats"), repeats, 1)
    seed = study_seed(random_state)

    views = as_list(views or [])
    view_files = [Path(view) for view in views if is_path(view)]
    file = Path(X) if is_path(X) else None
    is_read = is_to_be_read(X, y)
    if not is_read and horizon is None:
        raise ValueError("Give a table with y and a horizon, or a file.")
    options: dict[str, Any] = reading | {
        "groups": groups,
        "dictionary": dictionary,
        "keep_censoring_predictors": keep_censoring_predictors,
    }
    notes = []
    if is_read:
        if not isinstance(groups, str | None):
            raise ValueError("With a file, groups is the name of one of its columns.")
        read = read_cohort(file, horizon=horizon, views=view_files, **options)
        read, split = by_own_split(read, wants_folds=cv is not None or repeats > 1)
        X, y, horizon, groups, notes, _ = read
        cv = split or cv
    else:
        require_file([name for name in reading if name != "real_values"], privacy_study)
        if view_files:
            raise ValueError("Beside a DataFrame, each of the views is a list of its columns.")
        X = by_dictionary(X, as_dictionary(dictionary))
        X = with_real_values(X, reading.get("real_values"))
    given = by_patient(Cohort.of(X, y, horizon, groups))
    X = given.X

    described = None
    # skgraph fit and release take no view's file, so no command can repeat such a study's choice.
    if file is not None and not view_files:
        described = describe_file(file, X, options | {"keep": keep, "parents": parents})
    if isinstance(parents, Mapping):
        parents = dict(zip(_named(X, list(parents)), parents.values(), strict=True))
    ontologies = ontologies_by_column(parents, X)
    for_noise: dict[str, Any] = {} if noise is None else {"noise": noise}
    if noise_columns is not None:
        is_all = as_list(noise_columns) == ["all"]
        for_noise["columns"] = None if is_all else _named(X, noise_columns)
    views = [_view_columns(X, view) for view in views]
    request = Request(PRESETS[preset], models, privacy, for_noise, views, tune, ontologies, epsilon)

    folds = plan_folds(given, cv, repeats, seed)
    cohort, checks = screen(given, _named(X, keep), keep_censoring_predictors, ontologies)
    members = subgroup_members(X, _named(X, subgroups), list(cohort.X))
    plan = plan_study(cohort, folds, seed, request)
    command = command or _call(arguments | {"random_state": seed})
    sha256 = file_hash(file) if file is not None and file.is_file() else None
    origin = Origin(X, notes, command, sha256, described, reading.get("labels") is not None)
    fits, draws, n_reused = execute(plan, n_jobs, checkpoint, verbose)
    return result_of(plan, fits, draws, n_reused, checks, members, origin, float(max_loss))


def _named(X: pd.DataFrame, names: Any) -> Any:
    """Return columns as the table spells them. A pattern with a star stays as it is."""
    if names is None:
        return None
    found: list[Hashable] = []
    for name in as_list(names):
        stays = not isinstance(name, str) or name in X or "*" in name
        found += [name] if stays else find_columns(X, [name], "The cohort")
    return found


def _view_columns(X: pd.DataFrame, view: Any) -> list[Hashable]:
    if is_path(view):
        return [f"{view_name(Path(view))}.*"]
    try:
        return _named(X, view)
    except ValueError as error:
        taken = f"There is no file {as_list(view)[0]}, so {argument('views')} took it for columns."
        raise ValueError(f"{taken} {error}") from None


def _call(arguments: dict[str, Any]) -> str:
    """Return the call with those arguments that are not at their defaults."""
    changed = {}
    for name, parameter in inspect.signature(privacy_study).parameters.items():
        value = arguments[name]
        is_default = type(value) is type(parameter.default) and value == parameter.default
        if not (is_default or name in _NOT_REPEATED):
            changed[name] = value
    return python_call(arguments["X"], arguments["reading"] | changed)
