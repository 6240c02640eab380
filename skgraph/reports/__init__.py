"""Scoring a finished model, in a report: an evaluation of vectors, or a validation of risks."""

from .evaluation import Evaluation, evaluate
from .validation import Validation, validate
