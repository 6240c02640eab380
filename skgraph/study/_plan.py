"""From what a user asks of a study to unfitted estimators, checked before any fitting."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._validation import listing, suggestion
from ..containers._encoder import TableEncoder
from ..containers._table import is_numeric
from ..containers._tags import GRAPH_SET, HISTORIES, NUMBERS, TABLE, gives, is_search, takes
from ..privacy._laplace import LaplacePrivatizer
from ..registry import _factory
from ..survival._horizon_risk import HorizonRisk, final_step

PAPER_MODELS = (
    "survival-forest",
    "random-forest",
    "mlp",
    "knowledge+hinsage",
    "snf+graphsage",
    "cosine+graphsage",
)
PAPER_PRIVACY: dict[str, dict[str, Any]] = {
    "k-anonymity": {"k": [3, 9, 30]},
    "laplace": {"epsilon": [2, 1, 0.5, 0.1]},
}
NO_PRIVACY = "none"


class Setting(NamedTuple):
    """One privacy method at one level."""

    privacy: str
    parameter: str = ""
    level: float = np.nan
    privatizer: Any = None


def plan_models(models: Any, horizon: float) -> dict[str, Pipeline]:
    """Return each model's name and its pipeline from a table to a risk."""
    if models is None:
        models = PAPER_MODELS
    if not isinstance(models, Mapping):
        models = [models] if isinstance(models, str) or hasattr(models, "fit") else list(models)
        names = [_name(model) for model in models]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(
                f"More than one model is called {listing(repeated)}. List each once, or pass a "
                "dict from name to model."
            )
        models = dict(zip(names, models, strict=True))
    if not models:
        raise ValueError("models is empty. Name at least one, such as 'logistic'.")
    return {str(name): _pipeline(model, horizon) for name, model in models.items()}


def _name(model: Any) -> str:
    if isinstance(model, Pipeline):
        return "+".join(_name(step) for _, step in model.steps)
    if isinstance(model, HorizonRisk) or is_search(model):
        return _name(model.estimator)
    return model if isinstance(model, str) else type(model).__name__


def _pipeline(given: Any, horizon: float) -> Pipeline:
    if isinstance(given, Pipeline):
        *steps, (_, model) = clone(given).steps
    else:
        builder, model = _resolve(given) if isinstance(given, str) else (None, clone(given))
        steps = _steps_before(model, builder, _name(given))
    if not isinstance(inner := final_step(model), HorizonRisk):
        model = HorizonRisk(model, horizon=horizon)
    elif inner.horizon != horizon:
        raise ValueError(
            f"The model {_name(given)} predicts the risk by {inner.horizon:g}, but the study's "
            f"horizon is {horizon:g}. Give both the same horizon."
        )
    return Pipeline([*steps, ("horizon risk", model)])


def _resolve(name: str) -> tuple[Any, Any]:
    builder, _, model = (part.strip() for part in name.rpartition("+"))
    return _factory(builder, "graph_builder")() if builder else None, _factory(model, "model")()


def _steps_before(model: Any, builder: Any, name: str) -> list[tuple[str, Any]]:
    accepted = takes(model)
    if GRAPH_SET in accepted or (builder is not None and HISTORIES in takes(builder)):
        raise ValueError(
            f"{name!r} works on patients' histories, and a study on a table. Score it with "
            "cross_val_score, in a Pipeline that ends in HorizonRisk."
        )
    if builder is not None:
        if gives(builder) not in accepted:
            raise ValueError(
                f"In {name!r} the builder gives a {gives(builder)}, but the model takes: "
                f"{' or '.join(accepted)}. Choose another builder or model."
            )
        return [("graph", builder)]
    if TABLE in accepted:
        return []
    if NUMBERS in accepted:
        return [("encode", TableEncoder())]
    raise ValueError(
        f"{name!r} takes a {' or '.join(accepted)}, so it needs a builder. Write builder+model, "
        "as in 'knowledge+hinsage' or 'cosine+graphsage'."
    )


def plan_privacy(privacy: Any, X: pd.DataFrame) -> list[Setting]:
    """Return no privacy, then each method at each of its levels."""
    privacy = PAPER_PRIVACY if privacy is None else privacy
    if not isinstance(privacy, Mapping) or not all(
        isinstance(p, Mapping) for p in privacy.values()
    ):
        raise ValueError("privacy must be a dict such as {'k-anonymity': {'k': [3, 9, 30]}}.")
    settings = [Setting(NO_PRIVACY)]
    for method, params in privacy.items():
        privatizer = _factory(method, "privatizer")()
        for name in params:
            if name not in (known := privatizer.get_params()):
                raise ValueError(f"{method} has no parameter {name!r}. {suggestion(name, known)}")
        if isinstance(privatizer, LaplacePrivatizer):
            numeric = [name for name, column in X.items() if is_numeric(column)]
            privatizer.set_params(domains="from_data", columns=numeric or None)
        parameter, levels = _levels(method, params)
        settings += [
            Setting(
                method,
                parameter,
                float(level),
                clone(privatizer).set_params(**{**params, parameter: level}),
            )
            for level in levels
        ]
    return settings


def _levels(method: str, params: Mapping[str, Any]) -> tuple[str, list[Any]]:
    """Find k, epsilon, or else the first parameter that is given numbers."""
    for name, value in sorted(params.items(), key=lambda item: item[0] not in ("k", "epsilon")):
        values = list(value) if pd.api.types.is_list_like(value) else [value]
        if values and all(isinstance(level, Real) for level in values):
            return name, list(dict.fromkeys(values))
    raise ValueError(
        f"privacy gives {method} no levels. List numbers for one parameter, as in "
        "{'k': [3, 9, 30]} or {'epsilon': [2, 1]}."
    )
