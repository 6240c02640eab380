"""G1: patients linked to the clinical concepts in their record."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..containers import (
    KNOWLEDGE_GRAPH,
    PATIENT,
    CohortGraph,
    Relation,
    TableEncoder,
    category_counts,
    category_weights,
    in_order,
    is_categorical,
    select_columns,
)
from ..utils import check_count, listing
from ._builder import BaseGraphBuilder, as_features


class KnowledgeGraphBuilder(BaseGraphBuilder):
    """Link each patient to a concept node for their value in each of some columns.

    Each column is one relation with its own type of node. A concept hears from the training
    patients who have it, and from its parent group if there is one. A :class:`CategorySet`
    links to each of its categories by its share. A missing or unknown value gives no link.

    Only ``fit`` adds patients to the graph: rows given to ``transform`` hear from the concepts,
    and never change them.

    Parameters
    ----------
    relations : list of column names, optional
        By default the categorical columns. In a numeric column each value is a concept, so cut
        measurements into bands first.
    concept_features : dict, optional
        Relation to a DataFrame of what is known about its concepts, indexed by concept.
    parents : dict, optional
        Relation to a mapping from concept to group, such as ICD-10 code to diagnosis group.
        A concept listed here or in `concept_features` gets a node even if no training patient
        has it, so a new patient with that code still reaches its group.
    max_concepts : int, default=200
        The commonest concepts of a relation get a learnt vector of their own. The rest are
        known by their patients, features and group.
    encoder : transformer, optional
        Turns the table into patient features; :class:`TableEncoder` by default.

    Attributes
    ----------
    concepts_ : dict
        Relation to its concepts, in the order of their nodes.
    encoder_ : transformer
        The fitted encoder.
    reference_ : object
        The fitted graph; see :class:`CohortGraph`. It holds the training rows, encoded.

    References
    ----------
    .. [1] S. Fedeli, F. Schain, S. Imtiaz, Z. Abbas and V. Vlassov (2021). Privacy preserving
       survival prediction. Graph G1.

    Examples
    --------
    >>> import pandas as pd
    >>> from skgraph import KnowledgeGraphBuilder
    >>> X = pd.DataFrame({"age": [51, 64, 47], "icd10": ["C91.0", "C92.0", None]})
    >>> groups = {"C91.0": "lymphoid", "C91.1": "lymphoid", "C92.0": "myeloid"}
    >>> builder = KnowledgeGraphBuilder(["icd10"], parents={"icd10": groups})
    >>> builder.fit_transform(X)
    <CohortGraph: 3 patients, 1 relations, mean degree 0.7>
    >>> builder.concepts_
    {'icd10': ['C91.0', 'C92.0', 'C91.1']}
    """

    gives = KNOWLEDGE_GRAPH

    def __init__(
        self,
        relations: Sequence[Hashable] | None = None,
        *,
        concept_features: Mapping[Hashable, pd.DataFrame] | None = None,
        parents: Mapping[Hashable, Mapping[Any, Any]] | None = None,
        max_concepts: int = 200,
        encoder: Any = None,
    ) -> None:
        self.relations = relations
        self.concept_features = concept_features
        self.parents = parents
        self.max_concepts = max_concepts
        self.encoder = encoder

    def learn(self, table: pd.DataFrame, features: np.ndarray, y: Any) -> CohortGraph:
        """Learn the concepts of each relation, and link the training rows to them."""
        check_count("max_concepts", self.max_concepts)
        columns = self._relation_columns(table)
        described = _by_relation(self.concept_features, "concept_features", pd.DataFrame, columns)
        parents = _by_relation(self.parents, "parents", Mapping | pd.Series, columns)
        nodes, edges = {}, {}
        self.concepts_: dict[Hashable, list[Any]] = {}
        for column in columns:
            seen = [key for key in category_counts(table[column]) if key is not None]
            details, groups = described.get(column), dict(parents.get(column, {}))
            listed = [] if details is None else details.index.tolist()
            concepts = list(dict.fromkeys([*seen, *listed, *groups]))
            if not concepts:
                continue
            self.concepts_[column] = concepts
            has = _has(column)
            edges[has] = self._links(table[column])
            edges[Relation(has.source, "seen in", PATIENT)] = edges[has].T.tocsr()
            n_own = max(min(len(seen), self.max_concepts), 1)
            nodes[has.source] = np.eye(len(concepts), n_own, dtype=np.float32)
            if details is not None:
                _require_overlap("concept_features", column, seen, listed)
                known = TableEncoder().fit_transform(details.reindex(concepts))
                nodes[has.source] = np.hstack([nodes[has.source], as_features(known)])
            if column in parents:
                _require_overlap("parents", column, seen, list(groups))
                group, member = f"group:{column}", _membership(concepts, groups)
                # Like a concept, a group that no training patient is in has no vector to learn.
                trained = np.unique(member[: len(seen)].indices)
                nodes[group] = np.eye(member.shape[1], dtype=np.float32)[:, trained]
                edges[Relation(has.source, "is a", group)] = member
                edges[Relation(group, "includes", has.source)] = member.T.tocsr()
        return CohortGraph.from_edges(features, edges, nodes)

    def link(self, table: pd.DataFrame, features: np.ndarray) -> Any:
        """Link each row to the concepts that it has."""
        return {_has(column): self._links(table[column]) for column in self.concepts_}

    def _links(self, column: pd.Series) -> sparse.csr_array:
        return _one_hot(column, self.concepts_[column.name])

    def _relation_columns(self, table: pd.DataFrame) -> list[Hashable]:
        if self.relations is not None:
            return select_columns(table, self.relations, "relations")
        columns = [name for name, column in table.items() if is_categorical(column)]
        if not columns:
            warnings.warn(
                "The table has no categorical column, so the knowledge graph has no edges. Name "
                "the columns that hold codes in relations.",
                stacklevel=4,
            )
        return columns


def _has(column: Hashable) -> Relation:
    return Relation(PATIENT, str(column), f"concept:{column}")


def _one_hot(column: pd.Series, categories: list[Any]) -> sparse.csr_array:
    return category_weights(column, {key: i for i, key in enumerate(categories)}, len(categories))


def _membership(concepts: list[Any], groups: dict[Any, Any]) -> sparse.csr_array:
    group_of = pd.Series([groups.get(concept) for concept in concepts], dtype=object)
    return _one_hot(group_of, in_order(group_of.dropna().unique()))


def _by_relation(given: Any, parameter: str, kind: Any, columns: list[Hashable]) -> Mapping:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(v, kind) for v in given.values()):
        form = "a DataFrame indexed by concept" if kind is pd.DataFrame else "{concept: group}"
        raise TypeError(f"{parameter} must be a dict from a relation's column to {form}.")
    for column, value in given.items():
        if column not in columns:
            raise ValueError(f"{parameter} names the column {column!r}. Add it to relations.")
        if not isinstance(value, Mapping) and value.index.has_duplicates:
            raise ValueError(f"{parameter} lists a concept of {column!r} twice. Keep one row each.")
    return given


def _require_overlap(parameter: str, column: Hashable, seen: list[Any], listed: list[Any]) -> None:
    if not set(seen) & set(listed):
        raise ValueError(
            f"{parameter} lists none of the values of column {column!r}: it has "
            f"{listing(listed, 3)}, the column {listing(seen, 3)}. Spell the codes the same way."
        )
