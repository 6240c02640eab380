"""Histories from the ``hosp`` folder of MIMIC-IV, with the cohorts of the GKI paper."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...containers import HISTORIES, Histories, with_reader_traits
from ...files import FilePath, Folder, id_text, parse_dates, plain, recode, result_word, split_limit
from ...utils import Note, tell
from ._assembly import (
    constant,
    described,
    event_table,
    folder_of,
    no_text,
    numbers_in,
    patient_table,
    preferring,
    result_columns,
    rows_of,
    with_results,
)
from ._timing import after_duration, end_of_day, within_visit
from ._visits import (
    LAST_VISIT,
    IndexTime,
    birth_dates,
    check_index_time,
    earliest,
    of_visit,
    visit_table,
    with_visits,
)

# The GKI paper's three diseases, by their ranges of ICD codes.
_COHORTS = {
    "hypertension": r"ICD9:40[1-5]|ICD10:I1[0-6A]",
    "hyperlipidaemia": r"ICD9:272[0-4]|ICD10:E78[0-5]",
    "diabetes": r"ICD9:(?:249|250)|ICD10:E(?:0[89]|1[0-3])",
}
_KEYS = ("subject_id", "hadm_id")
_ICD = ["icd_version", "icd_code"]


def _descriptions(path: Path) -> dict[str, str]:
    folder = folder_of(path, "hosp")
    return {
        **described(folder, "d_icd_diagnoses", "diagnosis: ICD{}:{}", _ICD, "long_title"),
        **described(folder, "d_icd_procedures", "procedure: ICD{}:{}", _ICD, "long_title"),
        **described(folder, "d_labitems", "lab: {}", ["itemid"], "label"),
    }


@with_reader_traits(gives=HISTORIES, code_descriptions=_descriptions)
def read_mimic(
    path: FilePath,
    *,
    index_time: IndexTime = LAST_VISIT,
    dayfirst: bool | None = None,
    results: bool = True,
    hidden_rows: str | None = None,
) -> Histories:
    r"""Read diagnoses, procedures, prescriptions and laboratory results from MIMIC-IV.

    Diagnoses are coded at discharge, and take that time. A procedure takes the end of its day.
    A laboratory result takes its ``storetime``, when it became known, and is a number, a limit or
    a word. No procedure or prescription is dated before its admission began.

    Parameters
    ----------
    path : path
        The ``hosp`` folder, or the one that holds it. It needs ``patients``, ``admissions`` and
        ``diagnoses_icd``; ``procedures_icd`` and ``prescriptions`` are read if they are there.
    index_time : "last_visit", None, date or Series, default="last_visit"
        By default the start of the last admission, whose codes would give away its outcome.
        Nothing that was recorded under it is then known, however early its date.
        None takes the whole history. A Series gives a date for each ``patient_id``.
    dayfirst, hidden_rows
        As in :func:`read_events`, for files that a spreadsheet has saved again.
    results : bool, default=True
        Read ``labevents``, if it is there. It is often the largest table by far.

    Returns
    -------
    Histories
        ``age`` is that at ``index_time``, or else at the last admission. Three columns ride
        along: ``death_time``; ``died``, in hospital; and ``cohort``. That is "hypertension",
        "hyperlipidaemia" or "diabetes", whichever was first the primary diagnosis of an
        admission, and missing for everyone else.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import skgraph as sg
    >>> files = {
    ...     "patients": "subject_id,gender,anchor_age,anchor_year\n1,F,60,2150",
    ...     "admissions": "subject_id,hadm_id,admittime,dischtime,hospital_expire_flag\n"
    ...     "1,10,2150-01-02,2150-01-05,0\n1,11,2152-03-01,2152-03-09,1",
    ...     "diagnoses_icd": "subject_id,hadm_id,seq_num,icd_code,icd_version\n"
    ...     "1,10,1,E119,10\n1,11,1,Z515,10",
    ...     "procedures_icd": "subject_id,hadm_id,chartdate,icd_code,icd_version\n",
    ...     "prescriptions": "subject_id,hadm_id,starttime,stoptime,drug\n",
    ... }
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name, text in files.items():
    ...         _ = pathlib.Path(folder, f"{name}.csv").write_text(text)
    ...     histories = sg.read_mimic(folder)
    >>> histories.patients[["age", "index_time", "died", "cohort"]]
        age index_time  died    cohort
    0  62.0 2152-03-01  True  diabetes
    >>> histories.known().events["code"].tolist()
    ['ICD10:E119']
    """
    index_time = check_index_time(index_time)
    folder = folder_of(path, "hosp", hidden_rows)
    cells = folder.read("patients", ["subject_id", "gender", "anchor_age", "anchor_year"], ["dod"])
    cells = patient_table(cells, "subject_id")
    people = pd.DataFrame({"patient_id": cells["subject_id"], "sex": cells["gender"]})
    people["birth"] = birth_dates(
        numbers_in(cells, "anchor_year") - numbers_in(cells, "anchor_age")
    )
    (date_of_death,) = parse_dates(cells, "dod", dayfirst=dayfirst)

    needed = [*_KEYS, "admittime", "dischtime", "hospital_expire_flag"]
    cells = folder.read("admissions", needed, ["deathtime"])
    start, end, death = parse_dates(cells, "admittime", "dischtime", "deathtime", dayfirst=dayfirst)
    visits = visit_table(cells["hadm_id"], cells["subject_id"], start, end)
    # A time of death is sometimes entered as before its own admission.
    death = pd.concat([death.fillna(end), start], axis=1).max(axis=1)
    flag = numbers_in(cells, "hospital_expire_flag")
    unclear = flag.index[~flag.isin([0, 1])]
    if len(unclear):
        raise ValueError(
            f"hospital_expire_flag must be 0 or 1, and is not on line {unclear[0]} of "
            f"{cells.attrs['file']}."
        )
    is_fatal = flag == 1
    in_hospital = earliest(people, id_text(cells["subject_id"])[is_fatal], death[is_fatal])
    people["death_time"] = in_hospital.fillna(date_of_death)
    people["died"] = in_hospital.notna()

    cells = folder.read("diagnoses_icd", [*_KEYS, "seq_num", *_ICD])
    diagnoses = _events(cells, visits, "diagnosis", _of_admission(cells, visits, "end"))
    is_primary = id_text(cells["seq_num"]).loc[diagnoses.index] == "1"
    people["cohort"] = _cohorts(people, diagnoses[is_primary])
    tables = [diagnoses]
    for cells in folder.read_if_there("procedures_icd", [*_KEYS, "chartdate", *_ICD]):
        (day,) = parse_dates(cells, "chartdate", dayfirst=dayfirst)
        tables.append(_events(cells, visits, "procedure", end_of_day(day)))
    for cells in folder.read_if_there("prescriptions", [*_KEYS, "starttime", "stoptime", "drug"]):
        times = parse_dates(cells, "starttime", "stoptime", dayfirst=dayfirst)
        tables.append(_events(cells, visits, "drug", *times))
    labs = [_labs(folder, visits, dayfirst)] if results and folder.has("labevents") else []
    return with_visits(people, visits, with_results(tables, labs), index_time)


def _labs(folder: Folder, visits: pd.DataFrame, dayfirst: bool | None) -> pd.DataFrame:
    needed = ["subject_id", "itemid", "charttime", "valuenum"]
    cells = folder.read(
        "labevents", needed, ["hadm_id", "storetime", "valueuom", "value", "comments"]
    )
    taken, stored = parse_dates(cells, "charttime", "storetime", dayfirst=dayfirst)
    n_unstored = int((taken.notna() & stored.isna()).sum())
    if n_unstored:
        fact = f"{n_unstored} laboratory results have no storetime, so they count from sampling."
        tell(Note("doubtful times", fact, count=n_unstored))
    text = cells.get("value", no_text(cells.index))
    if "comments" in cells:
        is_empty = text.isna() | (text == "___")
        comments = recode(cells["comments"], _bare_results)
        text = preferring(comments, text, is_empty & cells["valuenum"].isna())
    events = event_table(
        cells,
        "subject_id",
        time=stored.where(stored > taken, taken.fillna(stored)),
        kind=constant("lab", cells.index),
        code=id_text(cells["itemid"]),
        **result_columns(cells, "valuenum", text, "valueuom"),
    )
    if "hadm_id" not in cells:
        return events
    return within_visit(events, _of_admission(cells, visits, "start"))


def _of_admission(cells: pd.DataFrame, visits: pd.DataFrame, column: str) -> pd.Series:
    return of_visit(cells["hadm_id"], cells["subject_id"], visits, column)


def _bare_results(comments: pd.Series) -> pd.Series:
    """Keep the comments that are nothing but a result, as "NEG." or "LESS THAN 0.01." are."""
    text = comments.str.strip().str.removesuffix(".")
    return text.where([bool(result_word(own) or split_limit(own)[0]) for own in text])


def _events(
    cells: pd.DataFrame,
    visits: pd.DataFrame,
    kind: str,
    time: pd.Series,
    end: pd.Series | None = None,
) -> pd.DataFrame:
    if kind == "drug":
        code = recode(cells["drug"], lambda names: names.map(plain))
    else:
        code = _icd_codes(cells)
    events = event_table(
        cells,
        "subject_id",
        time=time,
        end=pd.Series(pd.NaT, cells.index, time.dtype) if end is None else end,
        kind=constant(kind, cells.index),
        code=code,
    )
    start = _of_admission(cells, visits, "start")
    # These tables hold only what was done in an admission, so their rows would foretell it.
    known = events["time"].mask(start.isna() & cells["hadm_id"].notna())
    if kind == "procedure":
        known = after_duration(known, events["code"])
    return within_visit(events, start, known, needs_visit=True)


def _icd_codes(cells: pd.DataFrame) -> pd.Series:
    """Name the version in each code, since ICD-9 and ICD-10 share some."""
    groups = cells.groupby([id_text(cells["icd_version"]), "icd_code"], observed=True)
    names = [f"ICD{version}:{code}" for version, code in groups.size().index]
    codes = groups.ngroup().fillna(-1).astype(np.int32)
    return pd.Series(pd.Categorical.from_codes(codes, names), cells.index)


def _cohorts(people: pd.DataFrame, primary: pd.DataFrame) -> pd.Series:
    code = primary["code"].astype(str)
    cohort = pd.Series(None, primary.index, object)
    for name, pattern in _COHORTS.items():
        cohort[code.str.match(pattern)] = name
    in_order = primary.assign(cohort=cohort).sort_values(["time", "cohort"])
    rows = rows_of(in_order["patient_id"], people["patient_id"])
    first = in_order["cohort"].groupby(rows).first()
    return first.reindex(range(len(people))).set_axis(people.index).infer_objects()
