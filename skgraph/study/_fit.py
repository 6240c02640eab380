"""The study's unit of work: every model on one fold at one privacy setting."""

import contextlib
import sys
import threading
import time
import warnings
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from ..containers._cohort_graph import CohortGraph
from ..protection._domains import is_from_data
from ..protection._guarantee import PrivacyWarning
from ..survival._horizon_risk import final_step
from ..survival._metrics import concordance, horizon_auc, horizon_brier, precision_recall
from ..survival._outcome import check_outcome, kaplan_meier
from ._leakage import Attack, quietly
from ._plan import Setting

# Warnings and thread limits belong to the whole process, so its threads run one task at a time.
_TURN = threading.RLock()


def stream(seed: int, *names: Any) -> int:
    """Derive an independent seed from names, so that adding a model changes no other result."""
    key = [zlib.crc32(str(name).encode()) for name in names]
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1)[0])


def _seeded(estimator: Any, seed: int, *, override: bool) -> Any:
    names = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and (override or value is None)
    ]
    return clone(estimator).set_params(**{name: stream(seed, name) for name in names})


def aligned(protected: Any, X: pd.DataFrame, setting: Setting) -> Any:
    """Return a privatizer's output, unless its rows no longer match the outcomes'."""
    index = protected.index if isinstance(protected, pd.DataFrame) else X.index
    is_new = index.equals(pd.RangeIndex(len(X))) or not index.isin(X.index).all()
    if np.shape(protected)[:1] != (len(X),) or not (is_new or index.equals(X.index)):
        raise ValueError(
            f"{setting.privacy} dropped, added or reordered rows, so they no longer match their "
            "outcomes. A privatizer keeps the rows and the index."
        )
    return protected


class Task(NamedTuple):
    """Some models on one fold at one setting.

    As a tuple it travels whole. Dask would keep a bare table on one worker, and lose it with that.
    """

    X: pd.DataFrame
    y: np.ndarray
    fold: int
    split: tuple[np.ndarray, np.ndarray]
    setting: Setting
    models: dict[str, Pipeline]
    seed: int

    def only(self, names: list[str]) -> "Task":
        """Return the task for some of its models."""
        return self._replace(models={name: self.models[name] for name in names})

    def row(self, name: str) -> dict[str, Any]:
        """Return what names one model's fit in the results."""
        privacy, level = self.setting.privacy, self.setting.level
        return {"model": name, "privacy": privacy, "level": level, "fold": self.fold}


class Fit(NamedTuple):
    """A row of results, and the warnings that making it raised."""

    row: dict[str, Any]
    caught: list[tuple[str, type[Warning]]]


def run_task(task: Task) -> list[Fit]:
    """Fit and score each model. A failure is recorded in its row."""
    with _TURN, _threads(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        # The notes say that such domains void the guarantee; test rows are bound to exceed them.
        if is_from_data(getattr(task.setting.protector, "domains", None)):
            warnings.simplefilter("ignore", PrivacyWarning)
        try:
            fold = _Fold(task)
        except Exception as error:
            return [Fit(task.row(name) | _failure(error), []) for name in task.models]
        fits, n_shared = [], len(caught)
        for name, model in task.models.items():
            del caught[n_shared:]
            try:
                found = fold.measure(name, model)
            except Exception as error:  # One failed fit must not lose the others.
                found = _failure(error)
            fits.append(Fit(task.row(name) | found, [(str(w.message), w.category) for w in caught]))
    return fits


def _failure(error: Exception) -> dict[str, str]:
    return {"error": f"{type(error).__name__}: {error}"}


@contextlib.contextmanager
def _threads() -> Iterator[None]:
    """Keep to one thread in a Dask worker, whose neighbours have the machine's other cores."""
    try:
        sys.modules["distributed"].get_worker()
    except (KeyError, ValueError):
        yield
        return
    # Imported first, or its threads would escape the limit.
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)


class _Prepared(NamedTuple):
    """A model's input for the training rows, the test rows and the attack, and its time."""

    train: Any
    test: Any
    attack: Any
    seconds: float


class _Fold:
    """The privatized tables of a task, and each encoding or graph of them, made once."""

    def __init__(self, task: Task) -> None:
        (train, test), setting = task.split, task.setting
        self.seed = stream(task.seed, task.fold, setting.privacy, setting.level)
        self.is_private = setting.model is not None
        self.y_train, self.y_test = task.y[train], task.y[test]
        X_train, X_test, privatizer = task.X.iloc[train], task.X.iloc[test], None
        if setting.privatizer is not None:
            privatizer = _seeded(setting.privatizer, self.seed, override=True)
            X_train = aligned(privatizer.fit_transform(X_train, self.y_train), X_train, setting)
            X_test = aligned(privatizer.transform(X_test), X_test, setting)
        self.attack = Attack(task.X, task.y, task.split, privatizer, stream(self.seed, "attack"))
        self.tables = _Prepared(X_train, X_test, self.attack.X, 0)
        self.made: dict[str, _Prepared] = {}

    def measure(self, name: str, model: Pipeline) -> dict[str, float]:
        model = _seeded(model, stream(self.seed, name), override=self.is_private)
        given = self._prepared(model[:-1])
        start = time.perf_counter()
        # A model may write to its input, which others share. Graphs are read-only.
        fitted = model[-1].fit(_own(given.train), self.y_train)
        seconds = given.seconds + time.perf_counter() - start
        risk, y, horizon = fitted.predict(_own(given.test)), self.y_test, final_step(fitted).horizon
        rate = 1 - float(kaplan_meier(*check_outcome(self.y_train)).at(horizon))
        precision, recall = precision_recall(y, risk, horizon, rate)
        return {
            "auc": horizon_auc(y, risk, horizon),
            "brier": horizon_brier(y, risk, horizon),
            "concordance": concordance(y, risk, horizon),
            "precision": precision,
            "recall": recall,
            "mean_degree": given.train.mean_degree
            if isinstance(given.train, CohortGraph)
            else np.nan,
            "fit_seconds": seconds,
            "membership_auc": self.attack.auc(fitted, _own(given.attack), horizon),
        }

    def _prepared(self, steps: Pipeline) -> _Prepared:
        if not len(steps):
            return self.tables
        try:
            key = joblib.hash([step for _, step in steps.steps])
        except Exception:  # Steps with a lambda cannot be compared.
            return self._prepare(steps)
        if key not in self.made:
            self.made[key] = self._prepare(steps)
        return self.made[key]

    def _prepare(self, steps: Pipeline) -> _Prepared:
        start = time.perf_counter()
        train = steps.fit_transform(_own(self.tables.train), self.y_train)
        seconds = time.perf_counter() - start
        test = steps.transform(_own(self.tables.test))
        return _Prepared(train, test, quietly(steps.transform, _own(self.tables.attack)), seconds)


def _own(X: Any) -> Any:
    return X.copy() if isinstance(X, np.ndarray | pd.DataFrame) or sparse.issparse(X) else X
