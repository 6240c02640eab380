"""The pipelines that are fitting a model. scikit-learn tells a last step nothing of them.

An array of vectors shows neither whose rows they are, nor what has learnt from them. Only the call
stack does, for any embedder and any step after it.
"""

import inspect
from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ...containers import Histories, patient_marks, share_seen
from ...survival import HorizonRisk, parts_of, steps_of


def enclosing_fits(model: Any) -> Iterator[tuple[Pipeline, Any]]:
    """Yield each pipeline that is now fitting `model` as its last step, with the rows it got."""
    frame = inspect.currentframe()
    while frame is not None:
        # Asking for a frame's locals would keep them alive, so only methods are asked.
        is_method = frame.f_code.co_varnames[:1] == ("self",)
        caller = frame.f_locals.get("self") if is_method else None
        if isinstance(caller, Pipeline):
            if frame.f_code.co_name in ("fit", "fit_predict") and "X" in frame.f_locals:
                yield caller, frame.f_locals["X"]
        elif isinstance(caller, BaseEstimator) and not isinstance(
            caller, type(model) | HorizonRisk
        ):
            # Another wrapper may choose other rows, and guarantee_of gives it no guarantee.
            return
        frame = frame.f_back


def require_public_steps(pipeline: Pipeline, rows: Any) -> None:
    """Refuse a pipeline in which a step before the last is known to have learnt from `rows`."""
    for step in steps_of(pipeline)[:-1]:
        if not isinstance(step, FrozenEstimator):
            raise ValueError(
                f"{type(step).__name__} was fitted to the private patients, which voids the "
                "guarantee. Fit a new one to public patients, and put it in FrozenEstimator. Do so "
                "with every step before the private model."
            )
    seen = [
        bits for part in parts_of(pipeline, frozen=True) for bits in vars(part).get("seen_", ())
    ]
    if seen and isinstance(rows, Histories) and share_seen(seen, patient_marks(rows)):
        raise ValueError(
            "A frozen step has learnt from these patients, or from many of them, which voids the "
            "guarantee. Fit a new one to public patients alone."
        )
