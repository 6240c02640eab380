"""Finding what would flatter a model, before any is fitted."""

from ._cohort import Cohort, as_horizons, by_dictionary
from ._screen import check_cohort, screen
