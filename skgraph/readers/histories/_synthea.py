"""Histories from the CSV export of Synthea."""

import re
from pathlib import Path

import pandas as pd

from ...containers import HISTORIES, Histories, with_reader_traits
from ...files import FilePath, Folder, id_text, parse_dates
from ...utils import Note, tell
from ._assembly import (
    constant,
    described,
    event_table,
    folder_of,
    labelled,
    patient_table,
    result_columns,
    with_results,
)
from ._timing import by_then, ending_by_then, within_visit
from ._visits import LAST_VISIT, IndexTime, check_index_time, of_visit, visit_table, with_visits

# For each kind: its table, and the system of its codes unless the table says.
_TABLES = {
    "diagnosis": ("conditions", "SNOMED:"),
    "procedure": ("procedures", "SNOMED:"),
    "drug": ("medications", "RxNorm:"),
}
_SYSTEMS = ("SNOMED", "RxNorm", "ICD10", "ICD9", "LOINC", "CDT")
# SNOMED's code for the encounter at which Synthea certifies a death.
_DEATH_CERTIFICATION = "308646001"
_SIMULATOR_SCORES = ("DALY", "QALY", "QOLS")


def _descriptions(path: Path) -> dict[str, str]:
    folder = folder_of(path, "csv")
    found: dict[str, str] = {}
    for table, system in [*_TABLES.values(), ("observations", "LOINC:")]:
        found |= described(folder, table, system + "{}", ["code"], "description")
    return found


@with_reader_traits(gives=HISTORIES, code_descriptions=_descriptions)
def read_synthea(
    path: FilePath,
    *,
    index_time: IndexTime = LAST_VISIT,
    dayfirst: bool | None = None,
    results: bool = True,
    hidden_rows: str | None = None,
) -> Histories:
    r"""Read conditions, procedures, medications and observations from Synthea's CSV files.

    A code carries its system, as in ``SNOMED:44054006`` or ``ICD10:E11.9``. Nothing that was
    recorded under an encounter is dated before that encounter began. The encounter
    that certifies a death is not a visit.

    Parameters
    ----------
    path : path
        The ``csv`` folder, or the one that holds it. It needs ``patients`` and ``encounters``.
        ``conditions``, ``procedures`` and ``medications`` are read if they are there.
    index_time, dayfirst, hidden_rows
        As in :func:`read_mimic`. Encounters that overlap count as one.
    results : bool, default=True
        Read ``observations``, if it is there. It is often the largest table by far.

    Returns
    -------
    Histories
        ``death_time`` rides along, and ``died``: by the day that the last visit ended.

    Examples
    --------
    >>> import pathlib, tempfile, warnings
    >>> import skgraph as sg
    >>> files = {
    ...     "patients": "Id,BIRTHDATE,DEATHDATE,GENDER\na,1960-07-20,,F",
    ...     "encounters": "Id,START,STOP,PATIENT\ne,2020-05-01T07:13:55Z,2020-05-01T08:00:00Z,a",
    ...     "conditions": "START,STOP,PATIENT,ENCOUNTER,CODE\n2020-05-01,,a,e,44054006",
    ... }
    >>> with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
    ...     for name, text in files.items():
    ...         _ = pathlib.Path(folder, f"{name}.csv").write_text(text)
    ...     histories = sg.read_synthea(folder)
    >>> histories, histories.known()
    (<Histories: 1 patients, 1 events>, <Histories: 1 patients, 0 events>)
    """
    index_time = check_index_time(index_time)
    folder = folder_of(path, "csv", hidden_rows)
    cells = patient_table(folder.read("patients", ["id", "birthdate", "deathdate", "gender"]), "id")
    people = pd.DataFrame({"patient_id": cells["id"], "sex": cells["gender"]})
    people["birth"], people["death_time"] = parse_dates(
        cells, "birthdate", "deathdate", dayfirst=dayfirst
    )

    cells = folder.read("encounters", ["id", "patient", "start", "stop"], ["code"])
    times = parse_dates(cells, "start", "stop", dayfirst=dayfirst)
    encounters = visits = visit_table(cells["id"], cells["patient"], *times)
    if "code" in cells:
        visits = visits[id_text(cells["code"]).loc[visits.index] != _DEATH_CERTIFICATION]

    tables = []
    for kind, (table, system) in _TABLES.items():
        needed = ["patient", "encounter", "start", "code"]
        for cells in folder.read_if_there(table, needed, ["stop", "system"]):
            time, end = parse_dates(cells, "start", "stop", dayfirst=dayfirst)
            code = _codes(cells, system)
            kinds = constant(kind, cells.index)
            events = event_table(cells, "patient", time=time, end=end, kind=kinds, code=code)
            tables.append(_in_encounter(ending_by_then(events), cells, encounters))
    found = []
    if results and folder.has("observations"):
        found.append(_observations(folder, encounters, dayfirst))
    if not tables + found:
        raise ValueError(f"{path} has no table of conditions, procedures or medications.")
    return with_visits(people, visits, with_results(tables, found), index_time)


def _observations(folder: Folder, encounters: pd.DataFrame, dayfirst: bool | None) -> pd.DataFrame:
    needed = ["patient", "encounter", "date", "code", "value"]
    cells = folder.read("observations", needed, ["units"])
    is_score = cells["code"].isin(_SIMULATOR_SCORES)
    n_scores = int(is_score.sum())
    if n_scores:
        fact = (
            f"Left out {n_scores} of the simulator's own scores, such as QALY, which no record has."
        )
        tell(Note("events left out", fact, count=n_scores))
        cells = cells[~is_score]
    (time,) = parse_dates(cells, "date", dayfirst=dayfirst)
    events = event_table(
        cells,
        "patient",
        time=by_then(time),
        kind=constant("observation", cells.index),
        code=labelled(id_text(cells["code"]), "LOINC:"),
        **result_columns(cells, None, cells["value"], "units"),
    )
    return _in_encounter(events, cells, encounters)


def _in_encounter(
    events: pd.DataFrame, cells: pd.DataFrame, encounters: pd.DataFrame
) -> pd.DataFrame:
    named = cells["encounter"].loc[events.index], events["patient_id"]
    start, end = (of_visit(*named, encounters, name) for name in ("start", "end"))
    return within_visit(events, start, by_then(events["time"], end), needs_visit=True)


def _codes(cells: pd.DataFrame, usual: str) -> pd.Series:
    """Return each code under its own system, which newer exports give by name or by address."""
    code = id_text(cells["code"])
    if "system" not in cells:
        return labelled(code, usual)

    def prefix(written: str) -> str:
        letters = re.sub(r"\W", "", written).casefold()
        return next((f"{name}:" for name in _SYSTEMS if name.casefold() in letters), f"{written}:")

    systems = cells["system"].map(prefix, "ignore").astype(object).fillna(usual)
    # In ICD-9, 250.0 is not 250.
    code = code.astype(object).where(systems != "ICD9:", cells["code"].astype(object))
    return (systems + code).astype("category")
