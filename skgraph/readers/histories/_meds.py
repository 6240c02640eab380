"""Histories from the Medical Event Data Standard."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from ...containers import HISTORIES, VALUE_TEXT, Histories, with_reader_traits
from ...files import FilePath, distinct_cells, recode
from ...utils import Note, as_list, listing, tell
from ._assembly import described, folder_of, rows_of, stack, with_text
from ._shards import (
    HELD_OUT,
    TRAIN,
    TUNING,
    data_files,
    listed_splits,
    require_listed,
    shard_groups,
    split_name,
)
from ._timing import SECOND, after_duration, by_then, end_of_day, within_visit
from ._visits import (
    LAST_VISIT,
    SEX_TIME,
    IndexTime,
    check_index_time,
    death_times,
    earliest,
    with_visits,
)

_COLUMNS = ["subject_id", "time", "code"]
_VISIT = "hadm_id"
_OPTIONAL = (_VISIT, "numeric_value", "text_value", "unit")
_SEX = r"(?i)(?:gender|sex)/+"
# Early versions of the standard took SNOMED's codes.
_BIRTH = ("MEDS_BIRTH", "SNOMED/184099003")
_DEATH = ("MEDS_DEATH", "SNOMED/419620001")
_BILLING = r"\b(?:ICD|HCPCS|CPT)"
_ADMISSION, _DISCHARGE = "HOSPITAL_ADMISSION", "HOSPITAL_DISCHARGE"
_SPLITS = (TRAIN, TUNING, HELD_OUT)
# Rows that are decoded at once. This and the longest text are rules of thumb.
_BATCH_ROWS = 1_000_000
# In bytes. A longer text is a clinical note, which no model reads, and which would fill the memory.
_LONGEST_TEXT = 500
# A single slash belongs to a unit if it is in brackets, or before what a unit is divided by.
_UNIT_SLASH = re.compile(
    r"[(\[][^()\[\]/]*(?:/[^()\[\]/]+)+[)\]]"
    r"|(?<!/)/(?i:\d*\.?\d* ?(?:[dmuµμnf]?l|[km]?g|[mc]?m[23²³]|min|hr?|d|day|s|sec|hpf|m?mol))\b"
)
_SYSTEM = re.compile(r"[A-Z][A-Z0-9]{2,}(?=/)")


def _parts(path: Path, smallest: bool, **options: Any) -> list[Callable[[], Histories]]:
    groups = shard_groups(path, smallest)
    return [functools.partial(_read_shards, path, files, **options) for files in groups]


def _descriptions(path: Path) -> dict[str, str]:
    if not path.is_dir():
        return {}
    return described(folder_of(path, "metadata"), "codes", "{}", ["code"], "description")


@with_reader_traits(gives=HISTORIES, parts=_parts, code_descriptions=_descriptions)
def read_meds(
    path: FilePath,
    *,
    index_time: IndexTime = LAST_VISIT,
    kinds: Iterable[str] | None = None,
    admission: str = _ADMISSION,
    discharge: str = _DISCHARGE,
) -> Histories:
    """Read a dataset in the Medical Event Data Standard (MEDS).

    An event's kind is its code up to the first slash that is not part of a unit. Its result is
    ``numeric_value``, or the number, limit or word in ``text_value``, beside any ``unit``. Birth,
    death and sex describe the patient and are not events. An ICD, HCPCS or CPT code that bears only
    a date takes the end of that day, and never precedes the admission that its ``hadm_id`` names.
    A dataset whose metadata lists patients that no shard has is refused.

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
    return _read_shards(Path(path), None, index_time, kinds, admission, discharge)


def _read_shards(
    path: Path,
    files: list[Path] | None,
    index_time: IndexTime = LAST_VISIT,
    kinds: Iterable[str] | None = None,
    admission: str = _ADMISSION,
    discharge: str = _DISCHARGE,
) -> Histories:
    """Read some of a dataset's files, or else all."""
    index_time = check_index_time(index_time)
    wanted = None if kinds is None else set(as_list(kinds))
    people, facts, events = _tables(path, files, wanted, (admission, discharge))
    if files is None:
        require_listed(path, people["patient_id"].astype(str))
    n_shards = people.pop("shard").groupby(people["patient_id"], observed=True).nunique()
    shared = n_shards.index[n_shards > 1]
    facts = _without_copies(facts, shared)
    n_events = len(events)
    events = _without_copies(events, shared)
    if len(events) < n_events:
        fact = f"Left out {n_events - len(events)} events that repeat those of another shard."
        tell(Note("events left out", fact, count=n_events - len(events)))
    visits = _visits(facts, admission, discharge)
    if visits.empty and isinstance(index_time, str):
        raise ValueError(
            f"No code begins with {admission!r}, so the last visit is unknown. Name the code that "
            "starts a visit in admission, or give another index_time."
        )
    events = _timed(events, visits)
    events["code"] = events["code"].cat.remove_unused_categories()
    events["value"], events[VALUE_TEXT] = with_text(events["value"], events[VALUE_TEXT], path.name)
    events = events.drop(columns=[name for name in ("value", "unit") if events[name].isna().all()])
    people = _people(_with_splits(people, path), facts)
    people["death_time"] = death_times(people, _starting(facts, _DEATH), visits, events)
    for name, codes, lacks in (("birth", _BIRTH, "an age"), ("death_time", _DEATH, "a death_time")):
        if people[name].isna().all():
            fact = f"No event is coded {' or '.join(codes)}, so no patient has {lacks}."
            advice = "If another code marks it, that code is among the events."
            tell(Note("no birth or death", fact, advice))
    return with_visits(people, visits, events, index_time)


def _tables(
    path: Path, files: list[Path] | None, wanted: set[str] | None, visit_codes: tuple[str, str]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the patients; the rows on their birth, death, sex and visits; and the events."""
    patients, facts, events = [], [], []
    found: set[str] = set()
    n_static = 0
    for rows in _batches(path, files):
        text = distinct_cells(rows["code"])
        is_personal = text.str.match(_SEX) | text.str.startswith(_BIRTH + _DEATH)
        is_fact = is_personal | text.str.startswith(visit_codes)
        columns = ["patient_id", "time", "code", _VISIT, "shard"]
        facts.append(rows.loc[rows["code"].isin(text[is_fact]), columns])
        patients.append(rows[["patient_id", "split", "shard"]].drop_duplicates("patient_id"))
        rows = rows.drop(columns="split")
        rows = rows[~rows["code"].isin(text[is_personal])]
        rows = rows.assign(kind=recode(rows["code"], lambda code: code.map(kind_of)))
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
    return stack(patients), stack(facts), stack(events)


def kind_of(code: str) -> str:
    """Return the kind of a code: LAB for LAB//50912//mg/dL, but BMI (kg/m2) for that code."""
    system = _SYSTEM.match(code)
    if system:
        return system[0]
    without_units = _UNIT_SLASH.sub(lambda unit: unit[0].replace("/", " "), code)
    return code[: len(without_units.partition("/")[0])]


def _without_copies(rows: pd.DataFrame, shared: pd.Index) -> pd.DataFrame:
    """Leave out the rows that an earlier shard has too. The `shared` patients are in several."""
    shard = rows.pop("shard")
    theirs = rows[rows["patient_id"].isin(shared)]
    if theirs.empty:
        return rows
    alike = theirs.groupby(list(theirs), observed=True, dropna=False).ngroup()
    shard = shard.loc[theirs.index]
    copies = theirs.index[shard > shard.groupby(alike).transform("min")]
    return rows.drop(copies).reset_index(drop=True)


def _timed(events: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
    text = distinct_cells(events["code"])
    is_billed = events["code"].isin(text[text.str.contains(_BILLING)])
    events.loc[is_billed, "time"] = by_then(events["time"][is_billed])
    time = events["time"]
    # Some datasets number each patient's admissions from 1.
    keys = ["patient_id", _VISIT]
    starts = visits.groupby(keys, observed=True)["start"].min()
    start = starts.reindex(pd.MultiIndex.from_frame(events[keys])).set_axis(events.index)
    visit = events.pop(_VISIT)
    # Midnight is a true time within a stay. Before the admission that it names, it is a date.
    early = events.index[visit.notna() & ~(start <= time)]
    known = time.copy()
    known[early] = by_then(time[early], start[early] + SECOND)
    procedures = text[text.str.contains(r"(?i)proc|pcs") & text.str.contains(_BILLING)]
    known = after_duration(known, events["code"].where(events["code"].isin(procedures)))
    return within_visit(events, start, known, needs_visit=is_billed)


def _with_splits(people: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Return each patient once, with their split if the dataset has any."""
    split = people.pop("split").astype(object)
    listed = listed_splits(path)
    if listed is not None:
        ids = people.assign(subject_id=people["patient_id"].astype(str), folder=split)
        ids = ids.merge(listed, "left", "subject_id")
        people = ids[["patient_id"]]
        split = ids["split"].astype(object).fillna(ids["folder"])
    people = people.assign(split=split.infer_objects()).drop_duplicates()
    twice = people["patient_id"][people["patient_id"].duplicated()]
    if len(twice):
        raise ValueError(f"The patients {listing(twice, 3)} are in two splits of {path}.")
    return people if split.notna().any() else people.drop(columns="split")


def _batches(path: Path, files: list[Path] | None) -> Iterator[pd.DataFrame]:
    root, every = data_files(path)
    for shard, name in enumerate(files or every):
        try:
            fields = parquet.read_schema(name).names
            absent = [column for column in _COLUMNS if column not in fields]
            if absent:
                raise ValueError(f"{name} is not a MEDS data file: it lacks {listing(absent)}.")
            columns = _COLUMNS + [own for own in _OPTIONAL if own in fields]
            folders = map(split_name, name.relative_to(root).parts)
            split = next((folder for folder in folders if folder in _SPLITS), None)
            with parquet.ParquetFile(name, read_dictionary=["code"]) as file:
                for batch in file.iter_batches(_BATCH_ROWS, columns=columns):
                    yield _frame(batch, name).assign(
                        split=pd.Categorical([split], _SPLITS).repeat(len(batch)),
                        shard=np.int32(shard),
                    )
        except pa.ArrowException as error:
            raise ValueError(f"{name} cannot be read as MEDS: {error}") from None


def _frame(batch: pa.RecordBatch, name: Path) -> pd.DataFrame:
    if batch["subject_id"].null_count or not pa.types.is_temporal(batch["time"].type):
        raise ValueError(f"{name} needs a subject_id in each row, and timestamps for its times.")
    ids = batch["subject_id"].dictionary_encode()
    text = _optional(batch, "text_value", pa.string())
    is_short = pc.less_equal(pc.binary_length(text), _LONGEST_TEXT)
    columns = {
        "patient_id": pa.DictionaryArray.from_arrays(ids.indices, ids.dictionary.cast(pa.string())),
        "time": batch["time"].cast(pa.timestamp("us"), safe=False),
        "code": batch["code"],
        _VISIT: _optional(batch, _VISIT, pa.float64()),
        "value": _optional(batch, "numeric_value", pa.float32()),
        VALUE_TEXT: pc.if_else(is_short, text, None).dictionary_encode(),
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
    """Return each admission with its discharge: that of the same hadm_id, or else the next."""
    visits = _starting(facts, admission).rename(columns={"time": "start"})
    ends = _starting(facts, discharge).rename(columns={"time": "end"})
    # Each patient's rows lie together, in order of time.
    visits = visits.sort_values("patient_id", kind="stable", ignore_index=True)
    ends = ends.sort_values("patient_id", kind="stable", ignore_index=True)
    keys = ["patient_id", _VISIT]
    named = ends.dropna(subset=_VISIT).drop_duplicates(keys, keep="last")
    own = visits[keys].merge(named, "left", keys)["end"]
    return visits.assign(end=own.where(own >= visits["start"], _next_ends(visits, ends)))


def _next_ends(visits: pd.DataFrame, ends: pd.DataFrame) -> pd.Series:
    """Return each visit's next discharge, passing over one that ended the visit before it."""
    found = pd.merge_asof(
        visits[["patient_id", "start"]].reset_index(names="visit").sort_values("start"),
        ends[["patient_id", "end"]].reset_index(names="place").sort_values(["end", "place"]),
        left_on="start",
        right_on="end",
        by="patient_id",
        direction="forward",
    )
    places = found.sort_values("visit")["place"].fillna(-1).to_numpy(int, copy=True)
    starts = visits["start"].to_numpy()
    later = end_of_day(visits.groupby("patient_id", observed=True)["start"].shift(-1)).to_numpy()
    times = np.r_[ends["end"].to_numpy(), np.datetime64("NaT")]
    owners = np.r_[ends["patient_id"].cat.codes, -1]
    used = -1
    for i in np.flatnonzero(places >= 0):
        if places[i] <= used:
            if owners[used + 1] == owners[used] and not times[used + 1] > later[i]:
                places[i] = used + 1
            else:
                places[i] = used if times[used] > starts[i] else -1
        used = max(used, places[i])
    return pd.Series(times[places], visits.index)


def _people(people: pd.DataFrame, facts: pd.DataFrame) -> pd.DataFrame:
    people = people.reset_index(drop=True)
    rows = facts[facts["code"].astype(str).str.match(_SEX)]
    rows = rows.sort_values("time", kind="stable", na_position="first")
    rows = rows.drop_duplicates("patient_id")
    rows = rows.set_axis(rows_of(rows["patient_id"], people["patient_id"]))
    people["sex"] = rows["code"].astype(str).str.replace(_SEX, "", regex=True)
    if rows["time"].notna().any():
        people[SEX_TIME] = rows["time"]
    rows = _starting(facts, _BIRTH)
    people["birth"] = earliest(people, rows["patient_id"], rows["time"], "birth")
    return people
