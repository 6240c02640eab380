"""A cohort's graph, and sets of patients' own graphs."""

from ._cohort_graph import CohortGraph, Reference, Relation
from ._graph_set import GraphSet, as_graph_set, joined_graphs, without_absent_types
from ._neighbors import GRID, as_sparse, distinct_rows, row_blocks, top_products, without_own
from ._node_types import PATIENT, own_cells
