"""The grids that a study searches inside each training fold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from ...containers import is_search, traits
from ...registry import registered_grid
from ...utils import listing, suggestion

Grid = dict[str, list[Any]]

# A rule of thumb: each more costs a fit for every point of the grid.
INNER_FOLDS = 3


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
    grids = {}
    for name, grid in tune.items():
        for key, values in grid.items():
            parameter = _full_name(key, name, pipelines[name])
            if not pd.api.types.is_list_like(values) or not len(values):
                raise ValueError(f"tune must give {key!r} a list of values, got {values!r}.")
            grids.setdefault(name, {})[parameter] = list(values)
    return grids


def _default_grid(pipeline: Pipeline) -> Grid:
    params = pipeline.get_params()
    if any(map(is_search, params.values())):
        return {}
    # A grid starts with the default. A parameter that was set to another value is left alone.
    return {
        f"{path}__{name}": list(values)
        for path, step in params.items()
        for name, values in (traits(step).grid or registered_grid(type(step))).items()
        if step.get_params()[name] == values[0]
    }


def _full_name(key: str, model: str, pipeline: Pipeline) -> str:
    params = pipeline.get_params()
    known = [name for name in params if "__" in name]
    found = [name for name in known if f"__{name}".endswith(f"__{key}")]
    if not found:
        # One such as optimizer__momentum is not listed until it has been set.
        prefix = key.partition("__")[0]
        owners = [path for path, step in params.items() if prefix in getattr(step, "prefixes", ())]
        found = [f"{path}__{key}" for path in owners]
    if len(found) > 1:
        raise ValueError(f"In {model}, {key!r} could be {listing(found)}. Give one of those.")
    if not found or key == "horizon":
        names = dict.fromkeys(name.rpartition("__")[2] for name in known)
        del names["horizon"]
        raise ValueError(f"{model} has no parameter {key!r} to tune. {suggestion(key, names)}")
    return found[0]


def tuning_note(grids: dict[str, Grid], models: list[str]) -> str:
    """Say what was searched, and for which models nothing was."""
    searched = []
    for model, grid in grids.items():
        ranges = [f"{key.rpartition('__')[2]} in {values}" for key, values in grid.items()]
        searched.append(f"{model} over {' and '.join(ranges)}")
    what = "; ".join(searched) or "none"
    note = f"Tuned on {INNER_FOLDS} inner folds of each protected training fold: {what}."
    untuned = [name for name in models if name not in grids]
    if untuned:
        note += f" Not tuned: {listing(untuned, len(untuned))}."
    return note
