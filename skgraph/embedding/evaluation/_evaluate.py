"""From histories and labels to each model's risks for patients that it has not seen."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, brier_score_loss
from sklearn.model_selection import StratifiedGroupKFold
from tqdm.auto import tqdm

from ...cohort import N_FOLDS, Split, own_split, read_histories, require_file, splits_of
from ...containers import Histories
from ...files import NO, YES, FilePath, bare, column_key, is_path
from ...registry import name_of
from ...reporting import kept
from ...utils import Note, argument, check_count, listing, suggestion, tell, worded
from .._embed import chosen_parts, untrained
from .._tally import tally_of, tell_known
from ._contenders import features
from ._result import FEW, FOLDER, Evaluation
from ._scores import aurocs

_MEDS_OUTCOME = "boolean_value"
# These numbers are rules of thumb.
# The fewest labels to try, the factor to the next, and how often each number is drawn.
_FIRST_SIZE, _SIZE_FACTOR, _DRAWS = 100, 4, 5
# The fewest labels that a user may ask for.
_FEWEST_LABELS = 10
# With fewer patients of either outcome, an AUROC is refused.
_LEAST = 5
# Above this, the histories probably hold the outcome.
_SUSPECT_AUROC = 0.98
# Stands for all the labels, whose number differs from fold to fold.
_ALL = 0


def evaluate(
    source: Any,
    labels: Any = None,
    *,
    outcome: str | None = None,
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
    """Measure how well vectors predict a yes-or-no outcome, as ``skgraph evaluate`` does.

    It compares four models: a logistic model on the vectors; the same on those of the untrained
    embedder; the same on :class:`HistoryCounts`; and gradient boosting on those counts. Everything
    is fitted on the training patients alone. If the patients have MEDS's ``split``, "held_out" is
    scored and "tuning" is not used. Otherwise each patient is scored in one of several folds.

    Parameters
    ----------
    source : Histories or path
        As in :func:`embed`.
    labels : DataFrame or path, optional
        As for :meth:`Histories.at`. Without them, the patients need an ``index_time``.
    outcome : str, optional
        The column of the labels, or else of the patients. By default MEDS's ``boolean_value``.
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
        As in :func:`embed`.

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
    """
    if not is_path(source):
        if not isinstance(source, Histories):
            raise TypeError("evaluate takes a path, or Histories(patients, events).")
        require_file(reading, evaluate)
    if folds is not None:
        check_count(argument("folds"), folds, 2)
    for size in n_labels or ():
        check_count(argument("n_labels"), size, _FEWEST_LABELS)
    settings = dict(epochs=epochs, roll_up=roll_up, ontology=ontology, random_state=random_state)
    chosen = chosen_parts(preset, builder, embedder)
    steps = untrained(chosen, settings, device, verbose)
    name = name_of(chosen[1]).partition(":")[0]
    seed = random_state or 0
    notes: list[Note] = []
    if out is not None:
        FOLDER.prepare(out, inputs=[source, labels, ontology, reading])
    with kept(notes):
        rows, y = _outcomes(read_histories(source, reading, labels), outcome)
        splits = _splits(rows, y.to_numpy(), folds, seed)
    rows = _without_split(rows)
    sizes = _sizes(n_labels, most=min(len(train) for train, _ in splits))
    found = []
    for train, test in tqdm(splits, "Folds", disable=not verbose or len(splits) == 1):
        with kept(notes, by_kind=True):
            models = features(name, steps, rows[train], rows[test], unscaled=preset is not None)
        found.append(_risks(models, y.to_numpy()[train], rows.groups[train], sizes, seed))
    with kept(notes):
        result = _result(rows, y, splits, found, name, seed)
    result.notes.extend(note.sentence for note in notes)
    result.cautions.extend(
        note.sentence for note in notes if note.grave or note.kind == "not at risk"
    )
    if out is not None:
        result.write(out)
    return result


def _outcomes(rows: Histories, outcome: str | None) -> tuple[Histories, pd.Series]:
    """Return the rows that have an outcome, and that outcome as 0 or 1."""
    table = rows.patients
    has_events = table["patient_id"].isin(rows.events["patient_id"])
    if "index_time" not in table or table["index_time"][has_events].hasnans:
        raise ValueError(
            worded(
                "Each patient needs an index_time, or the models would see the outcome in the "
                "history. Give the patients one, or give {labels}."
            )
        )
    names = {column_key(name): name for name in table}
    column = names.get(column_key(outcome or _MEDS_OUTCOME))
    if column is None:
        own = [name for name in table if name not in ("patient_id", "index_time", "sex", "age")]
        problem = f"There is no column {outcome!r}." if outcome else worded("Give the {outcome}.")
        if rows._is_labelled:
            problem += " With labels, the outcome must be among them."
        raise ValueError(f"{problem} {suggestion(outcome or '', own) if own else ''}")
    given = table[column].astype(object)
    y = given.map(bare, na_action="ignore").map(dict.fromkeys(YES, 1) | dict.fromkeys(NO, 0))
    wrong = given[given.notna() & y.isna()]
    if len(wrong):
        raise ValueError(
            f"{column} must be 1 or 0, yes or no, or true or false, but has "
            f"{listing(wrong.unique(), 3)}."
        )
    count = int(y.isna().sum())
    if count:
        tell(Note("no outcome", f"Left out {count} rows that have no {column}.", count=count))
        rows, y = rows[y.notna().to_numpy()], y.dropna()
    if not len(rows):
        raise ValueError(f"{column} is empty.")
    tell_known(tally_of(rows))
    return rows, y.astype(int).rename(column)


def _without_split(rows: Histories) -> Histories:
    """Return the rows without their split, by which an embedder would pass some of a fold over."""
    rows = copy.copy(rows)
    rows.patients = rows.patients.drop(columns="split", errors="ignore")
    return rows


def _splits(rows: Histories, y: np.ndarray, folds: int | None, seed: int) -> list[Split]:
    """Return the training and the scored rows of each fold."""
    split = own_split(splits_of(rows), rows.groups, wants_folds=folds is not None)
    if split is not None:
        splits = [split]
    else:
        folds = folds or N_FOLDS
        _require_both(rows, y, np.arange(len(y)), max(folds, _LEAST), "cohort")
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
        splits = list(splitter.split(y, y, rows.groups))
    for train, _ in splits:
        _require_both(rows, y, train, 2, "training rows")
    scored = np.concatenate([test for _, test in splits])
    n_rarer = _require_both(rows, y, scored, _LEAST, "scored rows")
    if n_rarer < FEW:
        fact = (
            f"Only {n_rarer} scored patients have the rarer outcome, so these figures say little."
        )
        tell(Note("few outcomes", fact, count=n_rarer, grave=True))
    return splits


def _require_both(rows: Histories, y: np.ndarray, part: np.ndarray, least: int, name: str) -> int:
    counts = [len(set(rows.groups[part][y[part] == own])) for own in (1, 0)]
    if min(counts) < least:
        raise ValueError(
            f"In the {name}, {counts[0]} patients have the outcome and {counts[1]} do not. It "
            f"takes at least {least} of each."
        )
    return min(counts)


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
    models: dict[str, Any], y: np.ndarray, patients: np.ndarray, sizes: list[int], seed: int
) -> dict[tuple[int, str], np.ndarray]:
    """Return draws by scored rows, for each number of labels and model."""
    draws = {_ALL: [np.arange(len(y))]}
    for size in sizes:
        rng = np.random.default_rng([seed, size])
        n_cases = int(np.clip(round(size * y.mean()), 2, size - 2))
        wanted = (np.flatnonzero(y), n_cases), (np.flatnonzero(y == 0), size - n_cases)
        draws[size] = [
            np.concatenate([rng.permutation(own)[:n] for own, n in wanted]) for _ in range(_DRAWS)
        ]
    return {
        (size, name): np.array([learn(X[own], y[own], patients[own], new) for own in draws[size]])
        for size in [*sizes, _ALL]
        for name, (learn, X, new) in models.items()
    }


def _result(
    rows: Histories,
    outcome: pd.Series,
    splits: list[Split],
    found: list[dict[tuple[int, str], np.ndarray]],
    name: str,
    seed: int,
) -> Evaluation:
    scored = np.concatenate([test for _, test in splits])
    fold = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    y = outcome.to_numpy()[scored]
    n_train = round(np.mean([len(train) for train, _ in splits]))
    risks = {}
    for size, model in found[0]:
        n_labels = n_train if size == _ALL else size
        risks[n_labels, model] = np.hstack([of_fold[size, model] for of_fold in found])
    curve = aurocs(risks, y, rows.groups[scored], fold, name, seed)
    full = {model: draws[0] for (size, model), draws in risks.items() if size == n_train}
    scores = curve[curve["labels"] == n_train].drop(columns="labels").set_index("model")
    scores["average_precision"] = [average_precision_score(y, full[own]) for own in scores.index]
    scores["brier"] = [brier_score_loss(y, full[own]) for own in scores.index]
    if scores["auroc"].max() > _SUSPECT_AUROC:
        fact = "An AUROC this high often means that the histories hold the outcome."
        tell(Note("suspect", fact, "Check that each index_time comes before it.", grave=True))
    times = rows.patients["index_time"].to_numpy()[scored]
    about = {"patient_id": rows.groups[scored], "index_time": times, "fold": fold, "outcome": y}
    predictions = pd.DataFrame(about | full, scored).sort_index().reset_index(drop=True)
    return Evaluation(str(outcome.name), scores, curve, predictions, [], [])
