"""Fit, predict, embed and search, with the safeguards that the commands rely on."""

from ._cohort import features_named, read_cohort
from ._curve import Curves, curve
from ._described import describe_file
from ._dictionary import draft_dictionary
from ._embed import Embedding, embed
from ._fit import FitResult, fit
from ._histories import generated
from ._predict import guarantee_text, predict, risks_csv
from ._similar import similar
from .evaluation import Evaluation, evaluate
from .validation import Validation, validate
