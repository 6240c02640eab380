"""k-anonymity by Mondrian's cuts, with l-diversity and t-closeness."""

from ._anonymizer import KAnonymizer, unlisted_exposures
from ._diversity import Sensitive
from ._requirement import TOLERANCE
