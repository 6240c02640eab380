"""The study's unit of work: every model on one fold at one privacy setting."""

import time
import warnings
import zlib
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..containers._cohort_graph import CohortGraph
from ..protection._domains import is_from_data
from ..protection._guarantee import PrivacyWarning
from ..survival._horizon_risk import final_step
from ..survival._metrics import concordance, horizon_auc, horizon_brier, precision_recall
from ..survival._outcome import check_outcome, kaplan_meier
from ._leakage import Attack
from ._plan import Setting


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


def run_fold(
    X: pd.DataFrame,
    y: np.ndarray,
    fold: int,
    split: tuple[np.ndarray, np.ndarray],
    setting: Setting,
    models: dict[str, Pipeline],
    seed: int,
) -> tuple[list[dict[str, Any]], list[tuple[str, type[Warning]]]]:
    """Return a row of results for each model, and the warnings that the fits raised."""
    train, test = split
    seed = stream(seed, fold, setting.privacy, setting.level)
    X_train, X_test = X.iloc[train], X.iloc[test]
    rows, privatizer = [], None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        # The notes say that such domains void the guarantee; test rows are bound to exceed them.
        if is_from_data(getattr(setting.protector, "domains", None)):
            warnings.simplefilter("ignore", PrivacyWarning)
        if setting.privatizer is not None:
            privatizer = _seeded(setting.privatizer, seed, override=True)
            X_train = aligned(privatizer.fit_transform(X_train, y[train]), X_train, setting)
            X_test = aligned(privatizer.transform(X_test), X_test, setting)
        attack = Attack(X, y, split, privatizer, stream(seed, "attack"))
        for name, model in models.items():
            row = {"model": name, "privacy": setting.privacy, "level": setting.level, "fold": fold}
            model = _seeded(model, stream(seed, name), override=setting.model is not None)
            try:
                row |= _measure(model, X_train, y[train], X_test, y[test])
                row["membership_auc"] = attack.auc(model, final_step(model).horizon)
            except Exception as error:  # One failed fit must not lose the others.
                row["error"] = f"{type(error).__name__}: {error}"
            rows.append(row)
    return rows, [(str(warning.message), warning.category) for warning in caught]


def _measure(model: Pipeline, X_train: Any, y_train: Any, X_test: Any, y_test: Any) -> dict:
    start = time.perf_counter()
    prepared = model[:-1].fit_transform(X_train, y_train) if len(model) > 1 else X_train
    last = final_step(model[-1].fit(prepared, y_train))
    seconds = time.perf_counter() - start
    risk = model.predict(X_test)
    rate = 1 - kaplan_meier(*check_outcome(y_train)).at(last.horizon)
    precision, recall = precision_recall(y_test, risk, last.horizon, float(rate))
    return {
        "auc": horizon_auc(y_test, risk, last.horizon),
        "brier": horizon_brier(y_test, risk, last.horizon),
        "concordance": concordance(y_test, risk, last.horizon),
        "precision": precision,
        "recall": recall,
        "mean_degree": prepared.mean_degree if isinstance(prepared, CohortGraph) else np.nan,
        "fit_seconds": seconds,
    }
