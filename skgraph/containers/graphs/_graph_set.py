"""The container of many small graphs, one for each patient."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from ...utils import Note, listing, tell
from .._rows import offsets_of, selected_rows, spans
from ._node_types import columns_of, is_of_type

_BY_NODE = ("codes", "features", "steps", "counts", "values")


class GraphSet:
    """Directed graphs packed into a few arrays, one graph a row.

    It slices by row as an array does, and pickles as fast. Each parameter is also an attribute.

    Parameters
    ----------
    n_nodes, n_edges : array of shape (n_graphs,)
        The size of each graph. The arrays below list the first graph's items, then the second's.
    edges : array of shape (total_edges, 2)
        Source and target, numbered from zero within their graph. Messages go from source to
        target, so an undirected edge is listed both ways.
    weights : array of shape (total_edges,), optional
        Not negative. Without them every edge weighs 1.
    codes : array of shape (total_nodes,), optional
        A whole number for each node, which stands for a category.
    features : array of shape (total_nodes, n_features), optional
        Continuous node features.
    vocabulary : list of str, optional
        The name of each code.
    steps : array of shape (total_nodes,), optional
        For histories, whose node 0 is the patient: each event's time steps before the prediction.
    counts : array of shape (total_nodes,), optional
        How many events each node stands for.
    values : array of shape (total_nodes,), optional
        Their mean value as a standard score, or NaN. It needs `steps`.
    ancestors : array of shape (n_pairs, 2), optional
        Pairs of a code, and a code for a group that holds it.
    node_types : dict, optional
        As :meth:`from_pyg` sets it for ``HeteroData``: each type of node to its number of
        features, in the order of the columns.

    Examples
    --------
    >>> import skgraph as sg
    >>> graphs = sg.GraphSet([3, 1], [2, 0], [(0, 1), (1, 2)], codes=[5, 7, 5, 2])
    >>> graphs
    <GraphSet: 2 graphs, 4 nodes, 2 edges>
    >>> graphs[1].codes.tolist()
    [2]
    >>> graphs.to_pyg()[0]
    Data(x=[3], edge_index=[2, 2], num_nodes=3)
    """

    def __init__(
        self,
        n_nodes: Any,
        n_edges: Any,
        edges: Any,
        *,
        weights: Any = None,
        codes: Any = None,
        features: Any = None,
        vocabulary: Sequence[str] | None = None,
        steps: Any = None,
        counts: Any = None,
        values: Any = None,
        ancestors: Any = None,
        node_types: Mapping[str, int] | None = None,
    ) -> None:
        self.n_nodes = _checked("n_nodes", n_nodes, np.int64, (None,))
        self.n_edges = _checked("n_edges", n_edges, np.int64, self.n_nodes.shape)
        nodes, links = int(self.n_nodes.sum()), int(self.n_edges.sum())
        edges = edges if len(edges) else np.empty((0, 2))
        self.edges = _checked("edges", edges, np.int32, (links, 2))
        self.weights = _checked("weights", weights, np.float32, (links,))
        self.codes = _checked("codes", codes, np.int64, (nodes,))
        self.features = _checked("features", features, np.float32, (nodes, None), signed=True)
        self.vocabulary = None if vocabulary is None else tuple(vocabulary)
        self.steps = _checked("steps", steps, np.int32, (nodes,))
        self.counts = _checked("counts", counts, np.int32, (nodes,))
        self.ancestors = _checked("ancestors", ancestors, np.int64, (None, 2))
        self.values: Any = None if values is None else np.asarray(values, np.float32)
        if self.values is not None:
            numbers = np.where(np.isnan(self.values), 0, self.values)
            _checked("values", numbers, np.float32, (nodes,), signed=True)
        if (values is not None and steps is None) or (steps is not None and codes is None):
            raise ValueError("values needs steps, and steps needs codes.")
        if not self.n_nodes.all():
            raise ValueError(f"Graph {self.n_nodes.argmin()} has no node. Each needs at least one.")
        linked = np.flatnonzero(self.n_edges)
        highest = np.maximum.reduceat(self.edges, offsets_of(self.n_edges)[linked]).max(axis=1)
        wrong = linked[highest >= self.n_nodes[linked]]
        if len(wrong):
            raise ValueError(
                f"Graph {wrong[0]} has {self.n_nodes[wrong[0]]} nodes, and an edge to a node "
                "beyond them. Number the nodes from zero within each graph."
            )
        if vocabulary is not None and (codes is None or (self.codes >= len(vocabulary)).any()):
            raise ValueError("vocabulary needs codes, and a name for each of them.")
        self.node_types = None if node_types is None else dict(node_types)
        width = 0 if features is None else self.features.shape[1]
        if node_types is not None and (codes is None or sum(node_types.values()) != width):
            raise ValueError("node_types needs codes, and as many features as it counts.")

    @classmethod
    def from_pyg(cls, graphs: Iterable[Any]) -> "GraphSet":
        """Pack a list of PyG ``Data`` or ``HeteroData``, or a PyG dataset.

        An ``x`` of one column of whole numbers gives the codes, as does an attribute ``code``.
        Any other ``x`` gives the features. The weights are ``edge_weight``, or else an
        ``edge_attr`` of one column of floats. Any other ``edge_attr`` gives types of edge, which
        are not used: each edge then weighs 1. A ``Data``'s ``event_steps``, ``event_counts`` and
        ``event_values`` are read too. The labels ``y`` never are.

        In a ``HeteroData``, each type of node is read so. It gets codes of its own, or one code if
        it has none, and columns of its own among the features. A graph may lack some types. All
        the edges are kept, and point as given: PyG's ``ToUndirected`` adds the reverse. A warning
        names any attribute that is left out, and any types of edge that cannot be told apart
        because they join the same two types of node.

        Examples
        --------
        >>> import skgraph as sg, torch
        >>> from torch_geometric.data import HeteroData
        >>> data = HeteroData()
        >>> data["visit"].x = torch.tensor([[61.0, 1.0]])
        >>> data["drug"].x = torch.tensor([4, 9])
        >>> data["drug", "given at", "visit"].edge_index = torch.tensor([[0, 1], [0, 0]])
        >>> sg.GraphSet.from_pyg([data]).node_types
        {'drug': 0, 'visit': 2}
        """
        from ._pyg_sets import pack

        return cls(**pack(graphs))

    def to_pyg(self) -> list[Any]:
        """Return a PyG ``Data`` for each graph, in the form that `from_pyg` reads.

        Types of node do not come back as such. The codes still tell them apart.
        """
        from ._pyg_sets import unpack

        return unpack(self)

    def with_node_types(self, node_types: Mapping[str, int] | None) -> "GraphSet":
        """Return these graphs with the columns of features that another set has.

        New graphs may lack a type of node that the training graphs had. So an embedder keeps the
        `node_types` that it saw in ``fit``, and passes them here in ``transform``. Nodes of any
        other type keep their edges and lose their features, with a warning.

        Examples
        --------
        >>> import skgraph as sg, torch
        >>> from torch_geometric.data import HeteroData
        >>> graphs = sg.GraphSet.from_pyg([HeteroData(visit={"x": torch.tensor([[61.0]])})])
        >>> graphs.with_node_types({"test": 2, "visit": 1}).features.tolist()
        [[0.0, 0.0, 61.0]]
        """
        if node_types is None and self.node_types is None:
            return self
        if node_types is None or self.node_types is None:
            raise ValueError(
                "Graphs with types of node, from HeteroData, cannot stand in for graphs without, "
                "nor the reverse. Give the kind that was seen in fit."
            )
        given, wanted = columns_of(self.node_types), columns_of(node_types)
        features = np.zeros((len(self.codes), sum(node_types.values())), np.float32)
        for kind, width in self.node_types.items():
            if node_types.get(kind, width) != width:
                raise ValueError(
                    f"The nodes {kind!r} have {width} features, but had {node_types[kind]} in fit."
                )
            if kind in wanted and width:
                features[:, wanted[kind]] = self.features[:, given[kind]]
        unknown = [kind for kind in _types_met(self) if kind not in wanted]
        if unknown:
            fact = f"No nodes {listing(unknown)} were seen in fit, so only their edges are used."
            tell(Note("unknown types", fact))
        graphs = copy.copy(self)
        graphs.features = features if features.shape[1] else None
        graphs.node_types = dict(node_types)
        return graphs

    @property
    def shape(self) -> tuple[int]:
        """The number of graphs."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.n_nodes)

    def __getitem__(self, key: Any) -> "GraphSet":
        rows = selected_rows(self, key)
        part = copy.copy(self)
        part.n_nodes, part.n_edges = self.n_nodes[rows], self.n_edges[rows]
        nodes = spans(offsets_of(self.n_nodes)[rows], part.n_nodes)
        links = spans(offsets_of(self.n_edges)[rows], part.n_edges)
        taken = {"edges": links, "weights": links} | dict.fromkeys(_BY_NODE, nodes)
        for name, items in taken.items():
            array = getattr(self, name)
            if array is not None:
                setattr(part, name, array.take(items, axis=0))
        return part

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError("A GraphSet is not an array. GKIEmbedder turns each graph into numbers.")

    def __repr__(self) -> str:
        return (
            f"<GraphSet: {len(self)} graphs, {self.n_nodes.sum()} nodes, {len(self.edges)} edges>"
        )


def as_graph_set(X: Any) -> GraphSet:
    """Return `X` as a GraphSet of at least one graph."""
    graphs = X if isinstance(X, GraphSet) else GraphSet.from_pyg(X)
    if not len(graphs):
        raise ValueError("There are no graphs.")
    return graphs


def without_absent_types(graphs: GraphSet) -> GraphSet:
    """Return `graphs` without the columns of types of node that only a larger set had."""
    return graphs if graphs.node_types is None else graphs.with_node_types(_types_met(graphs))


def _types_met(graphs: GraphSet) -> dict[str, int]:
    listed = (graphs.node_types or {}).items()
    return {kind: width for kind, width in listed if is_of_type(graphs.codes, kind).any()}


def joined_graphs(parts: Sequence[GraphSet]) -> GraphSet:
    """Return one GraphSet from several that one builder made."""
    whole = copy.copy(parts[0])
    for name in ("n_nodes", "n_edges", "edges", "weights", *_BY_NODE):
        if getattr(whole, name) is not None:
            setattr(whole, name, np.concatenate([getattr(part, name) for part in parts]))
    return whole


def _checked(
    name: str, values: Any, dtype: type, shape: tuple[int | None, ...], signed: bool = False
) -> Any:
    if values is None:
        return None
    given = np.asarray(values)
    if given.ndim != len(shape) or any(
        size not in (None, found) for size, found in zip(shape, given.shape, strict=True)
    ):
        expected = str(shape).replace("None", "any")
        raise ValueError(f"{name} must have the shape {expected}, got {given.shape}.")
    with np.errstate(all="ignore"):
        array: np.ndarray = given.astype(dtype, order="C", copy=False)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has missing or infinite values.")
    if array.dtype.kind == "i" and array is not given and (array != given).any():
        raise ValueError(f"{name} must be whole numbers.")
    if not signed and array.min(initial=0) < 0:
        raise ValueError(f"{name} must not be negative.")
    return array
