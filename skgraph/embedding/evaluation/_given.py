"""An embedder that was trained elsewhere: whether it may be tested here, and its vectors."""

import numpy as np
from sklearn.pipeline import Pipeline

from ...containers import patient_marks, share_seen
from ...utils import Note, tell, worded
from .._in_parts import embedded
from .._parts import Parts
from .._tally import Tally, require_coverage, tell_coverage
from ._rows import Rows

_IF_SEEN = "If it saw them, its figures are too good."


def require_unseen(model: Pipeline, scored: Parts) -> None:
    """Refuse an embedder that is known to have learnt from the patients to be scored."""
    seen = getattr(model[0], "seen_", None)
    if seen is None:
        fact = (
            f"The given embedder does not record whether it learnt from these patients. {_IF_SEEN}"
        )
        tell(Note("unknown training", fact))
        return
    marks = [patient_marks(histories) for histories in scored]
    share = share_seen(seen, np.concatenate(marks))
    if share:
        advice = (
            "Test it on other patients, such as a split held_out that it was not trained on. Or "
            "leave out {model}, and an embedder is trained for each fold."
        )
        raise ValueError(
            f"The given embedder learnt from about {share:.0%} of the patients to be scored, so "
            f"its figures would be too good. {worded(advice)}"
        )
    fact = (
        "The given embedder shows no sign of having learnt from the scored patients, but it would "
        f"not recognise them with shifted dates or in another format. {_IF_SEEN}"
    )
    tell(Note("other patients", fact))


def given_vectors(model: Pipeline, rows: Rows) -> np.ndarray:
    """Return every row's vector, and say how well the embedder knew the events."""
    coverage = Tally()
    every = np.arange(len(rows.places))
    vectors = rows.features(lambda parts: embedded(model, parts, coverage), every)
    if rows.parts.tally["known"]:
        require_coverage(coverage, model[0])
    tell_coverage(coverage, is_reused=True)
    return vectors
