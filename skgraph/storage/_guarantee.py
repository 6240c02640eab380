"""What protects the patients that a whole model learnt from, and what it still holds of them."""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..containers import PATIENT, Reference, TableEncoder, rarely_shared
from ..guarantees import Guarantee
from ..survival import HorizonRisk
from ..utils import listing
from ._walk import parts

# Where PatientSearch, and scikit-learn's and scikit-survival's neighbours and kernels, keep rows.
_KEPT_ROWS = ("vectors_", "_fit_X", "support_vectors_", "X_train_", "X_fit_", "fit_X_", "x_scores_")


def guarantee_of(model: Any) -> Guarantee | None:
    """Return the guarantee that covers the whole of a fitted model, if any does.

    A step's own ``guarantee_`` covers only that step. It covers the model if that step is the
    first to see the patients' rows, so that the others learn only from its output. Any step
    before it, and any search, calibration or other wrapper around it, learns from raw rows.
    Only :class:`PrivateVectorModel` may follow frozen steps, and its guarantee then states that
    they must have learnt from other patients.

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
    return None if _gap(model) else _stated(_learners(model)[0])


def guarantee_text(model: Any) -> str:
    """Say what protects the patients that a model learnt from."""
    guarantee = guarantee_of(model)
    if guarantee is not None:
        return str(guarantee)
    if not protectors(model):
        return "The model has no privacy guarantee."
    return f"The model has no privacy guarantee. It is not private, because {_gap(model)}."


def protectors(model: Any) -> list[Any]:
    """Return the fitted privatizers, synthesizers and private models anywhere in a model."""
    states = ((part, getattr(part, "__dict__", {})) for part in parts(model))
    return [part for part, state in states if isinstance(state.get("guarantee_"), Guarantee)]


def _gap(model: Any) -> str:
    """Say why no guarantee covers the whole of a model; or nothing, if one does."""
    steps = _learners(model)
    if not steps:
        return "it has no step"
    if _stated(steps[0]) is None:
        return f"its {type(steps[0]).__name__} saw the raw rows, which no guarantee covers"
    in_use = set(map(id, protectors(list(_steps(model)))))
    if any(id(part) not in in_use and part.guarantee_.epsilon for part in protectors(model)):
        return "it holds several noised fits, and each spends its own epsilon"
    return ""


def _learners(model: Any) -> list[Any]:
    """Return the steps, less the first frozen ones if a guarantee states that they are public."""
    steps = list(_steps(model))
    if not steps or not getattr(steps[-1], "follows_frozen_steps", False):
        return steps
    return list(itertools.dropwhile(lambda step: isinstance(step, FrozenEstimator), steps))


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


def disclosures(model: Any) -> str:
    """Say what a file of `model` would give away, as the rest of a sentence; or nothing."""
    found = []
    guarantees = [step.guarantee_ for step in protectors(model)]
    epsilons = [guarantee.epsilon for guarantee in guarantees if guarantee.epsilon]
    reason = _why_not_private(model) if epsilons else ""
    if reason:
        found.append(f"is not private, because {reason}.")
    places = _held_rows(parts(model))
    if places:
        found.append(
            f"holds training rows: {'; '.join(places)}. They are as any privacy step left them. "
            "Guard the file as you would that table."
        )
    exposed = dict.fromkeys(text for guarantee in guarantees for text in guarantee.exposes)
    if exposed:
        found.append(
            f"can give a patient away by {', and by '.join(exposed)}. No guarantee covers that, so "
            "guard the file as you would the raw table."
        )
    if len(epsilons) > 1:
        found.append(
            f"holds {len(epsilons)} noised fits, at epsilon {listing(epsilons)}, and each "
            "guarantee covers only its own. If you wrapped a fitted model, wrap a clone of it."
        )
    return " It also ".join(found)


def _why_not_private(model: Any) -> str:
    guarantee = guarantee_of(model)
    if guarantee is None:
        return _gap(model)
    # A seed, or domains from the data, is told as what it exposes.
    return "" if guarantee.exposes else ", and ".join(guarantee.void_reasons)


def _held_rows(held: list[Any]) -> list[str]:
    """Describe each of a model's parts that has training rows, or values of single patients."""
    found = []
    for part in held:
        name, state = type(part).__name__, getattr(part, "__dict__", {})
        if isinstance(part, Reference) and PATIENT in part.features:
            found.append(f"its graph has the features of {len(part.features[PATIENT])} patients")
        if isinstance(part, TableEncoder) and "n_features_in_" in state:
            columns = rarely_shared(part)
            found += [f"its encoder lists the values of {c!r}, which few share" for c in columns]
        if "component_indices_" in state:
            found.append(f"{name} keeps {len(state['component_indices_'])} rows")
        if getattr(state.get("guarantee_"), "k", None) == 1:
            found.append(f"{name} has classes of one patient")
        for rows in (state.get(key) for key in _KEPT_ROWS):
            n_rows = getattr(rows, "shape", [0])[0]
            if n_rows:
                found.append(f"{name} keeps {n_rows} rows")
    return list(dict.fromkeys(found))
