"""A grid search inside each training fold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from .._validation import listing, suggestion
from ..containers._tags import is_search
from ..survival._scorers import horizon_auc_scorer
from ..survival._split import SurvivalKFold

Grid = dict[str, list[Any]]

INNER_FOLDS = 3
# The first value is the registered default. A parameter that was set to another is left alone.
_GRIDS: dict[str, Grid] = {
    "LogisticRegression": {"C": [0.3, 0.03, 3.0]},
    "RandomForestClassifier": {"min_samples_leaf": [15, 5, 50]},
    "MLPClassifier": {"alpha": [1.0, 0.1, 10.0]},
    "SurvivalForest": {"min_samples_leaf": [15, 5, 50]},
    "GraphSAGEClassifier": {"alpha": [30.0, 10.0, 100.0]},
    "HinSAGEClassifier": {"alpha": [30.0, 10.0, 100.0]},
    "CosineGraphBuilder": {"threshold": [0.7, 0.5]},
    "SNFGraphBuilder": {"n_neighbors": [20, 10]},
}


def plan_grids(tune: Any, pipelines: dict[str, Pipeline]) -> dict[str, Grid]:
    """Return the grid of each model that is tuned, under its pipeline's names."""
    if isinstance(tune, bool | np.bool_):
        grids = {name: _default_grid(pipeline) for name, pipeline in pipelines.items() if tune}
        return {name: grid for name, grid in grids.items() if grid}
    if not isinstance(tune, Mapping) or not all(isinstance(g, Mapping) for g in tune.values()):
        raise ValueError(
            "tune must be True, False or a dict such as {'logistic': {'C': [0.1, 1]}}."
        )
    for name in tune.keys() - pipelines.keys():
        raise ValueError(
            f"tune names {name!r}, which cannot be tuned. {suggestion(name, pipelines)}"
        )
    return {
        name: {_full_name(key, name, pipelines[name]): _values(key, grid[key]) for key in grid}
        for name, grid in tune.items()
        if grid
    }


def _default_grid(pipeline: Pipeline) -> Grid:
    params = pipeline.get_params()
    if any(map(is_search, params.values())):
        return {}
    return {
        f"{path}__{name}": values
        for path, step in params.items()
        for name, values in _GRIDS.get(type(step).__name__, {}).items()
        if getattr(step, name) == values[0]
    }


def _full_name(key: str, model: str, pipeline: Pipeline) -> str:
    known = [name for name in pipeline.get_params() if "__" in name]
    found = [name for name in known if f"__{name}".endswith(f"__{key}")]
    if len(found) > 1:
        raise ValueError(f"In {model}, {key!r} could be {listing(found)}. Give one of those.")
    if not found or key == "horizon":
        names = dict.fromkeys(name.rpartition("__")[2] for name in known)
        del names["horizon"]
        raise ValueError(f"{model} has no parameter {key!r} to tune. {suggestion(key, names)}")
    return found[0]


def _values(key: str, values: Any) -> list[Any]:
    if not pd.api.types.is_list_like(values) or not len(values):
        raise ValueError(f"tune must give {key!r} a list of values, got {values!r}.")
    return list(values)


def best_params(
    model: Pipeline, grid: Grid, X: Any, y: np.ndarray, groups: Any, horizon: float, seed: int
) -> dict[str, Any]:
    """Return the point of the grid with the best AUC over folds of these training rows."""
    # The study has already said whether rows repeat, so the splitter is not shown them.
    splits = list(SurvivalKFold(INNER_FOLDS, random_state=seed).split(y, y, groups))
    scorer = horizon_auc_scorer(horizon)
    search = GridSearchCV(model, grid, scoring=scorer, cv=splits, refit=False, error_score="raise")
    return search.fit(X, y).best_params_


def tuning_note(grids: dict[str, Grid], models: list[str]) -> str:
    """Say what was searched, and for which models nothing was."""
    searched = "; ".join(
        f"{name} over " + " and ".join(f"{k.rpartition('__')[2]} in {v}" for k, v in grid.items())
        for name, grid in grids.items()
    )
    note = (
        f"Tuned on {INNER_FOLDS} inner folds of each protected training fold: {searched or 'none'}."
    )
    untuned = [name for name in models if name not in grids]
    return note + (f" Not tuned: {listing(untuned, len(untuned))}." if untuned else "")
