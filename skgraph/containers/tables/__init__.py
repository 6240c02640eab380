"""The table of patients: its categories, lists of codes, and encoding as numbers."""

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
from ._encoder import TableEncoder, encoded_terms, rarely_shared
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
from ._ontology import DIAGNOSES, Ontology, as_ontologies, placed
from ._output import as_polars, output_kind, require_text_categories
from ._patients import (
    count_patients,
    most_rows_each,
    patient_labels,
    patient_numbers,
    require_one_row_each,
)
from ._provenance import Provenance, provenance, record_provenance
from ._signs import (
    ANY_ID,
    DATES,
    NUMBERED,
    feature_sign,
    holds_dates,
    identifier_sign,
    looks_coded,
    names_patient,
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
