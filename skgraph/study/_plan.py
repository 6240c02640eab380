"""From what a user asks of a study to unfitted estimators, checked before any fitting."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._notation import Spec, parse_spec
from .._validation import listing
from ..containers._table import is_numeric
from ..containers._tags import is_private, is_search
from ..privacy._laplace import LaplacePrivatizer
from ..registry import _made, _require_known, components
from ..survival._horizon_risk import HorizonRisk, final_step
from ._chain import connect, resolve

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
BASELINE = "logistic"
_LEVELS = ("k", "epsilon")


class Setting(NamedTuple):
    """One privacy method at one level: a privatizer for every model, or one private model."""

    privacy: str
    parameter: str = ""
    level: float = np.nan
    privatizer: Any = None
    model: tuple[str, Pipeline] | None = None

    @property
    def protector(self) -> Any:
        """The estimator whose parameters set the privacy."""
        return self.privatizer if self.model is None else inner_model(self.model[1])


def inner_model(pipeline: Pipeline) -> Any:
    """Return the unfitted model inside a planned pipeline's HorizonRisk."""
    return final_step(final_step(pipeline).estimator)


def plan(
    models: Any, privacy: Any, X: pd.DataFrame, horizon: float
) -> tuple[dict[str, Pipeline], list[Setting]]:
    """Return the models that every privatizer is crossed with, and the settings."""
    pipelines, settings = plan_models(models, horizon), plan_privacy(privacy, X, horizon)
    for name in [name for name in pipelines if is_private(inner_model(pipelines[name]))]:
        if name.partition(":")[0] in {setting.privacy for setting in settings if not setting.model}:
            raise ValueError(f"A private model cannot be called {name!r}, as a privacy method is.")
        if any(setting.model and setting.model[0] == name for setting in settings):
            raise ValueError(f"{name} is in both models and privacy. List it once.")
        settings += _private_settings(name, pipelines.pop(name))
    # A private model's cost shows only beside a model that is not.
    return pipelines or plan_models(BASELINE, horizon), settings


def plan_baseline(
    pipelines: dict[str, Pipeline], horizon: float
) -> tuple[str, dict[str, Pipeline]]:
    """Return the name of the simplest baseline, and its pipeline unless the study lists it."""
    name, (pipeline,) = BASELINE, plan_models(BASELINE, horizon).values()
    if name in pipelines and type(inner_model(pipelines[name])) is type(inner_model(pipeline)):
        return name, {}
    while name in pipelines:
        name += " (baseline)"
    return name, {name: pipeline}


def level_labels(results: pd.DataFrame, parameters: dict[str, str]) -> pd.Series:
    """Name the privacy level of each row, as in "k=9". `parameters` names each method's level."""
    names = {method: name for method, name in parameters.items() if name}
    if len(set(names.values())) < len(names):
        names = {method: f"{method} {name}" for method, name in names.items()}
    pairs = zip(results["privacy"], results["level"], strict=True)
    # Two levels must never share a label.
    levels = results["level"].dropna().unique()
    digits = 6 if len({f"{level:g}" for level in levels}) == len(levels) else 16
    labels = [f"{names[key]}={level:.{digits}g}" if key in names else key for key, level in pairs]
    return pd.Series(labels, index=results.index)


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
    elif isinstance(given, str):
        *steps, (_, model) = resolve(given)
    else:
        *steps, (_, model) = connect([(_name(given), clone(given))], _name(given))
    if not isinstance(inner := final_step(model), HorizonRisk):
        model = HorizonRisk(model, horizon=horizon)
    elif inner.horizon != horizon:
        raise ValueError(
            f"The model {_name(given)} predicts the risk by {inner.horizon:g}, but the study's "
            f"horizon is {horizon:g}. Give both the same horizon."
        )
    return Pipeline([*steps, ("horizon risk", model)])


def plan_privacy(privacy: Any, X: pd.DataFrame, horizon: float) -> list[Setting]:
    """Return no privacy, then each method at each of its levels."""
    privacy = PAPER_PRIVACY if privacy is None else privacy
    if not isinstance(privacy, Mapping) or not all(
        isinstance(p, Mapping) for p in privacy.values()
    ):
        raise ValueError("privacy must be a dict such as {'k-anonymity': {'k': [3, 9, 30]}}.")
    settings = [Setting(NO_PRIVACY)]
    for method, given in privacy.items():
        name, written = parse_spec(method)
        params = {**written, **given}
        if _is_private_model(name):
            settings += _private_settings(
                method, _pipeline(_made(Spec(name, params), "model"), horizon)
            )
            continue
        privatizer = _made(Spec(name, {}), "privatizer")
        _require_known(Spec(name, params), privatizer.get_params())
        if isinstance(privatizer, LaplacePrivatizer):
            numeric = [label for label, column in X.items() if is_numeric(column)]
            privatizer.set_params(domains="from_data", columns=numeric or None)
        parameter, levels = _levels(method, params, privatizer.get_params())
        if not levels:
            settings.append(Setting(method, privatizer=privatizer.set_params(**params)))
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


def _is_private_model(name: str) -> bool:
    table = components()
    is_model = ((table["name"] == name) & (table["kind"] == "model")).any()
    return is_model and is_private(_made(Spec(name, {}), "model"))


def _private_settings(name: str, pipeline: Pipeline) -> list[Setting]:
    params = inner_model(pipeline).get_params()
    if params.get("domains", ...) is None:
        inner_model(pipeline).set_params(domains="from_data")
    parameter, levels = _levels(name, {"epsilon": params["epsilon"]}, {})
    settings = []
    for level in levels:
        inner_model(model := clone(pipeline)).set_params(epsilon=level)
        settings.append(
            Setting(name.partition(":")[0], parameter, float(level), model=(name, model))
        )
    return settings


def _levels(
    method: str, params: Mapping[str, Any], defaults: Mapping[str, Any]
) -> tuple[str, list[Any]]:
    """Take a given k or epsilon, a list of numbers, a default k or epsilon, or any number."""
    named = [item for item in params.items() if item[0] in _LEVELS]
    lists = [item for item in params.items() if isinstance(item[1], list | range | np.ndarray)]
    unset = [(name, defaults[name]) for name in _LEVELS if name in defaults and name not in params]
    for name, value in [*named, *lists, *unset, *params.items()]:
        values = list(value) if pd.api.types.is_list_like(value) else [value]
        if values and all(map(_is_level, values)):
            return name, list(dict.fromkeys(values))
        if name in _LEVELS and value is not None:
            raise ValueError(
                f"privacy gives {method} no levels in {name}={value!r}. List numbers, as in "
                "{'k': [3, 9, 30]} or {'epsilon': [2, 1]}."
            )
    return "", []


def _is_level(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
