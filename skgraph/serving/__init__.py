"""Fit, predict, embed and search, with the safeguards that the commands rely on."""

from ._cohort import features_named, read_cohort
from ._curve import Curves, curve
from ._described import describe_file
from ._dictionary import draft_dictionary
from ._embed import Embedding, embed, untrained
from ._expected import Expected, expected_columns
from ._fit import FitResult, fit
from ._histories import Parts, Tally, generated, read_histories, splits_of, tally_of, tell_known
from ._in_parts import train, vectors_of
from ._joined import view_name
from ._named import require_file
from ._predict import fitted_model, is_blank, patients_for, predict, risks_csv
from ._same_patients import are_training_patients
from ._similar import similar
from ._splits import Split, by_own_split, own_split
