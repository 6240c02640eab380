"""Reading a cohort with its safeguards, its subgroups, and the checks for leaks."""

from ._cohort import NO_HORIZON, Cohort, as_follow_up, by_dictionary
from ._histories import (
    LABEL_OPTIONS,
    code_descriptions,
    generated,
    labels_table,
    names_histories,
    part_readers,
    read_histories,
    read_privately,
    splits_of,
)
from ._joined import code_markers, view_name
from ._named import component, is_to_be_read, require_file
from ._outcomes import (
    is_censored,
    outcome_options,
    tell_if_suspect,
    with_given_outcome,
    with_outcome,
)
from ._reading import (
    THREE_YEARS,
    draft_dictionary,
    features_named,
    is_plain_table,
    read_cohort,
    standard_patients,
)
from ._remembered import as_remembered, to_remember
from ._screen import check_cohort, screen, tell_few_events
from ._splits import N_FOLDS, Split, by_own_split, own_split
from ._subgroups import LEAST_PATIENTS, subgroup_members
