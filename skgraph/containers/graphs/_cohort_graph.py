"""The container that a graph builder hands to a graph model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._rows import owners, selected_rows
from ._neighbors import distinct_rows
from ._node_types import PATIENT


class Relation(NamedTuple):
    """A kind of edge, along which `target` nodes hear from `source` nodes."""

    target: str
    name: str
    source: str


SIMILAR = Relation(PATIENT, "similar", PATIENT)


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """The fitted graph: features by node type, and (target, source) weights by relation.

    Nodes with sparse features are codes. They hear from nobody, and a patient hears their sum.
    """

    features: dict[str, Any]
    edges: dict[Relation, sparse.csr_array]

    def __post_init__(self) -> None:
        # Every graph that a builder returns shares these arrays.
        for array in (*self.features.values(), *self.edges.values()):
            (array.data if sparse.issparse(array) else array).flags.writeable = False

    def graph(self) -> "CohortGraph":
        """Return the graph of its own patients."""
        links = {key: matrix for key, matrix in self.edges.items() if key.target == PATIENT}
        return CohortGraph(self.features[PATIENT], links, self)

    def among(self, rows: np.ndarray) -> "Reference":
        """Return the reference without any patients but those in `rows`."""
        edges = {}
        for relation, weights in self.edges.items():
            weights = weights[rows] if relation.target == PATIENT else weights
            edges[relation] = weights[:, rows] if relation.source == PATIENT else weights
        return Reference(self.features | {PATIENT: self.features[PATIENT][rows]}, edges)

    def adopt(self, graph: "CohortGraph", rows: np.ndarray) -> "CohortGraph":
        """Return `graph` on this reference, whose patients are the `rows` of the graph's own."""
        links = {
            relation: weights[:, rows] if relation.source == PATIENT else weights
            for relation, weights in graph.links.items()
        }
        return CohortGraph(graph.features, links, self, graph.are_new)


@dataclass(frozen=True, eq=False, repr=False)
class CohortGraph:
    """Patients as nodes, each linked to the nodes of a fitted reference graph.

    Graph builders return it. Messages go from the reference to these patients and never back,
    so a patient's prediction does not depend on the others in the batch. It holds no labels,
    and slices by row as an array does. A builder of your own makes one with :meth:`from_edges`
    in ``fit_transform``, and with :meth:`link` in ``transform``. :meth:`from_pyg` reads a graph
    that you already have.

    Attributes
    ----------
    features : ndarray of shape (n_patients, n_features)
        The encoded rows.
    links : dict
        ``(target, name, source)`` of a relation to a sparse array of shape
        (n_patients, n_source_nodes) that holds the weights of the links.
    reference : object
        Shared and read-only. Its ``features`` maps each node type to an array, and its
        ``edges`` holds the links among its own nodes, in the form of `links`. The features of
        codes, from a column of lists or one with an ontology, are a sparse array.
    are_new : bool
        Whether :meth:`link` made it, which takes every patient for a new one. See
        :meth:`for_training`.
    rows : ndarray of shape (n_patients,) or None
        Each patient's row in the reference, if :meth:`from_pyg` put them all there.
        :class:`SubgraphBuilder` needs it.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(100, random_state=0)
    >>> graph = sg.KnowledgeGraphBuilder(["stage", "sex"]).fit_transform(X)
    >>> graph[:10]
    <CohortGraph: 10 patients, 2 relations, mean degree 2.0>
    """

    features: np.ndarray
    links: dict[Relation, sparse.csr_array]
    reference: Reference
    are_new: bool = False
    rows: np.ndarray | None = None

    @classmethod
    def from_edges(
        cls, features: Any, edges: Any, nodes: Mapping[str, Any] | None = None
    ) -> "CohortGraph":
        """Return the graph of the training patients, who also become its reference.

        Parameters
        ----------
        features : array-like of shape (n_patients, n_features)
            Finite numbers.
        edges : matrix or dict
            A sparse or dense matrix of shape (n_patients, n_patients), whose row i holds the
            weights with which patient i hears the others. Or a dict from ``(target, name,
            source)`` to such a matrix of shape (n_targets, n_sources), where a node type is
            "patient" or a key of `nodes`. No weight is negative, and no patient links to
            themself.
        nodes : dict, optional
            Each other type of node to its features. ``numpy.eye(n)`` gives each of n nodes a
            learnt vector.

        Returns
        -------
        CohortGraph

        Examples
        --------
        >>> import numpy as np, skgraph as sg
        >>> ward = np.array([[1, 0], [1, 0], [0, 1]])
        >>> edges = {("patient", "is in", "ward"): ward, ("ward", "holds", "patient"): ward.T}
        >>> graph = sg.CohortGraph.from_edges([[0.1], [0.5], [0.9]], edges, {"ward": np.eye(2)})
        >>> graph.link([[0.3]], {("patient", "is in", "ward"): [[0, 1]]})
        <CohortGraph: 1 patients, 1 relations, mean degree 1.0>
        """
        if PATIENT in (nodes or {}):
            raise ValueError("nodes is for the other types; the patients' go in features.")
        given = {PATIENT: features, **(nodes or {})}
        arrays = {kind: _features(kind, values) for kind, values in given.items()}
        sizes = {kind: len(array) for kind, array in arrays.items()}
        matrices = _matrices(edges, sizes, sizes)
        for relation, matrix in matrices.items():
            if relation.target == relation.source == PATIENT and matrix.diagonal().any():
                raise ValueError(
                    f"Patients link to themselves in {relation.name!r}. A new patient cannot, so "
                    "training would not match prediction. Leave out the diagonal."
                )
        return Reference(arrays, matrices).graph()

    @classmethod
    def from_pyg(cls, data: Any, *, patient: str | None = None) -> "CohortGraph":
        """Return the graph of the patients in a PyG ``Data`` or ``HeteroData``, in their order.

        All of them become the reference, and so do the other nodes. **Start the
        pipeline with** :class:`SubgraphBuilder`, which cuts the reference down to the patients
        that it is fitted on. Held-out patients would otherwise pass their features to the training
        patients, as no future patient could, so a fit on a part is refused without it. For new
        patients, add them to `data` after the others, read it again, and give their rows to the
        fitted pipeline.

        If the patients have a mask ``own``, as :meth:`to_pyg` writes, the graph is that of the
        marked patients, and only the others are in the reference.

        Parameters
        ----------
        data : Data or HeteroData
            Every node of a ``Data`` is a patient. Messages go from source to target, so an
            undirected edge is listed both ways.
        patient : str, optional
            The patients' type of node, which is renamed "patient". It is needed if there are
            several types and none has that name.

        Returns
        -------
        CohortGraph

        Notes
        -----
        Only ``x``, ``edge_index`` and the weights are read, with numbers as 32-bit floats. Labels
        and masks never enter the graph. A warning names whatever is left out or merged.

        - ``x`` is not scaled, so standardise it first.
        - The weights are ``edge_weight``, or else an ``edge_attr`` of one column of floats.
          Parallel edges add up. An edge of weight 0 is left out, as is a patient's self-loop.
        - Patients without ``x`` get one constant feature. Other nodes get a learnt vector each,
          or one for each category if their ``x`` is one column of whole numbers.
        - Other nodes with a sparse ``x`` are codes, which hear from nobody.

        Examples
        --------
        >>> import skgraph as sg, torch
        >>> from sklearn.model_selection import cross_val_score
        >>> from sklearn.pipeline import make_pipeline
        >>> from torch_geometric.data import Data
        >>> from torch_geometric.utils import to_undirected
        >>> x, ring = torch.linspace(-1, 1, 60)[:, None], torch.arange(60)
        >>> data = Data(x, to_undirected(torch.stack([ring, ring.roll(1)])))
        >>> graph, y = sg.CohortGraph.from_pyg(data), (x[:, 0] > 0).numpy()
        >>> model = make_pipeline(sg.SubgraphBuilder(), sg.GraphSAGEClassifier(max_epochs=5))
        >>> cross_val_score(model, graph, y, cv=3).shape
        (3,)
        >>> model.fit(graph[:50], y[:50]).predict(graph[50:]).shape
        (10,)
        """
        from ._pyg_cohort import read_cohort

        features, matrices, own = read_cohort(data, patient)
        arrays = {
            kind: x if sparse.issparse(x) else _features(kind, x) for kind, x in features.items()
        }
        edges = {Relation(*edge_type[::-1]): matrix for edge_type, matrix in matrices.items()}
        whole = Reference(arrays, edges).graph()
        if own is None:
            return replace(whole, rows=np.arange(len(whole)))
        others = np.flatnonzero(~own)
        graph = whole.reference.among(others).adopt(whole[own], others)
        return replace(graph, are_new=bool(getattr(data, "are_new", False)))

    def link(self, features: Any, links: Any) -> "CohortGraph":
        """Return the graph of new patients on this graph's reference.

        Parameters
        ----------
        features : array-like of shape (n_new, n_features)
            Encoded as the training patients were.
        links : matrix or dict
            As `edges` in :meth:`from_edges`, with a row for each new patient, and only the
            relations whose target is "patient".

        Returns
        -------
        CohortGraph
        """
        array = _features(PATIENT, features)
        if array.shape[1] != self.shape[1]:
            raise ValueError(f"Expected {self.shape[1]} features, got {array.shape[1]}.")
        given = _by_relation(links)
        if set(given) != set(self.links):
            raise ValueError(
                f"links must hold the relations {[tuple(key) for key in self.links]}, got "
                f"{[tuple(key) for key in given]}."
            )
        sizes = {kind: values.shape[0] for kind, values in self.reference.features.items()}
        matrices = _matrices(given, {PATIENT: len(array)}, sizes)
        in_order = {key: matrices[key] for key in self.links}
        return CohortGraph(array, in_order, self.reference, are_new=True)

    def for_training(self) -> "CohortGraph":
        """Return this graph with no patient linked to their own row of the reference.

        A builder's ``transform``, which is all that a frozen builder has, treats training patients
        as new. The built-in models and :class:`HorizonRisk` call this in ``fit``. It refuses
        to train on only some of the patients that :meth:`from_pyg` put in the reference.

        Examples
        --------
        >>> import skgraph as sg
        >>> X, y = sg.make_cohort(100, random_state=0)
        >>> graph = sg.SNFGraphBuilder().fit(X).transform(X)
        >>> (links,) = graph.for_training().links.values()
        >>> bool(links.diagonal().any())
        False
        """
        if self.rows is not None:
            n_outside = len(self.reference.features[PATIENT]) - len(np.unique(self.rows))
            if n_outside:
                raise ValueError(
                    f"The graph links to {n_outside} patients who are not in this fit. If they are "
                    "held out, their features would reach training. Put SubgraphBuilder() before "
                    "the model in a pipeline. To keep patients without labels as neighbours, fit "
                    "on them too, with a sample_weight of 0."
                )
            return replace(self, rows=None)
        among = {key: links for key, links in self.links.items() if key.source == PATIENT}
        if not (self.are_new and among):
            return self
        fitted = self.reference.features[PATIENT]
        has_loops = any(links.diagonal().any() for links in among.values())
        if has_loops and np.array_equal(self.features, fitted):
            own = {key: self.reference.edges[key] for key in among}
        else:
            _, kinds = distinct_rows(np.vstack([self.features, fitted]))
            rows, columns = np.split(kinds, [len(self)])
            own = {key: _without_twin(links, rows, columns) for key, links in among.items()}
        return CohortGraph(self.features, self.links | own, self.reference)

    def to_pyg(self) -> Any:
        """Return the reference and these patients as one PyG ``HeteroData``.

        The "patient" nodes are the reference's and then these, which the mask ``own`` marks. No
        edge leaves one of these. Edge types are PyG's ``(source, name, target)``, and have an
        ``edge_weight``. :meth:`from_pyg` is the inverse.

        Examples
        --------
        >>> import skgraph as sg
        >>> X, y = sg.make_cohort(100, random_state=0)
        >>> data = sg.CosineGraphBuilder().fit(X[:90]).transform(X[90:]).to_pyg()
        >>> data["patient"].num_nodes, int(data["patient"].own.sum()), data.edge_types
        (100, 10, [('patient', 'similar', 'patient')])
        """
        from ._pyg_cohort import as_hetero_data

        return as_hetero_data(self)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `features`."""
        return self.features.shape

    @property
    def mean_degree(self) -> float:
        """The mean number of links of a patient."""
        return sum(links.nnz for links in self.links.values()) / max(len(self), 1)

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, key: Any) -> "CohortGraph":
        rows = selected_rows(self, key)
        links = {relation: weights[rows] for relation, weights in self.links.items()}
        places = None if self.rows is None else self.rows[rows]
        return CohortGraph(self.features[rows], links, self.reference, self.are_new, places)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            "A CohortGraph cannot become an array without losing its edges. Follow the builder "
            "with a graph model, such as HinSAGESurvival, or replace it with TableEncoder for "
            "a model that takes numbers. A wrapper that makes arrays, such as BaggingClassifier, "
            "goes around the builder too."
        )

    def __repr__(self) -> str:
        return (
            f"<CohortGraph: {len(self)} patients, {len(self.links)} relations, "
            f"mean degree {self.mean_degree:.1f}>"
        )


def _without_twin(
    links: sparse.csr_array, rows: np.ndarray, columns: np.ndarray
) -> sparse.csr_array:
    """Drop each row's first link to a column of its own kind. The other twins are real ones."""
    row = owners(np.diff(links.indptr))
    twins = np.flatnonzero(rows[row] == columns[links.indices])
    _, first = np.unique(row[twins], return_index=True)
    links = links.copy()
    links.data[twins[first]] = 0
    links.eliminate_zeros()
    return links


def _features(kind: str, values: Any) -> np.ndarray:
    dense = values.toarray() if sparse.issparse(values) else values
    return check_array(
        dense, dtype=np.float32, order="C", copy=True, input_name=f"features of {kind!r}"
    )


def _by_relation(edges: Any) -> dict[Relation, Any]:
    if not isinstance(edges, Mapping):
        return {SIMILAR: edges}
    for key in edges:
        if not isinstance(key, tuple) or len(key) != 3:
            raise ValueError(f"A relation is a tuple (target, name, source), got {key!r}.")
    return {Relation(*key): matrix for key, matrix in edges.items()}


def _matrices(
    edges: Any, n_targets: dict[str, int], n_sources: dict[str, int]
) -> dict[Relation, sparse.csr_array]:
    matrices = {}
    for relation, weights in _by_relation(edges).items():
        about = f"The relation {tuple(relation)}"
        if relation.target not in n_targets or relation.source not in n_sources:
            raise ValueError(f"{about} names a type of node that has no features in nodes.")
        matrix = sparse.csr_array(weights, dtype=np.float32, copy=True)
        shape = (n_targets[relation.target], n_sources[relation.source])
        if matrix.shape != shape:
            raise ValueError(f"{about} needs the shape {shape}, got {matrix.shape}.")
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if not (np.isfinite(matrix.data) & (matrix.data > 0)).all():
            raise ValueError(f"{about} has negative, missing or infinite weights.")
        matrices[relation] = matrix
    return matrices
