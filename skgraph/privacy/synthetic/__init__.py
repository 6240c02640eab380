"""A synthetic cohort under differential privacy."""

from ._synthesizer import MOST_COLUMNS, PrivateSynthesizer
