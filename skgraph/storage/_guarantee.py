"""What protects the patients that a whole model learnt from."""

import inspect
from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..guarantees import Guarantee
from ..survival import HorizonRisk
from ._walk import parts


def guarantee_of(model: Any) -> Guarantee | None:
    """Return the guarantee that covers the whole of a fitted model, if any does.

    A step's own ``guarantee_`` covers only that step. It covers the model if that step is the
    first to see the patients' rows, so that the others learn only from its output. Any step
    before it, and any search, calibration or other wrapper around it, learns from raw rows.

    Parameters
    ----------
    model : estimator
        Fitted. It may be a pipeline.

    Returns
    -------
    Guarantee or None
        Check its ``void`` too.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn import impute, pipeline
    >>> ages = sg.make_cohort(100, random_state=0)[0][["age"]]
    >>> noise = sg.LaplacePrivatizer(1.0, domains={"age": (18, 95)})
    >>> imputer = impute.SimpleImputer().set_output(transform="pandas")
    >>> sg.guarantee_of(pipeline.make_pipeline(noise, imputer).fit(ages)).epsilon
    1.0
    >>> print(sg.guarantee_of(pipeline.make_pipeline(imputer, noise).fit(ages)))
    None
    """
    if not hasattr(model, "fit") or isinstance(model, type):
        raise TypeError(f"guarantee_of takes a fitted estimator, got {type(model).__name__}.")
    steps = list(_steps(model))
    return None if _gap(model, steps) else _stated(steps[0])


def guarantee_text(model: Any) -> str:
    """Say what protects the patients that a model learnt from."""
    guarantee = guarantee_of(model)
    if guarantee is not None:
        return str(guarantee)
    if not protectors(model):
        return "The model has no privacy guarantee."
    return f"The model has no privacy guarantee. It is not private, because {why_uncovered(model)}."


def why_uncovered(model: Any) -> str:
    """Say why no guarantee covers the whole of a model; or nothing, if one does."""
    return _gap(model, list(_steps(model)))


def protectors(model: Any) -> list[Any]:
    """Return the fitted privatizers, synthesizers and private models anywhere in a model."""
    states = ((part, getattr(part, "__dict__", {})) for part in parts(model))
    return [part for part, state in states if isinstance(state.get("guarantee_"), Guarantee)]


def _gap(model: Any, steps: list[Any]) -> str:
    if not steps:
        return "it has no step"
    if _stated(steps[0]) is None:
        return f"its {type(steps[0]).__name__} saw the raw rows, which no guarantee covers"
    in_use = set(map(id, protectors(steps)))
    if any(id(part) not in in_use and part.guarantee_.epsilon for part in protectors(model)):
        return "it holds several noised fits, and each spends its own epsilon"
    return ""


def _steps(model: Any) -> Iterator[Any]:
    """Yield the steps in the order in which rows reach them, from the wrappers that add nothing."""
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from _steps(step)
    elif isinstance(model, HorizonRisk) and hasattr(model, "estimator_"):
        yield from _steps(model.estimator_)
    elif isinstance(model, FrozenEstimator) and _protects_any_rows(model.estimator):
        yield from _steps(model.estimator)
    elif model is not None and not isinstance(model, str):
        yield model


def _protects_any_rows(frozen: Any) -> bool:
    """Tell whether its guarantee outlasts freezing. Classes of k hold for one table only."""
    return not hasattr(frozen, "transform") or get_tags(frozen).non_deterministic


def _stated(step: Any) -> Guarantee | None:
    # A wrapper that merely forwards every attribute of its estimator promises nothing itself.
    if inspect.getattr_static(step, "guarantee_", None) is None:
        return None
    guarantee = getattr(step, "guarantee_", None)
    return guarantee if isinstance(guarantee, Guarantee) else None
