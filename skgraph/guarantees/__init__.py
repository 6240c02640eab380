"""What a guarantee says and how several add up; public domains; and sources of noise."""

from ._composition import UNRECORDED, Spend, total
from ._diffprivlib import import_diffprivlib
from ._domains import (
    Choices,
    Domain,
    Interval,
    Items,
    central_guarantee,
    declared,
    exposures,
    is_from_data,
    locate,
    public_domains,
    read_domains,
    require_fitting,
    require_nullable,
    void_reasons,
)
from ._gaussian import Allowance, gaussian_mu
from ._guarantee import ADD_REMOVE, AS_GIVEN, REPLACE, WEAK_EPSILON, Guarantee, PrivacyWarning
from ._noise import Noise
from ._patients import (
    count_patients,
    for_several_rows,
    most_rows_each,
    patient_numbers,
    require_one_row_each,
)
from ._reading import as_read, outcome_as_read
