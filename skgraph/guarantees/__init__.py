"""What a guarantee says, budgets and their ledger, public domains, and sources of noise."""

from ._choice import LEVEL_CHOSEN, as_chosen
from ._coverage import (
    as_configured,
    as_read,
    central_guarantee,
    for_several_rows,
    outcome_as_read,
)
from ._diffprivlib import import_diffprivlib
from ._domains import (
    Choices,
    Domain,
    Interval,
    Items,
    declared,
    is_drafted,
    is_from_data,
    locate,
    public_domains,
    read_domains,
    require_fitting,
    require_nullable,
)
from ._gaussian import Allowance, gaussian_mu
from ._guarantee import ADD_REMOVE, AS_GIVEN, REPLACE, WEAK_EPSILON, Guarantee, PrivacyWarning
from ._ledger import Charge, Ledger, ledger_of, spent_text, write_charged
from ._noise import Noise
