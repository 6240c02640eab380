"""A second row of the header, with units or labels, which would pass for a patient."""

import re

from ..utils import listing
from ._cells import Cells
from ._limits import result_word, split_limit
from ._numbers import NO_VALUE, first_line
from ._text import MISSING, bare

_TOP_ROWS = 50
_NUMBER_OR_DATE = re.compile(r"[-+]?[\d.,]+(?:e[-+]?\d+)?|\d+([-/.])\d+\1\d+(?:[ t].*)?")
# A number or a date, but also a band such as 60-69.
_FIGURES = re.compile(r"[\W\d]*\d[\W\d]*")
_UNIT = re.compile(
    r"[(\[]a[)\]]|[(\[]?(?:in )?(?:"
    r"(?:year|yr|month|mo|week|wk|day|hour|hr|minute|min|second|sec|unit|point|count)s?"
    r"|jahre|monate|tage|ans|mois|jours|años|meses|días|[ydh]|percent|number|score|bpm|mmhg|kpa"
    r"|[kmμunp]?(?:g|l|m|mol|eq|iu|gy)|cm|[fd]l|lbs?|°[cf]|%"
    r"|[ydm]{1,4}[-/.][ydm]{1,4}[-/.][ydm]{1,4}|[^/ ]*/(?:[dmμu]?l|mm3|m2|m\^2|min|day|h|kg|mol|g)"
    r")[)\]]?"
)
_LABEL = re.compile(r"[^\W\d]{3}")


def refuse_units(cells: Cells) -> None:
    """Raise if the first row has no number, but units or labels where the others have numbers."""
    units, labels = [], []
    for first, *others in cells.tops(_TOP_ROWS) if len(cells) > 1 else ():
        if first is None or bare(first) in MISSING | NO_VALUE:
            continue
        if _NUMBER_OR_DATE.fullmatch(bare(first)):
            return
        below = [bare(text) for text in others if text and bare(text) not in MISSING]
        n_figures = sum(bool(_FIGURES.fullmatch(text)) for text in below)
        if 2 * n_figures <= len(below) or bare(first) in below:
            continue
        if _UNIT.fullmatch(bare(first)):
            units.append(first)
        elif _LABEL.search(first) and not (split_limit(first)[0] or result_word(first)):
            labels.append(first)
    # One word among numbers may be a patient's, as may one marker in several columns.
    if units or len(set(labels)) > 1:
        raise ValueError(
            f"{first_line(cells.lines[:1].to_series()).capitalize()} of {cells.file} has "
            f"{listing(units + labels, 3)} where the other rows have numbers, so it seems to give "
            "units or labels, and to be no patient. Delete that row."
        )
