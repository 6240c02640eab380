"""A row for each patient, from a registry's own table, GDC, cBioPortal or ADTTE."""

from ._adtte import read_adtte
from ._cbioportal import read_cbioportal
from ._codes import codes_as_written, id_column, patient_ids, read_codes, tell_unmatched
from ._cohort import AS_GROUPS, NoFeatureError, outcome_in
from ._follow_up import FollowUp, named_entry, read_durations
from ._gdc import THREE_YEARS, read_gdc
from ._identifiers import as_key, copies, identifiers_by_name, repeating_patients
from ._patients import SeveralRowsError, caller_takes, one_row_each, usable_rows
from ._rules import Rules, chosen_rows
from ._status import parse_events
from ._table import read_table
