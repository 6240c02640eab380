"""Under privacy, one odd patient changes nothing of what the model is given of the others."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import skgraph as sg

# Each file's header, the rows of each ordinary patient, and those of the odd one. A patient's
# number stands for #.
EVENTS = {
    "events": (
        "patient_id,time,kind,code,value",
        "#,{time},lab,7,#.234\n#,2019030#,lab,Hämoglobin,neg\n#,2019030#,condition,x#,",
        "{id},{odd_time},{kind},{code},{value}",
    ),
    "patients": ("patient_id,sex", "#,{sex}", "{id},{odd_sex}"),
    "labels": (
        "patient_id,index_time,age,back,days,note",
        "#,{index},6#.125,{back},#0.125,\n#,2020020#,6#,0,#,",
        "{id},{odd_index},{age},{odd_back},{days},{note}",
    ),
}
USUAL = {"time": "20190201", "sex": "f", "index": "20200101", "back": "1", "visit": "#"}
USUAL |= {"id": "9", "odd_time": "20190201", "kind": "lab", "code": "7", "value": "1"}
USUAL |= {"odd_sex": "m", "odd_index": "20200101", "age": "50", "odd_back": "1", "days": "5"}
USUAL |= {"note": ""}
LABELS = ("patient_id,index_time,back", "#,2020-01-05,1\n#,2020-03-01,0", "9,2020-03-01,1")
MEDS = {
    "events": (
        "subject_id,time,code,hadm_id",
        "#,2020-01-09,HOSPITAL_ADMISSION,1\n#,2020-01-02,ICD//10//E11,1\n#,2020-01-0#,a,",
        "9,2019-01-01,HOSPITAL_ADMISSION,1",
    ),
    "labels": LABELS,
}
MIMIC = {
    "patients": ("subject_id,gender,anchor_age,anchor_year", "#,F,6#.000,2020", "9,M,{age},2020"),
    "admissions": (
        "subject_id,hadm_id,admittime,dischtime,hospital_expire_flag",
        "#,#,2020-01-01,2020-01-0#,0",
        "9,9,2019-01-01,2019-01-02,0",
    ),
    "diagnoses_icd": (
        "subject_id,hadm_id,seq_num,icd_code,icd_version",
        "#,#,1,E11,10\n#,{visit},2,I10,10",
        "9,9,1,0389,9",
    ),
    "labels": LABELS,
}
OMOP = {
    "person": ("person_id,gender_concept_id,year_of_birth", "#,8532,196#", "9,0,"),
    "visit_occurrence": (
        "visit_occurrence_id,person_id,visit_start_date,visit_end_date",
        "#,#,2020-01-01,2020-01-0#",
        "9,9,2020-02-01,",
    ),
    "condition_occurrence": (
        "person_id,condition_concept_id,condition_start_date,visit_occurrence_id",
        "#,7,2020-01-01,{visit}",
        "9,007,2020-02-01,9",
    ),
    "labels": LABELS,
}
SYNTHEA = {
    "patients": ("Id,BIRTHDATE,DEATHDATE,GENDER", "#,196#-07-20,,F", "9,1900-01-01,,?"),
    "encounters": ("Id,START,STOP,PATIENT", "#,2020-01-01,2020-01-0#,#", "9,2020-02-01,,9"),
    "conditions": (
        "START,PATIENT,ENCOUNTER,CODE",
        "2020-01-01,#,{visit},ä",
        "2020-02-01,9,9,{code}",
    ),
    "labels": LABELS,
}
FORMATS = {"events": EVENTS, "meds": MEDS, "mimic": MIMIC, "omop": OMOP, "synthea": SYNTHEA}
CENSORED = {"outcome": None, "time": "days", "event": "back", "horizon": 15}
# A lone surrogate is written as the byte that Windows has for ä.
NOT_UTF8 = "\udce4"


def write(folder, form, cells, has_odd):
    """Write the files, and return the arguments that read them."""
    folder.mkdir()
    cells = USUAL | cells
    for name, (header, usual, odd) in FORMATS[form].items():
        rows = [usual.format(**cells).replace("#", number) for number in "1234"]
        if has_odd:
            # As the first in each file, they are the first to spell anything.
            rows.insert(0, odd.format(**cells))
        text = "\n".join([header, *rows, ""])
        (folder / f"{name}.csv").write_bytes(text.encode(errors="surrogateescape"))
        if (form, name) == ("meds", "events"):
            pd.read_csv(io.StringIO(text), parse_dates=["time"]).to_parquet(folder / "0.parquet")
    if form == "events":
        return folder / "events.csv", {"patients": folder / "patients.csv"}
    return folder, {}


class GivenError(Exception):
    """Carries out what the private model was to learn from."""


@pytest.fixture
def given(tmp_path, monkeypatch):
    """Return what gives the ordinary patients' vectors, outcomes and groups in a private fit."""

    def stop(self, X, y, groups):
        raise GivenError(X.toarray() if hasattr(X, "toarray") else X, y, np.array(groups, str))

    def given(form, cells, embedder, has_odd, **options):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        source, reading = write(folder, form, cells, has_odd)
        options = {"outcome": "back", "model": "private-vectors", "format": form} | options
        with sg.collect_notes(), pytest.raises(GivenError) as caught:
            sg.fit(source, labels=folder / "labels.csv", embedder=embedder, **reading, **options)
        X, y, groups = caught.value.args
        is_usual = np.isin(groups, list("1234"))
        assert (is_usual.sum(), len(y)) == (8, 8 + has_odd)
        return X[is_usual], y[is_usual].tolist(), groups[is_usual].tolist()

    monkeypatch.setattr(sg.PrivateVectorModel, "fit", stop)
    return given


@pytest.fixture(scope="module")
def embedders():
    """Counts and GKI, which know every format's codes from other patients."""
    codes = ["lab: 7", "lab: Hämoglobin", "diagnosis: x1", "diagnosis: ICD10:E11", "a: a"]
    codes += ["diagnosis: ICD10:I10", "diagnosis: OMOP:7", "diagnosis: SNOMED:ä"]
    rng = np.random.default_rng(0)
    events = pd.DataFrame(
        [own.split(": ") for own in rng.choice(codes, 200)], None, ["kind", "code"]
    )
    events["patient_id"], events["time"], events["value"] = rng.integers(0, 20, (3, 200))
    patients = pd.DataFrame({"patient_id": range(20), "sex": [*"fm12"] * 5, "age": range(55, 75)})
    public = sg.Histories(patients, events)
    gki = sg.GKIEmbedder(hidden_size=8, n_landmarks=4, max_epochs=0, random_state=0)
    return sg.HistoryCounts().fit(public), make_pipeline(sg.EHRGraphBuilder(), gki).fit(public)


@pytest.mark.parametrize(
    ("form", "cells", "options"),
    [
        ("events", {"id": "001", "code": "007", "value": "1.5", "kind": "LAB"}, {}),
        ("events", {"sex": "1.00", "odd_sex": "x", "age": "90+", "value": "<5"}, {}),
        ("events", {"back": "2.50", "odd_back": "x"}, {"event_values": ["2.50"]}),
        ("events", {"kind": "", "code": "condition: x1", "odd_back": "yes"}, {}),
        ("events", {"time": "01/02/2019", "days": ">60"}, CENSORED | {"dayfirst": True}),
        ("meds", {}, {}),
        ("mimic", {}, {}),
        ("omop", {}, {}),
        ("synthea", {}, {}),
    ],
)
def test_an_odd_patient_leaves_the_others_as_they_were(given, embedders, form, cells, options):
    for embedder in embedders if form == "events" else embedders[:1]:
        before, after = (given(form, cells, embedder, odd, **options) for odd in (False, True))
        assert len(np.unique(before[0], axis=0)) > 1
        assert_allclose(after[0], before[0], atol=1e-5)
        assert after[1:] == before[1:]


@pytest.mark.parametrize(
    ("form", "cells", "message"),
    [
        ("events", {"odd_time": "5", "odd_index": "9"}, "Line 2 of labels.csv has '9'"),
        ("events", {"time": "01/02/2019", "odd_time": "13/02/2019"}, "Say which with `dayfirst`"),
        ("events", {"index": "01/02/2020", "odd_index": "02/13/2020"}, "Say which with `dayfirst`"),
        ("events", {"odd_time": "2019-02-01 10:00Z"}, "Give a zone to all or to none"),
        ("events", {"value": '"1,5"'}, "must not choose the decimal mark"),
        ("events", {"code": NOT_UTF8}, "not UTF-8"),
        ("events", {"note": '"see\n1,20200301,60,1,5,\nabove"'}, "opens a quote"),
        ("events", {"odd_back": "maybe"}, r"'maybe', first on row 1 \(patient 9\)"),
        ("synthea", {"code": NOT_UTF8}, "not UTF-8"),
        ("synthea", {"visit": "9"}, "another patient's encounter"),
        ("omop", {"visit": "9"}, "another patient's visit_occurrence_id"),
        ("mimic", {"age": '"60,5"'}, "should hold numbers"),
        ("mimic", {"visit": "9"}, "another patient's hadm_id"),
    ],
)
def test_or_else_the_files_are_refused(given, embedders, form, cells, message):
    with pytest.raises(ValueError, match=message):
        given(form, cells, embedders[0], has_odd=True)


def labelled(**columns):
    events = pd.DataFrame({"patient_id": [1, 2], "time": 0, "kind": "lab", "code": "7"})
    labels = pd.DataFrame({"patient_id": [1, 2], "index_time": 1, "back": [0, 1]} | columns)
    return sg.Histories(events[["patient_id"]], events).at(labels)


def test_no_column_parts_a_patients_rows(embedders):
    rows = labelled(patient_id=1, index_time=[1, 2], source_patient_id=["a", "b"])
    with pytest.raises(ValueError, match="parts the rows of one patient_id"):
        sg.fit(rows, outcome="back", embedder=embedders[0], model="private-vectors")


def test_no_patients_event_brings_a_column_into_a_private_model_of_codes():
    model = sg.PrivateHinSAGEClassifier(domains={"lab": ["7"], "transplant": ["heart"]})
    with sg.collect_notes(), pytest.raises(ValueError, match="The domains list 'transplant'"):
        sg.fit(labelled(), outcome="back", model=model)


def test_a_draft_is_refused_however_it_is_named(tmp_path, monkeypatch, embedders):
    monkeypatch.chdir(tmp_path)
    source, reading = write(Path("files"), "events", {}, has_odd=False)
    sg.DataDictionary.draft(pd.DataFrame({"sex": [*"fmf"]})).write("draft.csv")
    reading |= {"embedder": embedders[0], "model": "private-vectors"}
    for named in ({"dictionary": "draft.csv"}, {"format": "events:dictionary=draft.csv"}):
        with pytest.raises(ValueError, match="The dictionary comes from the data"):
            sg.fit(source, **reading, **named)
