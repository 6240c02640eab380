"""Histories from tables in the OMOP Common Data Model."""

from typing import Any

import pandas as pd

from ..containers import FIRST_READ, Histories
from ..files import FilePath, Folder, id_text, parse_dates, recode
from ..utils import Note, listening, tell
from ._assembly import (
    constant,
    event_table,
    labelled,
    numbers_in,
    patient_table,
    results_in,
    stack,
    with_results,
)
from ._visits import (
    LAST_VISIT,
    IndexTime,
    birth_dates,
    by_then,
    check_index_time,
    earliest,
    of_visit,
    visit_table,
    with_visits,
    within_visit,
)

# For each kind: its table, and how the names of its code, start and end columns begin.
_TABLES = {
    "diagnosis": ("condition_occurrence", "condition", "condition_start", "condition_end"),
    "procedure": ("procedure_occurrence", "procedure", "procedure", "procedure_end"),
    "drug": ("drug_exposure", "drug", "drug_exposure_start", "drug_exposure_end"),
}
_SEXES = {8507: "male", 8532: "female"}
# The types "EHR", "EHR problem list" and its older form. Claims and the like are coded afterwards.
_CHARTED = ("32817", "32840", "38000245")
_VISIT = "visit_occurrence_id"
_SYSTEMS = {"ICD9CM": "ICD9", "ICD9Proc": "ICD9", "ICD10CM": "ICD10", "ICD10PCS": "ICD10"}


def read_omop(
    path: FilePath,
    *,
    index_time: IndexTime = LAST_VISIT,
    dayfirst: bool | None = None,
    results: bool = True,
    source_codes: bool = False,
) -> Histories:
    r"""Read conditions, procedures, drugs and measurements in the OMOP Common Data Model.

    A code is the standard concept, as in ``OMOP:201826``, or the source value of an unmapped
    event. A condition takes the end of its visit, when bills and discharge notes are coded, unless
    its type is "EHR" or "EHR problem list". One that names no visit belongs to any visit that
    spans it. A procedure or measurement with only a date takes the end of its day. Nothing that
    was recorded under a visit is dated before that visit began.

    Parameters
    ----------
    path : path
        A folder of CSV files. It needs ``person`` and ``visit_occurrence``. ``death``,
        ``condition_occurrence``, ``procedure_occurrence`` and ``drug_exposure`` are read if they
        are there.
    index_time : "last_visit", None, date or Series, default="last_visit"
        As in :func:`read_mimic`. Visits that overlap count as one.
    dayfirst : bool, optional
        As in :func:`read_events`.
    results : bool, default=True
        Read ``measurement``, if it is there. It is often the largest table by far.
    source_codes : bool, default=False
        Write each code as other formats do, such as ``ICD10:E78.5`` or ``LOINC:2160-0``, so that
        a model can move between them. That is the event's source concept, or else its standard
        one, in the export's table ``concept``.

    Returns
    -------
    Histories
        ``death_time`` rides along, and ``died``: by the day that the last visit ended.

    Examples
    --------
    >>> import pathlib, tempfile, warnings
    >>> import skgraph as sg
    >>> files = {
    ...     "person": "person_id,gender_concept_id,year_of_birth\n1,8532,1960",
    ...     "visit_occurrence": "visit_occurrence_id,person_id,visit_start_date\n7,1,2020-05-01",
    ...     "drug_exposure": "person_id,drug_concept_id,drug_exposure_start_date\n"
    ...     "1,1503297,2019-02-18",
    ... }
    >>> with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
    ...     for name, text in files.items():
    ...         _ = pathlib.Path(folder, f"{name}.csv").write_text(text)
    ...     sg.read_omop(folder).patients
       patient_id     sex   age index_time
    0           1  female  60.0 2020-05-01
    """
    index_time = check_index_time(index_time)
    folder = Folder(path)
    born = [f"{part}_of_birth" for part in ("year", "month", "day")]
    cells = folder.read("person", ["person_id", "gender_concept_id", born[0]], born[1:])
    cells = patient_table(cells, "person_id")
    people = cells[["person_id"]].set_axis(["patient_id"], axis=1)
    people["sex"] = numbers_in(cells, "gender_concept_id").map(_SEXES)
    people["birth"] = birth_dates(*(numbers_in(cells, name) for name in born))
    for cells in folder.read_if_there("death", ["person_id", "death_date"], ["death_datetime"]):
        (death,) = _times(cells, dayfirst, "death")
        if death.hasnans:
            line = death.index[death.isna()][0]
            raise ValueError(f"Line {line} of {cells.attrs['file']} has no death_date.")
        people["death_time"] = earliest(people, id_text(cells["person_id"]), death)

    needed = [_VISIT, "person_id", "visit_start_date"]
    cells = folder.read("visit_occurrence", needed, _time_columns("visit_start", "visit_end"))
    times = _times(cells, dayfirst, "visit_start", "visit_end")
    visits = visit_table(cells[_VISIT], cells["person_id"], *times)

    names = _concept_names(folder) if source_codes else None
    tables, dated = [], []
    for kind, (table, code, start, end) in _TABLES.items():
        needed = ["person_id", f"{code}_concept_id", f"{start}_date"]
        optional = [_VISIT, *_sources(code), "condition_type_concept_id"]
        for cells in folder.read_if_there(table, needed, optional + _time_columns(start, end)):
            began, ended = _times(cells, dayfirst, start, end)
            written, written_end = began, ended
            if kind == "procedure":
                began = by_then(began)
                ended = ended.mask(ended < began)
            if kind == "diagnosis":
                coded, is_linked = _time_of_coding(cells, began, visits)
                began, ended = began.mask(coded > began, coded), ended.mask(coded > began)
                written = written.mask(is_linked, began)
                written_end = written_end.mask(is_linked, ended)
            labels = {"kind": constant(kind, cells.index), "code": _codes(cells, code, names)}
            events = event_table(cells, "person_id", time=began, end=ended, **labels)
            tables.append(_in_visit(events, cells, visits))
            dated.append(_in_visit(events.assign(time=written, end=written_end), cells, visits))
    found = []
    if results and folder.has("measurement"):
        found.append(_measurements(folder, visits, names, dayfirst))
    if not tables + found:
        raise ValueError(f"{path} has no table of conditions, procedures or drugs.")
    folder.tell_unread("observation")
    histories = with_visits(people, visits, with_results(tables, found), index_time)
    if any(not old["time"].equals(new["time"]) for old, new in zip(dated, tables, strict=True)):
        with listening(lambda note: None):
            _keep_first_read(
                histories, with_visits(people, visits, stack(dated), index_time).events
            )
    return histories


def _keep_first_read(histories: Histories, old: pd.DataFrame) -> None:
    """Keep the times that version 0.1 gave, so that its models change only where they leaked."""
    histories.events = histories.events.assign(
        **{FIRST_READ[name]: old[name] for name in FIRST_READ}
    )
    if "index_time" in histories.patients:
        limit = old["patient_id"].map(histories.patients.set_index("patient_id")["index_time"])
        is_withheld = (old["time"] <= limit) & (limit < histories.events["time"][: len(old)])
        histories._corrected = frozenset(old["patient_id"][is_withheld])


def _in_visit(events: pd.DataFrame, cells: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
    if _VISIT not in cells:
        return events
    return within_visit(events, of_visit(cells[_VISIT], visits, "start"))


def _measurements(
    folder: Folder, visits: pd.DataFrame, names: pd.Series | None, dayfirst: bool | None
) -> pd.DataFrame:
    needed = ["person_id", "measurement_concept_id", "measurement_date", "value_as_number"]
    optional = [_VISIT, *_sources("measurement"), "unit_concept_id", "unit_source_value"]
    cells = folder.read("measurement", needed, optional + _time_columns("measurement"))
    if "unit_concept_id" in cells:
        cells["unit_source_value"] = _codes(cells, "unit", names, "")
    events = event_table(
        cells,
        "person_id",
        time=by_then(*_times(cells, dayfirst, "measurement")),
        kind=constant("measurement", cells.index),
        code=_codes(cells, "measurement", names),
        **results_in(cells, "value_as_number", "unit_source_value"),
    )
    return _in_visit(events, cells, visits)


def _time_of_coding(
    cells: pd.DataFrame, time: pd.Series, visits: pd.DataFrame
) -> tuple[pd.Series, pd.Series]:
    """Return the end of each condition's visit, and whether the condition names that visit.

    The end is NaT if the condition was charted as it was found.
    """
    ids = cells.get(_VISIT, constant("", cells.index))
    start, end = (of_visit(ids, visits, name) for name in ("start", "end"))
    end = end.where(start.notna(), _end_of_visit_around(id_text(cells["person_id"]), time, visits))
    types = cells.get("condition_type_concept_id", constant("", cells.index))
    is_charted = id_text(types).isin(_CHARTED)
    if n_open := (start.notna() & end.isna() & ~is_charted).sum():
        fact = (
            f"{n_open} conditions keep their own date, as their visit has no end to code them at."
        )
        tell(Note("doubtful times", fact, count=int(n_open)))
    return by_then(end).mask(is_charted), start.notna()


def _end_of_visit_around(ids: pd.Series, time: pd.Series, visits: pd.DataFrame) -> pd.Series:
    """Return the latest end of the patient's visits that span each time, or else NaT."""
    stays = visits.dropna(subset="end").sort_values("start")
    stays = pd.DataFrame(
        {
            "patient": stays["patient_id"].astype(str),
            # A condition that has only a date may belong to a visit that began later that day.
            "time": stays["start"].dt.normalize(),
            "end": by_then(stays["end"]).groupby(stays["patient_id"], observed=True).cummax(),
        }
    )
    own = pd.DataFrame({"patient": ids.astype(str), "time": time}).dropna().sort_values("time")
    found = pd.merge_asof(
        own, stays.astype({"time": time.dtype}), on="time", by="patient"
    ).set_axis(own.index)
    return found["end"].where(found["time"] <= found["end"]).reindex(time.index)


def _time_columns(*stems: str) -> list[str]:
    return [f"{stem}_{form}" for stem in stems for form in ("datetime", "date")]


def _times(cells: pd.DataFrame, dayfirst: bool | None, *stems: str) -> list[pd.Series]:
    """Return each time from its optional datetime column, or else from its date."""
    columns = parse_dates(cells, *_time_columns(*stems), dayfirst=dayfirst)
    return [exact.fillna(day) for exact, day in zip(columns[::2], columns[1::2], strict=True)]


def _sources(stem: str) -> list[str]:
    return [f"{stem}_source_value", f"{stem}_source_concept_id"]


def _concept_names(folder: Folder) -> pd.Series:
    """Return each concept's code under the name of its system, by the concept's number."""
    cells = folder.read("concept", ["concept_id", "vocabulary_id", "concept_code"])
    system = recode(cells["vocabulary_id"], lambda text: text.replace(_SYSTEMS)).astype(str)
    # A unit is written without its system, as the other formats have it.
    names = (system + ":").replace("UCUM:", "") + cells["concept_code"].astype(str)
    names = names.set_axis(id_text(cells["concept_id"]).astype(str))
    return names[~names.index.duplicated()].drop("0", errors="ignore")


def _codes(
    cells: pd.DataFrame, stem: str, names: pd.Series | None, unmapped: str = "source:"
) -> pd.Series:
    concepts = id_text(cells[f"{stem}_concept_id"])
    codes = labelled(concepts, "OMOP:")
    if (source := cells.get(f"{stem}_source_value")) is not None:
        codes = _preferring(labelled(source, unmapped), codes, codes.isna() | (codes == "OMOP:0"))
    if names is not None:
        for own in (concepts, id_text(cells.get(f"{stem}_source_concept_id", concepts))):
            codes = _preferring(recode(own, lambda ids: ids.map(names)), codes)
    return codes


def _preferring(better: pd.Series, codes: pd.Series, where: Any = True) -> pd.Series:
    names = codes.cat.categories.astype(str).union(better.cat.categories.astype(str), sort=False)
    codes, better = codes.cat.set_categories(names), better.cat.set_categories(names)
    return codes.mask(better.notna() & where, better).cat.remove_unused_categories()
