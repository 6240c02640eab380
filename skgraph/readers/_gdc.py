"""The reader of clinical files from the NCI Genomic Data Commons."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..containers import record_provenance
from ..files import (
    EACH_OWN,
    MISSING,
    FilePath,
    TextFile,
    blank_missing,
    parse_numbers,
    plain,
    require_parsed,
)
from ..utils import Note, tell
from ._by_cell import doubt
from ._patients import one_row_each, parse_events, with_usable_outcome

# The paper's Table II.
GDC_BASELINE = (
    "age_at_index",
    "ethnicity",
    "race",
    "age_at_diagnosis",
    "ajcc_pathologic_m",
    "ajcc_pathologic_n",
    "ajcc_pathologic_t",
    "ajcc_pathologic_stage",
    "icd_10_code",
    "morphology",
    "primary_diagnosis",
    "prior_malignancy",
    "prior_treatment",
    "site_of_resection_or_biopsy",
    "synchronous_malignancy",
    "tissue_or_organ_of_origin",
)
CALENDAR = ("year_of_diagnosis", "ajcc_staging_system_edition")
TREATMENT = ("treatment_or_therapy", "treatment_type")

_OUTCOME = ("vital_status", "days_to_death", "days_to_last_follow_up")
_NUMBERS = ("age_at_index", "age_at_diagnosis", "year_of_diagnosis", *_OUTCOME[1:])
_PRIMARY = "diagnosis_is_primary_disease"
_ENTITIES = ("cases", "demographic", "diagnoses", "treatments")
_DAYS_A_YEAR = 365.25


def _field(name: str) -> str:
    """Return a column's name in the layout that has no prefixes."""
    entity, _, field = plain(name).rpartition(".")
    if entity and entity not in _ENTITIES:
        return plain(name)
    return field


def _is_header(names: list[str]) -> bool:
    return {"case_id", *_OUTCOME} <= set(map(_field, names))


def is_gdc(path: FilePath) -> bool:
    """Tell whether a file has the columns of a GDC clinical file."""
    return any(_is_header(names) for _, _, names in TextFile(path, head=True).headers())


def read_gdc(
    path: FilePath, *, calendar: bool = False, treatment: bool = False
) -> tuple[pd.DataFrame, np.ndarray]:
    r"""Read a ``clinical.tsv`` from the Genomic Data Commons, in any of its three layouts.

    The rows of a case are merged, keeping the primary disease. The event is death, and the time
    is ``days_to_death`` for the dead and ``days_to_last_follow_up`` for the living. Cases without
    a status or a positive time are left out, and counted in a warning.

    Parameters
    ----------
    path : path
        The file.
    calendar : bool, default=False
        Add the year of diagnosis and the staging edition. They show how long a patient could
        be followed, which passes for accuracy.
    treatment : bool, default=False
        Add whether any treatment was given, and which. These are not known at diagnosis.

    Returns
    -------
    X : DataFrame
        Indexed by ``case_id``, with those features of the paper's Table II that the layout has.
        Ages are in years.
    y : structured array
        ``event``, and ``time`` in days.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skgraph import read_gdc
    >>> lines = ["case_id age_at_index vital_status days_to_death days_to_last_follow_up",
    ...          "a 61 Dead 420 '--", "a 61 Dead 420 '--", "b 48 Alive '-- 900"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "clinical.tsv")
    ...     _ = path.write_text("\n".join(lines).replace(" ", "\t"))
    ...     X, y = read_gdc(path)
    >>> list(X.index), y.tolist()
    (['a', 'b'], [(True, 420.0), (False, 900.0)])
    """
    X, died, time, n_rows = gdc_cases(path, calendar, treatment)
    return with_usable_outcome(X, died, time, Path(path).name, n_rows)


def gdc_cases(
    path: FilePath, calendar: bool, treatment: bool
) -> tuple[pd.DataFrame, pd.Series, pd.Series, int]:
    """Return every case's features, status and time, and how many rows the file has."""
    file = TextFile(path)
    cells = file.cells(_is_header)
    if cells is None:
        raise ValueError(
            f"{file.name} is not a GDC clinical file, which has case_id, {', '.join(_OUTCOME)}. "
            "Use read_table and name its time and event columns."
        )
    cells = cells.rename(columns=_field)
    if "ajcc_pathologic_stage" not in cells:
        cells = cells.rename(columns={"tumor_stage": "ajcc_pathologic_stage"})
    features = [name for name in GDC_BASELINE + CALENDAR * calendar if name in cells]
    extras = [name for name in (*TREATMENT, _PRIMARY) if name in cells]
    wanted = ["case_id", *features, *_OUTCOME, *extras]
    if repeated := [name for name in wanted if cells[name].ndim > 1]:
        raise ValueError(f"{file.name} has more than one column {repeated[0]!r}. Remove one.")
    rows = _primary_rows(
        pd.DataFrame({name: blank_missing(cells[name], MISSING) for name in wanted})
    )
    for name in set(_NUMBERS) & set(rows):
        rows[name], unparsed = parse_numbers(rows[name], EACH_OWN)
        require_parsed(unparsed, "Download the file again, or correct them.")
    cases = one_row_each(
        rows.drop(columns=extras), rows["case_id"], "Keep the rows of one diagnosis for each case."
    ).set_index("case_id")
    cases.index = cases.index.infer_objects()

    X = cases[features].infer_objects()
    if "age_at_diagnosis" in X:
        X["age_at_diagnosis"] /= _DAYS_A_YEAR
    if treatment and set(TREATMENT) <= set(rows):
        X = X.join(_treatments(rows))
    for asked, names in ((calendar, CALENDAR), (treatment, TREATMENT)):
        if asked and (absent := [name for name in names if name not in X]):
            tell(Note("absent", f"{file.name} has no {' or '.join(absent)}.", columns=(*absent,)))
    record_provenance(X, by_cell=not doubt(file, cells, wanted))
    died = parse_events(cases["vital_status"], None)
    # The last follow-up of someone who died is not the day of their death.
    time = cases["days_to_death"].where(died == 1, cases["days_to_last_follow_up"])
    return X, died, time, len(cells)


def _primary_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows of other diseases, unless a case has no row of its primary one."""
    if _PRIMARY not in rows:
        return rows
    primary = rows[_PRIMARY].map(plain) == "true"
    return rows[primary | ~rows["case_id"].isin(rows["case_id"][primary])].copy()


def _treatments(rows: pd.DataFrame) -> pd.DataFrame:
    """Say for each case whether any treatment was given, and list those that were."""
    answer = rows["treatment_or_therapy"].map(plain)
    given = rows[answer == "yes"].groupby("case_id")["treatment_type"]
    kinds = given.agg(lambda names: "; ".join(sorted(set(names.dropna()))) or np.nan)
    untreated = pd.Index(rows["case_id"][answer == "no"]).difference(kinds.index)
    treated = pd.DataFrame({"treatment_or_therapy": "yes", "treatment_type": kinds})
    none = pd.DataFrame({"treatment_or_therapy": "no", "treatment_type": "none"}, index=untreated)
    return pd.concat([treated, none]).infer_objects()
