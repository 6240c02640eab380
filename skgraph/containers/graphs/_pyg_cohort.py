"""Between a CohortGraph and PyG's ``HeteroData``."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch_geometric.data import Data, HeteroData

from ...utils import Note, check_size, listing, tell
from ._node_types import PATIENT
from ._pyg import array_of, edges_of, holds_categories, report_unused, require_within, x_of

# These numbers are rules of thumb.
# A one-hot column for each node of a type is dense, and every patient's input gets as many.
_MOST_ONE_HOT = 5_000
# Fewer edges than this may all point one way by chance.
_FEW_EDGES = 10
# PyG's order: source, name and target.
EdgeType = tuple[str, str, str]


def as_hetero_data(graph: Any) -> HeteroData:
    """Return a CohortGraph's reference, and its own patients after the reference's."""
    data, reference = HeteroData(), graph.reference
    known = reference.features.get(PATIENT, graph.features[:0])
    for kind, x in (reference.features | {PATIENT: np.vstack([known, graph.features])}).items():
        data[kind].x = _sparse_tensor(x.tocoo()) if sparse.issparse(x) else torch.tensor(x)
    data[PATIENT].own = torch.arange(len(known) + len(graph)) >= len(known)
    for relation, weights in reference.edges.items():
        if relation.target == PATIENT:
            weights = sparse.vstack([weights, graph.links[relation]])
        entries, store = weights.tocoo(), data[relation.source, relation.name, relation.target]
        store.edge_index = torch.tensor(np.array([entries.col, entries.row]), dtype=torch.long)
        store.edge_weight = torch.tensor(entries.data, dtype=torch.float32)
    data.are_new = graph.are_new
    return data


def _sparse_tensor(x: sparse.coo_array) -> torch.Tensor:
    places = torch.tensor(np.array(x.coords), dtype=torch.long)
    return torch.sparse_coo_tensor(places, x.data.copy(), x.shape, check_invariants=True).coalesce()


def read_cohort(
    data: Any, patient: str | None
) -> tuple[dict[str, Any], dict[EdgeType, sparse.csr_array], np.ndarray | None]:
    """Return the nodes' features, the weights by target and source, and the mask ``own``."""
    nodes, links, patient = _stores(data, patient)
    given = {kind: _features(kind, store, kind == patient) for kind, store in nodes.items()}
    sizes = {kind: x.shape[0] for kind, x in given.items()}
    own = _own(nodes[patient], sizes[patient])
    names = {kind: PATIENT if kind == patient else kind for kind in nodes}
    features = {names[kind]: x for kind, x in given.items()}
    edges = {}
    for (source, name, target), store in links.items():
        ends, weights = edges_of(store)
        require_within(ends, (source, name, target), sizes)
        edge_type = names[source], name, names[target]
        if _is_usable(edge_type, features):
            shape = sizes[target], sizes[source]
            edges[edge_type] = _matrix(edge_type, ends, weights, shape, own)
    advice = "Give labels to fit, and choose patients by slicing, as in graph[mask]."
    report_unused(data, ["own", "are_new"], advice)
    _report_unheard(list(features), list(edges))
    return features, edges, own


def _stores(data: Any, patient: str | None) -> tuple[dict[str, Any], dict[Any, Any], str]:
    """Return the stores by type of node and by type of edge, and the patients' type."""
    if isinstance(data, Data):
        if "node_type" in data and len(np.unique(array_of(data, "node_type"))) > 1:
            raise ValueError(
                "This Data has several types of node, which would all be taken for patients. Give "
                "data.to_heterogeneous()."
            )
        (store,) = data.stores
        return {PATIENT: store}, {(PATIENT, "similar", PATIENT): store}, PATIENT
    if not isinstance(data, HeteroData):
        raise TypeError(
            f"Expected one PyG Data or HeteroData, got {type(data).__name__}. For a graph of each "
            "patient, use GraphSet.from_pyg."
        )
    # PyG makes an empty store whenever a type is looked up.
    nodes = {kind: store for kind, store in data.node_items() if len(store)}
    links = {kind: store for kind, store in data.edge_items() if len(store)}
    for source, _, target in links:
        for kind in (source, target):
            nodes.setdefault(kind, {})
    if patient is None:
        patient = next(iter(nodes)) if len(nodes) == 1 else PATIENT
    if patient not in nodes:
        raise ValueError(
            f"No nodes have the type {patient!r}. Set patient to the patients' type, among "
            f"{listing(nodes)}."
        )
    if patient != PATIENT and PATIENT in nodes:
        raise ValueError(f"The type {patient!r} would be renamed {PATIENT!r}, which is taken.")
    return nodes, links, patient


def _features(kind: str, store: Any, are_patients: bool) -> Any:
    if not are_patients and getattr(store.get("x"), "layout", torch.strided) != torch.strided:
        entries = store["x"].to_sparse_coo().coalesce().float()
        places = tuple(entries.indices().numpy(force=True))
        codes = sparse.csr_array((entries.values().numpy(force=True), places), entries.shape)
        if not np.isfinite(codes.data).all():
            raise ValueError(f"The features of {kind!r} have missing or infinite values.")
        return codes
    x = x_of(store)
    if x is None:
        n_nodes = _n_nodes(kind, store)
        if are_patients:
            fact = "The patients have no x, so each has the one feature 1."
            tell(Note("no features", fact))
            return np.ones((n_nodes, 1), np.float32)
        x = np.arange(n_nodes)[:, None]
    if holds_categories(x) and not are_patients:
        categories = np.unique(x)
        remedy = "Give it an x of floats, or make its nodes codes with a sparse x."
        check_size(f"One-hot {kind!r}", "categories", len(categories), _MOST_ONE_HOT, remedy)
        x = x == categories
    return x


def _n_nodes(kind: str, store: Any) -> int:
    """Count the nodes. PyG's guess from the edges would lose the last ones if they had none."""
    if "num_nodes" in store:
        return int(store["num_nodes"])
    for name in ("node_id", "n_id", "own"):
        if name in store:
            return len(store[name])
    raise ValueError(f"The nodes of the type {kind!r} cannot be counted. Set their x or num_nodes.")


def _own(store: Any, n_patients: int) -> Any:
    own = array_of(store, "own")
    if own is not None and (own.dtype != bool or own.shape != (n_patients,)):
        raise ValueError(f"own must be a mask of {n_patients} booleans, one for each patient.")
    return own


def _is_usable(edge_type: EdgeType, features: dict[str, Any]) -> bool:
    """Return whether edges lead from codes to patients, or have nothing to do with codes."""
    has_codes = any(sparse.issparse(features[kind]) for kind in edge_type[::2])
    if has_codes and edge_type[2] != PATIENT:
        fact = (
            f"Left out the edges {edge_type}. Nodes with a sparse x are codes, which hear "
            "from nobody, and which only patients hear."
        )
        tell(Note("edges left out", fact, "To keep these edges, make x dense."))
        return False
    return True


def _matrix(
    edge_type: EdgeType,
    ends: np.ndarray,
    weights: np.ndarray,
    shape: tuple[int, int],
    own: np.ndarray | None,
) -> sparse.csr_array:
    """Return the weights by target and source, without the edges that a cohort cannot have."""
    source_type, _, target_type = edge_type
    about = f"of the edges {edge_type}"
    with np.errstate(over="ignore"):
        weights = weights.astype(np.float32)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"Some {about} have negative, missing or infinite weights.")
    source, target = ends.T.astype(np.int64)
    unwanted = {"they weigh 0": weights == 0}
    if source_type == target_type == PATIENT:
        unwanted["they link a patient to themself, which a new patient cannot"] = source == target
    if source_type == PATIENT and own is not None:
        unwanted["they leave a patient marked as own, whom nobody may hear"] = own[source]
    kept = np.ones(len(weights), bool)
    for reason, edges in unwanted.items():
        count = int((kept & edges).sum())
        if count:
            tell(Note("edges left out", f"Left out {count} {about}: {reason}.", count=count))
        kept &= ~edges
    matrix = sparse.csr_array((weights[kept], (target[kept], source[kept])), shape)
    count = int(kept.sum()) - matrix.nnz
    if count:
        fact = f"Added the weights of {count} {about} to others between the same two nodes."
        tell(Note("edges merged", fact, count=count))
    if own is None and source_type == target_type and matrix.nnz >= _FEW_EDGES:
        rises = source[kept] < target[kept]
        if rises.all() or not rises.any():
            fact = f"All {about} point one way, so a node hears only some of its neighbours."
            tell(Note("edges one way", fact, "If they are undirected, apply PyG's ToUndirected."))
    return matrix


def _report_unheard(kinds: list[str], edge_types: list[EdgeType]) -> None:
    heard = {PATIENT}
    for _ in kinds:
        heard |= {source for source, _, target in edge_types if target in heard}
    unheard = [kind for kind in kinds if kind not in heard]
    if unheard:
        fact = (
            f"No path leads from the nodes {listing(unheard)} to a patient, so they are not used."
        )
        advice = "Messages go from source to target. PyG's ToUndirected adds the reverse edges."
        tell(Note("nodes unheard", fact, advice))
