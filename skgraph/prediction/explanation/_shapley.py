"""Shapley values by Captum's sampling, and the one number of a model that they share out."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ...containers import traits
from ...guarantees import PrivacyWarning
from ...survival import parts_of, transformed
from ...utils import Seed, check_count, import_extra
from .._risks import flat_steps

# From (whether each part is present, the game) for some rows, to a value for each row.
Game = Callable[[np.ndarray, np.ndarray], np.ndarray]
# A rule of thumb: the rows that are valued in one call, which bounds the memory.
_MOST_ROWS = 4096


def shapley(
    value: Game,
    n_parts: int,
    n_samples: int,
    seed: Seed,
    n_games: int = 1,
    most_rows: int = _MOST_ROWS,
) -> np.ndarray:
    """Return each part's mean effect over random orders of adding them, and over the games."""
    import torch

    attribution = import_extra("captum.attr", extra="explain", purpose="Explaining a prediction")

    def forward(present: Any, game: Any) -> Any:
        return torch.tensor(np.asarray(value(present.numpy() > 0, game.numpy()), np.float32))

    check_count("n_samples", n_samples)
    if not n_parts:
        return np.zeros(0)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(check_random_state(seed).randint(2**31))
        effects = attribution.ShapleyValueSampling(forward).attribute(
            torch.ones(n_games, n_parts),
            additional_forward_args=(torch.arange(n_games),),
            n_samples=n_samples,
            perturbations_per_eval=int(np.clip(most_rows // n_games, 1, n_parts)),
        )
    return effects.numpy().astype(float).reshape(n_games, n_parts).mean(axis=0)


def by_size(table: pd.DataFrame) -> pd.DataFrame:
    """Put the largest effects first, whatever their sign."""
    return table.sort_values("effect", key=abs, ascending=False, kind="stable")


def fitted_steps(model: Any) -> list[Any]:
    """Return the steps of a model that gives one patient the same output each time."""
    check_is_fitted(model)
    steps = flat_steps(model)
    for step in parts_of(steps, frozen=True):
        if hasattr(step, "transform") and traits(step).non_deterministic:
            raise ValueError(
                f"{type(step).__name__} draws new noise each time, which would pass for effects. "
                "Explain the steps after it, as model[1:], on a row that it has noised."
            )
    return steps


def prediction(steps: list[Any], X: Any) -> np.ndarray:
    """Return the risk, a classifier's probability of its second class, or the prediction."""
    last = steps[-1]
    if not hasattr(last, "predict"):
        raise TypeError(
            f"{type(last).__name__} predicts nothing. For a vector, use explain_events."
        )
    if is_classifier(last) and (len(last.classes_) != 2 or not hasattr(last, "predict_proba")):
        raise TypeError("Only a classifier with two classes and predict_proba can be explained.")
    # A private model would count the values outside its domains again for every mixed row.
    with warnings.catch_warnings(action="ignore", category=PrivacyWarning):
        X = transformed(steps[:-1], X)
        if is_classifier(last):
            return last.predict_proba(X)[:, 1]
        return np.asarray(last.predict(X), float)
