"""From histories and labels to each model's risks for patients that it has not seen."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from tqdm.auto import tqdm

from ...cohort import Split, outcome_options, require_file, splits_of, tell_if_suspect
from ...containers import Histories
from ...files import FilePath, is_path
from ...registry import name_of
from ...reporting import kept
from ...survival import horizon_brier, is_outcome
from ...utils import Note, argument, check_count, listing, tell
from .._embed import chosen_parts, trained, untrained
from .._in_parts import learns_in_parts
from ._contenders import GIVEN, Contender, contenders, local_embedders, on_vectors
from ._given import given_vectors, require_unseen
from ._result import FOLDER, Evaluation
from ._rows import Rows, read_rows
from ._scores import aurocs
from ._target import Target, splits_for

# These numbers are rules of thumb.
# The fewest labels to try, the factor to the next, and how often each number is drawn.
_FIRST_SIZE, _SIZE_FACTOR, _DRAWS = 100, 4, 5
# The fewest labels that a user may ask for.
_FEWEST_LABELS = 10
# Stands for all the labels, whose number differs from fold to fold.
_ALL = 0


def evaluate(
    source: Any,
    labels: Any = None,
    *,
    outcome: str | None = None,
    time: str | None = None,
    event: str | None = None,
    horizon: float | None = None,
    model: Any = None,
    n_labels: Sequence[int] | None = None,
    folds: int | None = None,
    preset: str | None = None,
    builder: Any = None,
    embedder: Any = None,
    epochs: int | None = None,
    roll_up: bool | None = None,
    ontology: Any = None,
    random_state: int | None = None,
    device: str = "auto",
    out: FilePath | None = None,
    verbose: int = 0,
    **reading: Any,
) -> Evaluation:
    """Measure how well vectors predict an outcome, as ``skgraph evaluate`` does.

    It compares four models: a logistic model on the vectors; the same on those of the untrained
    embedder; the same on :class:`HistoryCounts`; and gradient boosting on those counts. Everything
    is fitted on the training patients alone. If the patients have MEDS's ``split``, "held_out" is
    scored and "tuning" is not used. Otherwise each patient is scored in one of several folds. A
    patient's rows stay together.

    A large MEDS dataset is read as :func:`embed` reads it, a few shards at a time. Only the rows'
    vectors and counts stay in memory. The folds and a given embedder's figures are those of reading
    it whole. An embedder that is fitted here draws other samples and batches, so its figures vary.

    Parameters
    ----------
    source : Histories or path
        As in :func:`embed`.
    labels : DataFrame or path, optional
        As for :meth:`Histories.at`. Without them, the patients need an ``index_time``.
    outcome : str, optional
        A yes-or-no column of the labels, or else of the patients. By default MEDS's
        ``boolean_value``.
    time, event : str, optional
        In place of `outcome`, the columns of a censored one. Time runs from the ``index_time``.
    horizon : float, optional
        For a censored outcome, predict the event by this time. Patients who were censored before
        it are weighted for, as in :class:`HorizonRisk`, both to learn and to score. That assumes
        that censoring does not depend on the histories.
    model : Pipeline, optional
        An embedder that was trained elsewhere, as from :func:`load`. It stays as it is, and comes
        first under the name "given", so that each lead is its own. The other models are made here
        as they would be without it; ``epochs=0`` leaves out the trained one, which takes longest.
        It is refused if it can be seen to have learnt from the scored patients, which takes about
        ten of them, with the same first events.
    n_labels : list of int, optional
        Also score each model when only so many training rows, drawn five times, have a label. The
        embedder still learns from all. By default 100, 400, 1,600 and so on.
    folds : int, optional
        Cut all the patients into this many folds, even if they have a split. By default their
        split, or else 5. The embedder is trained once for each.
    preset : {"paper"}, optional
        As in :func:`embed`. The logistic model then takes the unscaled vectors, with each column
        standardised.
    builder, embedder, epochs, roll_up, ontology, random_state, device, verbose
        As in :func:`embed`.
    out : path, optional
        A folder for :meth:`Evaluation.write`.
    **reading
        As in :func:`embed`; and for the outcome, ``end``, ``event_values``, ``competing_values``
        and ``entry``, as in :func:`read_table`.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import skgraph as sg
    >>> histories, _ = sg.make_histories(120, n_events=8, random_state=0)
    >>> with sg.collect_notes():
    ...     result = sg.evaluate(histories, outcome="died", folds=2, epochs=1)
    >>> result.scores.index.tolist()
    ['gki', 'untrained', 'counts', 'boosting']

    An embedder from another hospital, and death within 180 days:

    >>> elsewhere, _ = sg.make_histories(60, n_events=8, random_state=1)
    >>> options = {"time": "days", "event": "died", "horizon": 180, "folds": 2, "epochs": 0}
    >>> with sg.collect_notes():
    ...     model = sg.embed(elsewhere, epochs=1).model
    ...     sg.evaluate(histories, model=model, **options).scores.index.tolist()
    ['given', 'untrained', 'counts', 'boosting']
    """
    of_outcome, reading = outcome_options(reading | dict(outcome=outcome, time=time, event=event))
    if not is_path(source):
        if not isinstance(source, Histories):
            raise TypeError("evaluate takes a path, or Histories(patients, events).")
        require_file(reading, evaluate)
    if folds is not None:
        check_count(argument("folds"), folds, 2)
    for count in n_labels or ():
        check_count(argument("n_labels"), count, _FEWEST_LABELS)
    settings = dict(epochs=epochs, roll_up=roll_up, ontology=ontology, random_state=random_state)
    chosen = chosen_parts(preset, builder, embedder)
    steps = untrained(chosen, settings, device, verbose)
    given = None if model is None else trained(model, device, verbose)
    embedders = local_embedders(name_of(chosen[1]).partition(":")[0], steps, given is not None)
    size = "usual" if all(map(learns_in_parts, steps)) else "whole"
    seed = random_state or 0
    notes: list[Note] = []
    of_given: list[Note] = []
    if out is not None:
        FOLDER.prepare(out, inputs=[source, labels, ontology, reading])
    with contextlib.ExitStack() as stack:
        with kept(notes):
            rows = stack.enter_context(read_rows(source, labels, reading, of_outcome, size))
            target = Target.of(rows.y, horizon, rows.outline.groups)
            splits = splits_for(target, splits_of(rows.outline), folds, seed)
        sizes = _sizes(n_labels, most=min(len(train) for train, _ in splits))
        if given is not None:
            with kept(of_given):
                require_unseen(given, rows.some(np.concatenate([test for _, test in splits])))
                vectors = given_vectors(given, rows)
        found = []
        for train, test in tqdm(splits, "Folds", disable=not verbose or len(splits) == 1):
            y, weight = target[train].training_labels()
            with kept(notes, by_kind=True):
                models = contenders(embedders, rows, (train, test), unscaled=preset is not None)
            if given is not None:
                models = {GIVEN: on_vectors(given, vectors[train], vectors[test])} | models
            found.append(_risks(models, y, target.patients[train], sizes, seed, weight))
            del models  # Or two folds' features would be in memory at once.
    with kept(notes):
        result = _result(rows, target, splits, found, seed)
    doubts = [note for note in notes + of_given if note.grave or note.kind == "not at risk"]
    result = replace(
        result,
        notes=[note.sentence for note in notes],
        cautions=list(dict.fromkeys(note.sentence for note in doubts)),
        model_notes=[note.sentence for note in of_given],
    )
    if out is not None:
        result.write(out)
    return result


def _sizes(n_labels: Sequence[int] | None, most: int) -> list[int]:
    if n_labels is None:
        sizes = []
        size = _FIRST_SIZE
        while size <= most / 2:
            sizes.append(size)
            size *= _SIZE_FACTOR
        return sizes
    beyond = [size for size in n_labels if size >= most]
    if beyond:
        fact = f"There are only {most} training rows, so {listing(beyond)} is left out."
        tell(Note("sizes", fact))
    return sorted(set(n_labels) - set(beyond))


def _risks(
    models: dict[str, Contender],
    y: np.ndarray,
    patients: np.ndarray,
    sizes: list[int],
    seed: int,
    weight: np.ndarray | None = None,
) -> dict[tuple[int, str], np.ndarray]:
    """Return draws by scored rows, for each number of labels and model."""
    is_known = np.ones(len(y), bool) if weight is None else weight > 0
    if weight is not None and (weight == 1).all():
        weight = None
    draws = {size: _draws(y, is_known, size, seed) for size in sizes}
    draws[_ALL] = [np.flatnonzero(is_known)]

    def fitted(model: Contender, own: np.ndarray) -> np.ndarray:
        learn, X, new = model
        return learn(X[own], y[own], patients[own], new, None if weight is None else weight[own])

    return {
        (size, name): np.array([fitted(model, own) for own in draws[size]])
        for size in draws
        for name, model in models.items()
    }


def _draws(y: np.ndarray, is_known: np.ndarray, size: int, seed: int) -> list[np.ndarray]:
    """Return sets of rows with both outcomes. The censored count in `size`, but give no label."""
    rng = np.random.default_rng([seed, size])
    n_known = max(round(size * is_known.mean()), 4)
    n_cases = int(np.clip(round(n_known * y[is_known].mean()), 2, n_known - 2))
    cases, controls = (np.flatnonzero(is_known & (y == own)) for own in (1, 0))
    return [
        np.r_[rng.permutation(cases)[:n_cases], rng.permutation(controls)[: n_known - n_cases]]
        for _ in range(_DRAWS)
    ]


def _result(
    rows: Rows,
    target: Target,
    splits: list[Split],
    found: list[dict[tuple[int, str], np.ndarray]],
    seed: int,
) -> Evaluation:
    scored = np.concatenate([test for _, test in splits])
    fold = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    target = target[scored]
    n_train = round(np.mean([len(train) for train, _ in splits]))
    risks = {}
    for size, model in found[0]:
        n_labels = n_train if size == _ALL else size
        risks[n_labels, model] = np.hstack([of_fold[size, model] for of_fold in found])
    curve = aurocs(risks, target, fold, seed)
    full = {model: draws[0] for (size, model), draws in risks.items() if size == n_train}
    case, weight = target.outcome.scoring_labels(target.horizon)
    scores = curve[curve["labels"] == n_train].drop(columns="labels").set_index("model")
    scores["average_precision"] = [
        average_precision_score(case, risk, sample_weight=weight) for risk in full.values()
    ]
    scores["brier"] = [horizon_brier(target.outcome, own, target.horizon) for own in full.values()]
    tell_if_suspect(scores["auroc"].max())
    times = rows.outline.patients["index_time"].to_numpy()[scored]
    about = {"patient_id": target.patients, "index_time": times, "fold": fold}
    about["outcome"] = case.astype(int)
    horizon = None
    if is_outcome(rows.y):
        horizon = target.horizon
        about["outcome"] = np.where(case | (weight > 0), case, np.nan)
        about["weight"] = weight
        about |= {name: rows.y[name][scored] for name in rows.y.dtype.names or ()}
    predictions = pd.DataFrame(about | full, scored).sort_index().reset_index(drop=True)
    return Evaluation(rows.outcome_name, scores, curve, predictions, [], [], horizon)
