"""How well any table hides its rows."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from ..containers import as_pandas, is_categorical, patient_labels, select_columns
from ..guarantees import PrivacyWarning
from ..utils import listing
from .base import ANYTHING
from .k_anonymity import Sensitive


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit:
    """What :func:`audit` measured. It prints as prose.

    Attributes
    ----------
    quasi_identifiers : tuple
        The columns that form the classes.
    n_rows, n_classes, n_unique : int
        Rows in classes, classes, and rows that are alone in their class. A patient's rows in one
        class count as one.
    n_suppressed : int
        Rows with ``*`` in every quasi-identifier. They are in no class, and in no other figure.
    k : int
        The size of the smallest class.
    diversity : dict
        Each sensitive column's least number of distinct values in a class. ``l`` is the lowest.
    known_diversity : dict
        The same without missing as a value: a class of "yes" and gaps hides little.
    closeness : dict
        Its greatest distance from a class to the table. ``t`` is the highest.
    class_sizes : ndarray
        The size of each row's class, by position, to find the rows at risk. A suppressed row could
        be anyone's, so it has the size of the table.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(200, random_state=0)
    >>> found = sg.audit(X, ["age", "sex"])
    >>> len(X[found.class_sizes == 1]) == found.n_unique
    True
    """

    quasi_identifiers: tuple[Hashable, ...]
    n_rows: int
    n_classes: int
    n_unique: int
    k: int
    diversity: dict[Hashable, int]
    known_diversity: dict[Hashable, int]
    closeness: dict[Hashable, float]
    class_sizes: np.ndarray = field(compare=False)
    n_suppressed: int = 0

    @property
    def l(self) -> int | None:  # noqa: E743
        """The table's l-diversity, or None without a sensitive column."""
        return min(self.diversity.values(), default=None)

    @property
    def t(self) -> float | None:
        """The table's t-closeness, or None without a sensitive column."""
        return max(self.closeness.values(), default=None)

    @property
    def highest_risk(self) -> float:
        """The chance of picking out the most exposed patient, if they are known to be here."""
        return 1 / self.k

    @property
    def mean_risk(self) -> float:
        """The same chance, averaged over the patients."""
        return self.n_classes / self.n_rows

    def as_dict(self) -> dict[str, Any]:
        """Return the figures, with ``n_suppressed`` if there are any, and nothing about a row."""
        names = ["n_rows", "n_classes", "n_unique", "k", "l", "t", "highest_risk", "mean_risk"]
        names += ["diversity", "known_diversity", "closeness"]
        if self.n_suppressed:
            names.append("n_suppressed")
        figures = {name: getattr(self, name) for name in names}
        return {"quasi_identifiers": list(self.quasi_identifiers), **figures}

    def __repr__(self) -> str:
        names = listing(self.quasi_identifiers, len(self.quasi_identifiers))
        lines = [
            f"k={self.k}: {self.n_rows} rows form {self.n_classes} classes on {names}.",
            f"Unique rows: {self.n_unique} ({self.n_unique / self.n_rows:.1%}).",
            f"Re-identification risk: {self.highest_risk:.1%} at worst and {self.mean_risk:.1%} on "
            "average, for someone who knows these columns of a patient in the table.",
        ]
        for name, least in self.diversity.items():
            line = f"Sensitive {name!r}: l={least}, t={self.closeness[name]:.3f}."
            if self.known_diversity[name] < least:
                line += f" Without missing as a value, l={self.known_diversity[name]}."
            lines.append(line)
        if self.n_suppressed:
            lines.append(
                f"Suppressed rows, counted apart: {self.n_suppressed}. The figures above do not "
                "cover them. Someone who knows that a patient is in the table and fits no class "
                "can tell that they are among these, and read their other columns."
            )
        return "\n".join(lines)


def audit(
    table: Any,
    quasi_identifiers: Sequence[Hashable],
    sensitive: Sequence[Hashable] | None = None,
    *,
    groups: Any = None,
) -> Audit:
    """Measure k, l, t, unique rows and the risk of re-identification of any table.

    Rows that agree in every quasi-identifier form a class, and missing is a value like any other.
    A row with ``*`` in all of them is suppressed, and is counted apart. A patient with several
    rows in a class counts once. A patient's risk is one over the size of their class, if the
    outsider knows that they are in the table. l and t are those of the worst class.

    Parameters
    ----------
    table : DataFrame
        Raw or generalised. These figures say nothing of noised or synthetic rows, but you can audit
        a noised table's unprotected columns.
    quasi_identifiers : list of column names
        What an outsider might know of a patient.
    sensitive : list of column names, optional
        What they should not learn. For t, numbers and ordered categories are evenly spaced by
        rank, and other values are all equally far apart.
    groups : array, optional
        Each row's patient. By default the index, if it has a name, or else a column or a level of
        the index with a name such as ``patient_id``. Without any, each row is another patient.

    Returns
    -------
    Audit

    Notes
    -----
    A suppressed row is not fully hidden: a patient who fits no class must be among those rows.

    ``skgraph audit`` merges spellings such as ``F`` and ``f``, and also reports k as written. Its
    ``--require-k`` tests both.

    Examples
    --------
    >>> import pandas as pd, skgraph as sg
    >>> table = pd.DataFrame({"age": [40, 40, 40, None], "hiv": ["no", "yes", "no", "no"]})
    >>> found = sg.audit(table, ["age"], sensitive=["hiv"])
    >>> found.k, found.l, found.t, found.n_unique, found.mean_risk
    (1, 1, 0.25, 1, 0.5)
    """
    table = as_pandas(table)
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"audit takes a DataFrame, not a {type(table).__name__}.")
    known = select_columns(
        table, [] if quasi_identifiers is None else quasi_identifiers, "quasi_identifiers"
    )
    hidden = select_columns(table, [] if sensitive is None else sensitive, "sensitive")
    if not known or table.empty:
        raise ValueError("An audit needs at least one row, and one quasi-identifier.")
    repeated = [name for name in [*known, *hidden] if list(table).count(name) > 1]
    if repeated:
        raise ValueError(f"The table has more than one column named {listing(repeated)}.")
    both = [name for name in hidden if name in known]
    if both:
        raise ValueError(f"{listing(both)} cannot be both a quasi-identifier and sensitive.")
    if groups is None:
        groups = _patients(table, known)
    else:
        check_consistent_length(table, groups)
    for name in hidden:
        _warn_of_words(table[name])
    is_suppressed = table[known].isin([ANYTHING]).all(axis=1).to_numpy()
    # If all are, they hide among each other.
    return measure(table, known, hidden, is_suppressed & ~is_suppressed.all(), groups)


def _patients(table: pd.DataFrame, known: list[Hashable]) -> pd.Series | None:
    """Return the index or the column by which patients have several rows, if there is one."""
    for written in patient_labels(table.drop(columns=known)):
        labels = written.mask(written.isin([ANYTHING]))
        if labels.dropna().duplicated().any():
            warnings.warn(
                f"{labels.name!r} repeats, so rows that share it count as one patient. If it does "
                "not name patients, give groups=range(len(table)).",
                PrivacyWarning,
                stacklevel=3,
            )
            return labels
    return None


def _warn_of_words(column: pd.Series) -> None:
    """Say if a few words turned a measurement into categories, for which t means little."""
    if is_categorical(column) and not isinstance(column.dtype, pd.CategoricalDtype):
        known = column.dropna().astype(str)
        words = known[pd.to_numeric(known.str.replace(",", "."), errors="coerce").isna()]
        if 0 < 2 * len(words) <= len(known):
            warnings.warn(
                f"For t, column {column.name!r} is taken as categories, because beside numbers it "
                f"has {listing(words.unique(), 3)}, first in row {listing(words.index[:1])}. Mark "
                "those as missing and convert it to numbers, or make it a pandas category.",
                stacklevel=3,
            )


def measure(
    table: pd.DataFrame,
    known: Sequence[Hashable],
    hidden: Sequence[Hashable] = (),
    is_apart: np.ndarray | None = None,
    patients: Any = None,
) -> Audit:
    """Audit checked columns. Every row is in a class, unless it `is_apart`."""
    rows = np.arange(len(table)) if is_apart is None else np.flatnonzero(~is_apart)
    classes = np.zeros_like(rows)
    for name in known:
        codes = pd.factorize(table[name])[0][rows] + 1
        classes = pd.factorize(classes * (len(table) + 1) + codes)[0]
    is_counted = np.ones(len(rows), bool)
    if patients is not None:
        codes = pd.factorize(pd.Series(patients))[0][rows]
        # A missing label joins no rows.
        is_counted = (codes < 0) | ~pd.MultiIndex.from_arrays([classes, codes]).duplicated()
    sizes = np.bincount(classes[is_counted])
    class_sizes = np.full(len(table), len(table))
    class_sizes[rows] = sizes[classes]
    diversity, known_diversity, closeness = {}, {}, {}
    for name in hidden:
        column = Sensitive(table[name])
        diversity[name] = int(column.diversity(rows, classes, missing=True).min())
        known_diversity[name] = int(column.diversity(rows, classes, missing=False).min())
        closeness[name] = float(column.distance(rows, classes).max())
    return Audit(
        quasi_identifiers=tuple(known),
        n_rows=int(sizes.sum()),
        n_suppressed=len(table) - len(rows),
        n_classes=len(sizes),
        n_unique=int((sizes == 1).sum()),
        k=int(sizes.min()),
        diversity=diversity,
        known_diversity=known_diversity,
        closeness=closeness,
        class_sizes=class_sizes,
    )
