"""From a registry's file with competing events or late entry, through every command."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from follow_up import as_table, registry
from numpy.testing import assert_allclose
from scipy import stats

import skgraph as sg
from skgraph.cli import main

pytestmark = pytest.mark.slow
OUTCOME = "--time years --event status --event-values relapse --competing-values died"
DICTIONARY = (
    "name,type,unit,low,high,values\npatient_id,identifier,,,,\n"
    "age,number,,20,90,\nstage,ordered,,,,I|II|III\nyears,number,years,0,50,\n"
    "status,category,,,,alive|relapse|died\nseen,number,,0,50,\n"
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    as_table(*registry(2500, competing=True)[:2]).to_csv("registry.csv")
    as_table(*registry(1200, competing=True, late=True)[:2]).to_csv("late.csv")
    Path("dictionary.csv").write_text(DICTIONARY)

    def run(command, status=0):
        found, said = main(shlex.split(command)), "".join(capsys.readouterr())
        assert found == status, said
        return " ".join(said.split())

    return run


def text_of(path):
    return " ".join(BeautifulSoup(Path(path).read_text(), "html.parser").get_text(" ").split())


def test_a_study_leads_to_a_release_with_the_same_incidence(run, blank_pictures):
    study = (
        f"study registry.csv {OUTCOME} --dictionary dictionary.csv --horizon 10,3 "
        "--folds 2 --jobs 1"
    )
    said = run(
        f"{study} --preset decision --models cox --privacy synthetic:epsilon=4 "
        "--max-loss 9% --out study --verbose"
    )
    assert "cumulative incidence" in said
    result = sg.StudyResult.read("study")
    horizons = result.tables["horizons"].set_index(["model", "setting", "horizon"])["auc"]
    assert horizons["cox", "none", 10] == pytest.approx(result.summary().loc["cox", "none"])
    assert horizons["cox", "none", 3] != horizons["cox", "none", 10]
    assert result.tables["conclusions"][["draws", "misled"]].to_numpy().tolist() == [[10, 0]]
    for words in ("Do the conclusions survive?", "At each horizon", "had a competing event"):
        assert words in text_of("study/report.html")
    run("release registry.csv --config study/recommended.toml --out release --new-ledger")
    assert "'2' is a competing event" in Path("release/public/README.txt").read_text()
    released, real = sg.read_release("release/public")[1], registry(2500, competing=True)[1]
    assert_allclose(*(sg.incidence(y, [3, 10])["risk"] for y in (released, real)), atol=0.03)


def test_a_release_keeps_late_entry(run, blank_pictures):
    Path("release.toml").write_text(
        'cohort = "a"\nledger = "ledger"\n[roles]\nidentifier = ["patient_id"]\n'
        'protected = ["age", "stage"]\n'
        'unprotected = ["years", "status", "seen"]\n[method]\nname = "k-anonymity"\n'
        'k = 20\n[outcome]\ntime = "years"\n'
        'event = "status"\nevent_values = ["relapse"]\ncompeting_values = ["died"]\n'
        'entry = "seen"\n'
    )
    run("release late.csv --config release.toml --out release --new-ledger")
    released, real = sg.read_release("release/public")[1], registry(1200, True, True)[1]
    assert_allclose(*(sg.incidence(y, [3, 10]) for y in (released, real)))
    Path("release.toml").write_text(Path("release.toml").read_text() + "time_step = 1")
    assert "cannot handle late entry" in run("release late.csv --config release.toml --dry-run", 2)


def test_a_model_of_two_horizons_is_used_and_validated(run, blank_pictures):
    said = run(
        f"fit registry.csv {OUTCOME} --features age,stage --horizon 3,10 --model cox --out model"
    )
    assert "hazard_ratio" in said
    for _ in range(2):
        assert "no privacy guarantee" in run("predict model late.csv --out risks.csv")
    risks = pd.read_csv("risks.csv")
    assert list(risks) == ["patient_id", "risk_3", "risk_10", "note"]
    assert risks["risk_10"].mean() == pytest.approx(
        registry(1200, True, True)[2](10).mean(), abs=0.03
    )
    run(
        f"validate model late.csv {OUTCOME} --entry seen --subgroups stage --horizon "
        "10 --out validation"
    )
    scores = pd.read_csv("validation/scores.csv", index_col="measure")
    assert (scores.loc[["slope", "observed_expected"], "lower"] < 1).all()
    assert (scores.loc[["slope", "observed_expected"], "upper"] > 1).all()
    assert "stage: III" in text_of("validation/report.html")
    assert "predicts the risk by 3 and 10" in run(
        f"validate model late.csv {OUTCOME} --horizon 5", 2
    )


def test_validation_finds_a_known_miscalibration(few_draws):
    X, y, truth = registry(6000)
    model = sg.fit(X, y, horizon=10, model="cox")
    # Here the same stages bring the event at twice the rate.
    here = sg.make_outcome(y["event"], y["time"] / 2)
    result = sg.validate(
        model, X.assign(age=X["age"] + 20, stage=X["stage"].str.lower()), here, subgroups=[]
    )
    scores = result.scores.loc[10, "estimate"]
    assert scores["observed_expected"] == pytest.approx(
        truth(20).mean() / truth(10).mean(), abs=0.06
    )
    assert "too low here" in result.verdicts(10)[1]
    assert_allclose(
        result.calibration["observed"], 1 - (1 - result.calibration["predicted"]) ** 2, atol=0.07
    )
    benefit, treated = result.net_benefit.set_index("threshold").loc[0.5], truth(10) >= 0.5
    assert benefit["model"] == pytest.approx(np.mean(treated * (2 * truth(20) - 1)), abs=0.015)
    changes = result.differences.set_index(["column", "measure"])["difference"]
    assert_allclose(
        changes[[("age", "mean"), ("stage", "share II")]], [20 / X["age"].std(), 0], atol=0.01
    )


def test_a_private_model_shows_nothing_of_its_training_patients(run, few_draws, blank_pictures):
    run(
        f"fit registry.csv {OUTCOME} --dictionary dictionary.csv --horizon 10 --model "
        "private-hinsage --out model"
    )
    assert "differentially private" in run(
        f"validate model registry.csv {OUTCOME} --subgroups stage --out validation"
    )
    assert pd.read_csv("validation/differences.csv")["training"].isna().all()
    assert sg.load("model").reading_["shares"] == {}


def test_rotterdam_to_gbsg_as_in_r(data):
    old, new = (pd.read_csv(data / f"survival/{name}.csv") for name in ("rotterdam", "gbsg"))
    y = sg.make_outcome(
        old["recur"] | old["death"], old["rtime"].where(old["recur"] == 1, old["dtime"])
    )
    names = ["age", "nodes", "size", "grade", "pgr", "er", "meno", "hormon"]
    new["size"] = pd.cut(new["size"], [0, 20, 50, np.inf], labels=["<=20", "20-50", ">50"])
    with sg.collect_notes():
        found = sg.validate(
            sg.CoxModel().fit(old[names], y),
            new,
            sg.make_outcome(new["status"], new["rfstime"]),
            horizon=1826,
            subgroups=[],
        )
    estimate, lower, upper = found.scores.loc[(1826, "concordance")]
    assert estimate == pytest.approx(0.6632687567633, abs=1e-5)
    assert (upper - lower) / 3.92 == pytest.approx(0.01625, rel=0.15)


def test_curves_by_group(run):
    run(f"curve late.csv {OUTCOME} --entry seen --by STAGE --times 3,10 --out curves.svg")
    X, y, _ = registry(1200, True, True)
    table = pd.read_csv("curves.csv", index_col="group")
    assert_allclose(table.loc["II"], sg.incidence(y[X["stage"] == "II"], [3, 10]))
    assert f">{table['at_risk'].iloc[-1]}<" in Path("curves.svg").read_text()
    assert "is not survival" in run(f"curve late.csv {OUTCOME} --survival", 2)
    assert "Risk of the event" in run("curve --survival --out plain.pdf")
    assert "not an earlier output" in run(f"curve late.csv {OUTCOME} --out late.png", 2)


def test_private_curves_are_charged_before_they_are_written(run):
    run("ledger ledger --cohort a --budget 1.5")
    curve = f"curve registry.csv {OUTCOME} --by stage --epsilon 1 --ledger ledger --cohort a"
    assert "need --times" in run(curve, 2)
    assert "List them in a --dictionary" in run(f"{curve} --times 5,10", 2)
    curve += " --times 5,10 --dictionary dictionary.csv"
    assert "entry" in run(f"{curve} --out first.png")
    X, y, _ = registry(2500, competing=True)
    found, exact = pd.read_csv("first.csv"), sg.curve(X, y, by="stage", times=[5, 10]).table
    assert 0 < (found["risk"] - exact["risk"]).abs().max() < 0.06
    assert "budget" in run(f"{curve} --out second.png", 2)
    assert not list(Path().glob("second*"))


def test_no_event_yet_is_no_certainty():
    y = sg.make_outcome(np.arange(21) == 0, np.full(21, 10))
    exact = stats.binomtest(0, 21).proportion_ci().high
    assert sg.incidence(y, [0, 5])["upper"].tolist() == pytest.approx([0, exact])


def test_a_curve_asks_of_late_entry_and_tells_of_a_feature_that_changes(run):
    Path("a.csv").write_text("entry,days,died\n" + "".join(f"{i},{i + 9},1\n" for i in range(30)))
    curve = "curve a.csv --time days --event died --times 20"
    assert "Name it in --entry; or else set that to none" in run(curve, 2)
    # Twelve of the thirty have died by then, each as one of nine who were under observation.
    assert "40.0%" in run(f"{curve} --entry none")
    assert f"{1 - (8 / 9) ** 12:.1%}" in run(f"{curve} --entry entry")
    rows = "".join(f"{i},0,5,0,no\n{i},5,{9 + i},1,yes\n" for i in range(30))
    Path("b.csv").write_text("id,start,stop,died,graft\n" + rows)
    said = run("curve b.csv --time stop --event died --by graft --times 20")
    assert "'graft' changes during follow-up" in said


def test_a_code_written_as_a_number_and_as_text_is_one_group():
    X = pd.DataFrame({"arm": [1, "1", 2, None] * 20})
    y = sg.make_outcome(np.arange(80) < 8, np.arange(80) + 1)
    table = sg.curve(X, y, by="arm", times=[0.5]).table
    assert table.set_index("group")["at_risk"].to_dict() == {"1": 40, "2": 20, "missing": 20}
