"""From a fitted model and another cohort to a validation."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from ...containers import DataDictionary, is_frame
from ...files import FilePath, column_key, is_path
from ...serving import (
    expected_columns,
    features_named,
    fitted_model,
    guarantee_text,
    is_blank,
    patients_for,
    read_cohort,
    require_file,
)
from ...study import as_horizons, subgroup_members
from ...survival import (
    HorizonRisk,
    Outcome,
    final_step,
    horizons_of,
    risks_of,
    survival_risks,
    time_list,
)
from ...utils import Note, as_list, listing, tell, worded
from ..page import kept, require_folder
from ._differences import differences
from ._measures import calibration, net_benefit, scores
from ._result import Validation

# The usual least for a validation, and the least for which a subgroup is scored.
_ENOUGH_EVENTS, _LEAST_EVENTS = 100, 10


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
    **reading: Any,
) -> Validation:
    """Score a fitted model on other patients, as ``skgraph validate`` does.

    It measures how well the model ranks them, whether its risks can be taken at face value, and
    what acting on them would gain. The model is not changed, and no budget is spent.

    Parameters
    ----------
    model : FitResult or estimator
        Fitted. It ends in :class:`HorizonRisk` or :class:`RiskCurve`, or is a survival model.
    X : DataFrame or path
        The new patients, whose columns are found as by :func:`predict`; or a file that also has
        their outcome.
    y : structured array, optional
        Their outcome, beside a DataFrame. It must mean what it did in training, in the same unit.
    horizon : float or list of float, optional
        By default every time for which the model predicts. A bare survival model needs it.
    subgroups : list of column names, optional
        Features to score apart by. By default up to six, as in :func:`privacy_study`.
    dictionary : DataDictionary or path, optional
        For patients who are coded in another way.
    out : path, optional
        A folder for :meth:`Validation.write`.
    random_state : int, default=0
        Seeds the intervals.
    **reading
        For a file: the arguments of :func:`read_table` that find the outcome.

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
        require_folder(out, "validation")
    if is_path(X) == (y is not None):
        raise ValueError("Give a table with y, or a file without y.")
    with kept(notes := list[Note]()):
        if is_path(X):
            X, y = _read(model, Path(X), asked[-1], dictionary, subgroups, reading)
        else:
            require_file(reading, validate)
        check_consistent_length(X, (outcome := Outcome.of(y)).time)
        given, changes = X, pd.DataFrame()
        if is_frame(X) and hasattr(model, "feature_names_in_"):
            X = patients_for(model, X, dictionary=dictionary)[0]
            if count := int((blank := is_blank(X)).sum()):
                tell(
                    Note(
                        "no features",
                        f"Left out {count} patients of whom nothing is known.",
                        count=count,
                    )
                )
                given, X, outcome = given[~blank], X[~blank], outcome[~blank]
            shares = getattr(model, "reading_", {}).get("shares", {})
            changes = differences(X, expected_columns(model), shares)
        last = final_step(model)
        risks = (
            risks_of(model, X) if isinstance(last, HorizonRisk) else survival_risks(model, X, times)
        )
        tell(*_doubts(last, outcome, asked))
        members = _members(given, X, subgroups)
        scored = [
            _can_be_scored(outcome[rows], asked[-1]) or not rows.any() for rows in members.values()
        ]
        if few := [": ".join(key) for key, can in zip(members, scored, strict=True) if not can]:
            fact = f"Too few events or survivors to score these subgroups: {listing(few, 20)}."
            tell(*[Note("small subgroups", fact)] * (subgroups is not None))
    rng, tables = np.random.default_rng(random_state), list[list[pd.DataFrame]]()
    for time in asked:
        risk = risks[:, times.index(time)]
        whole = scores(outcome, risk, time, rng).reset_index()
        own = (whole, calibration(outcome, risk, time), net_benefit(outcome, risk, time))
        tables.append(
            [
                t.assign(horizon=time)
                for t in (*own, _by_subgroup(outcome, risk, time, members, rng))
            ]
        )
    whole, groups, benefit, apart = (
        pd.concat(own, ignore_index=True) for own in zip(*tables, strict=True)
    )
    about = {
        "patients": len(outcome),
        "events": {time: int(outcome.event_by(time).sum()) for time in asked},
        "censored": {time: int(outcome.censored_before(time).sum()) for time in asked},
        "has_competing": outcome.competing is not None,
        "time_unit": getattr(model, "reading_", {}).get("time_unit", ""),
        "guarantee": guarantee_text(model),
        "cautions": [note.sentence for note in notes if note.grave],
    }
    said = [note.sentence for note in notes]
    result = Validation(
        whole.set_index(["horizon", "measure"]), groups, benefit, apart, changes, said, about
    )
    if out is not None:
        result.write(out)
    return result


def _times(model: Any, horizon: Any) -> tuple[list[float], list[float]]:
    """Return the times of the model's risks, and those to score."""
    asked = None if horizon is None else as_horizons(horizon)
    if not isinstance(last := final_step(model), HorizonRisk):
        if asked is None or not hasattr(last, "predict_survival_function"):
            raise ValueError(
                "The model must end in HorizonRisk, or be a survival model with a horizon."
            )
        return asked, asked
    times = horizons_of(model)
    if not set(asked or ()) <= set(times):
        raise ValueError(
            f"The model predicts the risk by {time_list(times)}, not by {time_list(asked)}."
        )
    return times, asked or times


def _read(
    model: Any, file: Path, horizon: float, dictionary: Any, subgroups: Any, reading: dict[str, Any]
) -> tuple[pd.DataFrame, Any]:
    """Read the model's columns as the types that it had, and leave their codes as they are."""
    joined = set(map(column_key, reading.get("codes") or ()))
    whole = expected_columns(model)
    expected = {name: own for name, own in whole.items() if column_key(name) not in joined}
    if dictionary is None and reading.keys() & {"time", "start"}:
        markers = getattr(model, "reading_", {}).get("na_values", [])
        reading = reading | {
            "categorical": [name for name, own in expected.items() if own.categories is not None],
            "numeric": [name for name, own in expected.items() if own.categories is None],
            "na_values": [*markers, *as_list(reading.get("na_values", []))],
        }
    features = list(dict.fromkeys([*whole, *as_list(subgroups or [])]))
    return read_cohort(file, horizon=horizon, features=features, dictionary=dictionary, **reading)[
        :2
    ]


def _members(given: Any, X: Any, subgroups: Any) -> dict[tuple[str, str], np.ndarray]:
    if not is_frame(X):
        return {}
    table = X if subgroups is None else pd.DataFrame(given)
    return subgroup_members(table, features_named(table, subgroups), list(X))


def _doubts(last: Any, outcome: Outcome, times: list[float]) -> Iterator[Note]:
    for time in times:
        outcome.check_horizon(time)
        if (
            count := min(outcome.event_by(time).sum(), outcome.controls(time).sum())
        ) < _ENOUGH_EVENTS:
            fact = (
                f"By {time:g}, only {count} patients had the event, or as few were spared it. A "
                f"validation usually needs {_ENOUGH_EVENTS}, so heed the intervals."
            )
            yield Note("few events", fact, count=int(count), grave=True)
    if isinstance(last, HorizonRisk) and last._has_competing != (outcome.competing is not None):
        which = "The model allows for" if last._has_competing else "The model ignores"
        fact = f"{which} competing events, unlike this outcome, so the risks differ in kind."
        yield Note(
            "other outcome",
            fact,
            worded("Give {competing_values} in both, or in neither."),
            grave=True,
        )


def _can_be_scored(y: Outcome, horizon: float) -> bool:
    return min(y.event_by(horizon).sum(), y.followed_past(horizon).sum()) >= _LEAST_EVENTS


def _by_subgroup(
    y: Outcome, risk: np.ndarray, horizon: float, members: Any, rng: np.random.Generator
) -> pd.DataFrame:
    names = ["column", "value", "patients", "measure", "estimate", "lower", "upper"]
    tables = []
    for (column, value), rows in members.items():
        own = y[rows]
        if _can_be_scored(own, horizon):
            try:
                found = scores(own, risk[rows], horizon, rng).reset_index()
            except ValueError:  # With late entry, a small group's curve can break off.
                continue
            tables.append(found.assign(column=column, value=value, patients=len(own))[names])
    return pd.concat(tables) if tables else pd.DataFrame(columns=names)
