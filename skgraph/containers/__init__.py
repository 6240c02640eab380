"""What steps hand each other: tables and their dictionary, graphs, histories, and their tags."""

from ._ages import completed_years
from ._categories import (
    CategorySet,
    category_counts,
    category_weights,
    factorize,
    in_order,
    label,
    shares_of,
)
from ._codes import DENSE_CODES, MOST_CODES, Codes, ontologies_by_column
from ._cohort_graph import PATIENT, CohortGraph, Reference, Relation
from ._delays import DELAYS, NO_DELAY, as_became_known
from ._dictionary import (
    DataDictionary,
    as_declared,
    as_dictionary,
    dictionary_csv,
    dictionary_of,
    entries_for,
    entries_of,
    holds_dictionary,
    record_entries,
    recorded_entries,
)
from ._dictionary_draft import labelled_entry
from ._dictionary_entry import CATEGORIES, FEATURES, Entry, relabelling
from ._encoder import TableEncoder, encoded_terms, learnt_columns, rarely_shared
from ._graph_set import GraphSet, as_graph_set, joined_graphs
from ._histories import FIRST_READ, RESULT, Histories, distinct, patient_rows
from ._history_tables import INDEX_NAMES
from ._label_rows import in_pieces, latest_rows, n_known
from ._listed_values import Values, flat_values, split_values, values_by_column
from ._lists import (
    as_lists,
    bracketed,
    by_row,
    code_matrix,
    code_text,
    in_one_case,
    is_many,
    list_columns,
    looks_listed,
)
from ._neighbors import GRID, as_sparse, distinct_rows, row_blocks, top_products, without_own
from ._ontology import DIAGNOSES, Ontology, as_ontologies, placed
from ._placeholders import placeholder_times, placeholders
from ._provenance import Provenance, provenance, record_provenance
from ._real_values import (
    TIME,
    is_vouched_for,
    refuse_placeholders,
    require_settled_features,
    require_settled_outcome,
    suspects,
    unsettled,
    with_real_values,
    written,
)
from ._results import VALUE_TEXT, limit_sides, parse_results
from ._rows import blocks, offsets_of, owners, spans
from ._signs import (
    ANY_ID,
    DATES,
    ID_NAME,
    NUMBERED,
    feature_sign,
    identifier_sign,
    looks_coded,
)
from ._table import (
    as_frame,
    as_numbers,
    as_pandas,
    check_table,
    is_categorical,
    is_frame,
    is_numeric,
    require_numbers,
    select_columns,
)
from ._tags import (
    GRAPH_SET,
    HISTORIES,
    KNOWLEDGE_GRAPH,
    NUMBERS,
    PATIENT_GRAPH,
    TABLE,
    gives,
    is_private,
    is_search,
    is_synthesizer,
    level_names,
    takes,
    traits,
    with_flow,
    with_traits,
)
