"""Between a GraphSet and a list of PyG's graphs."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, Dataset, HeteroData

from ...utils import Note, collect_notes, listing, tell
from .._rows import offsets_of
from ._node_types import columns_of, typed_codes
from ._pyg import array_of, edges_of, holds_categories, report_unused, require_within, x_of

_OF_EVENTS = {f"event_{name}": name for name in ("steps", "counts", "values")}
Arrays = dict[str, np.ndarray]


def pack(graphs: Iterable[Any]) -> dict[str, Any]:
    """Return the arguments of the GraphSet that holds `graphs`."""
    listed = list(graphs) if isinstance(graphs, list | tuple | Dataset) else [None]
    if not all(isinstance(graph, Data | HeteroData) for graph in listed):
        raise TypeError(
            "Expected a GraphSet, a list of PyG Data or HeteroData, or a PyG dataset, got "
            f"{type(graphs).__name__}. EHRGraphBuilder turns Histories into a GraphSet."
        )
    if not listed:
        raise ValueError("There are no graphs.")
    if len({isinstance(graph, HeteroData) for graph in listed}) > 1:
        raise TypeError("Some graphs are Data and some HeteroData. Give all as one or the other.")
    node_types = None
    with collect_notes() as notes:
        if isinstance(listed[0], HeteroData):
            nodes = [_nodes_by_type(graph) for graph in listed]
            node_types = _node_types(nodes)
            parts = [_merged(*pair, node_types) for pair in zip(listed, nodes, strict=True)]
            _report_merged_edges(listed)
        else:
            parts = [_arrays(graph) for graph in listed]
    # Many graphs have the same to tell.
    tell(*dict.fromkeys(notes))
    layouts = [_layout(part) for part in parts]
    odd = [i for i, layout in enumerate(layouts) if layout != layouts[0]]
    if odd:
        raise ValueError(
            f"Graphs 0 and {odd[0]} differ in their node features: {listed[0]} and "
            f"{listed[odd[0]]}. Give all the same."
        )
    packed = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if (packed["weights"] == 1).all():
        del packed["weights"]
    return packed | {"node_types": node_types}


def _layout(arrays: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape[1:] for name, array in arrays.items()}


def _arrays(graph: Data) -> Arrays:
    # Looking a name up is much quicker in a dict than in a Data.
    store, n_nodes = graph.to_dict(), graph.num_nodes or 0
    edges, weights = edges_of(store)
    sizes = {"n_nodes": np.array([n_nodes]), "n_edges": np.array([len(edges)])}
    return sizes | {"edges": edges, "weights": weights} | _by_node(store, n_nodes, _OF_EVENTS)


def _by_node(store: Any, n_nodes: int, others: dict[str, str]) -> Arrays:
    """Return the nodes' codes and features, and `others` of their attributes under new names."""
    arrays = {}
    x = x_of(store)
    if x is not None and holds_categories(x) and "code" not in store:
        arrays["codes"] = x.ravel()
    elif x is not None:
        arrays["features"] = x
    for key, name in ({"code": "codes"} | others).items():
        if key in store:
            arrays[name] = array_of(store, key).ravel()
    for name, array in arrays.items():
        if len(array) != n_nodes:
            raise ValueError(f"A graph has {name} for {len(array)} of its {n_nodes} nodes.")
    return arrays


def _nodes_by_type(graph: HeteroData) -> dict[str, tuple[int, Arrays]]:
    """Return the number and the arrays of the nodes of each type that has any."""
    # PyG makes an empty store whenever a type is looked up.
    stores = {kind: store for kind, store in graph.node_items() if len(store)}
    nodes = {}
    for kind, store in sorted(stores.items()):
        if store.num_nodes is None:
            raise ValueError(f"The nodes of the type {kind!r} cannot be counted. Set num_nodes.")
        if store.num_nodes:
            nodes[kind] = store.num_nodes, _by_node(store, store.num_nodes, {})
    return nodes


def _node_types(graphs: list[dict[str, tuple[int, Arrays]]]) -> dict[str, int]:
    """Return each type's number of features. Its nodes are described alike in every graph."""
    first: dict[str, tuple[int, dict[str, tuple[int, ...]]]] = {}
    for i, nodes in enumerate(graphs):
        for kind, (_, arrays) in nodes.items():
            earlier, layout = first.setdefault(kind, (i, _layout(arrays)))
            if _layout(arrays) != layout:
                raise ValueError(
                    f"Graphs {earlier} and {i} differ in the x or code of their nodes {kind!r}. "
                    "Give a type the same columns, of floats or of whole numbers, in every graph."
                )
    return {kind: layout.get("features", (0,))[0] for kind, (_, layout) in sorted(first.items())}


def _merged(
    graph: HeteroData, nodes: dict[str, tuple[int, Arrays]], node_types: dict[str, int]
) -> Arrays:
    """Return the arrays of one graph, with its nodes listed type by type."""
    report_unused(graph, ["code", "y"])
    sizes = {kind: size for kind, (size, _) in nodes.items()}
    starts = dict(zip(sizes, offsets_of(list(sizes.values())), strict=False))
    n_nodes, columns = sum(sizes.values()), columns_of(node_types)
    codes = np.empty(n_nodes, np.int64)
    features = np.zeros((n_nodes, sum(node_types.values())))
    for kind, (size, arrays) in nodes.items():
        rows = slice(starts[kind], starts[kind] + size)
        codes[rows] = typed_codes(kind, arrays.get("codes", np.zeros(size)))
        features[rows, columns[kind]] = arrays.get("features", 0)
    edges, weights = [np.empty((0, 2), int)], [np.empty(0)]
    for edge_type, store in graph.edge_items():
        ends, own = edges_of(store)
        require_within(ends, edge_type, sizes)
        edges.append(ends + np.array([starts.get(kind, 0) for kind in edge_type[::2]]))
        weights.append(own)
    merged = {"codes": codes, "edges": np.vstack(edges), "weights": np.concatenate(weights)}
    if features.shape[1]:
        merged["features"] = features
    return merged | {"n_nodes": np.array([n_nodes]), "n_edges": np.array([len(merged["edges"])])}


def _report_merged_edges(graphs: list[HeteroData]) -> None:
    """Name the types of edge that the types of their ends do not tell apart."""
    kinds = {kind for graph in graphs for kind, store in graph.edge_items() if len(store)}
    counts = Counter(kind[::2] for kind in kinds)
    alike = sorted(kind for kind in kinds if counts[kind[::2]] > 1)
    if alike:
        fact = (
            "An edge is known only by the types of its ends, so the edges "
            f"{listing(alike, len(alike))} are all kept, but not told apart."
        )
        tell(Note("edges merged", fact, "Give them different weights, or a node in between."))


def unpack(graphs: Any) -> list[Data]:
    """Return each graph of a GraphSet as a ``Data``."""
    if graphs.features is None:
        by_node = {"x": graphs.codes}
    else:
        by_node = {"x": graphs.features, "code": graphs.codes}
    by_node |= {key: getattr(graphs, name) for key, name in _OF_EVENTS.items()}
    nodes, links = offsets_of(graphs.n_nodes), offsets_of(graphs.n_edges)
    unpacked = []
    for i in range(len(graphs)):
        own, edges = slice(*nodes[i : i + 2]), slice(*links[i : i + 2])
        data = Data(
            edge_index=torch.tensor(graphs.edges[edges].T, dtype=torch.long).contiguous(),
            num_nodes=int(graphs.n_nodes[i]),
            **{name: torch.tensor(x[own]) for name, x in by_node.items() if x is not None},
        )
        if graphs.weights is not None:
            data.edge_weight = torch.tensor(graphs.weights[edges])
        unpacked.append(data)
    return unpacked
