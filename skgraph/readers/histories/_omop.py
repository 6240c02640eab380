"""Histories from tables in the OMOP Common Data Model."""

from pathlib import Path

import pandas as pd

from ...containers import HISTORIES, RESULT, Histories, with_reader_traits
from ...files import FilePath, Folder, id_text, parse_dates
from ._assembly import (
    constant,
    described,
    event_table,
    no_text,
    numbers_in,
    patient_table,
    with_results,
)
from ._omop_concepts import RESULT_COLUMNS, codes_of, concept_names, results_of, source_columns
from ._timing import after_duration, by_then, end_of_day, ending_by_then, within_visit
from ._visits import (
    LAST_VISIT,
    IndexTime,
    birth_dates,
    check_index_time,
    death_times,
    of_visit,
    visit_table,
    with_visits,
)

# For each kind: its table, and how the names of its code, start and end columns begin.
_TABLES = {
    "diagnosis": ("condition_occurrence", "condition", "condition_start", "condition_end"),
    "procedure": ("procedure_occurrence", "procedure", "procedure", "procedure_end"),
    "drug": ("drug_exposure", "drug", "drug_exposure_start", "drug_exposure_end"),
    "device": ("device_exposure", "device", "device_exposure_start", "device_exposure_end"),
}
_RESULTS = ("measurement", "observation")
# OMOP's concepts of gender.
_SEXES = {8507: "male", 8532: "female"}
# The types "EHR" and "EHR problem list", and their older forms. Claims and the like are coded
# afterwards.
_CHARTED = ("32817", "32840", "38000245", "38000276", "38000280")
_VISIT = "visit_occurrence_id"


def _descriptions(path: Path) -> dict[str, str]:
    return described(Folder(path), "concept", "OMOP:{}", ["concept_id"], "concept_name")


@with_reader_traits(gives=HISTORIES, code_descriptions=_descriptions)
def read_omop(
    path: FilePath,
    *,
    index_time: IndexTime = LAST_VISIT,
    dayfirst: bool | None = None,
    results: bool = True,
    source_codes: bool = False,
    hidden_rows: str | None = None,
) -> Histories:
    r"""Read the events and results of an export in the OMOP Common Data Model.

    A code is the standard concept, as in ``OMOP:201826``, or the source value of an unmapped
    event. A result is its number with any operator, or else its concept or its text. A condition
    takes the end of its visit, when bills and discharge notes are coded, unless its type is "EHR"
    or "EHR problem list". So does an observation without a number or text. One that names no visit
    belongs to any visit that spans it. What has only a date is known by the end of that day. Of
    several dates of death, the one that the patient's records bear out counts.

    Parameters
    ----------
    path : path
        A folder of CSV files. It needs ``person`` and ``visit_occurrence``. ``death``,
        ``condition_occurrence``, ``procedure_occurrence``, ``drug_exposure`` and
        ``device_exposure`` are read if they are there.
    index_time, dayfirst, hidden_rows
        As in :func:`read_mimic`. Visits that overlap count as one.
    results : bool, default=True
        Read ``measurement`` and ``observation``, if they are there. They are often the largest
        tables by far.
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
    folder = Folder(path, hidden_rows=hidden_rows)
    born = [f"{part}_of_birth" for part in ("year", "month", "day")]
    cells = folder.read("person", ["person_id", "gender_concept_id", born[0]], born[1:])
    cells = patient_table(cells, "person_id")
    people = cells[["person_id"]].set_axis(["patient_id"], axis=1)
    people["sex"] = numbers_in(cells, "gender_concept_id").map(_SEXES)
    people["birth"] = birth_dates(*(numbers_in(cells, name) for name in born))
    deaths = _deaths(folder, dayfirst)

    needed = [_VISIT, "person_id", "visit_start_date"]
    cells = folder.read("visit_occurrence", needed, _time_columns("visit_start", "visit_end"))
    times = _times(cells, dayfirst, "visit_start", "visit_end")
    visits = visit_table(cells[_VISIT], cells["person_id"], *times)
    # An export without ends says nothing of which visits are still going on.
    has_ends = any(name in cells for name in _time_columns("visit_end"))
    visits["is_open"] = visits["end"].isna() & has_ends

    names = concept_names(folder) if source_codes else None
    tables = []
    for kind, (table, code, start, end) in _TABLES.items():
        # Few exports have devices, so their absence is no news.
        if kind == "device" and not folder.has(table):
            continue
        needed = ["person_id", f"{code}_concept_id", f"{start}_date"]
        optional = [_VISIT, *source_columns(code), "condition_type_concept_id"]
        for cells in folder.read_if_there(table, needed, optional + _time_columns(start, end)):
            began, ended = _times(cells, dayfirst, start, end)
            tables.append(_events(cells, kind, began, ended, codes_of(cells, code, names), visits))
    found = [
        _results(folder, table, visits, names, dayfirst)
        for table in _RESULTS
        if results and folder.has(table)
    ]
    if not tables + found:
        raise ValueError(f"{path} has no table of conditions, procedures or drugs.")
    events = with_results(tables, found)
    if deaths is not None:
        people["death_time"] = death_times(people, deaths, visits, events)
    return with_visits(people, visits, events, index_time)


def _deaths(folder: Folder, dayfirst: bool | None) -> pd.DataFrame | None:
    for cells in folder.read_if_there("death", ["person_id", "death_date"], ["death_datetime"]):
        (death,) = _times(cells, dayfirst, "death")
        if death.hasnans:
            line = death.index[death.isna()][0]
            raise ValueError(f"Line {line} of {cells.attrs['file']} has no death_date.")
        return pd.DataFrame({"patient_id": id_text(cells["person_id"]), "time": death})
    return None


def _events(
    cells: pd.DataFrame,
    kind: str,
    began: pd.Series,
    ended: pd.Series,
    codes: pd.Series,
    visits: pd.DataFrame,
) -> pd.DataFrame:
    start, end = _own_visit(cells, visits)
    known = by_then(began, end)
    if kind == "procedure":
        began = by_then(began)
        ended = ended.mask(ended < began)
        known = after_duration(began, cells.get("procedure_source_value", no_text(cells.index)))
    if kind == "diagnosis":
        is_coded = ~_is_charted(cells, "condition")
        began, known, is_later = _when_coded(cells, began, known, is_coded, visits)
        ended = ended.mask(is_later)
    kinds = constant(kind, cells.index)
    events = event_table(cells, "person_id", time=began, end=ended, kind=kinds, code=codes)
    if kind == "device":
        events[RESULT] = True
    return within_visit(ending_by_then(events), start, known)


def _results(
    folder: Folder, table: str, visits: pd.DataFrame, names: pd.Series | None, dayfirst: bool | None
) -> pd.DataFrame:
    needed = ["person_id", f"{table}_concept_id", f"{table}_date"]
    optional = [_VISIT, *source_columns(table), *RESULT_COLUMNS, "observation_type_concept_id"]
    cells = folder.read(table, needed, optional + _time_columns(table))
    results = results_of(cells, names)
    (time,) = _times(cells, dayfirst, table)
    known = by_then(time)
    if table == "observation":
        # Bills put codes such as "do not resuscitate" here, under the date of the admission.
        is_coded = ~_is_charted(cells, table) & results["value"].isna()
        is_coded &= cells.filter(["value_as_string", "value_source_value"]).isna().all(axis=1)
        time, known, _ = _when_coded(cells, time, known, is_coded, visits)
    kinds = constant(table, cells.index)
    codes = codes_of(cells, table, names)
    events = event_table(cells, "person_id", time=by_then(time), kind=kinds, code=codes, **results)
    return within_visit(events, _own_visit(cells, visits)[0], known)


def _own_visit(cells: pd.DataFrame, visits: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return the start and the end of the visit that each row names."""
    named = cells.get(_VISIT, no_text(cells.index)), cells["person_id"]
    return of_visit(*named, visits, "start"), of_visit(*named, visits, "end")


def _is_charted(cells: pd.DataFrame, stem: str) -> pd.Series:
    return id_text(cells.get(f"{stem}_type_concept_id", no_text(cells.index))).isin(_CHARTED)


def _when_coded(
    cells: pd.DataFrame,
    time: pd.Series,
    known: pd.Series,
    is_coded: pd.Series,
    visits: pd.DataFrame,
) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Move the rows that are coded afterwards to the end of their visit.

    Return their time in hindsight, when they became known, and whether that was moved.
    """
    start, end = _own_visit(cells, visits)
    ids = id_text(cells["person_id"])
    is_linked = start.notna()
    # Only hindsight puts a row in a visit that began later that day.
    seen = _end_of_visit_around(ids, time, end_of_day(time), visits)
    coded = by_then(end.where(is_linked, seen)).where(is_coded)
    seen = _end_of_visit_around(ids, time, by_then(time), visits)
    done = by_then(end.where(is_linked, seen)).where(is_coded)

    unfinished = visits[visits["is_open"]]
    is_named = _own_visit(cells, unfinished)[0].notna()
    opened = unfinished["start"].groupby(unfinished["patient_id"].astype(str)).min()
    is_spanned = opened.reindex(ids.astype(str)).set_axis(ids.index) <= by_then(time)
    waits = is_coded & is_named.where(is_linked, is_spanned)
    return time.mask(coded > time, coded), known.mask(done > known, done).mask(waits), done > time


def _end_of_visit_around(
    ids: pd.Series, time: pd.Series, begun_by: pd.Series, visits: pd.DataFrame
) -> pd.Series:
    """Return the latest end of the patient's visits that span each time, or else NaT."""
    stays = visits.dropna(subset="end").sort_values("start")
    stays = pd.DataFrame(
        {
            "patient": stays["patient_id"].astype(str),
            "start": stays["start"].astype(begun_by.dtype),
            "end": by_then(stays["end"]).groupby(stays["patient_id"], observed=True).cummax(),
        }
    )
    own = pd.DataFrame({"patient": ids.astype(str), "start": begun_by, "time": time})
    own = own.dropna().sort_values("start")
    found = pd.merge_asof(own, stays, on="start", by="patient").set_axis(own.index)
    return found["end"].where(found["time"] <= found["end"]).reindex(time.index)


def _time_columns(*stems: str) -> list[str]:
    return [f"{stem}_{form}" for stem in stems for form in ("datetime", "date")]


def _times(cells: pd.DataFrame, dayfirst: bool | None, *stems: str) -> list[pd.Series]:
    """Return each time from its optional datetime column, or else from its date."""
    columns = parse_dates(cells, *_time_columns(*stems), dayfirst=dayfirst)
    return [exact.fillna(day) for exact, day in zip(columns[::2], columns[1::2], strict=True)]
