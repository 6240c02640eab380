import gzip
import shutil
import warnings

import mimic as table_1
import numpy as np
import pandas as pd
import pytest
from pandas import Timestamp
from torch_geometric.io import read_tu_data

import skgraph as sg

EVENTS = """patient_id,time,end,kind,code
007,2019-02-18,2019-03-05,drug,café au lait
007,2019-03-01,,diagnosis,250.00
7,2019-03-02,,diagnosis,Na
"""
PATIENTS = """patient_id,sex,age,index_time,died
007,F,61.5,2019-02-28,1
7,M,,2019-03-30,0
8,M,40,2019-03-30,0
"""


def write(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return folder


def read(folder, events=EVENTS, patients=PATIENTS, **options):
    write(folder, events=events, patients=patients)
    return sg.read_events(folder / "events.csv", folder / "patients.csv", **options)


def assert_same(found, expected):
    for name in ("patients", "events"):
        pd.testing.assert_frame_equal(*(getattr(h, name).astype(object) for h in (found, expected)))


def known_codes(histories):
    events = histories.known().events
    return sorted(zip(events["patient_id"], events["code"], strict=True))


def test_identifiers_and_codes_stay_as_written(tmp_path):
    histories = read(tmp_path)
    assert histories.patients["patient_id"].tolist() == ["007", "7", "8"]
    assert histories.patients["died"].tolist() == [1, 0, 0]
    assert histories.events["code"].tolist() == ["café au lait", "250.00", "Na"]
    assert known_codes(histories) == [("007", "café au lait"), ("7", "Na")]
    assert len(sg.read_events(tmp_path / "events.csv")) == 2


def dated(text, spelling):
    for day in ("02-18", "02-28", "03-01", "03-02", "03-05", "03-30"):
        text = text.replace(f"2019-{day}", Timestamp(f"2019-{day}").strftime(spelling))
    return text


@pytest.mark.slow
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(",", ";").replace("61.5", "61,5"),
        lambda text: text.replace(",", "\t"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Export of March\n\n" + text.replace("\n", "\n,,,,\n\n"),
        lambda text: text.replace("patient_id", "Patient ID").replace("time", "TIME"),
        lambda text: text.replace(",", " , ").replace("é", "e\u0301"),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
        lambda text: dated(text, "%d.%m.%Y"),
        lambda text: dated(text, "%m/%d/%Y 00:00"),
        lambda text: dated(text, "%d %b %Y"),
        lambda text: dated(text, "%Y%m%d"),
    ],
)
def test_files_as_people_save_them(tmp_path, save):
    assert_same(read(tmp_path, save(EVENTS), save(PATIENTS)), read(tmp_path))


def test_a_quoted_cell_may_span_lines(tmp_path):
    events = read(tmp_path, EVENTS.replace("250.00", '"two,\nlines"').replace("Na", '5" nail'))
    assert events.events["code"].tolist()[1:] == ["two,\nlines", '5" nail']


def test_gzip_whole_and_cut_short(tmp_path):
    expected, path = read(tmp_path), tmp_path / "events.csv.gz"
    path.write_bytes(gzip.compress(EVENTS.encode()))
    assert_same(sg.read_events(path, tmp_path / "patients.csv"), expected)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"events\.csv\.gz cannot be read"):
        sg.read_events(path)


def test_an_unclear_order_of_day_and_month_must_be_given(tmp_path):
    path = write(tmp_path, events="patient_id,time,code\n1,01/02/2024,a\n") / "events.csv"
    with pytest.raises(ValueError, match="dayfirst"):
        sg.read_events(path)
    months = [sg.read_events(path, dayfirst=first).events["time"][0].month for first in (1, 0)]
    assert months == [2, 1]


def test_what_is_left_out_or_merged_is_reported(tmp_path):
    with pytest.warns(UserWarning, match="Left out 2 of 5 events.*1 with no time.*line 5"):
        assert len(read(tmp_path, EVENTS + "7,,,drug,a\n7,2019-01-01,,drug,\n").events) == 3
    with pytest.warns(UserWarning, match="'NULL' as a code, which is taken as written"):
        assert len(read(tmp_path, EVENTS.replace("250.00", "NULL")).events) == 3
    with pytest.warns(UserWarning, match="Merged 1 rows"):
        assert len(read(tmp_path, patients=PATIENTS + "8,M,40,2019-03-30,0\n")) == 3
    with pytest.warns(UserWarning, match="1 patients.*no index_time"):
        read(tmp_path, patients=PATIENTS.replace("2019-02-28", ""))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"patients": PATIENTS + "8,M,40,2019-03-30,1\n"}, "Keep one row for each"),
        ({"patients": PATIENTS.replace("007", "9")}, "2 events belong to patients that"),
        ({"patients": PATIENTS.replace("61.5", "old")}, "Give ages in years"),
        ({"patients": PATIENTS.replace("index_time", "Index date")}, "Rename it"),
        ({"events": EVENTS.replace("code", "icd")}, "no column 'code'"),
        ({"events": EVENTS.replace("2019-03-01", "2019-03")}, "Line 3 of events.csv"),
        ({"events": EVENTS.replace("2019-03-01", "2019-13-01")}, "Line 3 of events.csv"),
        ({"events": EVENTS.replace("2019-03-01", "01/03/19")}, "four-digit years"),
        ({"events": EVENTS.replace("2019-03-01", "2019-03-01 10:00Z")}, "time zone"),
        ({"events": EVENTS + "Total,3\n"}, "Line 5 of events.csv does not fit"),
        ({"events": EVENTS.splitlines()[0] + "\n"}, "events.csv"),
        ({"events": EVENTS.replace("café", '"café')}, "Line 2 of events.csv opens a quote"),
        ({"events": EVENTS.replace("250.00", '"').replace("Na", '"')}, "Line 3 .* opens a quote"),
        ({"events": EVENTS.replace("250.00", '"2').rstrip()}, "Line 3 .* opens a quote"),
        (
            {"events": EVENTS.replace("kind", "Index date"), "patients": "patient_id\n007\n7"},
            "Put it",
        ),
        ({"events": ""}, "events.csv"),
    ],
)
def test_bad_files(tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, **files)


MIMIC = {
    "patients": """subject_id,gender,anchor_age,anchor_year,dod
1,F,60,2150,2152-03-09
2,M,30,2140,2149-01-01
3,M,50,2140,
""",
    "admissions": """subject_id,hadm_id,admittime,dischtime,hospital_expire_flag
1,11,2152-03-01 10:00,2152-03-09 08:00,1
1,10,2150-01-02 10:00,2150-01-05 12:00,0
2,20,2140-06-01 10:00,2140-06-02 10:00,0
""",
    "diagnoses_icd": """subject_id,hadm_id,seq_num,icd_code,icd_version
1,10,2,4019,9
1,10,1,25000,9
1,11,1,I10,10
2,20,1,J13,10
2,20,2,E785,10
""",
    "procedures_icd": """subject_id,hadm_id,chartdate,icd_code,icd_version
1,10,2150-01-03,0066,9
1,11,2152-02-29,5A1955Z,10
""",
    "prescriptions": """subject_id,hadm_id,starttime,stoptime,drug
1,10,2150-01-02 12:00,2150-01-04 12:00,Insulin
1,11,2152-03-01 07:00,2152-03-02 07:00,Morphine
""",
}


def test_mimic_hides_the_last_admission_even_where_it_is_dated_early(tmp_path):
    histories = sg.read_mimic(write(tmp_path, **MIMIC))
    patients = histories.patients
    assert patients["died"].tolist() == [True, False, False]
    assert patients["cohort"].fillna("").tolist() == ["diabetes", "", ""]
    np.testing.assert_array_equal(patients["age"], [62, 30, np.nan])
    assert histories.known().events.set_index("code")["time"].to_dict() == {
        "ICD9:4019": Timestamp("2150-01-05 12:00"),
        "ICD9:25000": Timestamp("2150-01-05 12:00"),
        "ICD9:0066": Timestamp("2150-01-03 23:59:59"),
        "insulin": Timestamp("2150-01-02 12:00"),
    }


@pytest.mark.slow
def test_other_index_times(tmp_path):
    folder = write(tmp_path, **MIMIC)
    assert len(sg.read_mimic(folder, index_time=None).known().events) == 9
    with pytest.warns(UserWarning, match="1 patients had died and 0 were not yet born"):
        early = sg.read_mimic(folder, index_time="2150-01-03")
    assert known_codes(early) == [(1, "insulin"), (2, "ICD10:E785"), (2, "ICD10:J13")]
    assert early.patients["age"].tolist() == [60, 40, 60]
    own = pd.Series({3: "2141-01-01", 2: "2140-01-01", 1: "2150-01-03"})
    assert known_codes(sg.read_mimic(folder, index_time=own)) == [(1, "insulin")]
    with pytest.raises(ValueError, match="no date for 1 patients"):
        sg.read_mimic(folder, index_time=own[:2])
    with pytest.raises(ValueError, match="index_time must be"):
        sg.read_mimic(folder, index_time="last")


def test_an_admission_after_death_does_not_bring_the_fatal_one_into_view(tmp_path):
    donation = MIMIC["admissions"] + "1,12,2152-03-09 09:00,2152-03-10 09:00,1\n"
    histories = sg.read_mimic(write(tmp_path, **MIMIC | {"admissions": donation}))
    assert histories.patients["index_time"][0] == Timestamp("2152-03-01 10:00")


def test_an_unknown_outcome_is_not_survival(tmp_path):
    admissions = MIMIC["admissions"].replace("08:00,1", "08:00,")
    with pytest.raises(ValueError, match=r"hospital_expire_flag must be 0 or 1.*line 2"):
        sg.read_mimic(write(tmp_path, **MIMIC | {"admissions": admissions}))


def test_absent_tables(tmp_path):
    (write(tmp_path, **MIMIC) / "prescriptions.csv").unlink()
    with pytest.warns(UserWarning, match=r"no prescriptions\.csv"):
        assert len(sg.read_mimic(tmp_path).events) == 7
    (tmp_path / "admissions.csv").unlink()
    with pytest.raises(ValueError, match=r"no admissions\.csv"):
        sg.read_mimic(tmp_path)


def test_meds(tmp_path):
    rows = [
        (1, None, "GENDER//F", None),
        (1, "1960-07-20 00:00", "MEDS_BIRTH", None),
        (1, "2019-02-18 09:00", "LAB//50912", None),
        (1, "2019-02-18 09:00", "DIAGNOSIS//E119", None),
        (1, "2020-05-01 07:00", "MEDICATION//morphine", 5),
        (1, "2020-05-01 10:00", "HOSPITAL_ADMISSION//URGENT", 5),
        (1, "2020-05-03 10:00", "HOSPITAL_DISCHARGE//DIED", 5),
        (1, "2020-05-03 23:59", "MEDS_DEATH", None),
        (2, None, "GENDER//M", None),
    ]
    table = pd.DataFrame(rows, columns=["subject_id", "time", "code", "hadm_id"])
    table["time"] = pd.to_datetime(table["time"])
    (tmp_path / "data" / "train").mkdir(parents=True)
    table[:8].to_parquet(tmp_path / "data" / "train" / "0.parquet")
    table[8:].to_parquet(tmp_path / "data" / "1.parquet")
    histories = sg.read_meds(tmp_path)
    patients = histories.patients.set_index("patient_id")
    assert patients.loc[1, ["sex", "age", "died"]].tolist() == ["F", 59, True]
    assert patients.loc[2, ["sex", "died"]].tolist() == ["M", False]
    assert known_codes(histories) == [(1, "DIAGNOSIS//E119"), (1, "LAB//50912")]
    whole = sg.read_meds(tmp_path, index_time=None)
    assert not whole.events["code"].str.startswith("MEDS_").any()
    assert known_codes(sg.read_meds(tmp_path, kinds=["LAB"])) == [(1, "LAB//50912")]
    with pytest.raises(ValueError, match="No event is of the kind 'labs'"):
        sg.read_meds(tmp_path, kinds=["labs"])
    with pytest.raises(ValueError, match="No code begins with 'VISIT'"):
        sg.read_meds(tmp_path, admission="VISIT")
    table.loc[3, ["time", "code"]] = [Timestamp("2020-05-01"), "PROCEDURE//ICD//9//9672"]
    table.drop(columns="hadm_id").to_parquet(tmp_path / "plain.parquet")
    plain = sg.read_meds(tmp_path / "plain.parquet").events.set_index("code")
    assert plain["time"]["PROCEDURE//ICD//9//9672"] == Timestamp("2020-05-01 23:59:59")
    (tmp_path / "data" / "1.parquet").write_text("not parquet")
    with pytest.raises(ValueError, match="cannot be read as MEDS"):
        sg.read_meds(tmp_path)


def test_omop_joins_overlapping_visits_and_dates_billing_at_discharge(tmp_path):
    write(
        tmp_path,
        PERSON="person_id,gender_concept_id,year_of_birth\n-9223372036854775807,8507,1960\n",
        visit_occurrence="visit_occurrence_id,person_id,visit_start_date,visit_end_date\n"
        "1,-9223372036854775807,2019-01-01,2019-01-09\n"
        "2,-9223372036854775807,2020-05-01,2020-05-20\n"
        "3,-9223372036854775807,2020-05-10,2020-05-11\n",
        death="person_id,death_date\n-9223372036854775807,2020-05-20\n",
        condition_occurrence="person_id,condition_concept_id,condition_start_date,"
        "condition_type_concept_id,condition_source_value,visit_occurrence_id\n"
        "-9223372036854775807,201826,2019-01-01,32810,E119,1\n"
        "-9223372036854775807,0,2019-01-03,32817,X1,1\n"
        "-9223372036854775807,4,2020-05-01,32817,,\n"
        "-9223372036854775807,5,2020-05-05,32817,,2\n",
    )
    with pytest.warns(UserWarning, match="has no (procedure|drug)"):
        histories = sg.read_omop(tmp_path)
    assert histories.patients.drop(columns="death_time").iloc[0].tolist() == [
        -9223372036854775807,
        "male",
        60,
        Timestamp("2020-05-01"),
        True,
    ]
    assert histories.known().events.set_index("code")["time"].to_dict() == {
        "OMOP:201826": Timestamp("2019-01-09 23:59:59"),
        "source:X1": Timestamp("2019-01-03"),
    }


@pytest.mark.filterwarnings("ignore:.*so that is left out")
def test_omop_does_not_guess_at_a_death(tmp_path):
    def read_with(death):
        return sg.read_omop(write(tmp_path, death="person_id,death_date\n" + death))

    write(
        tmp_path,
        person="person_id,gender_concept_id,year_of_birth\n1,8507,1960\n2,8507,1960",
        visit_occurrence="visit_occurrence_id,person_id,visit_start_date,visit_end_date\n"
        "1,1,2020-05-01,\n2,2,2020-05-01,2020-05-02",
        drug_exposure="person_id,drug_concept_id,drug_exposure_start_date\n1,5,2019-01-01",
    )
    with pytest.warns(UserWarning, match="1 patients died after a last visit that has no end"):
        assert read_with("1,2023-01-01\n2,2020-05-02").patients["died"].tolist() == [False, True]
    with pytest.raises(ValueError, match="has no death_date"):
        read_with("1,\n")
    with pytest.raises(ValueError, match="1 deaths belong to patients that"):
        read_with("01,2020-05-01")


def test_synthea_does_not_take_a_death_certificate_for_the_last_visit(tmp_path):
    write(
        tmp_path,
        patients="Id,BIRTHDATE,DEATHDATE,GENDER\na,1960-07-20,2020-05-02,F\n",
        encounters="Id,START,STOP,PATIENT,CODE\n"
        "e,2019-01-01T08:00:00Z,2019-01-01T09:00:00Z,a,1\n"
        "f,2020-05-01T08:00:00Z,2020-05-02T09:00:00Z,a,1\n"
        "g,2020-05-02T12:00:00Z,2020-05-02T13:00:00Z,a,308646001\n",
        conditions="START,STOP,PATIENT,ENCOUNTER,CODE\n2019-01-01,2020-05-02,a,e,7\n"
        "2020-05-01,,a,f,8\n",
        procedures="START,STOP,PATIENT,ENCOUNTER,CODE\n",
        medications="START,STOP,PATIENT,ENCOUNTER,CODE\n2019-01-01T08:30:00Z,,a,e,7\n",
    )
    histories = sg.read_synthea(tmp_path)
    assert histories.patients[["age", "died"]].iloc[0].tolist() == [59, True]
    assert known_codes(histories) == [("a", "RxNorm:7"), ("a", "SNOMED:7")]
    assert histories.known().events["end"].isna().all()


TU = {
    "A": "1, 2\n2, 1\n2, 1\n2, 2\n6, 4\n4, 6\n",
    "graph_indicator": "1\n1\n2\n3\n3\n3\n",
    "graph_labels": "0\n1\n0\n",
    "node_labels": "1\n2\n1\n3\n1\n1\n",
    "node_attributes": "0.5, 1\n" * 6,
}


def write_tu(folder, **changes):
    (folder / "TOY").mkdir()
    for name, text in (TU | changes).items():
        (folder / "TOY" / f"TOY_{name}.txt").write_text(text)
    return folder / "TOY"


def test_tu_from_a_folder_and_a_zip(tmp_path):
    folder = write_tu(tmp_path)
    for path in (folder, shutil.make_archive(tmp_path / "set", "zip", tmp_path, "TOY")):
        graphs, labels = sg.read_tu(path, attributes=True)
        assert (graphs.n_nodes.tolist(), graphs.n_edges.tolist()) == ([2, 1, 3], [2, 0, 2])
        assert graphs.edges.tolist() == [[1, 0], [0, 1], [2, 0], [0, 2]]
        assert graphs.codes.tolist() == [1, 2, 1, 3, 1, 1]
        assert (graphs.features.shape, labels.tolist()) == ((6, 2), [0, 1, 0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": "1, 3\n"}, "outside its graph"),
        ({"A": "1, x\n"}, "not a list of numbers"),
        ({"graph_labels": "0\n1\n"}, "should have 3 lines"),
        ({"graph_indicator": "1\n1\n3\n2\n3\n3\n"}, "count the graphs up from 1"),
    ],
)
def test_bad_tu_sets(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        sg.read_tu(write_tu(tmp_path, **changes))


def test_tu_equals_pygs_reader(data, tmp_path):
    shutil.unpack_archive(data / "tu" / "PTC_MR.zip", tmp_path)
    expected, slices, _ = read_tu_data(str(tmp_path / "PTC_MR"), "PTC_MR")
    graphs, labels = sg.read_tu(data / "tu" / "PTC_MR.zip")
    np.testing.assert_array_equal(graphs.n_edges, slices["edge_index"].diff())
    np.testing.assert_array_equal(graphs.edges[:, ::-1].T, expected.edge_index)
    np.testing.assert_array_equal(graphs.codes, expected.x.argmax(1))
    np.testing.assert_array_equal(labels > 0, expected.y)


@pytest.mark.slow
def test_three_layouts_of_the_mimic_demo_agree(data):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        mimic = sg.read_mimic(data / "ehr" / "mimic-iv-demo")
        meds = sg.read_meds(data / "ehr" / "mimic-iv-demo-meds", kinds=["DIAGNOSIS"])
        omop = sg.read_omop(data / "ehr" / "mimic-iv-demo-omop")
    for histories in (mimic, meds, omop):
        assert (len(histories), histories.patients["died"].sum()) == (100, 15)
    columns = ["index_time", "died"]
    pd.testing.assert_frame_equal(
        *(h.patients.set_index("patient_id").sort_index()[columns] for h in (mimic, meds))
    )
    assert (mimic.known().events["kind"] == "diagnosis").sum() == len(meds.known().events)


@pytest.mark.slow
def test_the_mimic_benchmark_runs_on_the_demo(data):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        table = table_1.main([str(data / "ehr" / "mimic-iv-demo"), "--epochs", "1"])
    assert table.loc["P@1"].between(0, 1).all()
    assert table.loc["diabetes AUROC"].drop("paper").isna().all()
