"""Stand-ins for the values that skops cannot store, or would store wrongly.

It has no pandas, and writes a dict's keys as text, so that False would come back as True. The
names of the kinds, and the order of their parts, belong to the stored format.
"""

import copy
from collections.abc import Callable
from enum import Enum
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..containers import Ontology
from ..graphs import Nearest, build_index
from ._torch import TORCH_MAKERS, torch_parts
from ._walk import rebuilt


class Packed(NamedTuple):
    """A value as its kind and its parts."""

    kind: str
    parts: list[Any]


def pack(value: Any) -> Any:
    """Return a copy of `value` that skops stores faithfully."""
    return rebuilt(value, _packed)


def unpack(value: Any) -> Any:
    """Undo `pack`."""
    return rebuilt(value, lambda v: _MAKERS[v.kind](*v.parts) if isinstance(v, Packed) else v)


def _packed(value: Any) -> Any:
    if type(value) is dict and any(type(key) is not str for key in value):
        return Packed("dict", [pack(list(value)), list(value.values())])
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim > 1:
        return Packed("objects", [value.shape, list(value.flat)])
    if isinstance(value, Nearest) and value.index is not None:
        # faiss trusts what it reads, so its index is built again.
        new: Any = copy.copy(value)
        new.index = Packed("hnsw", [value.index.reconstruct_n()])
        return new
    if not isinstance(value, type) and "_metadata_request" in getattr(value, "__dict__", {}):
        # What set_fit_request and the like asked for points back at its owner, so is left out.
        new = copy.copy(value)
        del new._metadata_request
        return new
    found = torch_parts(value)
    if found:
        return Packed(found[0], pack(found[1]))
    for kind, (classes, split) in _SPLITTERS.items():
        if isinstance(value, classes):
            return Packed(kind, pack(split(value)))
    return value


def _cells(values: Any) -> list[Any]:
    """Return a column's type and cells."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        array = values.array
        return ["category", [np.asarray(array.codes), array.categories, bool(array.ordered)]]
    is_plain = isinstance(values.dtype, np.dtype) and values.dtype != object
    return [str(values.dtype), values.to_numpy() if is_plain else values.tolist()]


def _array(dtype: str, cells: Any) -> pd.Series:
    if dtype == "category":
        return pd.Series(pd.Categorical.from_codes(*cells))
    # Before pandas 3, "str" would turn a missing cell into the text "nan".
    is_text = dtype == "str"
    return (
        pd.Series(cells, dtype=object).infer_objects() if is_text else pd.Series(cells, dtype=dtype)
    )


def _frame(index: pd.Index, names: pd.Index, *columns: list[Any]) -> pd.DataFrame:
    table = pd.DataFrame({i: _array(*cells) for i, cells in enumerate(columns)}, range(len(index)))
    return table.set_axis(index).set_axis(names, axis="columns")


_SPLITTERS: dict[str, tuple[Any, Callable[[Any], list[Any]]]] = {
    "frame": (pd.DataFrame, lambda t: [t.index, t.columns, *(_cells(c) for _, c in t.items())]),
    "series": (pd.Series, lambda column: [column.index, column.name, _cells(column)]),
    "levels": (pd.MultiIndex, lambda index: [index.tolist(), list(index.names)]),
    "index": (pd.Index, lambda index: [index.name, _cells(index)]),
    "interval": (pd.Interval, lambda band: [band.left, band.right, band.closed]),
    # As one text, since skops takes a minute over a hundred thousand small objects.
    "ontology": (Ontology, lambda own: [np.frombuffer(own._as_json().encode(), np.uint8)]),
    "missing": (type(pd.NA), lambda _: []),
    "path": (PurePath, lambda path: [str(path)]),
    "range": (range, lambda steps: [steps.start, steps.stop, steps.step]),
    "frozenset": (frozenset, list),
    "member": (Enum, lambda member: [type(member), member.name]),
}
_MAKERS: dict[str, Callable[..., Any]] = {
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "objects": lambda shape, cells: np.fromiter(cells, object, len(cells)).reshape(shape),
    "hnsw": build_index,
    "frame": _frame,
    "series": lambda index, name, cells: _array(*cells).set_axis(index).rename(name),
    "levels": lambda rows, names: pd.MultiIndex.from_tuples(rows, names=names),
    "index": lambda name, cells: pd.Index(_array(*cells), name=name),
    "interval": pd.Interval,
    "ontology": lambda text: Ontology._from_json(text.tobytes().decode()),
    "missing": lambda: pd.NA,
    # A Path could write files, if a step were made to call its methods.
    "path": PurePath,
    "range": range,
    "member": lambda kind, name: kind.__members__[name],
    "frozenset": lambda *items: frozenset(items),
    **TORCH_MAKERS,
}
