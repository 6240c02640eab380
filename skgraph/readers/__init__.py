"""A cohort or histories from each standard: a plain table, GDC, MEDS, OMOP and others."""

from ._by_cell import markers_beside, parse_by_cell, require_certain_text
from ._events import read_events
from ._gdc import CALENDAR, GDC_BASELINE, TREATMENT, gdc_cases, is_gdc, read_gdc
from ._identifiers import (
    DATES,
    ID_NAME,
    as_key,
    feature_sign,
    identifier_columns,
    identifier_sign,
    repeating_patients,
)
from ._meds import read_meds
from ._mimic import read_mimic
from ._omop import read_omop
from ._patients import one_row_each, parse_events, tell_merged
from ._synthea import read_synthea
from ._table import read_table
from ._tu import read_tu
