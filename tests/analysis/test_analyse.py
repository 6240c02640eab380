"""A paper's three parts without privacy: their numbers, their page and their folder."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from follow_up import as_table, registry
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import skgraph as sg
from skgraph.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DICTIONARY = """name,type,label,unit,low,high,values
patient_id,identifier,,,,,
age,number,Age <b>at entry</b>,years,20,90,
stage,category,Stage,,,,I=early|II==middle|III=late
sex,category,,,,,male|female
centre,category,,,,,
w,number,,,,,
years,number,,years,0,50,
status,category,,,,,alive|relapse|died
"""


@pytest.fixture
def patients():
    X, y, _ = registry(200)
    rng = np.random.default_rng(0)
    X["sex"] = rng.choice(["female", "male"], len(X))
    return X, y


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def values(found, group, column=""):
    rows = found.patients.query("group == @group and column == @column")
    return rows.set_index(["level", "statistic"])["value"].to_dict()


def test_the_three_parts_are_those_of_pandas_curve_and_cox(patients):
    X, y = patients
    X.loc[:9, ["age", "sex"]] = np.nan
    found = sg.analyse(X, y, by="stage", times=[5, 10], missing="drop")
    assert found.patients["group"].unique().tolist() == ["all", "I", "II", "III"]
    for group, rows in {"all": X.index >= 0, "II": X["stage"] == "II"}.items():
        own, quartiles = X[rows], [0.25, 0.5, 0.75]
        ages = [*own["age"].quantile(quartiles), own["age"].isna().sum()]
        assert list(values(found, group, "age").values()) == pytest.approx(ages)
        assert values(found, group, "sex")["male", "count"] == (own["sex"] == "male").sum()
        outcome = values(found, group)
        assert [outcome["", "patients"], outcome["", "events"]] == [
            len(own),
            y[rows]["event"].sum(),
        ]
        reverse = sg.curve(own, sg.make_outcome(~y[rows]["event"], y[rows]["time"]))
        assert outcome["follow-up", "median"] == reverse.summary()["median"].item()
    shares = found.patients.query("group == 'all' and column == 'sex'")["share"]
    assert_allclose(shares, [*X["sex"].value_counts(normalize=True).sort_index(), 10 / len(X)])
    assert_frame_equal(found.curves.table, sg.curve(X, y, by="stage", times=[5, 10]).table)
    cox = sg.CoxModel(missing="drop").fit(X, y)
    assert_frame_equal(found.ratios, cox.summary())
    assert_frame_equal(found.proportional_hazards, cox.check_proportional_hazards())
    assert "190 of the 200 patients" in found.methods


def test_whole_weights_are_repeated_rows_in_the_table_and_the_curves(patients):
    X, y = patients
    weights = np.arange(len(X)) % 3
    found = sg.analyse(X, y, by="stage", times=[5, 10], weights=weights)
    rows = np.repeat(X.index, weights)
    repeated = sg.analyse(X.loc[rows].reset_index(drop=True), y[rows], by="stage", times=[5, 10])
    assert values(found, "II", "sex") == values(repeated, "II", "sex")
    assert values(found, "II")["", "weight"] == values(repeated, "II")["", "patients"]
    median = values(repeated, "II", "age")["", "median"]
    assert values(found, "II", "age")["", "median"] == pytest.approx(median, abs=1)
    assert_frame_equal(found.curves.table, repeated.curves.table, check_dtype=False)
    assert_allclose(found.curves.test(), repeated.curves.test())
    assert "Left out 67 patients who have a weight of zero." in found.notes


def test_a_patients_rows_need_to_be_in_one_cluster(patients):
    X, y = patients
    once = sg.analyse(X, y, by="sex", times=[5], cluster=X.index)
    twice = pd.concat([X, X]).rename_axis("patient_id"), np.r_[y, y]
    found = sg.analyse(*twice, by="sex", times=[5], cluster="patient_id")
    limits = ["lower", "upper"]
    assert_frame_equal(found.curves.table[limits], once.curves.table[limits])
    assert_allclose(found.curves.test(), once.curves.test())
    for cluster in (None, np.arange(2 * len(X)) % 7):
        with pytest.raises(ValueError, match="400 rows belong to 200 patients"):
            sg.analyse(*twice, cluster=cluster)


def test_a_row_without_a_cluster_is_its_own(patients):
    X, y = patients
    centre = pd.Series(X.index % 20, X.index, float)
    options = {"by": "sex", "times": [5], "cluster": "centre"}
    found = sg.analyse(X.assign(centre=centre.where(X.index > 4)), y, **options)
    own = sg.analyse(X.assign(centre=centre.where(X.index > 4, 20 + X.index)), y, **options)
    assert_frame_equal(found.curves.table, own.curves.table)
    assert_frame_equal(found.ratios, own.ratios)
    for words in ("5 rows have no value in 'centre'", "20 clusters in 'centre'"):
        assert words in " ".join(found.notes)


def test_matched_pairs_are_strata_and_clusters(patients, in_a_folder):
    X, y = patients
    X = X[["sex", "age"]].assign(id=X.index // 2)
    as_table(X, y).to_csv("a.csv", index=False)
    options = {"by": "sex", "features": ["age"], "strata": "id", "times": [5]}
    outcome = {"time": "years", "event": "status", "event_values": ["relapse"]}
    with pytest.raises(ValueError, match=r"100 patients, by 'id'.* as `cluster`"):
        sg.analyse("a.csv", **options, **outcome)
    expected = sg.CoxModel(strata="id", cluster="id").fit(X, y).summary()
    for given, reading in (((X, y), {}), (("a.csv",), outcome)):
        found = sg.analyse(*given, cluster="id", **options, **reading)
        assert_allclose(found.ratios, expected)
        assert "id" not in set(found.patients["column"])


def test_with_late_entry_follow_up_is_counted_from_the_entry(patients):
    X, y = patients
    aged = sg.make_outcome(y["event"], X["age"].round() + y["time"], entry=X["age"].round())
    plain, late = (sg.analyse(X[["sex"]], own) for own in (y, aged))
    median = values(plain, "all")["follow-up", "median"]
    assert values(late, "all")["follow-up", "median"] == pytest.approx(median)
    assert late.curves.table["time"].min() > aged["entry"].min()


def test_the_times_end_at_the_end_of_follow_up():
    X, y = sg.load_gbsg2()
    options = {"features": ["age"], "max_time": 1825}
    private = {"epsilon": 1, "domains": {"age": (20, 90)}}
    for more in ({}, private, private | {"times": [365, 730, 1096, 1461]}):
        curves = sg.analyse(X, y, **options, **more).curves
        assert curves.table["time"].tolist() == [365, 730, 1096, 1461, 1825]
        assert curves.summary()["restricted_to"].item() == 1825


def test_the_text_is_worded_as_a_paper_would():
    X, y = sg.load_gbsg2()
    rows = np.arange(len(X))
    X = X[["tgrade"]].assign(year=1984 + rows % 6, rare=rows == 0)
    found = sg.analyse(X, y, times=[1096], survival=True, keep=["year"])
    for words in ("1986 (1985 to 1988)", "1 (<1%)", "685 (>99%)", "all 1,096    64.3% 60.3% 67.9%"):
        assert words in repr(found)
    assert "not proportional, above all for 'tgrade'." in found.notes[-1]
    assert not sg.analyse(X[["year"]], y, times=[1096]).notes


def test_intervals_are_joined_by_the_patients_id_when_that_is_the_cluster(in_a_folder):
    ids = np.repeat(np.arange(40), 2)
    start = np.tile([0, 5], 40)
    columns = {"age": np.minimum(ids, 38) + 30, "id": ids, "start": start}
    table = pd.DataFrame(columns).assign(
        stop=np.where(start, 6 + ids * 7 % 40, 5), event=start // 5
    )
    table.to_csv("a.csv", index=False)
    found = sg.analyse("a.csv", time="stop", event="event", features=["age"], cluster="id")
    assert values(found, "all")["", "patients"] == 40


def test_identifiers_stay_off_the_page_and_a_groups_numbers_are_codes(patients):
    X, y = patients
    X = X.assign(mrn=[f"M{i}" for i in X.index], stage=X["stage"].str.len())
    found = sg.analyse(X, y, by="stage", max_time=10)
    assert found.ratios.index[1:3].tolist() == ["stage: 2 vs 1", "stage: 3 vs 1"]
    assert "mrn" not in set(found.patients["column"])
    assert "'mrn'" in found.notes[0]
    assert values(found, "all")["", "events"] == np.sum(y["event"] & (y["time"] <= 10))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "stag"}, "Did you mean 'stage'"),
        ({"by": "age"}, "Band them"),
        ({"interactions": ["age", "sex"]}, "must list pairs"),
        ({"times": [5, 10], "max_time": 7}, "must not pass"),
        ({"max_time": 1e-6}, "No patient has the event"),
        ({"cluster": [1, 2]}, "needs a value for each"),
        ({"weights": "sex"}, "`weights` 'sex' must hold numbers"),
        ({"weights": [1, np.nan] * 100}, "`weights` has 100 missing"),
        ({"features": ["age"], "reference": {"sex": "male"}}, "add it to `features`"),
        ({"domains": {"age": (0, 1)}}, "for a private analysis"),
        ({"cluster": "sex", "by": "SEX"}, "Copy it to another column"),
        ({"sheet": "a"}, "describes a file"),
    ],
)
def test_a_slip_is_refused_and_leaves_nothing(patients, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        sg.analyse(*patients, out=tmp_path / "a" / "b", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_command_writes_a_folder_that_reads_back(patients, in_a_folder, capsys):
    X, y = patients
    X = X.assign(centre=X.index % 25, w=1.5 + X.index % 2)
    as_table(X, y).to_csv("a.csv")
    Path("d.csv").write_text(DICTIONARY)
    command = (
        "analyse a.csv --time years --event status --event-values relapse --dictionary d.csv "
        "--by STAGE --features age --strata sex --cluster centre --weights w --times 5,10 "
        "--interaction age,stage --reference stage=late --missing drop --survival --out paper"
    )
    assert main(shlex.split(command)) == 0, capsys.readouterr().err
    found = sg.Analysis.read("paper")
    assert capsys.readouterr().out.startswith(repr(found))
    options = {"strata": "sex", "cluster": "centre", "interactions": [("age", "stage")]}
    cox = sg.CoxModel(reference={"stage": "III"}, **options)
    expected = cox.fit(X.drop(columns="w"), y, sample_weight=X["w"]).summary()
    assert_allclose(found.ratios.sort_values("coef"), expected.sort_values("coef"))

    page = BeautifulSoup(Path("paper/report.html").read_text(), "html.parser")
    assert [own.text for own in page.select("#patients thead th")][2:] == [
        "early",
        "=middle",
        "late",
    ]
    assert "Age <b>at entry</b> (years)" in page.select_one("#ratios").text
    assert page.select_one("#methods").text == Path("paper/methods.txt").read_text().strip()
    for words in ("are weighted", "25 clusters", "stratified by sex", "robust log-rank"):
        assert words in found.methods
    assert "\n'=middle," in Path("paper/summary.csv").read_text()
    assert Path("paper/ratios.pdf").read_bytes().startswith(b"%PDF")

    Path("paper/ratios.csv").write_text("edited\n")
    with pytest.raises(ValueError, match="damaged, or was edited"):
        sg.Analysis.read("paper")
    assert main(shlex.split(command)) == 2
    assert Path("paper/ratios.csv").read_text() == "edited\n"


def test_numbers_that_form_the_groups_are_not_said_to_be_used_as_numbers(patients, in_a_folder):
    X, y = patients
    as_table(X.assign(stage=X["stage"].str.len(), site=X.index % 4), y).to_csv("a.csv")
    outcome = {"time": "years", "event": "status", "event_values": ["relapse"]}
    for by, is_said in (("sex", True), ("stage", False)):
        found = sg.analyse("a.csv", by=by, features=["age", "stage"], strata="site", **outcome)
        assert any("look like codes: 'stage'." in note for note in found.notes) == is_said
        assert not any("'site'" in note for note in found.notes)
        assert values(found, "all", "site")["3", "count"] == 50


def test_a_dictionarys_first_category_is_the_reference_as_under_privacy(patients):
    X, y = patients
    X["sex"] = np.resize(["female", "female", "male"], len(X))
    rows = pd.DataFrame({"name": ["sex"], "type": "category", "values": "male|female"})
    found = sg.analyse(X[["sex"]], y, dictionary=sg.DataDictionary(rows))
    assert found.ratios.index.tolist() == ["sex: female vs male"]


@pytest.mark.parametrize("folder", ["replicates-1", "release-0.2.0/release-synthetic/public"])
def test_a_synthetic_table_is_not_taken_for_patients(folder):
    table = Path(__file__).parents[1] / "stored" / folder / "table.csv"
    found = sg.analyse(table, time="days", event="status", event_values=["1"], features=["age"])
    assert "These rows are a synthetic cohort" in " ".join(found.notes)
    assert found.about["source"].endswith("The event is '1'.")
