"""Builders of graphs: of a cohort from its table, and of each patient from their history."""

from ._builder import BaseGraphBuilder
from ._cosine import CosineGraphBuilder
from ._knowledge import KnowledgeGraphBuilder
from ._nearest import Nearest, build_index
from ._snf import SNFGraphBuilder
from ._subgraph import SubgraphBuilder
from .histories import (
    GROUP,
    OTHER,
    EHRGraphBuilder,
    HistoryCounts,
    Measurements,
    event_names,
    learnt_names,
    plot_history,
    unknown_codes,
    with_text_read,
)
