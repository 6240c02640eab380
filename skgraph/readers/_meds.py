"""Histories from the Medical Event Data Standard."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from ..containers import Histories
from ..files import FilePath, distinct_cells, recode, without_point
from ..utils import Note, listing, tell
from ._assembly import rows_of, stack
from ._shards import data_files
from ._visits import (
    LAST_VISIT,
    IndexTime,
    by_then,
    check_index_time,
    earliest,
    with_visits,
    within_visit,
)

_COLUMNS = ["subject_id", "time", "code"]
_VISIT = "hadm_id"
_SEX = r"(?i)(?:gender|sex)/+"
# Early versions of the standard took SNOMED's codes.
_BIRTH, _DEATH = ("MEDS_BIRTH", "SNOMED/184099003"), ("MEDS_DEATH", "SNOMED/419620001")
_BILLING = r"\b(?:ICD|HCPCS|CPT)"
_ADMISSION, _DISCHARGE = "HOSPITAL_ADMISSION", "HOSPITAL_DISCHARGE"
_SPLITS = ("train", "tuning", "held_out")
_BATCH_ROWS = 1_000_000


def read_meds(
    path: FilePath,
    *,
    index_time: IndexTime = LAST_VISIT,
    kinds: Iterable[str] | None = None,
    admission: str = _ADMISSION,
    discharge: str = _DISCHARGE,
) -> Histories:
    """Read a dataset in the Medical Event Data Standard (MEDS).

    An event's kind is its code up to the first slash. Its ``value`` is ``numeric_value``, beside
    any ``unit``. Birth, death and sex describe the patient and are not events. Where there is a
    column ``hadm_id``, nothing recorded under an admission is dated before that admission began.
    An ICD, HCPCS or CPT code that bears only a date takes the end of that day.

    Parameters
    ----------
    path : path
        The dataset's folder, a folder of its Parquet files, or one such file.
    index_time : "last_visit", None, date or Series, default="last_visit"
        As in :func:`read_mimic`.
    kinds : list of str, optional
        The kinds to keep, such as ``["DIAGNOSIS", "PROCEDURE", "MEDICATION"]``. By default all
        are kept, although measurements are often nine events in ten.
    admission, discharge : str, default="HOSPITAL_ADMISSION", "HOSPITAL_DISCHARGE"
        How the codes begin that start and end a visit. The standard leaves them open; the
        defaults are MIMIC-IV's.

    Returns
    -------
    Histories
        ``death_time`` rides along and, if there are discharges, ``died``: by the day that the
        last visit ended. So does ``split``, from ``metadata/subject_splits.parquet`` or else from
        the folders ``train``, ``tuning`` and ``held_out``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pandas as pd
    >>> import skgraph as sg
    >>> times = pd.to_datetime([None, "1960-07-20", "2019-02-18", "2020-05-01", "2021-03-02"])
    >>> codes = ["GENDER//F", "MEDS_BIRTH", "DIAGNOSIS//ICD//10//E119"]
    >>> codes += ["HOSPITAL_ADMISSION", "MEDS_DEATH"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table = pd.DataFrame({"subject_id": 1, "time": times, "code": codes})
    ...     table.to_parquet(pathlib.Path(folder, "0.parquet"))
    ...     sg.read_meds(folder).patients
       patient_id sex   age index_time death_time
    0           1   F  59.0 2020-05-01 2021-03-02
    """
    return read_shards(Path(path), None, index_time, kinds, admission, discharge)


def read_shards(
    path: Path,
    files: list[Path] | None,
    index_time: IndexTime = LAST_VISIT,
    kinds: Iterable[str] | None = None,
    admission: str = _ADMISSION,
    discharge: str = _DISCHARGE,
) -> Histories:
    """Read some of a dataset's files, or else all."""
    index_time = check_index_time(index_time)
    wanted = None if kinds is None else {kinds} if isinstance(kinds, str) else set(kinds)
    facts, events, patients, found, n_static = [], [], [], set(), 0
    for rows in _batches(path, files):
        text = distinct_cells(rows["code"])
        is_personal = text.str.match(_SEX) | text.str.startswith(_BIRTH + _DEATH)
        is_fact = is_personal | text.str.startswith((admission, discharge))
        facts.append(
            rows.loc[rows["code"].isin(text[is_fact]), ["patient_id", "time", "code", _VISIT]]
        )
        patients.append(rows[["patient_id", "split"]].drop_duplicates("patient_id"))
        rows = rows.drop(columns="split")
        rows = rows[~rows["code"].isin(text[is_personal])]
        rows = rows.assign(kind=recode(rows["code"], lambda code: code.str.split("/").str[0]))
        found.update(rows["kind"].dropna().unique())
        if wanted is not None:
            rows = rows[rows["kind"].isin(wanted)]
        events.append(rows.dropna(subset=["time", "code"]))
        n_static += len(rows) - len(events[-1])
    if not patients:
        raise ValueError(f"{path} holds no Parquet file with events.")
    # A rare kind may well be absent from one shard.
    if wanted is not None and not (wanted & found if files else wanted <= found):
        raise ValueError(
            f"No event is of the kind {listing(sorted(wanted - found))}. The kinds are "
            f"{listing(sorted(found), 40)}."
        )
    if n_static:
        fact = f"Left out {n_static} rows of {path.name} that have no time or no code."
        tell(Note("events left out", fact, count=int(n_static)))

    described, table = stack(facts), stack(events)
    visits = _visits(described, admission, discharge)
    if visits.empty and isinstance(index_time, str):
        raise ValueError(
            f"No code begins with {admission!r}, so the last visit is unknown. Name the code that "
            "starts a visit in admission, or give another index_time."
        )
    text = distinct_cells(table["code"])
    is_billed = table["code"].isin(text[text.str.contains(_BILLING)])
    table.loc[is_billed, "time"] = by_then(table["time"][is_billed])
    starts = visits.groupby(_VISIT)["start"].min()
    table = within_visit(table, starts.reindex(table.pop(_VISIT)).set_axis(table.index))
    table["code"] = table["code"].cat.remove_unused_categories()
    table = table.drop(columns=[name for name in ("value", "unit") if table[name].isna().all()])
    people = _people(_with_splits(stack(patients), path), described)
    for name, codes in (("birth", _BIRTH), ("death_time", _DEATH)):
        if people[name].isna().all():
            lacks = "an age" if name == "birth" else "a death_time"
            fact = f"No event is coded {' or '.join(codes)}, so no patient has {lacks}."
            advice = "If another code marks it, that code is among the events."
            tell(Note("no birth or death", fact, advice))
    histories = with_visits(people, visits, table, index_time)
    # Version 0.1 took SNOMED's codes of birth and death for events.
    marked = _starting(described, (_BIRTH[1], _DEATH[1]))["patient_id"]
    is_marked = people["patient_id"].isin(marked).to_numpy()
    histories._corrected = frozenset(histories.patients["patient_id"][is_marked])
    return histories


def _with_splits(people: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Return each patient once, with their split if the dataset has any."""
    split = people.pop("split").astype(object)
    if (listed := path / "metadata" / "subject_splits.parquet").is_file():
        table = pd.read_parquet(listed).rename(columns={"subject_id": "patient_id"})
        if {"patient_id", "split"} <= {*table}:
            table["patient_id"] = without_point(table["patient_id"].astype(str))
            ids = people.assign(patient_id=people["patient_id"].astype(str), folder=split)
            ids = ids.merge(table[["patient_id", "split"]], "left", "patient_id")
            people, split = (
                ids[["patient_id"]].astype("category"),
                ids["split"].fillna(ids["folder"]),
            )
        else:
            tell(Note("splits", f"Ignored {listed.name}, which lacks subject_id or split."))
    if others := sorted({*split.dropna()} - {*_SPLITS}):
        fact = f"The splits {listing(others)} are not the standard's, so embed trains on them."
        tell(Note("splits", fact))
    people = people.assign(split=split.infer_objects()).drop_duplicates()
    if len(twice := people["patient_id"][people["patient_id"].duplicated()]):
        raise ValueError(f"The patients {listing(twice, 3)} are in two splits of {path}.")
    return people if split.notna().any() else people.drop(columns="split")


def _batches(path: Path, files: list[Path] | None) -> Iterator[pd.DataFrame]:
    root, every = data_files(path)
    for name in files or every:
        try:
            fields = parquet.read_schema(name).names
            if absent := [column for column in _COLUMNS if column not in fields]:
                raise ValueError(f"{name} is not a MEDS data file: it lacks {listing(absent)}.")
            columns = _COLUMNS + [own for own in (_VISIT, "numeric_value", "unit") if own in fields]
            split = next((part for part in name.relative_to(root).parts if part in _SPLITS), None)
            with parquet.ParquetFile(name, read_dictionary=["code"]) as file:
                for batch in file.iter_batches(_BATCH_ROWS, columns=columns):
                    yield _frame(batch, name).assign(
                        split=pd.Categorical([split], _SPLITS).repeat(len(batch))
                    )
        except pa.ArrowException as error:
            raise ValueError(f"{name} cannot be read as MEDS: {error}") from None


def _frame(batch: pa.RecordBatch, name: Path) -> pd.DataFrame:
    if batch["subject_id"].null_count or not pa.types.is_temporal(batch["time"].type):
        raise ValueError(f"{name} needs a subject_id in each row, and timestamps for its times.")
    ids = batch["subject_id"].dictionary_encode()
    columns = {
        "patient_id": pa.DictionaryArray.from_arrays(ids.indices, ids.dictionary.cast(pa.string())),
        "time": batch["time"].cast(pa.timestamp("us"), safe=False),
        "code": batch["code"],
        _VISIT: _optional(batch, _VISIT, pa.float64()),
        "value": _optional(batch, "numeric_value", pa.float32()),
        "unit": _optional(batch, "unit", pa.string()).dictionary_encode(),
    }
    return pa.table(columns).to_pandas()


def _optional(batch: pa.RecordBatch, name: str, kind: pa.DataType) -> pa.Array:
    try:
        if name in batch.schema.names:
            return batch[name].cast(kind, safe=False)
    except pa.ArrowException:
        if name == _VISIT:
            raise
        tell(Note("values left out", f"Left out {name}, whose type is not the standard's."))
    return pa.nulls(len(batch), kind)


def _starting(facts: pd.DataFrame, prefix: str | tuple[str, ...]) -> pd.DataFrame:
    rows = facts[facts["code"].astype(str).str.startswith(prefix)]
    return rows.dropna(subset="time").sort_values("time", kind="stable")


def _visits(facts: pd.DataFrame, admission: str, discharge: str) -> pd.DataFrame:
    starts = _starting(facts, admission).rename(columns={"time": "start"})
    ends = _starting(facts, discharge).rename(columns={"time": "end"})[["patient_id", "end"]]
    return pd.merge_asof(
        starts, ends, left_on="start", right_on="end", by="patient_id", direction="forward"
    )


def _people(people: pd.DataFrame, facts: pd.DataFrame) -> pd.DataFrame:
    people = people.reset_index(drop=True)
    code = facts["code"].astype(str)
    sex = code[code.str.match(_SEX)].str.replace(_SEX, "", regex=True)
    theirs = rows_of(facts["patient_id"].loc[sex.index], people["patient_id"])
    people["sex"] = sex.groupby(theirs).first()
    for name, prefix in (("birth", _BIRTH), ("death_time", _DEATH)):
        rows = _starting(facts, prefix)
        people[name] = earliest(people, rows["patient_id"], rows["time"], name)
    return people
