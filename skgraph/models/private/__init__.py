"""A model under patient-level differential privacy."""

from ._classifier import PrivateHinSAGEClassifier
from ._targets import Targets, label_targets, risks_by, survival_targets
