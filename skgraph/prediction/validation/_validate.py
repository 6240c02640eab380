"""From a fitted model and another cohort to a validation."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ...cohort import NO_HORIZON, tell_if_suspect
from ...dictionary import DataDictionary
from ...files import FilePath
from ...reporting import kept
from ...storage import guarantee_text
from ...survival import (
    LEAST_EVENTS,
    HorizonRisk,
    Scored,
    as_horizons,
    calibration,
    final_step,
    horizon_auc,
    n_patients,
    net_benefit,
    scorecard,
    survival_risks,
    time_list,
)
from ...utils import Note, listing, tell, worded
from .._histories import are_for_histories, require_no_table
from .._predict import fitted_model
from .._risks import risk_times, risks_for
from ._cohort import ForTable, Members, scored_table
from ._histories import scored_histories
from ._result import FOLDER, Validation, with_measures

# The usual rule of thumb for the size of a validation.
_ENOUGH_EVENTS = 100

# By horizon, which is None for a yes-or-no outcome.
Cohorts = dict[float | None, Scored]


def validate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    horizon: Any = None,
    subgroups: Any = None,
    dictionary: DataDictionary | FilePath | None = None,
    out: FilePath | None = None,
    random_state: int = 0,
    groups: Any = None,
    accept_shift: Iterable[str] = (),
    outcome: str | None = None,
    labels: Any = None,
    **reading: Any,
) -> Validation:
    """Score a fitted model on other patients, as ``skgraph validate`` does.

    It measures how well the model ranks them, whether its risks can be taken at face value, and
    what acting on them would gain. The model is not changed, and no budget is spent.

    Parameters
    ----------
    model : FitResult or estimator
        Fitted. It ends in :class:`HorizonRisk` or :class:`RiskCurve`, or is a survival model, or a
        classifier of a yes-or-no outcome.
    X : DataFrame, Histories or path
        The new patients, who are read as by :func:`predict`; a file also has their outcome. Of
        histories with a ``split``, only "held_out" is scored, unless the model is known not to have
        learnt from the others.
    y : array, optional
        Their outcome, from :func:`make_outcome` or as 1 or 0. It must mean what it did in training,
        in the same unit.
    horizon : float or list of float, optional
        By default every time for which the model predicts. A bare survival model needs it, and so
        does a classifier that is scored on a censored outcome.
    subgroups : list of column names, optional
        Features to score apart by. By default up to six, as in :func:`privacy_study`. For
        histories, columns of the labels or the patients; by default sex and age.
    dictionary : DataDictionary or path, optional
        For patients who are coded in another way.
    out : path, optional
        A folder for :meth:`Validation.write`.
    random_state : int, default=0
        Seeds the intervals.
    groups : str or array-like, optional
        Each row's patient, or the column that names them, if patients have several rows. By
        default, rows of a DataFrame are one patient's if they share their index or a column such
        as ``patient_id``. Counts are of patients, and the intervals come from drawing patients.
    accept_shift : list of str, optional
        As in :func:`predict`.
    outcome : str, optional
        In place of `y`, the column of a yes-or-no outcome, as in :func:`fit`.
    labels : DataFrame or path, optional
        For histories: the rows to score, with their outcome, as for :meth:`Histories.at`.
    **reading
        For a file: the arguments of :func:`read_table` that find the outcome and choose the rows.
        ``where``, ``na_values`` and ``real_values`` also apply to a DataFrame. For histories: as in
        :func:`fit`, whose own are the default.

    Returns
    -------
    Validation

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.load_gbsg2()
    >>> model = sg.fit(X[::2], y[::2], horizon=1096, model="cox")
    >>> with sg.collect_notes():
    ...     result = sg.validate(model, X[1::2], y[1::2], subgroups=[])
    >>> result.scores.loc[(1096, "auc")].round(2).tolist()
    [0.71, 0.65, 0.77]
    """
    model = fitted_model(model, "validate")
    times, asked = _times(model, horizon)
    if out is not None:
        FOLDER.prepare(out, inputs=[X, dictionary, labels, reading])
    if outcome is not None:
        reading["outcome"] = outcome
    notes: list[Note] = []
    is_of_histories = are_for_histories(model, X, labels)
    risks = functools.partial(_risks, times=times)
    with kept(notes):
        if is_of_histories:
            require_no_table(groups=groups, accept_shift=accept_shift)
            if dictionary is not None:
                reading["dictionary"] = dictionary
            new = scored_histories(model, X, y, labels, subgroups, reading, risks, validate)
        else:
            how = ForTable(asked[-1], dictionary, groups, accept_shift)
            new = scored_table(model, X, y, how, subgroups, reading, risks, validate)
        ends, patients = new.outcome, new.patients
        tell(*_other_kind(times, asked, new.is_yes_or_no))
        cohorts: Cohorts = {}
        for time in asked:
            risk = new.risks[:, times.index(time) if len(times) > 1 else 0]
            if new.is_yes_or_no:
                cohorts[None] = Scored(ends, risk, NO_HORIZON, patients)
            else:
                cohorts[time] = Scored(ends, risk, time, patients)
        tell(*_doubts(final_step(model), cohorts))
        if is_of_histories:
            tell_if_suspect(max(horizon_auc(c.y, c.risk, c.horizon) for c in cohorts.values()))
        if subgroups is not None:
            tell(*_small_subgroups([*cohorts.values()][-1], new.members))
    events, censored = {}, {}
    for time, cohort in cohorts.items():
        events[time] = n_patients(patients[ends.event_by(cohort.horizon)])
        censored[time] = n_patients(patients[ends.censored_before(cohort.horizon)])
    about = {
        "patients": n_patients(patients),
        "rows": len(patients),
        "events": events,
        "censored": censored,
        "has_competing": ends.competing is not None,
        "is_training": new.is_training,
        "time_unit": getattr(model, "reading_", {}).get("time_unit", ""),
        "guarantee": guarantee_text(model),
        "cautions": [note.sentence for note in notes if note.grave or note.kind == "not at risk"],
    }
    tables = _tables(cohorts, new.members, np.random.default_rng(random_state))
    said = [note.sentence for note in notes]
    result = Validation(**tables, differences=new.differences, notes=said, about=about)
    if out is not None:
        result.write(out)
    return result


def _tables(cohorts: Cohorts, members: Members, rng: np.random.Generator) -> dict[str, Any]:
    """Return the tables of a `Validation`, each with the rows of every horizon."""
    parts = defaultdict(list)
    for time, cohort in cohorts.items():
        found = {
            "scores": scorecard(cohort, rng).reset_index(),
            "calibration": calibration(cohort, rng),
            "net_benefit": net_benefit(cohort.y, cohort.risk, cohort.horizon),
            "subgroups": _by_subgroup(cohort, members, rng),
        }
        for name, table in found.items():
            if time is not None:
                table = table.assign(horizon=time)
            elif "measure" in table:
                # Without times it is the AUC again.
                table = table[table["measure"] != "concordance"]
            parts[name].append(table)
    tables = {name: pd.concat(part, ignore_index=True) for name, part in parts.items()}
    tables["scores"] = with_measures(tables["scores"])
    return tables


def _times(model: Any, horizon: Any) -> tuple[list[Any], list[Any]]:
    """Return the times of the model's risks, and those to score. None is a classifier's."""
    asked = None if horizon is None else as_horizons(horizon)
    if _is_bare(model):
        if asked is None:
            raise ValueError(
                "The model must end in HorizonRisk, or be a survival model with a horizon."
            )
        return asked, asked
    times = risk_times(model)
    if asked is None:
        return times, times
    if times == [None] and len(asked) > 1:
        raise ValueError("A model of a yes-or-no outcome gives one risk, so give one horizon.")
    if times != [None] and not set(asked) <= set(times):
        raise ValueError(
            f"The model predicts the risk by {time_list(times)}, not by {time_list(asked)}."
        )
    return times, asked


def _is_bare(model: Any) -> bool:
    """Tell whether it is a survival model without HorizonRisk around it."""
    last = final_step(model)
    if isinstance(last, HorizonRisk) or is_classifier(last):
        return False
    return hasattr(last, "predict_survival_function")


def _risks(model: Any, X: Any, times: list[Any]) -> np.ndarray:
    return survival_risks(model, X, times) if _is_bare(model) else risks_for(model, X)


def _other_kind(times: list[Any], asked: list[Any], is_yes_or_no: bool) -> Iterator[Note]:
    """Refuse, or tell of, an outcome of another kind than the model's."""
    if times == [None]:
        if is_yes_or_no and asked != times:
            raise ValueError(worded("A yes-or-no outcome has no time, so leave out {horizon}."))
        if not is_yes_or_no and asked == times:
            raise ValueError(
                worded("Give the {horizon} that the model's yes-or-no outcome stood for.")
            )
    elif is_yes_or_no:
        if len(asked) > 1:
            raise ValueError(worded("Give the one {horizon} that this yes-or-no outcome is for."))
        fact = (
            f"The model gives the risk by {asked[0]:g}. These figures hold only if the outcome "
            "says who had the event by then, and no patient was lost before."
        )
        yield Note("other outcome", fact, grave=True)


def _doubts(last: Any, cohorts: Cohorts) -> Iterator[Note]:
    for time, cohort in cohorts.items():
        outcome = cohort.y
        outcome.check_horizon(cohort.horizon)
        n_events = n_patients(cohort.patients[outcome.event_by(cohort.horizon)])
        count = min(n_events, n_patients(cohort.patients[outcome.controls(cohort.horizon)]))
        if count < _ENOUGH_EVENTS:
            only = "Only" if time is None else f"By {time:g}, only"
            what = "had the event" if count == n_events else "were known to be free of the event"
            fact = (
                f"{only} {count} patients {what}. A validation usually needs {_ENOUGH_EVENTS}, so "
                "heed the intervals."
            )
            yield Note("few events", fact, count=count, grave=True)
    if isinstance(last, HorizonRisk) and not last._has_competing and outcome.other.any():
        fact = "The model ignores the competing events that these patients have."
        advice = "If its risks are too high, fit it again with {competing_values}."
        yield Note("other outcome", fact, advice, grave=True)


def _small_subgroups(cohort: Scored, members: Members) -> Iterator[Note]:
    small = [
        f"{column}: {value}"
        for (column, value), rows in members.items()
        if rows.any() and not _can_be_scored(cohort[rows])
    ]
    if small:
        fact = f"Too few events or survivors to score these subgroups: {listing(small, 20)}."
        yield Note("small subgroups", fact)


def _can_be_scored(group: Scored) -> bool:
    sides = group.y.event_by(group.horizon), group.y.followed_past(group.horizon)
    return min(n_patients(group.patients[rows]) for rows in sides) >= LEAST_EVENTS


def _by_subgroup(cohort: Scored, members: Members, rng: np.random.Generator) -> pd.DataFrame:
    names = ["column", "value", "patients", "measure", "estimate", "lower", "upper"]
    tables = []
    for (column, value), rows in members.items():
        group = cohort[rows]
        if _can_be_scored(group):
            try:
                found = scorecard(group, rng).reset_index()
            except ValueError:  # With late entry, a small group's curve can break off.
                continue
            size = n_patients(group.patients)
            tables.append(found.assign(column=column, value=value, patients=size)[names])
    return pd.concat(tables) if tables else pd.DataFrame(columns=names)
