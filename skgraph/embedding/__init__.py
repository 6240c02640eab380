"""Embed patients' histories, find similar patients, and evaluate the vectors."""

from ._embed import Embedding, chosen_parts, embed, untrained
from ._similar import similar
from ._tally import (
    Tally,
    coverage_of,
    require_coverage,
    tally_of,
    tell_coverage,
    tell_known,
)
from .evaluation import Evaluation, evaluate
