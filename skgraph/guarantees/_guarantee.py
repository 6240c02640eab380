"""The statement of what is protected, and the warning that it is not."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from ..utils import check_option, listing

# The changes to a table that an epsilon can be stated against.
ADD_REMOVE, REPLACE = "add-remove", "replace"
# An epsilon above this promises next to nothing: a rule of thumb.
WEAK_EPSILON = 10
# If every column is protected, more than this many are counted and not named.
_MOST_NAMED = 100
AS_GIVEN = (
    "It holds for the rows as they were given. For it to hold for a file, read that by "
    "read_table(domains=...), as the commands do."
)


class PrivacyWarning(UserWarning):
    """Tells the holder of the data that a guarantee is void, or that values were altered.

    Examples
    --------
    >>> import warnings, skgraph as sg
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", sg.PrivacyWarning)
    ...     sg.LaplacePrivatizer(domains="from_data").fit([[1.0], [2.0]])
    Traceback (most recent call last):
    skgraph...PrivacyWarning: The guarantee is void...
    """


@dataclass(frozen=True, kw_only=True)
class Guarantee:
    """What a fitted privacy method or private model promises, and what not. It prints as prose.

    Attributes
    ----------
    claim : str
        The promise, if it is not void.
    protected, unprotected : tuple
        The columns that it covers, and those that pass through unchanged.
    covers_outcome : bool
        Whether it covers ``y`` too, as a private model's, curve's or synthesizer's does.
    k : int or None
        The least size of a class.
    epsilon : float or None
        One patient's budget for one call.
    delta : float
        The chance that is allowed for `epsilon` not to hold.
    relation : {"add-remove", "replace"} or None
        What `epsilon` hides: that a patient was added or removed, or that their protected values
        were replaced by others. A :class:`Ledger` needs it to add epsilons up.
    column_epsilon : dict
        Each protected column's part of `epsilon`, when a patient reports it.
    void_reasons : tuple of str
        Why the claim does not hold, if it does not.
    caveats : tuple of str
        Its limits.
    holds : tuple of str
        What the fitted object keeps of its training rows. The claim does not cover that.
    exposes : tuple of str
        What it keeps that can point to a single patient. :func:`save` warns of these.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(100, random_state=0)
    >>> guarantee = sg.KAnonymizer(5, quasi_identifiers=["age", "sex"]).fit(X).guarantee_
    >>> guarantee.void, guarantee.unprotected
    (False, ('marker', 'noise', 'stage', 'diagnosis'))
    """

    claim: str
    protected: tuple[Hashable, ...]
    unprotected: tuple[Hashable, ...]
    covers_outcome: bool = False
    k: int | None = None
    epsilon: float | None = None
    delta: float = 0.0
    relation: str | None = None
    column_epsilon: dict[Hashable, float] = field(default_factory=dict)
    void_reasons: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    holds: tuple[str, ...] = ()
    exposes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.relation is not None:
            check_option("relation", self.relation, (ADD_REMOVE, REPLACE))

    @property
    def void(self) -> bool:
        """Whether the claim does not hold."""
        return bool(self.void_reasons)

    @property
    def scope(self) -> str:
        """Name everything that is protected, and everything that is not."""
        covered = listing(self.protected, len(self.protected))
        bare = listing(self.unprotected, len(self.unprotected))
        if self.covers_outcome and len(self.protected) > _MOST_NAMED and not self.unprotected:
            return f"Protected: the outcome, and all {len(self.protected)} columns."
        if self.covers_outcome:
            text, columns = "Protected: the outcome", covered
        else:
            text = (
                f"Protected columns: {covered}. Not protected: the outcome, the row index and order"
            )
            columns = bare
        return f"{text}, and the columns {columns}." if columns else f"{text}."

    def __repr__(self) -> str:
        opening = f"VOID: {'; '.join(self.void_reasons)}. Otherwise: " if self.void else ""
        lines = [opening + self.claim, self.scope, *self.caveats]
        if self.holds:
            lines.append(f"The fitted object also holds {', and '.join(self.holds)}.")
        if self.exposes:
            lines.append(f"Saved, it can give a patient away by {', and by '.join(self.exposes)}.")
        return "\n".join(lines)
