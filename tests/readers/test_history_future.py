"""Removing all that follows a label's time never changes its row, in any reader."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import skgraph as sg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)
FIRST_DAY = pd.Timestamp("2020-01-01")
KINDS = ["diagnosis", "procedure", "drug", "lab", "observation", "device"]
RESULTS = ["1.5", "7", "<0.5", ">9", "positive", "negative"]


def records(seed, n_patients=120):
    """Return patients, visits and events, whose times often meet each other or a midnight."""
    rng = np.random.default_rng(seed)
    patients, visits, events = [], [], []
    for patient in range(n_patients):
        end = FIRST_DAY
        for _ in range(rng.integers(1, 4)):
            start = end.normalize() + rng.choice([0, 1, 40]) * DAY + rng.choice([0, 10]) * HOUR
            end = start + rng.choice([0, 3, 14, 60]) * HOUR
            visits.append((patient, len(visits), start, end))
            for hours in (-20, -3, 0, 0, 2, 30):
                time = start + hours * HOUR
                time = time.normalize() if rng.random() < 0.3 else time
                over = time + rng.choice([1, 24, 2000]) * HOUR
                what = rng.choice(KINDS), rng.choice(["1", "2", "9672"]), rng.choice(RESULTS)
                events.append((patient, len(visits) - 1, time, over, *what))
        patients.append((patient, end + DAY if rng.random() < 0.5 else pd.NaT))
    return (
        pd.DataFrame(patients, columns=["patient", "death"]),
        pd.DataFrame(visits, columns=["patient", "visit", "start", "end"]),
        pd.DataFrame(events, columns=["patient", "visit", "time", "end", "kind", "code", "value"]),
    )


def labels_for(visits, seed):
    """Give each patient a time: just before an admission, at it, in mid-visit or at discharge."""
    rng = np.random.default_rng(seed)
    own = visits.sample(frac=1, random_state=seed).drop_duplicates("patient").sort_values("patient")
    start, end = own["start"], own["end"]
    choices = [start - 2 * HOUR, start, start, start + (end - start) / 2, end]
    times = np.choose(rng.integers(len(choices), size=len(own)), choices)
    return pd.Series(times, own["patient"].to_numpy())


def as_of(limits, patients, visits, events):
    """Return the records as they stood at each patient's limit."""

    def cut(table, start, end):
        limit = table["patient"].map(limits)
        table = table.assign(**{end: table[end].where(table[end] <= limit)})
        return table[table[start] <= limit] if start else table

    return cut(patients, None, "death"), cut(visits, "start", "end"), cut(events, "entered", "end")


def link(rows):
    """Return each row's visit. The odd patients' rows do not name theirs."""
    return rows["visit"].where(rows["patient"] % 2 == 0)


def write(folder, **tables):
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)


def plain(folder, patients, visits, events):
    is_result = events["kind"] == "lab"
    events = events.assign(end=events["end"].mask(is_result), value=events["value"][is_result])
    write(
        folder,
        events=events.rename(columns={"patient": "patient_id"}),
        patients={"patient_id": patients["patient"], "age": 60, "index_time": FIRST_DAY},
    )
    return lambda **_: sg.read_events(folder / "events.csv", folder / "patients.csv")


def meds(folder, patients, visits, events):
    system = events["kind"].map({"diagnosis": "//ICD//9//", "procedure": "//ICD//9//"}).fillna("//")
    table = pd.concat(
        [
            patients.assign(time=pd.Timestamp("1950-01-02"), code="MEDS_BIRTH"),
            patients.assign(time=patients["death"], code="MEDS_DEATH"),
            visits.assign(time=visits["start"], code="GENDER//F"),
            visits.assign(time=visits["start"], code="HOSPITAL_ADMISSION"),
            visits.assign(time=visits["end"], code="HOSPITAL_DISCHARGE"),
            events.assign(code=events["kind"].str.upper() + system + events["code"]),
        ]
    ).dropna(subset="time")
    names = {"patient": "subject_id", "time": "time", "code": "code", "value": "text_value"}
    table = table.reset_index(drop=True)
    if link(table).notna().any():
        table["visit"], names["visit"] = link(table), "hadm_id"
    table[list(names)].rename(columns=names).to_parquet(folder / "0.parquet", index=False)
    return lambda **options: sg.read_meds(folder, **options)


def omop(folder, patients, visits, events):
    def table(kind, stem, start, end=None):
        rows = events[events["kind"] == kind]
        columns = {
            "person_id": rows["patient"],
            "visit_occurrence_id": link(rows),
            f"{stem}_concept_id": rows["code"],
            f"{stem}_source_value": rows["code"],
            f"{stem}_type_concept_id": np.where(rows["code"] == "1", 32817, 32810),
            f"{start}_date": rows["time"].dt.date,
            f"{start}_datetime": rows["time"],
        }
        return columns | (
            {f"{end}_date": rows["end"]} if end else {"value_source_value": rows["value"]}
        )

    dead = patients.dropna()
    events = events.assign(value=events["value"].mask(events["code"] == "2"))
    write(
        folder,
        person={"person_id": patients["patient"], "gender_concept_id": 8532, "year_of_birth": 1950},
        death={"person_id": dead["patient"], "death_date": dead["death"]},
        visit_occurrence={
            "visit_occurrence_id": visits["visit"],
            "person_id": visits["patient"],
            "visit_start_date": visits["start"],
            "visit_end_date": visits["end"],
        },
        condition_occurrence=table("diagnosis", "condition", "condition_start", "condition_end"),
        procedure_occurrence=table("procedure", "procedure", "procedure"),
        drug_exposure=table("drug", "drug", "drug_exposure_start", "drug_exposure_end"),
        device_exposure=table("device", "device", "device_exposure_start", "device_exposure_end"),
        measurement=table("lab", "measurement", "measurement"),
        observation=table("observation", "observation", "observation"),
    )
    return lambda **options: sg.read_omop(folder, **options)


def mimic(folder, patients, visits, events):
    events = events.assign(visit=link(events).where(events["kind"] == "lab", events["visit"]))
    events = events.rename(columns={"patient": "subject_id", "visit": "hadm_id"})
    events = events.assign(icd_code=events["code"], icd_version=9, seq_num=1, valuenum=None)
    diagnoses, procedures, drugs, labs = (events[events["kind"] == kind] for kind in KINDS[:4])
    labs = labs.rename(columns={"time": "charttime", "code": "itemid"})
    write(
        folder,
        patients={
            "subject_id": patients["patient"],
            "gender": "F",
            "anchor_age": 60,
            "anchor_year": 2010,
            "dod": patients["death"],
        },
        admissions={
            "subject_id": visits["patient"],
            "hadm_id": visits["visit"],
            "admittime": visits["start"],
            "dischtime": visits["end"],
            "hospital_expire_flag": 0,
        },
        diagnoses_icd=diagnoses,
        procedures_icd=procedures.assign(chartdate=procedures["time"].dt.date),
        prescriptions=drugs.rename(
            columns={"time": "starttime", "end": "stoptime", "code": "drug"}
        ),
        labevents=labs,
    )
    return lambda **options: sg.read_mimic(folder, **options)


def synthea(folder, patients, visits, events):
    events = events.assign(start=events["time"], stop=events["end"], date=events["time"])
    events = events.assign(encounter=link(events))
    tables = ["conditions", "procedures", "medications", "observations"]
    write(
        folder,
        patients={
            "id": patients["patient"],
            "birthdate": "1950-01-02",
            "deathdate": patients["death"],
            "gender": "F",
        },
        encounters=visits.rename(columns={"visit": "id", "end": "stop"}),
        **{name: events[events["kind"] == kind] for name, kind in zip(tables, KINDS, strict=False)},
    )
    return lambda **options: sg.read_synthea(folder, **options)


def as_entered(writer, visits, events):
    """Date by its visit what is on record only through that visit, as a bill is."""
    start, end = (events["visit"].map(visits.set_index("visit")[name]) for name in ("start", "end"))
    kind, code = events["kind"], events["code"]
    is_billed = {
        meds: kind.isin(["diagnosis", "procedure"]),
        omop: ((kind == "diagnosis") & (code != "1")) | ((kind == "observation") & (code == "2")),
        synthea: True,
    }.get(writer, False)
    entered = events["time"].mask(
        link(events).notna() & is_billed & (events["time"] < start), start
    )
    # MIMIC-IV's diagnoses have no time of their own.
    return entered.mask(kind == "diagnosis", end) if writer is mimic else entered


def assert_same_rows(found, expected):
    builder = sg.EHRGraphBuilder(min_patients=1).fit(expected)
    graphs = [builder.transform(rows) for rows in (found, expected)]
    for name in ("codes", "edges", "weights", "values", "counts", "steps", "features"):
        assert_array_equal(*(getattr(own, name) for own in graphs))
    found, expected = found.known(), expected.known()
    assert len(expected.events) > len(expected)
    assert_frame_equal(found.events, expected.events, check_like=True)
    columns = ["sex", "age", "index_time"]
    assert_frame_equal(found.patients.filter(columns), expected.patients.filter(columns))


DATASETS = [meds, omop, mimic, synthea]


@pytest.mark.slow
@pytest.mark.parametrize("writer", [plain, *DATASETS])
def test_what_follows_a_label_never_changes_its_row(writer, tmp_path, seed=0):
    patients, visits, events = records(seed)
    limits = labels_for(visits, seed)
    labels = limits.rename_axis("patient_id").reset_index(name="index_time")
    read = writer(tmp_path, patients, visits, events)
    whole, timed = read(), read(index_time=limits)
    events = events.assign(entered=as_entered(writer, visits, events))
    read = writer(tmp_path, *as_of(limits, patients, visits, events))
    expected = read(index_time=None).at(labels)
    assert_same_rows(whole.at(labels), expected)
    if writer is not plain:
        # The times may also be given to the reader, or be set afterwards.
        whole.patients["index_time"] = whole.patients["patient_id"].map(
            limits + pd.Timedelta(1, "us")
        )
        for histories in (timed, whole):
            events = histories.known().events.sort_values(["patient_id", "time"], kind="stable")
            assert_array_equal(events[["time", "code"]], expected.known().events[["time", "code"]])


@pytest.mark.parametrize("writer", DATASETS)
def test_by_default_nothing_of_the_last_visit_is_known(writer, tmp_path):
    start = FIRST_DAY + 50 * DAY + 10 * HOUR
    visits = pd.DataFrame(
        {"patient": [0, 0, 1, 1], "visit": range(4), "start": [FIRST_DAY, start] * 2}
    )
    visits["end"] = visits["start"] + 3 * DAY
    rows = []
    for patient in (0, 1):
        times = [start, start + HOUR, start.normalize()]
        # Only the visit's identifier can tell of these.
        if patient == 0:
            times += [start - HOUR, start - 9 * DAY]
        rows += [(patient, 2 * patient + 1, time, kind, "666") for time in times for kind in KINDS]
        rows += [(patient, 2 * patient, FIRST_DAY + HOUR, kind, "1") for kind in KINDS]
    events = pd.DataFrame(rows, columns=["patient", "visit", "time", "kind", "code"])
    events = events.assign(end=events["time"] + DAY, value="7")
    patients = pd.DataFrame({"patient": [0, 1], "death": start + 3 * DAY})
    histories = writer(tmp_path, patients, visits, events)()
    codes = histories.known().events["code"]
    assert codes.str.endswith("1").sum() >= 8
    assert not codes.str.endswith("666").any()
    assert not histories.to_table().astype(str).stack().str.contains("666").any()


@pytest.mark.parametrize("writer", [meds, omop])
def test_a_label_at_an_admission_does_not_tell_whether_it_is_the_last(writer, tmp_path):
    starts = FIRST_DAY + pd.to_timedelta([0, 30, 0, 30, 60], "D") + 10 * HOUR
    visits = pd.DataFrame({"patient": [1, 1, 3, 3, 3], "visit": range(5), "start": starts})
    visits["end"] = visits["start"] + DAY
    events = visits.assign(time=visits["start"], kind="drug", code="1", value=None)
    patients = pd.DataFrame({"patient": [1, 3], "death": pd.NaT})
    histories = writer(tmp_path, patients, visits, events)()
    rows = histories.at(pd.DataFrame({"patient_id": [1, 3], "index_time": starts[1]}))
    known = rows.known().events.drop(columns="end", errors="ignore").set_index("patient_id")
    assert known["time"].max() < starts[1]
    assert known.loc[[0]].to_dict("list") == known.loc[[1]].to_dict("list")


@pytest.mark.parametrize("writer", [meds, omop, mimic])
def test_what_a_label_sees_in_and_before_a_visit(writer, tmp_path):
    start = FIRST_DAY + 10 * HOUR
    visits = pd.DataFrame({"patient": [0], "visit": 0, "start": start, "end": start + 9 * DAY})
    rows = [(-3 * HOUR, "lab", "11"), (-30 * DAY, "drug", "22"), (HOUR, "procedure", "9672")]
    events = pd.DataFrame(rows, columns=["time", "kind", "code"])
    events = events.assign(patient=0, visit=0, time=start + events["time"], end=pd.NaT, value="7")
    patients = pd.DataFrame({"patient": [0], "death": pd.NaT})
    histories = writer(tmp_path, patients, visits, events)()
    times = [start - HOUR, start + 2 * DAY, start + 5 * DAY]
    known = histories.at(pd.DataFrame({"patient_id": 0, "index_time": times})).known().events
    codes = known["code"].astype(str).str.extract(r"(\d+)$")[0].dropna()
    # Emergency care counts at once, a backdated entry from its visit, and "over 96 hours" then.
    assert codes.groupby(known["patient_id"]).agg(set).tolist() == [
        {"11"},
        {"11", "22"},
        {"11", "22", "9672"},
    ]
