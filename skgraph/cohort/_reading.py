"""Reading the cohort of a study or a fit, with the reader that suits its file."""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..containers import TABLE, Histories, provenance, record_provenance
from ..dictionary import (
    DataDictionary,
    as_dictionary,
    entries_for,
    holds_dictionary,
    record_entries,
    recorded_entries,
    with_real_values,
)
from ..files import IN_WORDS, STATISTICAL, FilePath, column_key, find_columns, is_path
from ..readers import (
    AS_GROUPS,
    THREE_YEARS,
    NoFeatureError,
    SeveralRowsError,
    caller_takes,
    load_gbsg2,
)
from ..registry import Spec, components, parse_spec
from ..utils import Note, argument, as_list, listening, listing, tell, worded
from ._cohort import by_dictionary
from ._joined import labelled_cohort, with_codes, with_views
from ._named import (
    leaves_open,
    parameters_of,
    read_with,
    recognised,
    require_file,
    traits_of,
    with_parameters,
)

# It reads any table whose outcome the user names.
_DEFAULT_READER = Spec("table", {})
_UNLISTED = Note(
    "features unlisted",
    "Every other column is taken to be known at baseline. One that was recorded later makes the "
    "scores too good.",
    "List those that were known in {features}.",
    grave=True,
)


class Reading(NamedTuple):
    """The patients, and the notes on how they were read. The first names their source."""

    X: pd.DataFrame
    y: Any
    horizon: Any
    groups: pd.Series | None
    notes: list[Note]
    split: pd.Series | None = None


def read_cohort(
    file: Path | None,
    *,
    horizon: Any = None,
    format: str | None = None,
    features: Iterable[str] | None = None,
    groups: str | None = None,
    keep_censoring_predictors: bool = False,
    domains: dict[Any, Any] | None = None,
    dictionary: Any = None,
    codes: Any = None,
    labels: FilePath | None = None,
    views: Iterable[Path] = (),
    unsaid: Collection[str] = (),
    needs_features: bool = True,
    **options: Any,
) -> Reading:
    """Read a file, or else the sample cohort. With `domains`, read cell by cell if possible.

    `unsaid` are the kinds of note that do not concern the caller. One that `needs_features`
    gets the reader's own choice for an empty list of them.
    """
    # Now, or a plugin's warning would be recorded among the notes on the data.
    components()
    wanted = _wanted(features, groups, codes, may_be_none=domains is not None or not needs_features)
    units = split = None
    notes: list[Note] = []
    with listening(notes.append), _advising_groups():
        dictionary = as_dictionary(dictionary)
        if file is None:
            given = [name for name, value in (("format", format), ("labels", labels)) if value]
            require_file([*options, *given], read_cohort)
            X, y = load_gbsg2()
            record_provenance(X, by_cell=True)
            X = _only(by_dictionary(X, dictionary), wanted)
            source = "the GBSG2 breast-cancer trial; the event is recurrence or death, in days."
            horizon = THREE_YEARS if horizon is None else horizon
        elif labels is not None:
            _require_for_labels(labels, horizon, groups, dictionary)
            X, y, patients, split = labelled_cohort(file, format, Path(labels), options)
            X = _only(X, wanted)
            units = patients if patients.duplicated().any() else None
            source = f"{file.name}, as it was known at each index_time of {Path(labels).name}."
        else:
            reader = _reader_for(file, options) if format is None else parse_spec(format)
            horizon = traits_of(reader).horizon if horizon is None else horizon
            offered = {"features": wanted, "domains": domains, "dictionary": dictionary}
            asked = {
                "groups": groups,
                "horizon": horizon,
                "keep_censoring_predictors": keep_censoring_predictors,
            }
            X, y, source = _read_file(file, reader, options, offered, asked, bool(codes or views))
        markers = options.get("na_values", ())
        X = with_codes(X, codes, dictionary, markers, options.get("hidden_rows"))
        X = with_views(X, views, markers)
        X = with_real_values(X, options.get("real_values"))
    if options.get("where"):
        source += f" Only the rows with the chosen {listing(options['where'])} count."
    if groups or (features is not None and len(as_list(features)) < 2):
        # Many patients are alike in one column, and groups say whose each row is.
        unsaid = [*unsaid, "repeats"]
    notes = [note for note in dict.fromkeys(notes) if note.kind not in unsaid]
    notes.insert(0, Note("source", f"Data: {source}"))
    tell(*notes)
    if groups:
        (name,) = find_columns(X, [groups], "The cohort")
        units, X = X[name], X.drop(columns=name)
        if X.columns.empty:
            raise ValueError(f"{name!r} forms the groups, so no feature is left. List others.")
    return Reading(X, y, horizon, units, notes, split)


def features_named(X: pd.DataFrame, names: Any) -> list[str] | None:
    """Return some features as the table spells them."""
    return None if names is None else find_columns(X, as_list(names), "The list of features")


def is_plain_table(file: Path, options: dict[str, Any]) -> bool:
    """Tell whether a file is read as a table whose outcome the user names."""
    return "format" not in options and _reader_for(file, options) is _DEFAULT_READER


def standard_patients(path: Path, features: list[str] | None, **reading: Any) -> Any:
    """Return the patients of a file whose reader must pick them out, or None for a plain table.

    They come without an outcome, as a DataFrame or as Cells, and `where` has been applied.
    """
    reader = _recognised_quickly(path, reading, "patients")
    patients = None if reader is None else traits_of(reader).patients
    if patients is None and path.is_dir():
        raise ValueError(f"{path} is a folder that no reader recognises. Name a file.")
    return None if patients is None else patients(path, features, **reading)


def draft_dictionary(file: Path, **options: Any) -> DataDictionary:
    """Return a draft for the columns as a reader gives them, or a dictionary as it is."""
    patients = standard_patients(file, None, **options)
    if patients is not None:
        return DataDictionary.draft(patients, **options)
    if holds_dictionary(file, **_opening(options)):
        return DataDictionary.read(file, **_opening(options))
    return DataDictionary.draft(file, **options)


def _opening(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options without which a file's header cannot be found."""
    return {key: options[key] for key in ("sheet", "encoding") if key in options}


def _recognised_quickly(path: Path, options: dict[str, Any], trait: str) -> Spec | None:
    """Ask only the readers with a trait, and do not open a statistics file, which is slow."""
    if path.suffix.lower() in STATISTICAL:
        return None
    return recognised(path, TABLE, having=trait, **_opening(options))


def _reader_for(file: Path, options: dict[str, Any]) -> Spec:
    """Return the reader for a file. Whoever names the outcome's columns wants the plain one."""
    if "outcome" in options:
        return _DEFAULT_READER
    if options.keys() & {"time", "event", "start", "end"} and not file.is_dir():
        return _recognised_quickly(file, options, "event") or _DEFAULT_READER
    return recognised(file, TABLE, **_opening(options)) or _DEFAULT_READER


def _wanted(features: Any, groups: str | None, codes: Any, may_be_none: bool) -> list[str] | None:
    """Return the columns to read from the main file, or None for its reader's own choice."""
    if not features:
        # A curve has no feature.
        return [] if features == [] and may_be_none else None
    names = [*as_list(features), groups] if groups else as_list(features)
    joined = set(map(column_key, codes or ()))
    return [name for name in names if column_key(name) not in joined]


def _only(X: pd.DataFrame, wanted: list[str] | None) -> pd.DataFrame:
    """Return the wanted columns, each with any column of its words."""
    if not wanted:
        return X
    names = find_columns(X, wanted, "The cohort")
    names += [f"{name}{IN_WORDS}" for name in names if f"{name}{IN_WORDS}" in X]
    return X[list(dict.fromkeys(names))]


def _require_for_labels(labels: Any, horizon: Any, groups: Any, dictionary: Any) -> None:
    if not is_path(labels):
        raise TypeError("labels must be a file. For a DataFrame, use Histories.at.")
    if horizon is None:
        raise ValueError(worded("{labels} needs {horizon}."))
    if groups or dictionary is not None:
        raise ValueError(
            worded("{labels} takes no {groups} or {dictionary}. It groups by patient.")
        )


@contextlib.contextmanager
def _advising_groups() -> Iterator[None]:
    """Advise groups for a patient's several rows only if the caller takes them."""
    try:
        yield
    except SeveralRowsError as error:
        if error.args[1] == AS_GROUPS:
            advice = worded("To use all the rows, give the patient's column as {groups}.")
            error.args = error.args[0], advice if caller_takes("groups") else ""
        raise


def _read_file(
    file: Path,
    reader: Spec,
    options: dict[str, Any],
    offered: dict[str, Any],
    asked: dict[str, Any],
    has_other_files: bool,
) -> tuple[pd.DataFrame, Any, str]:
    """Return a file's features and outcome, and the sentence that names it.

    The reader must take the user's `options`, and gets those of `offered` that it has a parameter
    for. `asked` is for its trait ``prepare``.
    """
    traits = traits_of(reader)
    taken = {name: value for name, value in offered.items() if value is not None}
    taken = {name: value for name, value in taken.items() if leaves_open(reader, name)}
    arguments = with_parameters(reader, _applicable(reader, options) | taken)
    source = None
    if traits.prepare is not None:
        arguments, source = traits.prepare(file, arguments, **asked)
    if asked["horizon"] is None and "outcome" not in options:
        needs = worded("needs {horizon}, in the unit of the file's times.")
        raise ValueError(f"{argument('format')} {reader.name} {needs}")
    if offered["features"] is None and not traits.at_baseline:
        tell(_UNLISTED)
    try:
        X, y = _table_and_outcome(reader, file, arguments)
    except NoFeatureError:
        # The other files may hold every feature.
        if not (has_other_files and leaves_open(reader, "features")):
            raise
        X, y = _table_and_outcome(reader, file, arguments | {"features": []})
    source = source or _source(file, reader, X, options)

    if provenance(X).by_cell is None:
        record_provenance(X, by_cell="domains" in taken or "dictionary" in taken)
    if "dictionary" not in taken:
        X = by_dictionary(X, offered["dictionary"])
    elif not recorded_entries(X):
        record_entries(X, entries_for(X, offered["dictionary"]))
    # A reader that prepared for the features may know them by other names.
    if traits.prepare is None or "features" not in taken:
        X = _only(X, offered["features"])
    return X, y, source


def _applicable(reader: Spec, options: dict[str, Any]) -> dict[str, Any]:
    """Return the user's options, less those that a reader may do without."""
    traits = traits_of(reader)
    unknown = [name for name in options if name not in parameters_of(reader)]
    # Any table can carry its real values, whether or not its reader takes them.
    ignored = [name for name in unknown if name == "real_values"]
    if traits.event is not None:
        title = traits.title or reader.name
        if "entry" in unknown or ("competing_values" in unknown and options["competing_values"]):
            raise ValueError(
                f"A {title} file is read for {traits.event}, with no competing events or late "
                "entry."
            )
        needless = ", ".join(argument(name) for name in unknown if name not in ignored)
        if needless:
            tell(Note("ignored", f"Ignored {needless}: a {title} file needs none."))
        ignored = unknown
    return {name: value for name, value in options.items() if name not in ignored}


def _table_and_outcome(reader: Spec, file: Path, arguments: dict[str, Any]) -> Any:
    own = {name: value for name, value in arguments.items() if name in reader.params}
    others = {name: value for name, value in arguments.items() if name not in own}
    found = read_with(Spec(reader.name, own), file, others)
    if isinstance(found, tuple) and len(found) == 2 and isinstance(found[0], pd.DataFrame):
        return found
    message = (
        f"A study needs a table and an outcome, but the reader {reader.name} returned "
        f"{type(found).__name__}."
    )
    if isinstance(found, Histories):
        message += worded(
            " Give {labels}: a table with each patient_id, the index_time at which follow-up "
            "starts, and the outcome."
        )
    raise ValueError(message)


def _source(file: Path, reader: Spec, X: pd.DataFrame, options: dict[str, Any]) -> str:
    traits = traits_of(reader)
    source = f"{file.name}, read as {traits.title or reader.name}"
    if traits.event is not None:
        source += f"; the event is {traits.event}"
    if "endpoint" in options:
        source += f"; the endpoint is {options['endpoint']}"
    if provenance(X).time_unit:
        source += f"; times are in {provenance(X).time_unit}"
    return f"{source}."
