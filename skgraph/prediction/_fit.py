"""Fitting one model to every patient, after a study's checks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from ..cohort import is_censored, names_histories, require_file
from ..dictionary import DataDictionary
from ..files import FilePath, is_path, require_replaceable
from ..guarantees import LEVEL_CHOSEN, Guarantee, Ledger, ledger_of, write_charged
from ..storage import (
    dumps,
    guarantee_of,
    guarantee_text,
    is_from_fit,
    is_protected,
    protectors,
    was_saved_beside,
)
from ..survival import is_outcome, time_list
from ..utils import argument, check_count, check_option, worded
from ._fit_histories import Embedder, fit_histories, takes_vectors
from ._fit_table import ForTable, fit_table
from ._plan import Fitted, Plan
from ._ratios import ratios_file


@dataclass(frozen=True, repr=False)
class FitResult:
    """What :func:`fit` made. It prints as a summary.

    Attributes
    ----------
    model : Pipeline
        Fitted, from the raw table or the histories to a risk.
    guarantee : Guarantee or None
        What protects the training patients, as :func:`guarantee_of` gives it.
    summary : str
        What was fitted, charged and written. Of a Cox model with more than 20 terms it gives the
        ten with the smallest p, whose ratios the picking flatters.
    hazard_ratios : DataFrame or None
        Every term of a Cox model, as in :meth:`CoxModel.summary`. It has no intervals if patients
        have several rows and are not its ``cluster``, and is None if the features were noised.

    Examples
    --------
    >>> import skgraph as sg
    >>> fitted = sg.fit(*sg.load_gbsg2(), horizon=1096)
    >>> fitted.summary.splitlines()[0]
    'Fitted logistic to 686 patients, for the risk of the event by 1096.'
    """

    model: Pipeline
    guarantee: Guarantee | None
    summary: str
    hazard_ratios: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return self.summary


def fit(
    X: Any,
    y: Any = None,
    *,
    horizon: float | Sequence[float] | None = None,
    model: Any = "logistic",
    privacy: Any = None,
    groups: Any = None,
    keep: Any = None,
    keep_censoring_predictors: bool = False,
    random_state: int = 0,
    out: FilePath | None = None,
    ledger: FilePath | Ledger | None = None,
    cohort: str | None = None,
    dictionary: DataDictionary | FilePath | None = None,
    parents: Mapping[str, Any] | None = None,
    level_chosen: str = "unknown",
    outcome: str | None = None,
    labels: Any = None,
    embedder: Any = None,
    epochs: int | None = None,
    trusted: Iterable[str | type] = (),
    verbose: int = 0,
    **reading: Any,
) -> FitResult:
    """Fit a model of a patient's risk, with the safeguards of ``skgraph fit``.

    It learns from a table or from histories, and the outcome is censored or yes-or-no. No accuracy
    is measured. Under differential privacy the noise is never seeded.

    Of a table, features that :func:`check_cohort` faults are left out. Under differential privacy
    that is an error, and a file is read cell by cell.

    Of histories, the model sees each row's sex, age and events up to its ``index_time``, and no
    other column. Patients whose ``split`` is "tuning" or "held_out" are left out. The model keeps
    the options of reading, so that :func:`predict` and :func:`validate` need them no more.

    Parameters
    ----------
    X : DataFrame, Histories or path
        The features or the histories; or a file or folder of either.
    y : array, optional
        Beside a DataFrame or Histories: the outcome from :func:`make_outcome`, or else 1 or 0.
    horizon : float or list of float
        The time by which a censored event is predicted. For a GDC file, 1096 days unless given.
        Several give a :class:`RiskCurve`, which spends a private model's budget once.
    model : str or estimator, default="logistic"
        One of the `models` of :func:`privacy_study`. With histories it learns from their vectors,
        privately if it is "private-vectors"; but one that builds a graph, or needs domains, learns
        from :meth:`Histories.to_table`. A yes-or-no outcome needs a classifier.
    privacy : str or estimator, optional
        A privacy method at one level, such as ``"k-anonymity:k=10"``.
    groups : str or array-like, optional
        Where a patient has several rows: the column that names each row's patient, or beside a
        DataFrame its values. With a privacy method or a private model, each must have one row.
    keep, keep_censoring_predictors
        As in :func:`privacy_study`.
    random_state : int, default=0
        Seeds a model that is not private.
    out : path, optional
        Where to save the model. Only a model from an earlier fit is replaced. If the summary leaves
        out some hazard ratios, all go to a file beside it: ``model-ratios.csv`` for
        ``model.skops``. That too replaces only its own earlier, unchanged self.
    ledger : path or Ledger, optional
        Charged before `out` is written. A fit past the budget is refused.
    cohort : str, optional
        Whose budget in that ledger.
    dictionary : DataDictionary or path, optional
        Says what each column means, and gives a private method its domains unless it has some. The
        model keeps its rows for the features, so that :func:`predict` reads new patients alike.
    parents : dict, optional
        As in :func:`privacy_study`.
    level_chosen : {"unknown", "in-advance", "from-data"}, default="unknown"
        Whether epsilon was fixed before the data were seen. The guarantee repeats what you state.
    outcome : str, optional
        In place of `y`, the column of a yes-or-no outcome: in a file, or among the labels or the
        patients of histories. For those it is by default MEDS's ``boolean_value``.
    labels : DataFrame or path, optional
        For histories: the rows to learn from, with their outcome, as for :meth:`Histories.at`.
    embedder : path, str or estimator, optional
        What turns histories into vectors. A file or a fitted model, as from :func:`embed`, is used
        as it is. Anything else is first fitted to these patients: "gki" by default, or "counts" for
        :class:`HistoryCounts`. A private model needs one that was fitted to public patients.
    epochs : int, optional
        For an embedder that is trained here, as in :func:`embed`.
    trusted : list, optional
        For an embedder's file, as in :func:`load`.
    verbose : int, default=0
        If not 0, show the progress of an embedder's training.
    **reading
        For a file: the arguments of :func:`read_table`, or ``format`` and that reader's. ``codes``
        maps a name to a file for :func:`read_codes`. For histories: those of :func:`embed`, and
        those of :func:`read_table` that name a censored outcome among the labels or the patients:
        ``event``, with ``time`` or ``end``. Follow-up starts at the ``index_time``.

    Returns
    -------
    FitResult

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(300, random_state=0)
    >>> sg.fit(X, y, horizon=1096, privacy="k-anonymity:k=10").guarantee.k
    10

    >>> histories, _ = sg.make_histories(200, random_state=0)
    >>> with sg.collect_notes():
    ...     fitted = sg.fit(histories, outcome="died", embedder="counts")
    >>> fitted.model.predict_proba(histories[:5]).shape
    (5, 2)
    """
    check_count(argument("random_state"), random_state, 0)
    check_option(argument("level_chosen"), level_chosen, LEVEL_CHOSEN)
    out = None if out is None else Path(out)
    file = Path(X) if is_path(X) else None
    inputs = [file, dictionary, parents, labels, embedder, reading, getattr(ledger, "path", ledger)]
    require_replaceable((out, is_from_fit), inputs=inputs)
    if outcome is not None:
        reading["outcome"] = outcome
    has_embedder = embedder is not None or epochs is not None
    is_of_histories = labels is not None or has_embedder or names_histories(X, reading)
    privacy = None if privacy == "none" else privacy
    try:
        plan = Plan.of(model, privacy, horizon, random_state, level_chosen)
    except ValueError as error:
        if is_of_histories:
            error.add_note(worded("{embedder} makes the vectors, and {model} learns from them."))
        raise
    if _is_yes_or_no(y, horizon, reading, is_of_histories):
        plan = plan.for_yes_or_no()
    if out is not None and plan.protector is None and is_protected(out):
        # Its name would still say that it may be handed over.
        raise ValueError(f"{out} holds a protected model, and this one is not. Name a new file.")
    remedy = worded("{privacy}, or a private {model}")
    ledger = ledger_of(ledger, cohort, plan.protector is not None, out, remedy)

    asked = ForTable(groups, dictionary, parents, keep, keep_censoring_predictors)
    if is_of_histories:
        steps = None
        if has_embedder or takes_vectors(plan):
            steps = Embedder.of(embedder, trusted, epochs, random_state, verbose)
        fitted = fit_histories(plan, steps, X, y, labels, asked, reading, fit)
    else:
        if not (X is None or file):
            require_file([key for key in reading if key != "real_values"], fit)
        fitted = fit_table(plan, X, y, asked, reading, out)

    lines = _described(plan.name, fitted)
    if out is not None:
        what = f"model by {plan.method.partition(':')[0]}"
        ratios = fitted.ratios.csv_beside(out, inputs)
        lines += _save(fitted.model, out, ratios, ledger, cohort, what, file)
        measure = "evaluate or validate" if is_of_histories else "study"
        if fitted.cohort.is_yes_or_no and not is_of_histories:
            measure = "validate"
        lines.append(f"Wrote {out}. Its accuracy was not measured: skgraph {measure} does that.")
        if plan.protector is not None:
            lines.append(
                "The guarantee is for that file alone. These lines and notes are raw data."
            )
    if privacy is not None and plan.protector.get_params().get("noise") != "fit":
        lines.append(
            "It protects the patients whom it scores too, so read auc_protected, not auc, in a "
            "study with the preset paper."
        )
    return FitResult(
        fitted.model, guarantee_of(fitted.model), "\n".join(lines), fitted.ratios.table
    )


def _is_yes_or_no(y: Any, horizon: Any, reading: dict[str, Any], is_of_histories: bool) -> bool:
    """Tell which kind of outcome is asked for, and refuse a horizon that does not suit it."""
    if y is not None:
        if is_outcome(y) and horizon is None:
            raise ValueError("Give a table with y and a horizon, or a file.")
        return horizon is None
    if is_censored(reading):
        if is_of_histories and horizon is None and "outcome" not in reading:
            raise ValueError(
                worded("A censored outcome needs {horizon}, in the unit of its times.")
            )
        return False
    if horizon is not None and (is_of_histories or "outcome" in reading):
        raise ValueError(
            worded("{horizon} needs {time} and {event}. A yes-or-no {outcome} has no horizon.")
        )
    return is_of_histories or "outcome" in reading


def _described(name: str, fitted: Fitted) -> list[str]:
    """Say what was fitted to whom, and what protects them."""
    model, cohort = fitted.model, fitted.cohort
    who = "the patients"
    if fitted.n_patients is not None:
        who = f"{fitted.n_patients} patients"
        if fitted.n_patients < len(cohort.X):
            who += f" in {len(cohort.X)} rows"
    what = "a yes-or-no outcome"
    if not cohort.is_yes_or_no:
        what = f"the event by {time_list(cohort.horizons)} {model.reading_['time_unit']}".rstrip()
    lines = [f"Fitted {name} to {who}, for the risk of {what}."]
    if cohort.outcome.competing is not None:
        lines.append("That is its cumulative incidence, allowing for competing events.")
    protection = guarantee_text(model) if protectors(model) else "It has no privacy guarantee."
    return [*lines, *fitted.lines, protection]


def _save(
    model: Pipeline,
    out: Path,
    ratios: bytes | None,
    ledger: Ledger | None,
    cohort: Any,
    what: str,
    file: Path | None,
) -> list[str]:
    """Write the model with any file of its `ratios`, charging any ledger first, and say so."""
    guarantee = guarantee_of(model)
    if ledger is not None and guarantee is None:
        raise ValueError(f"{guarantee_text(model)} So it cannot be entered in a ledger.")
    content, foreign = dumps(model, out.name, beside=ratios)
    beside = {} if ratios is None else {ratios_file(out).name: ratios}
    # An earlier model's ratios must not stay beside this one.
    stale = [ratios_file(out).name] if was_saved_beside(ratios_file(out), out) else []
    lines = write_charged(
        out, content, ledger, cohort, guarantee, what, file, beside=beside, retiring=stale
    )
    if ratios is None and stale:
        lines.append(f"Removed {ratios_file(out)}, which held the earlier model's ratios.")
    elif ratios is None and ratios_file(out).exists():
        lines.append(f"{ratios_file(out)} is not of this model, and was left as it is.")
    if foreign:
        trust = ",".join(foreign)
        lines.append(f"It holds others' types, so skgraph predict needs --trust {trust}")
    return lines
