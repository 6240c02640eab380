"""What tells one fitted model from another, on any machine and after saving and loading."""

import hashlib
import inspect
import json
from numbers import Real
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ..storage import parts

# These may be set after fitting, and change no vector.
_HOW_IT_RUNS = ("device", "n_jobs", "verbose", "warm_start")


def fingerprint(model: Pipeline) -> str:
    """Return a hash of the steps' settings, codes and learnt arrays.

    Files of vectors store it, so a change here needs a new version of their record. It uses no
    attribute's name and no default, which a later release may add to.
    """
    described = [
        [_settings(step), list(map(str, getattr(step, "vocabulary_", ()))), _arrays(step)]
        for _, step in model.steps
    ]
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()


def changed_parameters(estimator: Any) -> dict[str, Any]:
    """Return the parameters that differ from their defaults, or are nested and so have none."""
    declared = inspect.signature(type(estimator)).parameters
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in declared or np.any(value != declared[name].default)
    }


def _settings(step: Any) -> dict[str, str]:
    return {
        name: str(value)
        for name, value in changed_parameters(step).items()
        if isinstance(value, str | Real | np.bool_) and name not in _HOW_IT_RUNS
    }


def _arrays(step: Any) -> list[str]:
    arrays = (part for part in parts(step) if isinstance(part, np.ndarray))
    # In one type and byte order, whichever the file or the machine gave them.
    numbers = (np.ascontiguousarray(own, "<f8") for own in arrays if own.dtype.kind in "biuf")
    return sorted({hashlib.sha256(own.tobytes()).hexdigest() for own in numbers})
