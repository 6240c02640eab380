"""Reading a cohort with its safeguards, its subgroups, and the checks for leaks."""

from ._cohort import Cohort, by_dictionary
from ._histories import code_descriptions, generated, part_readers, read_histories, splits_of
from ._joined import code_markers, view_name
from ._named import component, is_to_be_read, require_file
from ._outcomes import Labelled, outcome_options, with_outcome
from ._reading import (
    THREE_YEARS,
    draft_dictionary,
    features_named,
    is_plain_table,
    read_cohort,
    standard_patients,
)
from ._screen import check_cohort, screen
from ._splits import N_FOLDS, Split, by_own_split, own_split
from ._subgroups import LEAST_PATIENTS, subgroup_members
