"""What PyG's attributes mean, in a cohort's graph and in a set of graphs alike.

A store is PyG's mapping of attributes: those of a ``Data``, or of one type of node or edge.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import torch

from ...utils import Note, listing, tell


def array_of(store: Any, name: str) -> Any:
    """Return an attribute as a dense array, or None if the store lacks it."""
    if name not in store:
        return None
    value = store[name]
    if not torch.is_tensor(value):
        return np.asarray(value)
    # NumPy has no bfloat16.
    return (value.float() if value.dtype == torch.bfloat16 else value).to_dense().numpy(force=True)


def x_of(store: Any) -> Any:
    """Return ``x`` with a row for each node, or None if it has no column."""
    x = array_of(store, "x")
    if x is None:
        return None
    x = x[:, None] if x.ndim == 1 else x
    if x.ndim != 2:
        raise ValueError(f"x must have the shape (n_nodes, n_features), got {x.shape}.")
    return x if x.shape[1] else None


def holds_categories(x: np.ndarray) -> bool:
    """Return whether `x` is one column of whole numbers, as an embedding takes."""
    return x.dtype.kind in "iu" and x.shape[1] == 1


def edges_of(store: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return a row of source and target for each edge, and the edges' weights."""
    if "adj_t" in store or "adj" in store:
        raise ValueError("Give the edges as edge_index, not as an adjacency matrix.")
    index = array_of(store, "edge_index")
    if index is None or not index.size:
        index = np.empty((2, 0), int)
    if index.ndim != 2 or len(index) != 2:
        raise ValueError(f"edge_index must have the shape (2, n_edges), got {index.shape}.")
    n_edges = index.shape[1]
    weights = array_of(store, "edge_weight")
    if weights is None:
        weights = _weights(array_of(store, "edge_attr"), n_edges)
    if weights.size != n_edges:
        raise ValueError(f"The {weights.size} weights do not match the {n_edges} edges.")
    return index.T, weights.ravel()


def _weights(attributes: np.ndarray | None, n_edges: int) -> np.ndarray:
    """Return the weights in ``edge_attr``. Types of edge are none, as type 0 would be no edge."""
    if attributes is None or not attributes.any():
        return np.ones(n_edges)
    if attributes.size > n_edges or attributes.dtype.kind != "f":
        fact = (
            "Ignored edge_attr, which has whole numbers or several columns, as types of edge do. "
            "Each edge weighs 1."
        )
        tell(Note("attributes unused", fact, "For weights, set edge_weight."))
        return np.ones(n_edges)
    if not attributes.all() and (attributes % 1 == 0).all():
        raise ValueError(
            "edge_attr holds 0 and other whole numbers, as floats. They may be types of edge, or "
            "weights by which 0 is no edge. For types, use edge_attr.long(); for weights, set "
            "edge_weight."
        )
    return attributes


def require_within(edges: np.ndarray, edge_type: tuple[str, ...], sizes: dict[str, int]) -> None:
    """Require that the edges of a type join nodes that are there."""
    for ends, kind in zip(edges.T, edge_type[::2], strict=True):
        size = sizes.get(kind, 0)
        if not ((ends >= 0) & (ends < size) & (ends % 1 == 0)).all():
            raise ValueError(
                f"The edges {edge_type} name a node that is not among the {size} of the type "
                f"{kind!r}. Number each type's nodes from zero, and give it x or num_nodes."
            )


def report_unused(data: Any, known: Collection[str], advice: str = "") -> None:
    """Name each attribute that is not `known`, and is not read for the edges or the nodes."""
    unused = set()
    for store in data.stores:
        weights = "edge_weight" if "edge_weight" in store else "edge_attr"
        unused |= set(store) - {"x", "num_nodes", "edge_index", weights, *known}
    if unused:
        fact = f"Left out of the graph: the attributes {listing(sorted(unused), len(unused))}."
        tell(Note("attributes unused", fact, advice))
