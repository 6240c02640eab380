"""Fit a risk model, predict with it, validate it elsewhere, and explain a risk."""

from ._fit import FitResult, fit
from ._predict import predict, risks_csv
from ._risks import risk_times
from .explanation import Explanation, explain, explain_events
from .validation import Validation, validate
