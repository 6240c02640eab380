"""GDC's follow-up and other columns, cBioPortal and ADTTE, on files laid out as each prescribes."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import skgraph as sg
from skgraph.cli import main
from skgraph.testing import check_component

CLINICAL = [
    "cases.case_id cases.submitter_id demographic.gender demographic.vital_status "
    "demographic.days_to_death diagnoses.days_to_last_follow_up diagnoses.age_at_diagnosis "
    "diagnoses.submitter_id diagnoses.tumor_depth demographic.cause_of_death treatments.route"
]
CLINICAL += [f"d{i} D{i} male Dead {100 * i} '-- 21915 x{i} {i}.5 a b" for i in (1, 2, 3)]
CLINICAL += [f"a{i} A{i} female Alive '-- {'--' if i else 50} 14610 y{i} '-- a b" for i in range(7)]
VISITS = ["cases.case_id follow_ups.days_to_follow_up", "d1 5000", "a0 '--", "other 7"]
VISITS += [f"a{i} {days}" for i in range(7) for days in (900, 300)]


def tabbed(path, lines):
    path.write_text("\n".join(lines).replace(" ", "\t").replace("~", " "))
    return path


@pytest.fixture
def gdc(tmp_path):
    tabbed(tmp_path / "follow_up.tsv", VISITS)
    with sg.collect_notes():
        yield tabbed(tmp_path / "clinical.tsv", CLINICAL)


def test_the_living_are_timed_to_their_latest_follow_up(gdc):
    y = sg.read_gdc(gdc)[1]
    assert y.tolist() == [(True, 100), (True, 200), (True, 300), *[(False, 900)] * 7]


@pytest.mark.parametrize(
    "content", [None, "", "case_id\tsubmitter_id\n", VISITS[0].replace(" ", "\t")]
)
def test_without_it_the_refusal_names_that_file(gdc, content):
    visits = gdc.with_name("follow_up.tsv")
    visits.unlink() if content is None else visits.write_text(content)
    with pytest.raises(ValueError, match=r"6 of the 7 living .* follow_up\.tsv"):
        sg.read_gdc(gdc)


def test_any_baseline_column_of_a_gdc_file(gdc):
    X, _ = sg.read_gdc(gdc, features=["demographic.gender", "Tumor_Depth", "age_at_diagnosis"])
    assert X.loc["d2"].to_dict() == {"gender": "male", "tumor_depth": 2.5, "age_at_diagnosis": 60}
    for name, message in [
        ("cause_of_death", "after diagnosis"),
        ("route", "after diagnosis"),
        ("days_to_death", "after diagnosis"),
        ("submitter_id", "Name one in full"),
        ("gendre", "Did you mean 'gender'"),
    ]:
        with pytest.raises(ValueError, match=message):
            sg.read_gdc(gdc, features=[name])


def test_a_gdc_file_from_its_draft_to_its_risks(tables, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    file = str(tables / "gdc-coad-prefixed.tsv")
    assert main(["fit", file, "--features", "gender,age_at_diagnosis"]) == 0
    assert main(["predict", "skgraph-model.skops", file, "--out", "a.csv"]) == 0
    risks = pd.read_csv("a.csv")
    assert (len(risks), risks.columns[0], risks["risk"].nunique() > 100) == (458, "case_id", True)
    assert main(["dictionary", file]) == 0
    assert main(["fit", file, "--dictionary", "skgraph-dictionary.csv"]) == 0
    assert "by 1096 days" in capsys.readouterr().out
    assert sg.DataDictionary.read("skgraph-dictionary.csv").domains["age_at_diagnosis"][1] < 91


PATIENTS = [
    "#Patient~Identifier Age Centre ER~Status OS OS DFS DFS Last~Contact",
    "#Identifier Age Centre ER OS OS DFS DFS Contact",
    "#STRING NUMBER STRING STRING STRING NUMBER STRING NUMBER NUMBER",
    "#1 1 1 1 1 1 1 1 1",
    "PATIENT_ID AGE LAB ER_STATUS OS_STATUS OS_MONTHS DFS_STATUS DFS_MONTHS DAYS_LAST_FOLLOWUP",
    "A 61 1 Positive 1:DECEASED 13.8 1:Recurred/Progressed 4 420",
    "B [Not~Available] 2 Negative 0:LIVING 29.6 0:DiseaseFree 28 900",
]
SAMPLES = ["SAMPLE_ID PATIENT_ID SAMPLE_TYPE TMB", "A2 A Metastasis 9.5", "A1 A Primary 1.5"]


@pytest.fixture
def study(tmp_path):
    tabbed(tmp_path / "data_clinical_patient.txt", PATIENTS)
    tabbed(tmp_path / "data_clinical_sample.txt", SAMPLES)
    return tmp_path


def test_other_endpoints_of_cbioportal_are_no_features(study):
    with pytest.warns(UserWarning, match="Left out 'DFS_STATUS', 'DFS_MONTHS', 'DAYS_LAST_"):
        X, y = sg.read_cbioportal(study / "data_clinical_patient.txt")
    assert X.loc["A"].to_dict() == {"AGE": 61, "LAB": "1", "ER_STATUS": "Positive"}
    assert y.tolist() == [(True, 13.8), (False, 29.6)]


def test_a_folder_adds_each_patients_primary_sample(study):
    with sg.collect_notes() as notes:
        X, y = sg.read_cbioportal(study, endpoint="dfs", features=["TMB"])
        assert len(check_component("cbioportal", study)) == 3
    np.testing.assert_array_equal(X["TMB"], [1.5, np.nan])
    assert (y.tolist(), notes[0].count) == ([(True, 4), (False, 28)], 1)
    with pytest.raises(ValueError, match="Name one of 'OS', 'DFS'"):
        sg.read_cbioportal(study / "data_clinical_patient.txt", endpoint="PFS")


def test_the_lines_above_cbioportals_header_give_labels_and_types(study):
    table = sg.DataDictionary.draft(study / "data_clinical_patient.txt").table.set_index("name")
    assert table.loc["LAB", ["type", "label", "values"]].tolist() == ["category", "Centre", "1|2"]


@pytest.fixture
def adtte(tmp_path):
    X, y = sg.make_cohort(200, random_state=0)
    subjects = pd.DataFrame(
        {"USUBJID": [f"S{i}" for i in X.index], "AGE": X["age"], "AVALU": "DAYS"}
    )
    subjects = subjects.assign(SEX=X["sex"], TRTDUR=y["time"], EVNTDESC=y["event"].astype(str))
    reasons = np.where(y["event"], 0, 1 + X.index % 2)
    death = subjects.assign(PARAMCD="OS", AVAL=y["time"], CNSR=reasons)
    table = pd.concat([death, death.assign(PARAMCD="PFS", AVAL=y["time"] / 2)])
    pyreadstat.write_xport(table, tmp_path / "adtte.xpt", file_format_version=5)
    death.to_csv(tmp_path / "os.csv", index=False)
    return tmp_path / "adtte.xpt", y


def test_one_endpoint_of_adtte_in_which_zero_is_the_event(adtte):
    path, truth = adtte
    with pytest.warns(UserWarning, match="Left out 'TRTDUR', which"):
        X, y = sg.read_adtte(path, endpoint="pfs")
    assert (list(X), X.index.name, y["event"].tolist()) == (
        ["AGE", "SEX"],
        "USUBJID",
        [*truth["event"]],
    )
    np.testing.assert_allclose(y["time"], truth["time"] / 2)
    for endpoint in (None, "TTP"):
        with pytest.raises(ValueError, match=r"endpoints 'OS', 'PFS'.*`endpoint`"):
            sg.read_adtte(path, endpoint=endpoint)
    with sg.collect_notes():
        assert len(check_component("adtte", path.with_name("os.csv"))) == 3


def test_the_plain_reader_knows_that_cnsr_too(adtte):
    path, truth = adtte
    y = sg.read_table(path.with_name("os.csv"), time="AVAL", event="CNSR", features="AGE")[1]
    assert y["event"].tolist() == truth["event"].tolist()


def test_the_commands_recognise_both(adtte, study, capsys):
    fit = ["fit", "--horizon", "365", "--out", str(study / "model")]
    assert main([*fit, str(adtte[0])]) == 2
    assert "--endpoint" in capsys.readouterr().err
    assert main([*fit, str(adtte[0]), "--endpoint", "OS"]) == 0
    assert "200 patients, for the risk of the event by 365 days" in capsys.readouterr().out
    X, y = sg.make_cohort(200, random_state=0)
    rows = {"PATIENT_ID": X.index, "AGE": X["age"], "OS_MONTHS": y["time"], "OS_STATUS": y["event"]}
    pd.DataFrame(rows).to_csv(study / "data_clinical_patient.txt", sep="\t", index=False)
    assert main([*fit, str(study / "data_clinical_patient.txt")]) == 0
    assert "by 365 months" in capsys.readouterr().out
