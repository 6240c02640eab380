"""Patients and their events."""

from ._delays import DELAYS, NO_DELAY, as_became_known
from ._histories import (
    RESULT,
    Histories,
    distinct,
    in_pieces,
    latest_rows,
    n_known,
    patient_rows,
)
from ._results import VALUE_TEXT, limit_sides, parse_results
from ._seen import as_bits, marks_of, patient_marks, share_seen
from ._tables import INDEX_NAMES, completed_years, in_days, look_like_serials
