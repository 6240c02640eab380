"""Finding what tells two cohorts apart, whatever noise is drawn."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

# A value that spends a whole epsilon of 1 differs in all these fits once in 20,000 times.
_FITS = 16
_ABSENT = object()
_ANYWHERE = "a value that it holds"

Facts = dict[Hashable, Any]


def leaks(
    run: Callable[[Any, int], Any], cohort: Any, neighbours: Mapping[str, Any]
) -> Iterator[tuple[str, list[str]]]:
    """Yield, for each neighbour that is not refused, the places that are neither noised nor kept.

    ``run(cohort, seed)`` returns what would be handed over: a fitted object, a table, a file's
    content, or any nest of those. A place gives the neighbour away if it does so in every fit.
    """
    usual = functools.cache(lambda seed: _facts(run(cohort, seed)))
    for name, neighbour in neighbours.items():
        first = usual(0)
        try:
            fits = [_facts(run(neighbour, 0))]
        except ValueError:
            # A refusal goes to the holder of the data, and hands nothing over.
            continue
        places = [
            place
            for place in first | fits[0]
            if first.get(place, _ABSENT) != fits[0].get(place, _ABSENT)
        ]
        while places and len(fits) < _FITS:
            fits.append(_facts(run(neighbour, len(fits))))
            others = [usual(seed) for seed in range(len(fits))]
            places = [p for p in places if _are_apart(_values(others, p), _values(fits, p))]
        yield name, [place if isinstance(place, str) else _ANYWHERE for place in places]


def _values(fits: list[Facts], place: Hashable) -> list[Any]:
    return [facts.get(place, _ABSENT) for facts in fits]


def _are_apart(first: list[Any], second: list[Any]) -> bool:
    """Tell whether two series of draws differ by far more than they vary."""
    if all(type(value) in (int, float) for value in first + second):
        gap = max(min(first) - max(second), min(second) - max(first))
        return gap > max(first) - min(first) + max(second) - min(second)
    return set(first).isdisjoint(second) and 1 in (len(set(first)), len(set(second)))


def _facts(root: Any) -> Facts:
    """Return each value by its place, and also as merely present, since noise may move it."""
    facts: Facts = dict(_leaves(root, "", ()))
    return facts | {(_ANYWHERE, value): True for value in facts.values()}


def _leaves(value: Any, place: str, above: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
    """Yield every plain value that a pickle of `value` would hold, with its place."""
    if isinstance(value, float | np.floating):
        yield place, float(value) if np.isfinite(value) else str(value)
    elif value is None or isinstance(value, str | bytes | int):
        yield place, value
    elif inspect.isclass(value) or inspect.isroutine(value):
        yield place, getattr(value, "__qualname__", "")
    elif id(value) not in above:
        for step, part in _parts(value):
            yield from _leaves(part, place + step, (*above, id(value)))


def _parts(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, pd.DataFrame):
        columns = [(f"[{name!r}]", column.array) for name, column in value.items()]
        return [*columns, (".index", value.index), (".attrs", value.attrs)]
    if isinstance(value, pd.Categorical):
        return [(".categories", value.categories), ("", value.tolist())]
    if isinstance(value, np.random.RandomState | np.random.Generator):
        # Its state shows only how much noise was drawn.
        return []
    if hasattr(value, "tolist") and not isinstance(value, pd.Series):
        return [("", value.tolist())]
    if isinstance(value, Mapping):
        parts = [(f".{key}", part) for key, part in value.items()]
        return [*parts, (".keys()", list(value))]
    if isinstance(value, list | tuple | set | frozenset):
        return [(f"[{number}]", part) for number, part in enumerate(value)]
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [("", reduced)]
    # Its constructor's arguments, its state, and any items that it holds as a list or a dict.
    held = [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]
    return list(zip(["()", "", ".items", ".pairs"], held, strict=False))
