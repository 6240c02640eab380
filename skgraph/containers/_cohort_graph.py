"""The container that a graph builder hands to a graph model."""

from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import sparse

from ._rows import selected_rows

PATIENT = "patient"


class Relation(NamedTuple):
    """A kind of edge, along which `target` nodes hear from `source` nodes."""

    target: str
    name: str
    source: str


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """The fitted graph: features by node type, and (target, source) weights by relation."""

    features: dict[str, np.ndarray]
    edges: dict[Relation, sparse.csr_array]

    def __post_init__(self) -> None:
        # Every graph that a builder returns shares these arrays.
        for array in (*self.features.values(), *(edges.data for edges in self.edges.values())):
            array.flags.writeable = False


@dataclass(frozen=True, eq=False, repr=False)
class CohortGraph:
    """Patients as nodes, each linked to the nodes of a fitted reference graph.

    Graph builders return it. Messages go from the reference to these patients and never back,
    so a patient's prediction does not depend on the others in the batch. It holds no labels,
    and slices by row as an array does.

    Attributes
    ----------
    features : ndarray of shape (n_patients, n_features)
        The encoded rows.
    links : dict
        ``(target, name, source)`` of a relation to a sparse array of shape
        (n_patients, n_source_nodes) that holds the weights of the links.
    reference : object
        Shared and read-only. Its ``features`` maps each node type to an array, and its
        ``edges`` holds the links among its own nodes, in the form of `links`.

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
        return CohortGraph(self.features[rows], links, self.reference)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            "A CohortGraph cannot become an array without losing its edges. Follow the builder "
            "with GraphSAGEClassifier or HinSAGEClassifier, or replace it with TableEncoder for "
            "a model that takes numbers."
        )

    def __repr__(self) -> str:
        return (
            f"<CohortGraph: {len(self)} patients, {len(self.links)} relations, "
            f"mean degree {self.mean_degree:.1f}>"
        )
