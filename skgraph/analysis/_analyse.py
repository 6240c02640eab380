"""A paper's three parts from one cohort, with the safeguards of the command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..cohort import is_to_be_read, require_file
from ..dictionary import DataDictionary, as_dictionary
from ..files import FilePath, column_key, is_path
from ..guarantees import Ledger, ledger_of
from ..reporting import kept, unless_empty
from ..utils import Note, Seed, argument, as_list, check_flag, check_number, worded
from ._exact import exact_analysis
from ._patients import Question, chosen_times, read_patients
from ._private import Budget, private_analysis
from ._result import Analysis, check_folder, write_charged_analysis


def analyse(
    X: Any,
    y: Any = None,
    *,
    by: str | None = None,
    epsilon: float | None = None,
    features: Sequence[str] | None = None,
    times: Any = None,
    max_time: float | None = None,
    survival: bool = False,
    reference: Mapping[Any, Any] | None = None,
    strata: str | Sequence[str] | None = None,
    cluster: Any = None,
    weights: Any = None,
    interactions: Sequence[tuple[str, str]] | None = None,
    missing: str | None = None,
    keep: Sequence[str] = (),
    dictionary: DataDictionary | FilePath | None = None,
    delta: float = 1e-6,
    domains: Any = None,
    level_chosen: str = "unknown",
    random_state: Seed = None,
    out: FilePath | None = None,
    ledger: FilePath | Ledger | None = None,
    cohort: str | None = None,
    **reading: Any,
) -> Analysis:
    """Make a paper's table of patients, curves and hazard ratios, as ``skgraph analyse`` does.

    Parameters
    ----------
    X : DataFrame or path
        The patients; or a file that also has the outcome.
    y : structured array, optional
        The outcome, beside a DataFrame.
    by : str, optional
        A column of up to eight categories, whose groups the table and the curves compare. It is
        also a term of the model, unless it is among the `strata`.
    epsilon : float, optional
        Make all three parts private, for this one budget with `delta`. That needs public `domains`
        or a public `dictionary`, and `times` or `max_time` chosen without looking at the data. The
        ratios are then :class:`PrivateCoxModel`'s, which takes no `strata`, `cluster`, `weights`,
        `interactions` or `missing`. They come from the patients without gaps, and a column that a
        whole group lacks is left out. With late entry, include an early time in `times` if many
        events come early.
    features : list of str, optional
        The columns to describe and to adjust for, beside those that other arguments name. By
        default all, less those that look like identifiers or dates.
    times : list of float, optional
        Where the risks and the numbers at risk are given. By default a few round ones.
    max_time : float, optional
        Censor all follow-up at this time, where the default `times` then end. With `epsilon` it
        joins the `times`, and is by default their last.
    survival : bool, default=False
        Print survival and draw its falling curves, in place of the risk.
    reference, strata, interactions, missing
        As in :class:`CoxModel`. They concern the ratios alone.
    cluster : str or array-like, optional
        Each row's centre, family or patient. The curves, their test and the ratios then have robust
        errors. A row without a value is a cluster of its own. For matched sets, give their column
        both here and as `strata`.
    weights : str or array-like, optional
        Each row's weight, in all three parts. Whole numbers count as so many patients. Any others
        give robust errors, as in R. Rows of weight zero are left out.
    keep : list of str, optional
        Columns to keep although they look like identifiers or dates.
    dictionary : DataDictionary or path, optional
        Gives the labels, the units, the order of the categories and any public domains.
    delta : float, default=1e-6
    domains : dict, DataDictionary or "from_data", optional
        As in :class:`PrivateCoxModel`, in place of the dictionary's.
    level_chosen : {"unknown", "in-advance", "from-data"}, default="unknown"
        Whether `epsilon` was fixed before the data were seen. The guarantee repeats it.
    random_state : int or RandomState, optional
        Seeds the imputation, which by default is the same on every run. With `epsilon` it is for
        simulations only: a seed voids the guarantee.
    out : path, optional
        A folder for the page, the tables and the figures. Only an earlier analysis is replaced,
        and a private one never by an exact one.
    ledger, cohort
        As in :func:`fit`. A private analysis is one entry.
    **reading
        As in :func:`curve`.

    Returns
    -------
    Analysis

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.load_gbsg2()
    >>> found = sg.analyse(X, y, by="horTh", features=["tsize", "pnodes"], times=[365, 1096])
    >>> found.ratios["hazard_ratio"].round(2).to_dict()
    {'horTh: yes vs no': 0.69, 'tsize': 1.01, 'pnodes': 1.05}
    """
    is_private = epsilon is not None
    if not is_to_be_read(X, y):
        require_file([name for name in reading if name != "real_values"], analyse)
    check_flag(argument("survival"), survival)
    folder = None if out is None else Path(out)
    book = ledger_of(ledger, cohort, is_private, folder, worded("{epsilon}"))
    if folder:
        inputs = [X, dictionary, reading, getattr(book, "path", None)]
        check_folder(folder, is_private, is_charged=book is not None, inputs=inputs)
    if dictionary is None and isinstance(domains, DataDictionary):
        dictionary, domains = domains, None
    dictionary = as_dictionary(dictionary)
    question = Question(
        by,
        *_checked_times(times, max_time, is_private),
        survival,
        _checked_reference(reference),
        [] if strata is None else as_list(strata),
        _checked_pairs(interactions),
        missing,
    )
    _require_one_role(question, "weights", weights)
    _require_one_role(question._replace(strata=[]), "cluster", cluster)
    if features is not None:
        features = question.with_own_columns(as_list(features))
    how: dict[str, Any] = {"is_private": is_private, "dictionary": dictionary}
    how["grouped"] = question.grouped

    if epsilon is None:
        if domains is not None:
            raise ValueError(worded("{domains} are for a private analysis. Give {epsilon} too."))
        notes: list[Note] = []
        with kept(notes):
            patients = read_patients(
                X, y, features, reading, weights=weights, cluster=cluster, **how
            )
            found = exact_analysis(patients, question, as_list(keep), random_state)
        found.notes.extend(note.sentence for note in notes if note.kind != "source")
        found.about["source"] = " ".join(note.sentence for note in notes if note.kind == "source")
    else:
        budget = Budget(epsilon, delta, domains or dictionary, level_chosen, random_state)
        budget.check(question, cluster=cluster, weights=weights)
        patients = read_patients(X, y, features, reading, domains=budget.domains_to_read_by, **how)
        found = private_analysis(patients, question, budget)
    if folder:
        with unless_empty(folder):
            write_charged_analysis(found, folder, book, cohort, Path(X) if is_path(X) else None)
    return found


def _checked_times(times: Any, max_time: Any, is_private: bool) -> tuple[Any, Any]:
    if times is not None:
        times = chosen_times(times)
    if max_time is not None:
        check_number(argument("max_time"), max_time)
        if times is not None and times[-1] > max_time:
            raise ValueError(worded("{times} must not pass {max_time}."))
        if times is not None and is_private:
            # Private curves count no later event, and should count the same as the table.
            times = np.union1d(times, max_time)
    return times, max_time


def _require_one_role(question: Question, role: str, name: Any) -> None:
    named = map(column_key, question.with_own_columns(list(question.reference)))
    if isinstance(name, str) and column_key(name) in named:
        raise ValueError(
            f"{name!r} is given as {argument(role)}, so it cannot also be in the model. Copy it to "
            "another column."
        )


def _checked_reference(reference: Any) -> Mapping[Any, Any]:
    if not isinstance(reference, Mapping | None):
        raise ValueError("reference must be a dict from column to category, such as {'sex': 'F'}.")
    return reference or {}


def _checked_pairs(interactions: Any) -> list[list[Any]]:
    pairs = [] if interactions is None else [as_list(pair) for pair in as_list(interactions)]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(
            f"interactions must list pairs of columns, such as [('arm', 'sex')], got "
            f"{interactions!r}."
        )
    return pairs
