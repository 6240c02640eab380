"""A walk through everything that an estimator holds."""

import copy
import inspect
from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from ..containers import Ontology

_LEAVES = (Enum, str, bytes, int, float, type(None), np.generic, pd.DataFrame, pd.Series, pd.Index)


def rebuilt(root: Any, convert: Callable[[Any], Any]) -> Any:
    """Return `root`, unchanged itself, with `convert` applied to each part, inner ones first."""
    done: dict[int, tuple[Any, Any]] = {}

    def visit(value: Any) -> Any:
        if id(value) not in done:
            # The original is kept too, or a later object could take its id.
            done[id(value)] = value, value
            done[id(value)] = value, convert(_with_parts(value, visit))
        return done[id(value)][1]

    return visit(root)


def parts(root: Any) -> list[Any]:
    """Return `root` and everything in it, inner parts first."""
    found: list[Any] = []

    def note(value: Any) -> Any:
        found.append(value)
        return value

    rebuilt(root, note)
    return found


def _with_parts(value: Any, visit: Callable[[Any], Any]) -> Any:
    if (
        isinstance(value, (*_LEAVES, Ontology))
        or inspect.isroutine(value)
        or inspect.isclass(value)
    ):
        return value
    if isinstance(value, list | tuple):
        if _same(items := [visit(item) for item in value], value):
            return value
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, dict):
        if _same(items := [visit(item) for item in value.values()], value.values()):
            return value
        (new := copy.copy(value)).update(zip(value, items, strict=True))
        return new
    if isinstance(value, np.ndarray):
        if value.dtype != object or _same(items := list(map(visit, value.flat)), value.flat):
            return value
        return np.fromiter(items, object, value.size).reshape(value.shape)
    state = getattr(value, "__dict__", {}) if not inspect.ismodule(value) else {}
    if _same(items := [visit(item) for item in state.values()], state.values()):
        return value
    vars(new := copy.copy(value)).update(zip(state, items, strict=True))
    return new


def _same(first: Any, second: Any) -> bool:
    return all(a is b for a, b in zip(first, second, strict=True))
