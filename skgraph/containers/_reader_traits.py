"""The traits by which a reader declares what the commands must know of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ..utils import check_option
from ._tags import HISTORIES, TABLE

Reader = TypeVar("Reader", bound=Callable[..., Any])


@dataclass(frozen=True)
class ReaderTraits:
    """What `with_reader_traits` was given."""

    gives: str | None = None
    recognises: Callable[..., bool] | None = None
    horizon: float | None = None
    at_baseline: bool = False
    title: str | None = None
    event: str | None = None
    prepare: Callable[..., tuple[dict[str, Any], str]] | None = None
    patients: Callable[..., Any] | None = None
    parts: Callable[..., Sequence[Callable[[], Any]]] | None = None
    code_descriptions: Callable[[Path], Mapping[str, str]] | None = None
    lists_everyone: bool = True


def with_reader_traits(
    *,
    gives: str,
    recognises: Callable[..., bool] | None = None,
    horizon: float | None = None,
    at_baseline: bool = False,
    title: str | None = None,
    event: str | None = None,
    prepare: Callable[..., tuple[dict[str, Any], str]] | None = None,
    patients: Callable[..., Any] | None = None,
    parts: Callable[..., Sequence[Callable[[], Any]]] | None = None,
    code_descriptions: Callable[[Path], Mapping[str, str]] | None = None,
    lists_everyone: bool = True,
) -> Callable[[Reader], Reader]:
    """Return a decorator that declares a reader's traits, as :func:`with_traits` does a step's.

    A reader without traits works too. It must be named in ``format``, and is read whole.

    Parameters
    ----------
    gives : {"table", "histories"}
        Whether it returns ``(X, y)`` or :class:`Histories`.
    recognises : callable, optional
        ``recognises(path, **how)`` tells whether a file or folder is in this format, so that the
        user need not name it. `how` holds any ``sheet`` and ``encoding`` that the user gave.
    horizon : float, optional
        For a table whose times are always in one unit: the horizon if the user gives none.
    at_baseline : bool, default=False
        For a table: whether every feature that it returns unasked was known at baseline. If not,
        the user is warned to list those that were.
    title : str, optional
        For a table: what messages call the format, as in "a GDC file". By default its name.
    event : str, optional
        For a table whose outcome is always the same: its event, such as "death". The file is then
        recognised even if the user names an outcome. Options that the reader does not take are
        ignored with a note, but competing events and late entry are refused.
    prepare : callable, optional
        For a table: ``prepare(path, options, *, groups, horizon, keep_censoring_predictors)`` is
        called before the reader, with what the user asked for. It returns the options to read with,
        and the sentence by which a report names the data. It may raise ``ValueError``.
    patients : callable, optional
        For a table that is not simply a row for each patient: ``patients(path, features,
        **reading)`` returns a DataFrame of them without an outcome, for :func:`predict` and for the
        draft of a dictionary. `features` is None for the default ones. `reading` holds the user's
        other options, of which it must apply ``where``. It may return None for a plain table.
    parts : callable, optional
        For histories: ``parts(path, smallest, **options)`` returns a function without arguments
        for each part, which reads that part. :func:`embed` then holds one part in memory at a
        time. No patient may be in two parts. `options` are the reader's own arguments. `smallest`
        is true if a cluster shares out the parts, and its workers must then be able to unpickle
        the functions. With fewer than two parts, the reader itself is called. To train on the
        parts, the builder and the embedder both need a method ``fit_parts(parts)``, which may go
        through them more than once.
    code_descriptions : callable, optional
        For histories: ``code_descriptions(path)`` returns a dict from a code to what it means,
        which :func:`similar` shows.
    lists_everyone : bool, default=True
        For histories: false if a patient without events is not in the file. A labelled patient
        who is absent then counts as having no code, and is not refused.

    Returns
    -------
    callable
        It marks the reader, and returns it.

    Examples
    --------
    >>> import functools, pathlib, skgraph as sg
    >>> def sites(path, smallest):
    ...     return [functools.partial(sg.read_events, file) for file in sorted(path.glob("*.csv"))]
    >>> @sg.with_reader_traits(gives="histories", parts=sites)
    ... def read_sites(path):
    ...     return sg.read_events(pathlib.Path(path, "all.parquet"))
    """
    check_option("gives", gives, [TABLE, HISTORIES])
    if gives == TABLE and (parts or code_descriptions or not lists_everyone):
        raise ValueError("parts, code_descriptions and lists_everyone are for histories.")
    for_table = [horizon, title, event, prepare, patients]
    if gives == HISTORIES and (at_baseline or any(trait is not None for trait in for_table)):
        raise ValueError(
            "horizon, at_baseline, title, event, prepare and patients are for a table."
        )
    declared = ReaderTraits(
        gives=gives,
        recognises=recognises,
        horizon=horizon,
        at_baseline=at_baseline,
        title=title,
        event=event,
        prepare=prepare,
        patients=patients,
        parts=parts,
        code_descriptions=code_descriptions,
        lists_everyone=lists_everyone,
    )

    def mark(reader: Reader) -> Reader:
        reader.__skgraph_traits__ = declared  # type: ignore[attr-defined]
        return reader

    return mark


def reader_traits(reader: Callable[..., Any]) -> ReaderTraits:
    """Return what a reader declares, with the defaults for what it does not."""
    return getattr(reader, "__skgraph_traits__", ReaderTraits())
